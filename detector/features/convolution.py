"""One layer of a convolutional network, on bytes. Every processor gives the same result."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from detector.kernels.jit import kernel
from detector.kernels.vectors import WORDS, DotProducts, address, operation

FULL = 127  # the largest value in a map
GROUP = 16  # filters stored side by side
# Each filter's weights come in fours. Over this many fours, its sums of the first two products of each, and
# of the last two, stay within 16 bits whatever the input. That nearly doubles the speed on AVX2.
SPAN = 12
LARGEST_SUM = (2**15 - 1) // FULL  # of the positive weights in such a sum, and of the negative ones
_CELLS = 12 if WORDS == GROUP else 6  # worked on at once: as many as leave their sums in registers


def largest_sums(weights: np.ndarray) -> np.ndarray:
    """(groups, GROUP): each filter's figure that LARGEST_SUM bounds. `weights` are as in `convolve`."""
    groups, side, fours, _, _ = weights.shape
    pairs = np.stack([weights, -weights.astype(float)]).clip(0).reshape(2, groups, side, fours, GROUP, 2, 2)
    return np.add.reduceat(pairs.sum(axis=-1), range(0, fours, SPAN), axis=3).max(axis=(0, 2, 3, 5))


@intrinsic
def _fill_sums(
    _: Any, weights: Any, tap: Any, cells: Any, starts: Any, first: Any, fours: Any, sums: Any
) -> Any:
    """Add to `sums`, (_CELLS, GROUP), the products of `fours` fours of weights from place `tap` with the
    bytes from `first` after each of the `starts`."""
    whole = ir.IntType(64)

    def emit(context: Any, builder: Any, *values: Any) -> None:
        def at(kind: Any, array: Any, place: Any, count: int) -> Any:
            return address(context, builder, kind, array, place, count)

        filters, tap, source, places, first, count, totals = values
        places = builder.load(at(starts, places, whole(0), _CELLS), align=1)
        places = [builder.add(builder.extract_element(places, whole(cell)), first) for cell in range(_CELLS)]
        products = [[DotProducts(builder) for _ in range(0, GROUP, WORDS)] for _ in places]
        with cgutils.for_range(builder, count) as loop:
            row = builder.add(tap, builder.mul(loop.index, whole(4 * GROUP)))
            signed = [
                builder.load(at(weights, filters, builder.add(row, whole(4 * lane)), 4 * WORDS), align=1)
                for lane in range(0, GROUP, WORDS)
            ]
            for place, of_cell in zip(places, products, strict=True):
                four = at(cells, source, builder.add(place, builder.mul(loop.index, whole(4))), 4)
                for register, part in zip(of_cell, signed, strict=True):
                    register.add(builder.load(four, align=1), part)
        for cell, of_cell in enumerate(products):
            for lane, register in zip(range(0, GROUP, WORDS), of_cell, strict=True):
                total = at(sums, totals, whole(cell * GROUP + lane), WORDS)
                builder.store(builder.add(builder.load(total, align=1), register.total()), total, align=1)

    return operation(types.void, (weights, types.int64, cells, starts, types.int64, types.int64, sums), emit)


@intrinsic
def _activate(
    _: Any, sums: Any, cell: Any, factors: Any, first: Any, addends: Any, addend: Any, out: Any, place: Any
) -> Any:
    """Store a cell's GROUP outputs, and set its sums back to 0."""
    whole, reals = ir.IntType(64), ir.VectorType(ir.FloatType(), GROUP)

    def emit(context: Any, builder: Any, *values: Any) -> None:
        def at(number: int, shift: int = 0) -> Any:
            kind, place = (
                (sums, factors, addends, out)[number],
                builder.add(values[2 * number + 1], whole(shift)),
            )
            return address(context, builder, kind, values[2 * number], place, GROUP)

        total, extra = builder.load(at(0), align=1), builder.load(at(2), align=1)
        builder.store(total.type(0), at(0), align=1)
        gain, bias, addend_gain = (builder.load(at(1, row * GROUP), align=1) for row in range(3))
        value = builder.fadd(builder.fmul(builder.sitofp(total, reals), gain), bias)
        value = builder.fadd(value, builder.fmul(builder.uitofp(extra, reals), addend_gain))
        for comparison, limit in (">", reals(0.0)), ("<", reals(float(FULL))):
            value = builder.select(builder.fcmp_ordered(comparison, value, limit), value, limit)
        builder.store(builder.trunc(builder.fptosi(value, total.type), extra.type), at(3), align=1)

    index = types.int64
    return operation(types.void, (sums, index, factors, index, addends, index, out, index), emit)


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
    groups, side, fours, _, _ = weights.shape
    channels, filters, is_coarse = source.shape[1], out.shape[1], addends.shape[1] > out.shape[1]
    starts, others, places = (
        np.empty(_CELLS, np.int64),
        np.empty(_CELLS, np.int64),
        np.empty(_CELLS, np.int64),
    )
    sums = np.zeros((_CELLS, GROUP), np.int32)
    for grid in range(len(grids)):
        first, rows, columns = grids[grid, 0], grids[grid, 1], grids[grid, 2]
        top, bottom = rows * part // parts, rows * (part + 1) // parts
        source_width, addend_width = source_grids[grid, 2] + 2, addend_grids[grid, 2] + 2
        origin = source_grids[grid, 0] + (side == 1) * (source_width + 1)
        clear_border(out, first, rows, columns, top, bottom)
        y, x = top, 0
        while True:
            count = 0
            while count < _CELLS and y < bottom:
                place = first + (y + 1) * (columns + 2) + x + 1
                if len(due) == 0 or due[place]:
                    starts[count], places[count] = (
                        (origin + stride * (y * source_width + x)) * channels,
                        place * filters,
                    )
                    under = (
                        addend_grids[grid, 0] + ((y >> is_coarse) + 1) * addend_width + (x >> is_coarse) + 1
                    )
                    others[count] = under * addends.shape[1] + is_coarse * (2 * (y & 1) + (x & 1)) * filters
                    count += 1
                y, x = (y, x + 1) if x + 1 < columns else (y + 1, 0)
            if count == 0:
                break
            for cell in range(count, _CELLS):  # at the end, the first is done again
                starts[cell], places[cell], others[cell] = starts[0], places[0], others[0]
            for group in range(groups):
                for row in range(side):
                    for four in range(0, fours, SPAN):
                        tap, offset = (
                            ((group * side + row) * fours + four) * 4 * GROUP,
                            row * source_width * channels,
                        )
                        _fill_sums(
                            weights, tap, source, starts, offset + 4 * four, min(SPAN, fours - four), sums
                        )
                lane = group * GROUP
                for cell in range(_CELLS):
                    _activate(
                        sums,
                        cell * GROUP,
                        factors,
                        3 * lane,
                        addends,
                        others[cell] + lane,
                        out,
                        places[cell] + lane,
                    )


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
