"""Close-ups: each box and its surroundings, stretched to one size, and what a network makes of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from detector.features.convolution import FULL, ZERO, convolve, convolve_depthwise
from detector.features.learned import Layer, halvings
from detector.features.octaves import BLUE, GREY, RED, Octaves
from detector.features.resampling import resample
from detector.kernels.jit import index, kernel
from detector.kernels.scratch import aligned, scratch

CHANNELS = 4  # of a pixel: half its grey; its red and its blue, less 64; and 0
KEPT = 5  # maps at a time, so a layer can add its source or one of the three maps before that
_BATCH = 4  # close-ups that go through a layer together, while its weights are in the cache


class Framing(NamedTuple):
    """A close-up's size without its border of one pixel, and that of the box in its middle."""

    rows: int
    columns: int
    height: int
    width: int


def close_ups(octaves: Octaves, boxes: np.ndarray, framing: Framing) -> np.ndarray:
    """(boxes, rows + 2, columns + 2, CHANNELS)"""
    out = np.empty((len(boxes), framing.rows + 2, framing.columns + 2, CHANNELS), np.uint8)
    _cut(octaves, boxes, framing, out)
    return out


@kernel
def _cut(octaves: Octaves, boxes: np.ndarray, framing: Framing, out: np.ndarray) -> None:
    _, rows, columns, _ = out.shape
    planes = np.empty((3, rows * columns + 32), np.uint8)
    flat, steps = planes.reshape(-1), (planes.shape[1], columns)
    for number, (left, top, right, bottom) in enumerate(boxes):
        across, down = (right - left) / framing.width, (bottom - top) / framing.height
        corner = (left + right - columns * across) / 2, (top + bottom - rows * down) / 2, across
        resample(octaves, (GREY, BLUE + 1), corner, (rows, columns), flat, steps, False, down / across)
        pixels = out[number].reshape(-1).view(np.uint32)
        for i in range(index(rows * columns)):
            red: Any = min(max(np.int32(planes[RED, i]) - 64, 0), FULL)
            blue: Any = min(max(np.int32(planes[BLUE, i]) - 64, 0), FULL)
            pixels[i] = planes[GREY, i] >> 1 | red << 8 | blue << 16


@dataclass(frozen=True, eq=False)
class Chain:
    """A network on close-ups, each of whose layers reads the one before."""

    layers: tuple[Layer, ...]
    framing: Framing

    @cached_property
    def shapes(self) -> np.ndarray:
        """Each map's rows, columns and channels."""
        wirings = [layer.wiring for layer in self.layers]
        cells = -(-np.array(self.framing[:2]) >> np.c_[halvings(wirings)])
        return np.column_stack([cells, [CHANNELS, *(wiring.filters for wiring in wirings)]])

    @cached_property
    def _packed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """So that one call runs all layers: a call for each would cost as much as a close-up does."""
        wirings, weights, factors = zip(*self.layers, strict=True)
        zeros = 0, *(ZERO * wiring.signed for wiring in wirings)
        plan = [
            (each.side, each.stride, each.plus or 0, each.depthwise, zeros[each.source], its.size)
            for each, its in zip(wirings, weights, strict=True)
        ]
        joined = np.concatenate(weights, axis=None, out=aligned(sum(each.size for each in weights), np.int8))
        return self.shapes, np.array(plan), joined, np.concatenate(factors)

    def __call__(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """(boxes, rows, columns, channels): the last maps."""
        rows, columns, channels = self.shapes.T
        room = scratch("chain", (KEPT, _BATCH * ((rows + 2) * (columns + 2) * channels).max()), np.uint8)
        out = np.empty((len(boxes), *self.shapes[-1]), np.uint8)
        _run(octaves, boxes, self.framing, *self._packed, room, out)
        return out


@kernel
def _run(
    octaves: Octaves,
    boxes: np.ndarray,
    framing: Framing,
    shapes: np.ndarray,
    plan: np.ndarray,
    weights: np.ndarray,
    factors: np.ndarray,
    room: np.ndarray,
    out: np.ndarray,
) -> None:
    all_grids, no_flags = np.empty((len(shapes), _BATCH, 3), np.int64), np.empty(0, np.bool_)
    whole: Any = np.int64(0), np.int64(1)  # for literals, Numba would compile `convolve` again
    for number, place in np.ndindex(len(shapes), _BATCH):
        rows, columns, _ = shapes[number]
        all_grids[number, place] = place * (rows + 2) * (columns + 2), rows, columns

    def maps(number: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        cells = count * (shapes[number, 0] + 2) * (shapes[number, 1] + 2)
        return room[number % KEPT, : cells * shapes[number, 2]].reshape(cells, -1), all_grids[number, :count]

    for first in range(0, len(boxes), _BATCH):
        count, taps, group = min(_BATCH, len(boxes) - first), 0, 0
        pixels = maps(0, count)[0].reshape(count, framing.rows + 2, framing.columns + 2, CHANNELS)
        _cut(octaves, boxes[first : first + count], framing, pixels)
        for number, (side, stride, plus, is_depthwise, zero, size) in enumerate(plan):
            (source, source_grids), (made, grids) = maps(number, count), maps(number + 1, count)
            filters, groups = weights[taps : taps + size], made.shape[1] // factors.shape[2]
            gains, taps, group = factors[group : group + groups], taps + size, group + groups
            if is_depthwise:
                convolve_depthwise(
                    filters.reshape(side, side, -1), gains, stride, zero, source, source_grids, made, grids
                )
            else:
                addends, addend_grids = maps(plus or number + 1, count)
                fours = filters.reshape(groups, side, -1, factors.shape[2], 4)
                convolve(
                    fours,
                    gains,
                    stride,
                    source,
                    source_grids,
                    addends,
                    addend_grids,
                    made,
                    grids,
                    no_flags,
                    *whole,
                )
        last = maps(len(plan), count)[0].reshape(count, out.shape[1] + 2, out.shape[2] + 2, -1)
        for place, row, column in np.ndindex(count, out.shape[1], out.shape[2]):
            for channel in range(index(out.shape[3])):
                out[first + place, row, column, channel] = last[place, row + 1, column + 1, channel]
