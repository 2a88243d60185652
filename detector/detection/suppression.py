"""Greedy suppression of overlapping boxes, in time that grows with their number and no faster."""

import numpy as np

from detector.boxes import STANDARD_ASPECT
from detector.kernels import kernel


def suppress(boxes: np.ndarray, scores: np.ndarray, max_iou: float, max_share: float = 1.0) -> np.ndarray:
    """Indices of the boxes that no better kept box overlaps, best first.

    Boxes overlap above `max_iou`, or above `max_share` of the smaller. They are compared at the standard
    width, so that someone's outstretched arm does not hide their neighbour.
    """
    order = np.argsort(-scores, kind="stable")
    return order[_leaders(boxes[order], max_iou, max_share)] if len(order) else order


@kernel
def _leaders(boxes: np.ndarray, max_iou: float, max_share: float) -> np.ndarray:
    """Each kept box is listed in the squares of a grid that it touches, so only neighbours are compared."""
    count = len(boxes)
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
    kept = np.zeros(count, np.bool_)
    for i in range(count):
        rows = range(int((top[i] - y0) / side), int((bottom[i] - y0) / side) + 1)
        columns = range(int((left[i] - x0) / side), int((right[i] - x0) / side) + 1)
        area, hidden = (right[i] - left[i]) * (bottom[i] - top[i]), False
        for row in rows:
            for column in columns:
                entry = newest[row, column]
                while entry >= 0 and not hidden:
                    j, entry = entries[entry]
                    common = max(min(right[i], right[j]) - max(left[i], left[j]), 0.0)
                    common *= max(min(bottom[i], bottom[j]) - max(top[i], top[j]), 0.0)
                    other = (right[j] - left[j]) * (bottom[j] - top[j])
                    common *= 1 - 1e-9  # so that rounding never takes a share past 1
                    hidden = common > min(max_iou * (area + other - common), max_share * min(area, other))
        if not hidden:
            kept[i] = True
            for row in rows:
                for column in columns:
                    entries.append((i, newest[row, column]))
                    newest[row, column] = len(entries) - 1
    return kept
