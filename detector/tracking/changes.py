"""What has changed in a video, and how the camera has turned, both from small grey copies of its frames."""

from functools import partial

import cv2
import numpy as np

from detector.kernels.jit import index, kernel
from detector.kernels.lanes import add, subtract
from detector.planes import Planes, Searchable
from detector.search.masks import CELL

# A cell has changed if its mean differs by this share of the picture's tonal range, or by this many levels.
_CHANGE, _LEAST_CHANGE = 0.025, 1.5
# A corner differs by so many levels from two neighbours, and is steady if it changes by under this share.
_CORNER, _STEADY, _MANY = 3.0, 0.1, 0.25
_WIDEST = 96  # cells; for following the camera, a wider thumbnail is shrunk
_ACROSS, _DOWN = 14, 6  # of those cells, by which the scene may move between two searches
_INERTIA = 0.9  # any shift must lower the mismatch to this share of what none leaves
_NOISE, _JITTER = 1.5, 0.25  # usual differences once it has been found: in levels, and in cells
_MOST_COVERED = 0.85
_MISMATCH = 24  # levels; a larger difference counts no more, so that people and near things are outvoted
_RUN = 2048  # cells whose mismatches add up within 16 bits


def thumbnail(image: Searchable) -> np.ndarray:
    """The mean brightness of each cell of a mask."""
    if isinstance(image, Planes):
        return _cell_means(image.luma, image.width, CELL)
    return _cell_means(image.reshape(len(image), -1), 3 * image.shape[1], 3 * CELL)


