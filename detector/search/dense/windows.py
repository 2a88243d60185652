"""The sliding window: at each cell of the last feature map, a linear head gives a score and a box."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.features.learned import CELL, NO_FLAGS, Layer, Maps, Views
from detector.kernels.jit import index, inline, kernel
from detector.search.checks import named_arrays

OUTPUTS = 5  # log-odds; the centre's shift in SHIFT_UNITs; the logs of width and height over USUAL_SIZE
SHIFT_UNIT, USUAL_SIZE = 16.0, (24.0, 56.0)  # a view's pixels
LOG_SIZES = -4.0, 3.0


class Head(NamedTuple):
    """Whole weights, so that every processor gives the same sums."""

    weights: np.ndarray  # (OUTPUTS, channels) int16
    factors: np.ndarray  # (2, OUTPUTS) float32: each sum's gain, and its bias


class Windows(NamedTuple):
    boxes: np.ndarray
    log_odds: np.ndarray
    scales: np.ndarray  # of each one's view
    features: np.ndarray  # (n, channels) uint8: the maps at each one's place


def network_arrays(layers: Sequence[Layer], head: Head) -> dict[str, np.ndarray]:
    """Under their names in a model file."""
    arrays = named_arrays("head", head)
    for number, (_, weights, factors) in enumerate(layers):
        arrays |= {f"layer{number}.weights": weights, f"layer{number}.factors": factors}
    return arrays


def slide(
    maps: list[Maps],
    halvings: list[int],
    head: Head,
    read: Sequence[int],
    views: Views,
    least: float,
    size: tuple[int, int],
    skipped: np.ndarray = NO_FLAGS,
) -> Windows:
    """The windows whose log-odds are at least `least`. Their features are from the maps numbered `read`.

    `size` is the image's. `skipped` may flag cells of the last maps that have no window.
    """
    places, boxes, log_odds = voting_windows(
        head, maps[-1], views, CELL << halvings[-1], least, size, skipped
    )
    features = [_cells_at(maps[number], places, halvings[number] - halvings[-1]) for number in read]
    return Windows(boxes, log_odds, views.corners[places[:, 0], 2], np.concatenate(features, axis=1))


@inline
def _output(head: Head, number: int, values: np.ndarray, cell: int) -> float:
    total = np.int32(0)
    for channel in range(index(values.shape[1])):
        total = np.int32(total + np.int32(head.weights[number, channel] * values[index(cell), channel]))
    return np.float64(total) * head.factors[0, number] + head.factors[1, number]


@kernel
def voting_windows(
    head: Head,
    maps: Maps,
    views: Views,
    stride: int,
    least: float,
    size: tuple[int, int],
    skipped: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each passing window's view, row and column; its box, within the image; and its log-odds."""
    (values, grids), passed = maps, [(0, 0, 0, 0)]
    for view in range(len(grids)):
        first, rows, columns, inner = grids[view, 0], grids[view, 1], grids[view, 2], views.inner[view]
        for row in range(rows):
            for column in range(columns):
                x, y = (column + 0.5) * stride, (row + 0.5) * stride
                cell = first + (row + 1) * (columns + 2) + column + 1
                is_inner = inner[0] <= x < inner[2] and inner[1] <= y < inner[3]
                if len(skipped) and skipped[cell]:
                    continue
                if is_inner and _output(head, 0, values, cell) >= least:
                    passed.append((view, row, column, cell))
    count = len(passed) - 1
    places, boxes, log_odds = np.empty((count, 3), np.int64), np.empty((count, 4)), np.empty(count)
    for i in range(count):
        view, row, column, cell = passed[i + 1]
        places[i, 0], places[i, 1], places[i, 2] = view, row, column
        log_odds[i], corner = _output(head, 0, values, cell), views.corners[view]
        for axis in range(2):
            middle = (places[i, 2 - axis] + 0.5) * stride + SHIFT_UNIT * _output(head, 1 + axis, values, cell)
            log_size = min(max(_output(head, 3 + axis, values, cell), LOG_SIZES[0]), LOG_SIZES[1])
            half = USUAL_SIZE[axis] / 2 * math.exp(log_size)
            boxes[i, axis] = min(max(corner[axis] + (middle - half) * corner[2], 0.0), size[axis] - 1.0)
            boxes[i, axis + 2] = max(
                min(corner[axis] + (middle + half) * corner[2], size[axis]), boxes[i, axis] + 1
            )
    return places, boxes, log_odds


@kernel
def _cells_at(maps: Maps, places: np.ndarray, halvings: int) -> np.ndarray:
    """The cells of maps that have been halved so many more times, over these views, rows and columns."""
    values, grids = maps
    cells = np.empty((len(places), values.shape[1]), np.uint8)
    for i in range(len(places)):
        view, row, column = places[i, 0], places[i, 1] >> halvings, places[i, 2] >> halvings
        cell = grids[view, 0] + (row + 1) * (grids[view, 2] + 2) + column + 1
        for channel in range(index(values.shape[1])):
            cells[i, channel] = values[cell, channel]
    return cells
