"""One layer of a convolutional network, on bytes. Every processor gives the same result."""

import numpy as np

from detector.features.convolution_steps import CELLS, FULL, GROUP, fill_cells, fill_own_channels
from detector.kernels.jit import index, kernel

ZERO = 64  # stands for 0 in a map that has no ReLU
# Each filter's weights come in fours. Over this many fours, its sums of the first two products of each, and
# of the last two, stay within 16 bits whatever the input. That nearly doubles the speed on AVX2.
SPAN = 12
LARGEST_SUM = (2**15 - 1) // FULL  # of the positive weights in such a sum, and of the negative ones


def largest_sums(weights: np.ndarray) -> np.ndarray:
    """(groups, GROUP): each filter's figure that LARGEST_SUM bounds. `weights` are as in `convolve`."""
    groups, side, fours, _, _ = weights.shape
    pairs = np.stack([weights, -weights.astype(float)]).clip(0).reshape(2, groups, side, fours, GROUP, 2, 2)
    return np.add.reduceat(pairs.sum(axis=-1), range(0, fours, SPAN), axis=3).max(axis=(0, 2, 3, 5))


@kernel
def convolve(
    weights: np.ndarray,
    factors: np.ndarray,
    stride: int,
    source: np.ndarray,
    source_grids: np.ndarray,
    addends: np.ndarray,
    addend_grids: np.ndarray,
    out: np.ndarray,
    grids: np.ndarray,
    due: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """Fill one of `parts` of the rows of `out` with sum × gain + bias + addend × its gain, cut to 0–FULL.

    Maps are (cells, channels) uint8. They hold several grids end to end, each with a border of zeros, and
    a row of their `grids` is a grid's first cell, rows and columns. Addends with four times the channels
    have half the rows and columns, and each of their cells gives a quarter to each of the four under it.

    `weights` is (groups, side, side × channels / 4, GROUP, 4) int8, and `factors` is (groups, 3, GROUP).
    Unless `due` is empty, only the cells of `out` that it flags are filled.
    """
    _, side, fours, _, _ = weights.shape
    channels, filters, is_coarse = source.shape[1], out.shape[1], addends.shape[1] > out.shape[1]
    is_added, parted = factors[:, 2].any(), -(-fours // SPAN)
    cells, spans = np.empty((3, CELLS), np.int64), np.empty((side * parted, 2), np.int64)
    sums = np.empty((CELLS, GROUP), np.int32)
    for grid in range(len(grids)):
        first, rows, columns = grids[grid, 0], grids[grid, 1], grids[grid, 2]
        top, bottom = rows * part // parts, rows * (part + 1) // parts
        source_width, addend_width = source_grids[grid, 2] + 2, addend_grids[grid, 2] + 2
        origin = source_grids[grid, 0] + (side == 1) * (source_width + 1)
        clear_border(out, first, rows, columns, top, bottom)
        for row, span in np.ndindex(side, parted):
            for end in range(2):
                spans[row * parted + span, end] = row * source_width * channels + 4 * min(
                    (span + end) * SPAN, fours
                )
        count = index(0)
        for y in range(top, bottom):
            line, start = first + (y + 1) * (columns + 2) + 1, (origin + stride * y * source_width) * channels
            under = (addend_grids[grid, 0] + ((y >> is_coarse) + 1) * addend_width + 1) * addends.shape[1]
            under += is_coarse * 2 * (y & 1) * filters
            for x in range(columns):
                if len(due) == 0 or due[index(line + x)]:
                    cells[0, count], cells[2, count] = start + x * stride * channels, (line + x) * filters
                    cells[1, count] = under + (x + is_coarse * (x & -2)) * filters
                    count += index(1)
                    if count == CELLS:
                        fill_cells(weights, factors, spans, source, addends, out, cells, is_added, sums)
                        count = index(0)
        if count:
            for kind, cell in np.ndindex(3, CELLS):  # the last is done again
                cells[kind, cell] = cells[kind, min(cell, np.int64(count) - 1)]
            fill_cells(weights, factors, spans, source, addends, out, cells, is_added, sums)


@kernel
def clear_border(maps: np.ndarray, first: int, rows: int, columns: int, top: int, bottom: int) -> None:
    """Of one grid, beside its rows from `top` to `bottom`."""
    width = columns + 2
    if top == 0:
        maps[first : first + width] = 0
    for row in range(top + 1, bottom + 1):
        maps[first + row * width] = 0
        maps[first + row * width + columns + 1] = 0
    if bottom == rows:
        maps[first + (rows + 1) * width : first + (rows + 2) * width] = 0


@kernel
def convolve_depthwise(
    weights: np.ndarray,
    factors: np.ndarray,
    stride: int,
    zero: int,
    source: np.ndarray,
    source_grids: np.ndarray,
    out: np.ndarray,
    grids: np.ndarray,
) -> None:
    """As `convolve`, where each filter reads its own channel alone, less `zero`, and nothing is added.

    `weights` is (side, side, channels) int8, and sums wrap at 16 bits. No border is read or written.
    """
    side, _, channels = weights.shape
    pairs = np.empty((side * side, 2), np.int64)
    for grid in range(len(grids)):
        first, rows, columns = grids[grid, 0], grids[grid, 1], grids[grid, 2]
        origin, height, width = source_grids[grid, 0], source_grids[grid, 1], source_grids[grid, 2]
        for y, x in np.ndindex(rows, columns):
            top, left, count = stride * y - side // 2, stride * x - side // 2, index(0)
            for row in range(max(top, 0), min(top + side, height)):
                for column in range(max(left, 0), min(left + side, width)):
                    pairs[count, 0] = ((row - top) * side + column - left) * channels
                    pairs[count, 1] = (origin + (row + 1) * (width + 2) + column + 1) * channels
                    count += index(1)
            place = (first + (y + 1) * (columns + 2) + x + 1) * channels
            for lane in range(0, channels, GROUP):
                fill_own_channels(weights, factors, lane, pairs[:count], source, zero, out, place)
