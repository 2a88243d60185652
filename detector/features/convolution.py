"""One layer of a convolutional network, on bytes. Every processor gives the same result."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from detector.kernels.jit import index, kernel
from detector.kernels.vectors import WORDS, DotProducts, address, operation, repeated

FULL = 127  # the largest value in a map
ZERO = 64  # stands for 0 in a map that has no ReLU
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
def _set_own_sums(
    _: Any, weights: Any, cells: Any, pairs: Any, count: Any, lane: Any, zero: Any, sums: Any
) -> Any:
    """For GROUP channels from `lane`: the sums of weight × (byte − `zero`), at the first `count` `pairs` of
    places among the weights and the cells."""
    whole, shorts = ir.IntType(64), ir.VectorType(ir.IntType(16), GROUP)

    def emit(context: Any, builder: Any, *values: Any) -> None:
        filters, source, places, count, lane, zero, out = values
        total = cgutils.alloca_once_value(builder, shorts(0))
        with cgutils.for_range(builder, count) as loop:

            def read(kind: Any, array: Any, column: int) -> Any:
                at = builder.add(builder.mul(loop.index, whole(2)), whole(column))
                place = builder.load(address(context, builder, pairs, places, at, 1), align=1)
                place = builder.add(builder.bitcast(place, whole), lane)
                return builder.load(address(context, builder, kind, array, place, GROUP), align=1)

            value = builder.sub(builder.zext(read(cells, source, 1), shorts), repeated(builder, zero, GROUP))
            product = builder.mul(value, builder.sext(read(weights, filters, 0), shorts))
            builder.store(builder.add(builder.load(total), product), total)
        pointer = address(context, builder, sums, out, whole(0), GROUP)
        builder.store(builder.sext(builder.load(total), pointer.type.pointee), pointer, align=1)

    return operation(types.void, (weights, cells, pairs, types.int64, types.int64, types.int16, sums), emit)


@intrinsic
def _activate(
    _: Any, sums: Any, cell: Any, factors: Any, first: Any, addends: Any, addend: Any, out: Any, place: Any
) -> Any:
    """Store a cell's GROUP outputs, and set its sums back to 0. A negative `addend` stands for none."""
    whole, reals = ir.IntType(64), ir.VectorType(ir.FloatType(), GROUP)

    def emit(context: Any, builder: Any, *values: Any) -> None:
        def at(number: int, shift: int = 0) -> Any:
            kind, place = (
                (sums, factors, addends, out)[number],
                builder.add(values[2 * number + 1], whole(shift)),
            )
            return address(context, builder, kind, values[2 * number], place, GROUP)

        total = builder.load(at(0), align=1)
        builder.store(total.type(0), at(0), align=1)
        gain, bias = (builder.load(at(1, row * GROUP), align=1) for row in range(2))
        slot = cgutils.alloca_once(builder, reals)
        builder.store(builder.fadd(builder.fmul(builder.sitofp(total, reals), gain), bias), slot)
        with builder.if_then(builder.icmp_signed(">=", values[5], whole(0))):
            extra, gain = (builder.load(place, align=1) for place in (at(2), at(1, 2 * GROUP)))
            builder.store(
                builder.fadd(builder.load(slot), builder.fmul(builder.uitofp(extra, reals), gain)), slot
            )
        value = builder.load(slot)
        for comparison, limit in (">", reals(-1.0)), ("<", reals(float(FULL))):
            value = builder.select(builder.fcmp_ordered(comparison, value, limit), value, limit)
        value = builder.fptosi(value, total.type)
        for comparison, limit in (">", total.type(0)), ("<", total.type(255)):  # as packing does at no cost
            value = builder.select(builder.icmp_signed(comparison, value, limit), value, limit)
        builder.store(builder.trunc(value, at(3).type.pointee), at(3), align=1)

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
    sums, is_added = np.zeros((_CELLS, GROUP), np.int32), factors[:, 2].any()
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
                        others[cell] + lane if is_added else -1,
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
    sums, pairs = np.empty(GROUP, np.int32), np.empty((side * side, 2), np.int64)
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
                _set_own_sums(weights, source, pairs, count, lane, zero, sums)
                _activate(sums, 0, factors, 3 * lane, out, -1, out, place + lane)
