"""From windows, several to a person, to candidates, and the bytes by which trees score each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.kernels.jit import kernel
from detector.search.cascade.rescoring import N_CONTEXT_FEATURES, as_bytes, in_context
from detector.search.dense.windows import Windows
from detector.search.suppression import averages, group, overlap

_SAME_PERSON = 0.55  # IoU
_NEAR_IOU, _NEAR_SHARE = 0.2, 0.5

# Features, and the range of each that a byte covers. A candidate's voters are the windows that it stands for.
_OF_VOTERS = frozendict(
    {
        "best log-odds": (-6, 4),
        "best log-odds in another octave": (-6, 4),
        "sum of their chances": (0, 16),
        "their number": (0, 63),
        "their mean IoU with it": (0.5, 1),
        "log of its longer side in the best one's view": (2, 5.5),
    }
)
# These change with the scores. Its occluder is the best candidate that overlaps it.
_OF_BOX = frozendict(
    {
        "its middle, as a share of the frame's width": (0, 1),
        "its bottom, as a share of the frame's height": (0, 1),
        "log of its height over the frame's": (-5, 0),
        "score": (-8, 8),
        "log of its width over its height": (-2, 1.5),
        "distance from the frame's top, in its heights": (0, 0.1),
        "from the frame's bottom": (0, 0.1),
        "from the nearer side": (0, 0.1),
        "IoU with the occluder": (0, 0.7),
        "share of it in the occluder": (0, 1),
        "share of the occluder in it": (0, 1),
        "the occluder's score": (-8, 8),
        "log of its height over the occluder's": (-1.5, 1.5),
        "sideways distance from the occluder, in that one's widths": (0, 1.5),
        "top, from the occluder's, in that one's heights": (-1, 1),
        "bottom, likewise": (-1, 1),
    }
)
_VOTER_RANGES, _BOX_RANGES = (np.array(list(table.values()), float) for table in (_OF_VOTERS, _OF_BOX))
_LEAST_SHOWN = 255 * (math.log(26) - _VOTER_RANGES[-1, 0]) / np.ptp(_VOTER_RANGES[-1])  # 26 px, as a byte
N_PLACE_FEATURES = 3  # the first ones, which mean something only for one camera
N_OWN_FEATURES = len(_OF_BOX) + N_CONTEXT_FEATURES + len(_OF_VOTERS)  # those of the maps come next


class Candidates(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray  # log-odds
    evidence: np.ndarray  # (n, features) uint8: of the voters, the maps, and each second look so far

    def best_first(self, least: float = -math.inf) -> Candidates:
        order = (-self.scores).argsort(kind="stable")[: np.count_nonzero(self.scores >= least)]
        return Candidates(self.boxes[order], self.scores[order], self.evidence[order])

    def is_well_shown(self) -> np.ndarray:
        """Which are not far smaller than the people searched for."""
        return self.evidence[:, len(_OF_VOTERS) - 1] >= _LEAST_SHOWN

    def features(self, size: tuple[int, int]) -> np.ndarray:
        """All that trees may read. The candidates are best first, in a frame of this width and height."""
        occluders = group(self.boxes, _NEAR_IOU, _NEAR_SHARE, True, False)
        of_boxes = _describe_boxes(self.boxes, self.scores, occluders, *size)
        return np.concatenate([of_boxes, in_context(self.boxes, self.scores + 1)[1], self.evidence], axis=1)


def candidates(batches: Sequence[Windows]) -> Candidates:
    """One for each group of windows that agree on a box, best first."""
    if not batches:
        return Candidates(np.empty((0, 4)), np.empty(0), np.empty((0, 0), np.uint8))
    windows = Windows(*map(np.concatenate, zip(*batches, strict=True))) if len(batches) > 1 else batches[0]
    order = (-windows.log_odds).argsort(kind="stable")
    boxes, log_odds = windows.boxes[order], windows.log_odds[order]
    leaders = group(boxes, _SAME_PERSON, 1.0, True, False)
    best, voted = order[leaders == np.arange(len(order))], averages(boxes, log_odds, leaders)[0]
    of_voters = _describe_voters(boxes, log_odds, windows.scales[order], leaders, voted)
    return Candidates(
        voted, windows.log_odds[best], np.concatenate([of_voters, windows.features[best]], axis=1)
    )


@kernel
def _describe_voters(
    boxes: np.ndarray, log_odds: np.ndarray, scales: np.ndarray, leaders: np.ndarray, voted: np.ndarray
) -> np.ndarray:
    """The first four arguments are the windows', best first."""
    values, numbers, count = np.zeros((len(voted), len(_VOTER_RANGES))), np.empty(len(boxes), np.int64), 0
    for i, leader in enumerate(leaders):
        if i == leader:
            numbers[i], count = count, count + 1
        row, box = values[numbers[leader]], voted[numbers[leader]]
        if i == leader:
            row[0], row[1] = log_odds[i], -np.inf
            row[5] = math.log(max(box[2] - box[0], box[3] - box[1]) / scales[i])
        elif scales[i] != scales[leader]:
            row[1] = max(row[1], log_odds[i])
        row[2], row[3] = row[2] + 1 / (1 + math.exp(-log_odds[i])), row[3] + 1
        row[4] += (overlap(boxes[i], box)[0] - row[4]) / row[3]
    return as_bytes(values, _VOTER_RANGES)


@kernel
def _describe_boxes(
    boxes: np.ndarray, scores: np.ndarray, occluders: np.ndarray, frame_width: int, frame_height: int
) -> np.ndarray:
    values = np.zeros((len(boxes), len(_BOX_RANGES)))
    for i, j in enumerate(occluders):
        row, box, other = values[i], boxes[i], boxes[j]
        middle, height = (box[0] + box[2]) / 2, box[3] - box[1]
        row[0], row[1], row[2] = middle / frame_width, box[3] / frame_height, math.log(height / frame_height)
        row[3], row[4] = scores[i], math.log((box[2] - box[0]) / height)
        row[5], row[6] = box[1] / height, (frame_height - box[3]) / height
        row[7], row[11] = min(box[0], frame_width - box[2]) / height, -np.inf
        if i != j:
            other_height = other[3] - other[1]
            row[8], row[9], row[10] = overlap(box, other)
            row[11], row[12] = scores[j], math.log(height / other_height)
            row[13] = abs(middle - (other[0] + other[2]) / 2) / (other[2] - other[0])
            row[14], row[15] = (box[1] - other[1]) / other_height, (box[3] - other[3]) / other_height
    return as_bytes(values, _BOX_RANGES)
