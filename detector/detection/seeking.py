"""Finding someone whose box nearly covers another's, and so was merged with it."""

import numpy as np

from detector.boxes import centres, heights, iou, standardised
from detector.detection.stage import Stage
from detector.detection.suppression import best_first, suppress
from detector.features.octaves import Octaves

_LIKELY = 1.0  # the score of a box that is worth a second look
_RARITY = 1.5  # half the log of the odds against a pair, which the seeker's training made even
_SAME_PERSON = 0.4  # IoU


def with_hidden(
    seeker: Stage, octaves: Octaves, boxes: np.ndarray, scores: np.ndarray, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and scores, best first, with a second person where the seeker sees one who has no better box.

    The seeker's score says whether a box holds two people, and its move leads to the second.
    """
    likely = np.flatnonzero(scores > _LIKELY)
    if not len(likely):
        return boxes, scores
    kept, seconds, evidence = seeker.look(octaves, boxes[likely], scores[likely], threads)
    firsts = likely[kept]
    # There is a second only if there is a first, so the odds against each add up.
    second_scores = -np.logaddexp(-2 * (evidence - _RARITY), -2 * scores[firsts]) / 2
    rivals = _same_people(seconds, firsts, boxes)
    new = np.flatnonzero(second_scores > [scores[same].max(initial=-np.inf) for same in rivals])
    new = new[suppress(seconds[new], second_scores[new], _SAME_PERSON)]
    stays = np.ones(len(boxes), bool)
    for second in new:
        stays[rivals[second]] = False
    return best_first(np.vstack([boxes[stays], seconds[new]]), np.r_[scores[stays], second_scores[new]])


def _same_people(seconds: np.ndarray, firsts: np.ndarray, boxes: np.ndarray) -> list[np.ndarray]:
    """For each second person, the indices of the boxes that already have them, bar their first's."""
    seconds, boxes, middles = standardised(seconds), standardised(boxes), centres(boxes)[:, 0]
    order = np.argsort(middles)
    reach = centres(seconds)[:, :1] + heights(seconds)[:, None] * (-0.5, 0.5)
    nearby = (order[start:stop] for start, stop in np.searchsorted(middles[order], reach))
    return [
        near[(iou(second[None], boxes[near])[0] > _SAME_PERSON) & (near != first)]
        for second, first, near in zip(seconds, firsts, nearby, strict=True)
    ]
