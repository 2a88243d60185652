"""The coarse histogram of oriented gradients of Lee, Cheon, Hyun and Park (2013)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from detector.errors import InputError
from detector.features.octaves import GREY, Octaves, build_octaves
from detector.features.resampling import resampled
from detector.features.window import CROP_SHAPE, Maps, WindowFeatures, as_bgr_crops
from detector.kernels.jit import BLOCK, index, inline, kernel
from detector.kernels.lanes import add, multiply, subtract
from detector.kernels.scratch import scratch
from detector.kernels.vectors import load, store

Pair = tuple[int, int]  # down and across

ORIENTATIONS = 8
_TAN_22_5 = np.float32(np.tan(np.pi / 8))
_LARGEST_GRADIENT = 361  # 255 √2
_NORM_FLOOR = 1e-5  # scikit-image's


@dataclass(frozen=True)
class Hog(WindowFeatures):
    """`grid` rows and columns of cells over a 128 × 64 window, 8 orientations each, under one L2 norm."""

    grid: tuple[int, int] = (3, 6)

    dtype = np.float32
    window_height = 128
    step = 8
    max_windows = 96

    def __post_init__(self) -> None:
        rows, columns = self.grid
        if not (1 <= rows <= 64 and 1 <= columns <= 32):
            raise InputError(f"a HOG grid has 1 to 64 rows and 1 to 32 columns, not {rows} × {columns}")

    @property
    def shape(self) -> tuple[int, int, int]:
        return (*self.grid, ORIENTATIONS)

    def maps(self, octaves: Octaves, corner: np.ndarray, rows: int, columns: int) -> Maps:
        height, width = (
            (rows - 1) * self.step + CROP_SHAPE[0] + 2,
            (columns - 1) * self.step + CROP_SHAPE[1] + 2,
        )
        left, top, scale = corner
        grey = resampled(octaves, GREY, (left - scale, top - scale, scale), height, width)
        offsets = np.arange(self.n_features, dtype=index) * index(rows * columns)
        return Maps(self._describe(grey, rows, columns), offsets, columns)

    def transform(self, crops: np.ndarray) -> np.ndarray:
        """Equal to scikit-image's `hog` with one block, which has no gradient across a crop's border."""
        crops = as_bgr_crops(crops)
        features = np.empty((len(crops), self.n_features), np.float32)
        grey = np.zeros((CROP_SHAPE[0] + 2, CROP_SHAPE[1] + 2), np.uint8)
        for row, crop in zip(features, crops, strict=True):
            grey[1:-1, 1:-1] = build_octaves(crop).pixels[GREY, : crop.size // 3].reshape(CROP_SHAPE)
            grey[0], grey[-1], grey[:, 0], grey[:, -1] = grey[2], grey[-3], grey[:, 2], grey[:, -3]
            row[:] = self._describe(grey, 1, 1)[:-BLOCK]
        return features

    def _describe(self, grey: np.ndarray, rows: int, columns: int) -> np.ndarray:
        cell = CROP_SHAPE[0] // self.grid[0], CROP_SHAPE[1] // self.grid[1]
        # Every cell's edges lie on a lattice of this many pixels down and across.
        down, across = (math.gcd(side, self.step) for side in cell)
        size = CROP_SHAPE[0] // down + 1, (grey.shape[1] - 2) // across + 1, ORIENTATIONS
        maps = scratch("hog maps", (self.n_features * rows * columns + BLOCK,), np.float32)
        _hog_maps(
            grey,
            (cell[0] // down, cell[1] // across),
            (self.step // down, self.step // across),
            (down, across),
            self.grid,
            scratch("hog integral", size, np.uint32),
            maps[:-BLOCK].reshape(self.n_features, rows, columns),
        )
        return maps


@kernel
def _gradients(grey: np.ndarray, y: int, unit: float, bins: np.ndarray, magnitudes: np.ndarray) -> None:
    """Orientation bins of 22.5°, and magnitudes in `unit`ths, along row y of the image within the border."""
    upper, middle, lower = grey[y], grey[y + 1], grey[y + 2]
    for x in range(index(len(bins))):
        gx = np.float32(middle[x + index(2)]) - np.float32(middle[x])
        gy = np.float32(lower[x + index(1)]) - np.float32(upper[x + index(1)])
        magnitudes[x] = np.int32(np.sqrt(gx * gx + gy * gy) * np.float32(unit) + np.float32(0.5))
        # Turn the gradient into the first quadrant, then count the bin edges below it.
        turned = (gx * gy < 0) | (gx == 0)
        along, across = (abs(gy), abs(gx)) if turned else (abs(gx), abs(gy))
        passed = add(np.int32(across >= _TAN_22_5 * along), across >= along)
        bins[x] = add(add(passed, _TAN_22_5 * across >= along), multiply(np.int32(4), turned))


@kernel
def _hog_maps(
    grey: np.ndarray,
    cell: Pair,
    step: Pair,
    lattice: Pair,
    grid: Pair,
    integral: np.ndarray,
    maps: np.ndarray,
) -> None:
    """Fill `maps`, (features, window rows, window columns). `grey` has a border of one pixel.

    `cell` and `step` count the `lattice`'s points. The integral images are whole numbers that wrap around, so
    a cell's sum is exact wherever it lies. Only a window's height of them is kept, in a ring, for the cache.
    """
    n_features, rows, columns = maps.shape
    ring, points, _ = integral.shape
    width, area = grey.shape[1] - 2, cell[0] * lattice[0] * cell[1] * lattice[1]
    unit = 2**32 // (_LARGEST_GRADIENT * area + 1)
    bins, magnitudes = np.empty(width, np.uint8), np.empty(width, np.uint32)
    slots = ((np.arange(width) // lattice[1] + 1) * ORIENTATIONS).astype(np.uint32)
    column_sums = np.zeros(points * ORIENTATIONS, np.uint32)
    sums, squares = np.empty((columns, n_features), np.uint32), np.empty(columns)

    line = 0
    integral[0] = 0
    for row in range(rows):
        while line < row * step[0] + grid[0] * cell[0]:
            for y in range(line * lattice[0], (line + 1) * lattice[0]):
                _gradients(grey, y, unit, bins, magnitudes)
                for x in range(index(width)):
                    column_sums[index(slots[x]) + index(bins[x])] += magnitudes[x]
            line += 1
            total, first = load(column_sums, 0, ORIENTATIONS), line % ring * points
            for point in range(points):
                total = add(total, load(column_sums, point * ORIENTATIONS, ORIENTATIONS))
                store(integral, (first + point) * ORIENTATIONS, total)
        _sum_cells(integral, row * step[0], cell, step[1], grid, sums)
        squares[:] = (_NORM_FLOOR * unit * area) ** 2
        _normalise(sums, squares, maps, row)


@kernel
def _sum_cells(integral: np.ndarray, line: int, cell: Pair, step: int, grid: Pair, sums: np.ndarray) -> None:
    """Fill `sums`, (windows, features), for the row of windows whose top is this `line` of the lattice."""
    ring, points, _ = integral.shape
    for i in range(grid[0]):
        top, bottom = (line + i * cell[0]) % ring * points, (line + (i + 1) * cell[0]) % ring * points
        for column in range(len(sums)):
            before = _between(integral, top + column * step, bottom + column * step)
            for j in range(grid[1]):
                right = column * step + (j + 1) * cell[1]
                after = _between(integral, top + right, bottom + right)
                store(sums, ((column * grid[0] + i) * grid[1] + j) * ORIENTATIONS, subtract(after, before))
                before = after


@inline
def _between(integral: np.ndarray, upper: int, lower: int) -> Any:
    return subtract(
        load(integral, lower * ORIENTATIONS, ORIENTATIONS), load(integral, upper * ORIENTATIONS, ORIENTATIONS)
    )


@kernel
def _normalise(sums: np.ndarray, squares: np.ndarray, maps: np.ndarray, row: int) -> None:
    """Fill one row of `maps` with each window's `sums` over their norm. `squares` starts at its floor."""
    columns, n_features = sums.shape
    turned = np.empty((n_features, columns), np.uint32)
    for feature in range(index(n_features)):
        for column in range(index(columns)):
            turned[feature, column] = sums[column, feature]
    for feature in range(index(n_features)):
        for column in range(index(columns)):
            squares[column] += np.float64(turned[feature, column]) ** 2
    gains = (1 / np.sqrt(squares)).astype(np.float32)
    for feature in range(index(n_features)):
        for column in range(index(columns)):
            maps[feature, index(row), column] = np.float32(turned[feature, column]) * gains[column]
