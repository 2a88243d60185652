"""Greedy suppression and pooling of overlapping boxes, in time that grows with their number and no faster."""

import math

import numpy as np

from detector.boxes import STANDARD_ASPECT
from detector.kernels import inline, kernel

_SAME_PERSON = 0.6  # IoU


def suppress(boxes: np.ndarray, scores: np.ndarray, max_iou: float, max_share: float = 1.0) -> np.ndarray:
    """Indices of the boxes that no better kept box overlaps, best first.

    Boxes overlap above `max_iou`, or above `max_share` of the smaller. They are compared at the standard
    width, so that someone's outstretched arm does not hide their neighbour.
    """
    order = np.argsort(-scores, kind="stable")
    leaders, _ = _group(boxes[order], scores[order], max_iou, max_share, False)
    return order[leaders == np.arange(len(order))]


def pool(boxes: np.ndarray, scores: np.ndarray, max_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Boxes and scores, best first, after each has joined the best kept box that it overlaps by `max_iou`.

    A group's boxes are averaged, and their evidence adds up.
    """
    return _best_first(*_pooled(boxes, scores, max_iou)[:2])


def merge(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One box for each person and its score, best first, from well-placed boxes scored in half log-odds.

    They are pooled. A box that half overlaps a better one may be someone just behind, so it loses score
    instead of being dropped.
    """
    boxes, scores, doubts = _pooled(boxes, scores, _SAME_PERSON)
    return _best_first(boxes, scores - doubts)


def _best_first(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]


def _pooled(boxes: np.ndarray, scores: np.ndarray, max_iou: float) -> tuple[np.ndarray, ...]:
    """Each group's box, score and doubt."""
    boxes, scores = _best_first(boxes, scores)
    leaders, doubts = _group(boxes, scores, max_iou, 1.0, True)
    sums = _weighted_sums(boxes, scores, leaders)
    kept = np.flatnonzero(sums[:, 4])
    return sums[kept, :4] / sums[kept, 4:], scores[kept] + np.log(sums[kept, 4]), doubts[kept]


@kernel
def _weighted_sums(boxes: np.ndarray, scores: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """(n, 5): at each leader, its group's corners times their weights, and the weights."""
    sums = np.zeros((len(boxes), 5))
    for i, leader in enumerate(leaders):
        weight = math.exp(scores[i] - scores[leader])
        for corner in range(4):
            sums[leader, corner] += weight * boxes[i, corner]
        sums[leader, 4] += weight
    return sums


@inline
def _doubt(iou: float, share: float, rival_score: float) -> float:
    """The score that a box loses to a better one, in full once that is surely a person."""
    return (10 * max(iou - 0.3, 0.0) + 5 * max(share - 0.6, 0.0)) * min(max(rival_score / 3, 0.0), 1.0)


@kernel
def _group(
    boxes: np.ndarray, scores: np.ndarray, max_iou: float, max_share: float, thorough: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For boxes sorted best first: the kept box that hides each, or itself; and each one's doubt.

    A kept box is listed in the squares of a grid that it touches, so only neighbours are compared. Unless
    `thorough`, the search ends at any box that hides, be it the best or not.
    """
    count = len(boxes)
    leaders, doubts = np.empty(count, np.int64), np.zeros(count)
    if not count:
        return leaders, doubts
    left, right, top, bottom = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    x0, y0, x1, y1, total_height = np.inf, np.inf, -np.inf, -np.inf, 0.0
    for i in range(count):
        top[i], bottom[i] = boxes[i, 1], boxes[i, 3]
        centre, half_width = (boxes[i, 0] + boxes[i, 2]) / 2, STANDARD_ASPECT * (bottom[i] - top[i]) / 2
        left[i], right[i] = centre - half_width, centre + half_width
        x0, y0, x1, y1 = min(x0, left[i]), min(y0, top[i]), max(x1, right[i]), max(y1, bottom[i])
        total_height += bottom[i] - top[i]
    side = max(total_height / count, (x1 - x0) / 256, (y1 - y0) / 256)
    newest = np.full((int((y1 - y0) / side) + 1, int((x1 - x0) / side) + 1), -1)
    entries = [(0, -1)]  # a kept box, and the entry before it in the same square
    for i in range(count):
        rows = range(int((top[i] - y0) / side), int((bottom[i] - y0) / side) + 1)
        columns = range(int((left[i] - x0) / side), int((right[i] - x0) / side) + 1)
        area, leaders[i] = (right[i] - left[i]) * (bottom[i] - top[i]), i
        for row in rows:
            for column in columns:
                entry = newest[row, column]
                while entry >= 0 and (thorough or leaders[i] == i):
                    j, entry = entries[entry]
                    common = min(right[i], right[j]) - max(left[i], left[j])
                    if common <= 0:
                        continue
                    common *= max(min(bottom[i], bottom[j]) - max(top[i], top[j]), 0.0)
                    other = (right[j] - left[j]) * (bottom[j] - top[j])
                    common *= 1 - 1e-9  # so that rounding never takes a share past 1
                    iou, share = common / (area + other - common), common / min(area, other)
                    if iou > max_iou or share > max_share:
                        leaders[i] = min(leaders[i], j)
                    doubts[i] = max(doubts[i], _doubt(iou, share, scores[j]))
        if leaders[i] == i:
            for row in rows:
                for column in columns:
                    entries.append((i, newest[row, column]))
                    newest[row, column] = len(entries) - 1
    return leaders, doubts
