"""The last step: one box for each person, scored with an eye on the boxes around it."""

import math

import numpy as np

from detector.boxes import STANDARD_ASPECT
from detector.kernels.jit import inline, kernel
from detector.search.suppression import best_first, vote
from detector.trees import flat

_SAME_PERSON = 0.6  # IoU
_APART = 0.3  # IoU
_SURE = 3.0  # a score
_REACH = 4.0  # of a box's bearing on others, in its own heights

# A box's context features, and the range of each that a byte covers. Its occluder is the better box that
# covers most of it, and its neighbours are the sure people nearby. Lengths are in the taller box's heights.
_RANGES = frozendict(
    {
        "score less the soft-NMS penalty": (-8, 12),
        "score": (-8, 12),
        "second largest IoU with a better box": (0, 0.7),
        "IoU with the occluder": (0, 0.7),
        "share of the smaller in common": (0, 1),
        "the occluder's score": (0, 12),
        "log of the height over the occluder's": (-1.5, 1.5),
        "sideways distance from the occluder": (0, 0.5),
        "top, from the occluder's": (-1, 1),
        "bottom, from the occluder's": (-1, 1),
        "number of neighbours": (0, 16),
        "least log ratio to their heights": (0, 1.5),
        "least distance from their tops and bottoms": (0, 2),
    }
)
N_CONTEXT_FEATURES = len(_RANGES)
_BOUNDS = np.array(list(_RANGES.values()))


def merge(
    boxes: np.ndarray, scores: np.ndarray, rescorer: flat.Trees | None
) -> tuple[np.ndarray, np.ndarray]:
    """One box for each person and its score, best first, from well-placed boxes scored in half log-odds."""
    boxes, scores, context = candidates(boxes, scores)
    if rescorer is not None:
        scores = scores + flat.predict(rescorer, context)[:, 0]
    return best_first(boxes, scores)


def candidates(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The boxes after voting, their scores, and their (n, N_CONTEXT_FEATURES) uint8 context features.

    A box that half overlaps a better one may be someone just behind, so it loses score instead of being
    dropped (soft NMS).
    """
    boxes, scores = vote(boxes, scores, _SAME_PERSON)
    return boxes, *in_context(boxes, scores)


def in_context(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For boxes sorted best first: their scores less penalties, and their context features."""
    middles = (boxes[:, 0] + boxes[:, 2]) / 2
    order = middles.argsort(kind="stable")
    return _penalise_and_describe(boxes, scores, middles, order, order.argsort())


@inline
def _soft_nms_penalty(iou: float, share: float) -> float:
    """The score that a box loses to a sure person."""
    return 10 * max(iou - _APART, 0.0) + 5 * max(share - 0.6, 0.0)


@kernel
def _penalise_and_describe(
    boxes: np.ndarray, scores: np.ndarray, middles: np.ndarray, order: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For boxes sorted best first: scores less penalties, and context features. `order` is by x."""
    count = len(boxes)
    values = np.zeros((count, N_CONTEXT_FEATURES))
    values[:, 11:] = np.inf
    penalties, covered, largest_iou = np.zeros(count), np.zeros(count), np.zeros(count)
    for j in range(count):
        if scores[j] <= 0:
            break
        other_height, weight = boxes[j, 3] - boxes[j, 1], min(scores[j] / _SURE, 1.0)
        first, reach = ranks[j], _REACH * other_height
        while first and middles[j] - middles[order[first - 1]] < reach:
            first -= 1
        for rank in range(first, count):
            i = order[rank]
            sideways, top = middles[i] - middles[j], boxes[i, 1] - boxes[j, 1]
            if sideways >= reach:
                break
            if i == j or abs(top) >= reach:
                continue
            height, bottom = boxes[i, 3] - boxes[i, 1], boxes[i, 3] - boxes[j, 3]
            taller, shorter = max(height, other_height), min(height, other_height)
            # At the standard width, as everywhere.
            wide = min((height + other_height) / 2 - abs(sideways) / STANDARD_ASPECT, shorter)
            common = max(wide, 0.0) * max(other_height - max(top, 0.0) + min(bottom, 0.0), 0.0)
            iou, share = common / (taller**2 + shorter**2 - common), common / shorter**2
            if j < i and common:
                penalties[i] = max(penalties[i], weight * _soft_nms_penalty(iou, share))
                values[i, 2] = max(values[i, 2], min(iou, largest_iou[i]))
                largest_iou[i] = max(largest_iou[i], iou)
                if weight * share > covered[i]:
                    covered[i], growth = weight * share, math.log(height / other_height)
                    values[i, 3:7] = iou, share, scores[j], growth
                    values[i, 7:10] = abs(sideways) / taller, top / taller, bottom / taller
            if scores[j] > _SURE and iou < _APART:
                values[i, 10] += 1
                values[i, 11] = min(values[i, 11], math.log(taller / shorter))
                values[i, 12] = min(values[i, 12], (abs(top) + abs(bottom)) / taller)

    for i in range(count):
        penalties[i] = values[i, 0] = scores[i] - penalties[i]
        values[i, 1] = scores[i]
    return penalties, as_bytes(values, _BOUNDS)


@kernel
def as_bytes(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Each column from 0 to 255, over its row of `ranges`."""
    scaled = np.empty(values.shape, np.uint8)
    for i in range(len(values)):
        for k in range(len(ranges)):
            scaled[i, k] = (
                min(max((values[i, k] - ranges[k, 0]) / (ranges[k, 1] - ranges[k, 0]), 0.0), 1.0) * 255
            )
    return scaled
