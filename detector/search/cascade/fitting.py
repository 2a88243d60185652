"""Boxes for windows on learned features.

Those maps describe people of many sizes alike, so a window says that someone is there but not how tall. The
network's own head says that.
"""

import numpy as np

from detector.features.learned_windows import STRIDE
from detector.features.window import Maps
from detector.search.dense.windows import LOG_SIZES, SHIFT_UNIT, USUAL_SIZE, Head

_MIDDLE_CELLS = np.array([(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5), (0.5, 0.5)])  # from a window's middle: x, y


def fitted_boxes(
    head: Head, shape: tuple[int, int, int], maps: Maps, starts: np.ndarray, windows: np.ndarray
) -> np.ndarray:
    """For each window, the head's box at whichever of its four middle cells the head is surest of.

    `shape` is a window's, and a row of `windows` begins with its middle x and y, and its scale.
    """
    channels, rows, columns = shape
    cells = ((_MIDDLE_CELLS + np.array([columns - 1, rows - 1]) / 2) @ (1, columns)).astype(int)
    values = maps.read(starts, (cells[:, None] + np.arange(channels) * rows * columns).ravel())
    sums = values.reshape(-1, channels).astype(float) @ head.weights.T.astype(float)  # whole, so exact
    outputs = (sums * head.factors[0] + head.factors[1]).reshape(len(starts), len(cells), len(head.weights))
    best = outputs[..., 0].argmax(axis=1)  # their mean would put a box between two neighbours
    outputs = outputs[np.arange(len(best)), best]
    middles = STRIDE * _MIDDLE_CELLS[best] + SHIFT_UNIT * outputs[:, 1:3]
    halves = np.exp(outputs[:, 3:].clip(*LOG_SIZES)) * USUAL_SIZE / 2
    return np.tile(windows[:, :2], 2) + np.c_[middles - halves, middles + halves] * windows[:, 2:3]
