"""What someone looks like: soft histograms of grey and two colour differences, in bands of the body."""

import math

import numpy as np

from detector.features.octaves import Octaves
from detector.kernels.jit import kernel

_BANDS, _BINS = 5, 12
_ROWS = 30  # samples down a box
_ACROSS = np.array([0.3, 0.7, 1, 1, 1, 1, 0.7, 0.3])  # their weights across it: the sides show the scene
_WIDTH = 2 / 3  # of the box, that they cover
_LEVELS = np.array([(0.0, 255.0), (113.0, 146.0), (107.0, 148.0)])  # of each plane's first and last bin
LOOK = 3 * _BANDS * _BINS


@kernel
def looks_of(octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
    """(n, LOOK) unit vectors, whose dot products are Bhattacharyya coefficients."""
    (pixels, layout), looks = octaves, np.zeros((len(boxes), 3, _BANDS, _BINS))
    for look, (left, top, right, bottom) in zip(looks, boxes):  # noqa: B905 (Numba has no `strict`)
        octave = min(int(math.log2(max((bottom - top) / _ROWS, 1.0))), len(layout) - 1)
        first, height, width = layout[octave]
        for row in range(_ROWS):
            y = int(top + (bottom - top) * (row + 1.5) / (_ROWS + 2)) >> octave
            for column, weight in enumerate(_ACROSS):
                share = 0.5 + _WIDTH * ((column + 0.5) / len(_ACROSS) - 0.5)
                x = int(left + (right - left) * share) >> octave
                place = first + min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)
                for plane, (low, high) in enumerate(_LEVELS):
                    level = min(max((pixels[plane, place] - low) / (high - low), 0.0), 1.0) * (_BINS - 1)
                    below, bins = min(int(level), _BINS - 2), look[plane, row * _BANDS // _ROWS]
                    bins[below] += weight * (below + 1 - level)
                    bins[below + 1] += weight * (level - below)
    return np.sqrt(looks.reshape(len(boxes), LOOK) / (3 * _ROWS * _ACROSS.sum()))


def unlikeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(len(a), len(b)): 0 for looks in the same proportions, 1 for no colour in common, NaN beside zeros."""
    return _unlikeness(a @ b.T, np.vecdot(a, a), np.vecdot(b, b))


@kernel
def _unlikeness(products: np.ndarray, squares: np.ndarray, other_squares: np.ndarray) -> np.ndarray:
    for i, j in np.ndindex(len(squares), len(other_squares)):
        products[i, j] = 1 - products[i, j] / math.sqrt(squares[i] * other_squares[j])
    return products