@kernel
def _cell_means(rows: np.ndarray, width: int, cell_width: int) -> np.ndarray:
    means = np.empty((-(-len(rows) // CELL), -(-width // cell_width)), np.float32)
    sums = np.zeros(means.shape[1] * cell_width, np.uint16)
    for y in range(len(means)):
        band = rows[y * CELL : (y + 1) * CELL]
        sums[:] = 0
        for row in band:
            for x in range(index(width)):
                sums[x] += row[x]
        share = np.float32(1 / (len(band) * cell_width))
        for x in range(index(means.shape[1])):
            total = np.uint32(0)
            for part in range(0, cell_width, CELL):
                for i in range(CELL):
                    total += sums[x * index(cell_width) + index(part + i)]
            means[y, x] = np.float32(total) * share
        means[y, -1] *= cell_width / ((width - 1) % cell_width + 1)
    return means


class Changes:
    """Each cell is compared with itself when it last changed, so a slow change adds up until it counts."""

    def __init__(self, first: np.ndarray) -> None:
        self._known = first.copy()

    def __call__(self, thumb: np.ndarray) -> np.ndarray:
        """A mask."""
        samples = np.sort(_samples(thumb), axis=None)
        tonal_range = samples[-1 - len(samples) // 100] - samples[len(samples) // 100]
        return _changed(thumb, self._known, np.float32(max(_CHANGE * tonal_range, _LEAST_CHANGE)))


@kernel
def _changed(thumb: np.ndarray, known: np.ndarray, bar: np.float32) -> np.ndarray:
    """Those cells of `known` are brought up to date. A cell alone is noise: people are taller."""
    (rows, columns), new, old = thumb.shape, thumb.reshape(-1), known.reshape(-1)
    differs, changed = np.zeros((rows + 2) * columns, np.bool_), np.empty(rows * columns, np.bool_)
    own, below = differs[columns:], differs[2 * columns :]
    for i in range(index(len(new))):
        own[i] = abs(new[i] - old[i]) > bar
    for i in range(index(len(new))):
        changed[i] = own[i] & (differs[i] | below[i] | (rows == 1))
        old[i] = new[i] if changed[i] else old[i]
    return changed.reshape(rows, columns)


def brightening(before: np.ndarray, after: np.ndarray) -> float:
    """The factor by which most of the picture has grown brighter."""
    ratios = np.sort((_samples(after) + 1) / (_samples(before) + 1), axis=None)
    return ratios.item(len(ratios) // 2)


def _samples(thumb: np.ndarray) -> np.ndarray:
    return thumb[:: len(thumb) // 16 + 1, :: thumb.shape[1] // 16 + 1]


def camera_shift(before: np.ndarray, after: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """How far the scene has moved between two thumbnails, in pixels. The `covered` cells have no say."""
    if np.count_nonzero(covered) > _MOST_COVERED * covered.size or min(before.shape) <= 2 * _DOWN:
        return np.zeros(2)
    if _stands_still(before, after, covered):
        return np.zeros(2)
    if (factor := -(-max(before.shape) // _WIDEST)) > 1:
        shrunk = partial(cv2.resize, dsize=None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        before, after, covered = shrunk(before), shrunk(after), shrunk(covered.view(np.uint8))
    limits = np.where(covered, np.uint8(0), np.uint8(_MISMATCH))
    shift = _best_shift(before.astype(np.uint8), after.astype(np.uint8), limits)
    return CELL * factor * _refined(before, after, limits, shift)


@kernel
def _stands_still(before: np.ndarray, after: np.ndarray, covered: np.ndarray) -> bool:
    """Whether many corners are just where they were. Then it is something large that moves, such as a bus."""
    corners = steady = 0
    for y in range(len(before) - 1):
        for x in range(before.shape[1] - 1):
            edge = np.float32(np.inf)
            for thumb in (before, after):
                edge = min(edge, abs(thumb[y, x + 1] - thumb[y, x]), abs(thumb[y + 1, x] - thumb[y, x]))
            is_corner = (edge > _CORNER) & ~covered[y, x]
            corners += is_corner
            steady += is_corner & (abs(after[y, x] - before[y, x]) < edge * _STEADY)
    return steady > _MANY * corners


@kernel
def _best_shift(before: np.ndarray, after: np.ndarray, limits: np.ndarray) -> np.ndarray:
    (rows, columns), costs = before.shape, np.zeros((2 * _DOWN + 1, 2 * _ACROSS + 1))
    if rows <= 2 * _DOWN or columns <= 2 * _ACROSS:
        return np.zeros(2)
    limits[:, :_ACROSS] = limits[:, -_ACROSS:] = 0  # so that the rows can be taken end to end
    first, stop = _DOWN * columns + _ACROSS, (rows - _DOWN) * columns - _ACROSS
    old, most = before.reshape(-1)[first:stop], limits.reshape(-1)[first:stop]
    for y in range(len(costs)):
        for x in range(costs.shape[1]):
            new = after.reshape(-1)[y * columns + x :]
            for start in range(0, len(old), _RUN):
                total = np.uint16(0)
                for i in range(index(start), index(min(start + _RUN, len(old)))):
                    total = add(total, min(subtract(max(old[i], new[i]), min(old[i], new[i])), most[i]))
                costs[y, x] += total
    costs[_DOWN, _ACROSS] = _INERTIA * costs[_DOWN, _ACROSS] - 1
    best = costs.argmin()
    return np.array([best % costs.shape[1] - _ACROSS, best // costs.shape[1] - _DOWN], np.float64)


@kernel
def _refined(before: np.ndarray, after: np.ndarray, limits: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """To a fraction of a cell, by Lucas and Kanade's method, with less weight for cells that disagree."""
    across, down, (rows, columns) = int(shift[0]), int(shift[1]), before.shape
    u = v = 0.0
    for _ in range(4):
        xx = yy = 0.01  # so that a blank picture gives 0
        xy = xt = yt = 0.0
        for y in range(_DOWN + 1, rows - _DOWN - 1, rows // 30 + 1):
            for x in range(_ACROSS + 1, columns - _ACROSS - 1):
                if limits[y, x] > 0:
                    i, j = y + down, x + across
                    dx = (before[y, x + 1] - before[y, x - 1] + after[i, j + 1] - after[i, j - 1]) / 4
                    dy = (before[y + 1, x] - before[y - 1, x] + after[i + 1, j] - after[i - 1, j]) / 4
                    dt = before[y, x] - after[i, j]
                    weight = 1 / (_NOISE**2 + (dt - u * dx - v * dy) ** 2 + (dx * dx + dy * dy) * _JITTER**2)
                    xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
                    xt, yt = xt + weight * dx * dt, yt + weight * dy * dt
        u, v = (yy * xt - xy * yt) / (xx * yy - xy**2), (xx * yt - xy * xt) / (xx * yy - xy**2)
    return shift + np.array([u, v])
