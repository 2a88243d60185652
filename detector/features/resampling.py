"""Bilinear resampling of any rectangle of an image, at any scale, from its octaves."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from detector.features.octaves import Octaves
from detector.kernels.jit import index, inline, kernel
from detector.kernels.scratch import scratch
from detector.kernels.vectors import PICKABLE, Vector, address, load, operation, picked, repeated, shuffled

Corner = tuple[float, float, float]  # a rectangle's left and top, and image pixels for each of its own

# An octave is under twice as fine as the result, so PICKABLE of its pixels lie under a group of half as many.
_GROUP = PICKABLE // 2
_QUARTER = _GROUP // 4
_ALIASED = 1.5  # rows that are stretched further apart than this come from a smaller octave
_LANE_COLUMNS = np.array([np.arange(_GROUP), np.arange(_GROUP).reshape(-1, 4).T.ravel()], np.int32)


@intrinsic
def _bilinear(_: Any, upper: Any, lower: Any, pairs: Any, across: Any, down: Any) -> Any:
    """A group of pixels from two rows. `pairs` picks each one's left and right; weights are in 256ths."""

    def emit(context: Any, builder: Any, above: Any, below: Any, picks: Any, x: Any, y: Any) -> Any:
        def sides(row: Any) -> tuple[Any, Any]:
            both = builder.bitcast(picked(builder, row, builder.bitcast(picks, row.type)), x.type)
            return builder.and_(both, x.type(255)), builder.lshr(both, x.type(8))

        def blend(first: Any, second: Any, weight: Any) -> Any:
            rounded = builder.add(builder.shl(first, x.type(8)), x.type(128))
            return builder.lshr(
                builder.add(rounded, builder.mul(builder.sub(second, first), weight)), x.type(8)
            )

        y = repeated(builder, y, _GROUP)
        left, right = (blend(*column, y) for column in zip(sides(above), sides(below), strict=True))
        return builder.trunc(blend(left, right, x), ir.VectorType(ir.IntType(8), _GROUP))

    return operation(Vector(types.uint8, _GROUP), (upper, lower, pairs, across, types.uint16), emit)


@intrinsic
def _store_quarters(_: Any, array: Any, first: Any, apart: Any, group: Any) -> Any:
    def emit(context: Any, builder: Any, items: Any, place: Any, step: Any, pixels: Any) -> None:
        for start in range(0, _GROUP, _QUARTER):
            quarter = shuffled(builder, pixels, range(start, start + _QUARTER))
            builder.store(quarter, address(context, builder, array, items, place, _QUARTER), align=1)
            place = builder.add(place, step)

    return operation(types.void, (array, types.int64, types.int64, group), emit)


@inline
def _position(start: float, scale: float, i: Any, size: int) -> Any:
    """Where output pixel i falls among the source's pixel centres, in 256ths. Edges are replicated."""
    return np.int32(min(max(start + (np.int32(i) + 0.5) * scale - 0.5, 0.0), size - 1.0) * 256 + 0.5)


@kernel
def resample(
    octaves: Octaves,
    planes: tuple[int, int],
    corner: Corner,
    size: tuple[int, int],
    out: np.ndarray,
    steps: tuple[int, int],
    dealt: bool,
    stretch: float = 1.0,
) -> None:
    """Resample a rectangle of `size` in a range of `planes`, from the smallest octave that is not smaller.

    `steps` lead from one plane of `out` to the next, and from one row to the next. If `dealt`, one plane
    fills 16: pixel (y, x) goes to place (y // 4, x // 4) of number 4 × (y % 4) + x % 4. Rows are written in
    turn, each up to 32 places past its end. They lie `stretch` times as far apart as the columns do.
    """
    (pixels, layout), (rows, columns), (plane_step, row_step) = octaves, size, steps
    octave = min(max(int(math.log2(corner[2] * max(stretch / _ALIASED, 1.0)) + 1e-6), 0), len(layout) - 1)
    first, height, width, shrink = layout[octave, 0], layout[octave, 1], layout[octave, 2], 1 / (1 << octave)
    # Only steps of twice an image's shorter side outrun its last octave.
    left, top, scale = corner[0] * shrink, corner[1] * shrink, min(corner[2] * shrink, 2.0)

    groups = -(-columns // _GROUP)
    starts, across = np.empty(groups, np.int64), np.empty((groups, 2, _GROUP), np.uint16)
    for group in range(index(groups)):
        x = np.int32(group * index(_GROUP))
        start = starts[group] = _position(left, scale, x, width) >> 8
        for lane in range(index(_GROUP)):
            position = _position(left, scale, x + _LANE_COLUMNS[index(dealt), lane], width)
            pick: Any = np.int32((position >> 8) - start)
            across[group, 0, lane] = pick + (min(pick + 1, PICKABLE - 1) << 8)
            across[group, 1, lane] = position & 255

    downs = np.empty(rows, np.int32)
    for y in range(index(rows)):
        downs[y] = _position(top, scale * stretch, y, height)

    group_step, quarter_step = (_QUARTER, plane_step) if dealt else (_GROUP, _QUARTER)
    for plane in range(*planes):
        for y, down in enumerate(downs):
            upper = plane * pixels.shape[1] + first + (down >> 8) * width
            lower = upper + width * (down >> 8 < height - 1)
            number, row = (y % 4 * 4, y // 4) if dealt else (plane - planes[0], y)
            for group in range(index(groups)):
                blended = _bilinear(
                    load(pixels, upper + starts[group], PICKABLE),
                    load(pixels, lower + starts[group], PICKABLE),
                    load(across, group * index(2 * _GROUP), _GROUP),
                    load(across, group * index(2 * _GROUP) + index(_GROUP), _GROUP),
                    np.uint16(down & 255),
                )
                place = number * plane_step + row * row_step + np.int64(group) * group_step
                _store_quarters(out, place, quarter_step, blended)


def resampled(octaves: Octaves, plane: int, corner: Corner, rows: int, columns: int) -> np.ndarray:
    """A (rows, columns) rectangle of one plane. It lasts until this thread's next call."""
    out = scratch("resampled", (rows * columns + _GROUP,), np.uint8)
    resample(octaves, (plane, plane + 1), corner, (rows, columns), out, (0, columns), False)
    return out[:-_GROUP].reshape(rows, columns)
