"""Greedy non-maximum suppression and box voting, in time that grows with their number and no faster."""

import math

import numpy as np

from detector.boxes import STANDARD_ASPECT
from detector.kernels.jit import inline, kernel


def suppress(boxes: np.ndarray, scores: np.ndarray, max_iou: float, max_share: float = 1.0) -> np.ndarray:
    """Indices of the boxes that no better kept box overlaps, best first.

    Boxes overlap above `max_iou`, or above `max_share` of the smaller. They are compared at the standard
    width, so that someone's outstretched arm does not hide their neighbour.
    """
    order = np.argsort(-scores, kind="stable")
    leaders = group(boxes[order], max_iou, max_share, False, True)
    return order[leaders == np.arange(len(order))]


def vote(boxes: np.ndarray, scores: np.ndarray, max_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Boxes and scores, best first, after each has joined the best kept box that it overlaps by `max_iou`.

    A group's boxes are averaged, and their evidence adds up.
    """
    boxes, scores = best_first(boxes, scores)
    return best_first(*averages(boxes, scores, group(boxes, max_iou, 1.0, True, True)))


def best_first(boxes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-scores, kind="stable")
    return boxes[order], scores[order]


@inline
def overlap(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    """Two boxes' IoU, and the share of each that is in the other."""
    common = max(min(a[2], b[2]) - max(a[0], b[0]), 0.0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0.0)
    first, second = (a[2] - a[0]) * (a[3] - a[1]), (b[2] - b[0]) * (b[3] - b[1])
    return common / (first + second - common), common / first, common / second


@kernel
def averages(boxes: np.ndarray, scores: np.ndarray, leaders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's box and score."""
    corners, weights, count = np.zeros((len(boxes), 4)), np.zeros(len(boxes)), 0
    for i, leader in enumerate(leaders):
        weight = math.exp(scores[i] - scores[leader])
        for corner in range(4):
            corners[leader, corner] += weight * boxes[i, corner]
        weights[leader] += weight
    for i, leader in enumerate(leaders):
        if i == leader:
            for corner in range(4):
                corners[count, corner] = corners[i, corner] / weights[i]
            weights[count] = scores[i] + math.log(weights[i])
            count += 1
    return corners[:count], weights[:count]


@kernel
def group(boxes: np.ndarray, max_iou: float, max_share: float, thorough: bool, standard: bool) -> np.ndarray:
    """For boxes sorted best first: the kept box that hides each, or itself.

    A kept box is listed in the squares of a grid that it touches, so only neighbours are compared. Unless
    `thorough`, the search ends at any box that hides, be it the best or not. Boxes are compared at the
    `standard` width, or else as drawn.
    """
    count = len(boxes)
    leaders = np.empty(count, np.int64)
    if not count:
        return leaders
    left, right, top, bottom = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    x0, y0, x1, y1, total_height = np.inf, np.inf, -np.inf, -np.inf, 0.0
    for i in range(count):
        top[i], bottom[i] = boxes[i, 1], boxes[i, 3]
        centre, half_width = (boxes[i, 0] + boxes[i, 2]) / 2, STANDARD_ASPECT * (bottom[i] - top[i]) / 2
        if not standard:
            half_width = (boxes[i, 2] - boxes[i, 0]) / 2
        left[i], right[i] = centre - half_width, centre + half_width
        x0, y0, x1, y1 = min(x0, left[i]), min(y0, top[i]), max(x1, right[i]), max(y1, bottom[i])
        total_height += bottom[i] - top[i]
    side = max(total_height / count / 2, (x1 - x0) / 256, (y1 - y0) / 256)
    newest = np.full((int((y1 - y0) / side) + 1, int((x1 - x0) / side) + 1), -1)
    entries = [(0, -1)]  # a kept box, and the entry before it in the same square
    # A box that covers over half of another covers its middle.
    inset = 0.5 if max_iou >= 0.5 and max_share >= 1 else 0.0
    for i in range(count):
        area, leader = (right[i] - left[i]) * (bottom[i] - top[i]), i
        for row in _squares(top[i] - y0, bottom[i] - y0, inset, side):
            for column in _squares(left[i] - x0, right[i] - x0, inset, side):
                entry = newest[row, column]
                while entry >= 0 and (thorough or leader == i):
                    j, entry = entries[entry]
                    common = max(min(right[i], right[j]) - max(left[i], left[j]), 0.0)
                    common *= max(min(bottom[i], bottom[j]) - max(top[i], top[j]), 0.0)
                    other = (right[j] - left[j]) * (bottom[j] - top[j])
                    common *= 1 - 1e-9  # so that rounding never takes a share past 1
                    hides = (common > max_iou * (area + other - common)) | (
                        common > max_share * min(area, other)
                    )
                    leader = min(leader, j if hides else i)
        leaders[i] = leader
        if leader == i:
            for row in _squares(top[i] - y0, bottom[i] - y0, 0.0, side):
                for column in _squares(left[i] - x0, right[i] - x0, 0.0, side):
                    entries.append((i, newest[row, column]))
                    newest[row, column] = len(entries) - 1
    return leaders


@inline
def _squares(low: float, high: float, inset: float, side: float) -> range:
    """Those along one axis that a span touches, once the share `inset` is taken off each end."""
    first, last = low * (1 - inset) + high * inset, high * (1 - inset) + low * inset
    return range(int(first / side), int(last / side) + 1)
