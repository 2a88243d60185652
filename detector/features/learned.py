"""Learned feature maps: a small convolutional network, run once on each octave and shared by all windows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from detector.features.convolution import FULL, convolve
from detector.features.octaves import BLUE, GREY, RED, Octaves, build_octaves
from detector.features.resampling import resample
from detector.kernels.jit import index, kernel
from detector.kernels.scratch import scratch
from detector.parallel import map_on_threads

CELL = 4  # pixels
INPUTS = 24  # of a cell: half of each of its 4 × 4 greys, and 2 × 2 of red and then of blue, less 64
_BAND = 16  # rows of cells that are resampled at once
_WORTH_SHARING = 20_000  # cells
_ALL = slice(None)
NO_FLAGS = np.empty(0, bool)  # in place of one for each cell of a map


class Wiring(NamedTuple):
    """A layer's place. `source` and `plus` number the maps: 0 is the input, and each layer makes the next."""

    source: int
    filters: int
    side: int = 3
    stride: int = 1
    plus: int | None = None
    # These two are for a chain alone.
    depthwise: bool = False  # each filter reads its own channel alone
    signed: bool = False  # it has no ReLU, and its 0 is stored as ZERO

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value is not False}


class Layer(NamedTuple):
    wiring: Wiring
    weights: np.ndarray  # these two as `convolve` takes them
    factors: np.ndarray


class Views(NamedTuple):
    """Rectangles of an image, each at a scale of its own."""

    corners: np.ndarray  # (n, 3): left, top, and image pixels for each of the view's
    sizes: np.ndarray  # (n, 2): rows and columns of the input's cells
    inner: np.ndarray  # (n, 4): the box, in the view's pixels, whose outputs are wanted


class Maps(NamedTuple):
    """One layer's output for several views of an image, as `convolve` describes them."""

    values: np.ndarray
    grids: np.ndarray


def halvings(wirings: list[Wiring]) -> list[int]:
    """For each map, how many times the input's rows and columns have been halved."""
    counts = [0]
    for wiring in wirings:
        counts.append(counts[wiring.source] + (wiring.stride == 2))
    return counts


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Layer, ...]

    @cached_property
    def halvings(self) -> list[int]:
        return halvings([layer.wiring for layer in self.layers])

    @cached_property
    def channels(self) -> list[int]:
        return [INPUTS, *(layer.wiring.filters for layer in self.layers)]

    @cached_property
    def reach(self) -> int:
        """Cells of the input beyond which nothing bears on an output, rounded up to the coarsest cell."""
        reaches, coarsest = [0], 2 ** max(self.halvings)
        for (source, _, side, _, plus, *_), _, _ in self.layers:
            reaches.append(max(reaches[source] + side // 2 * 2 ** self.halvings[source], reaches[plus or 0]))
        return (-(-max(reaches) // coarsest) + 1) * coarsest

    def __call__(self, octaves: Octaves, views: Views, threads: int = 1) -> list[Maps]:
        """The input and each layer's maps, which last until this thread's next call."""
        maps = self.maps(views, scratch)
        self.fill(maps, octaves, views, threads)
        return maps

    def maps(self, views: Views, allocate: Callable[[str, tuple[int, ...], type], np.ndarray]) -> list[Maps]:
        """Not yet filled."""
        grids, totals = _grids(views.sizes, max(self.halvings))
        return [
            Maps(allocate(f"maps {number}", (totals[level], count), np.uint8), grids[level])
            for number, (level, count) in enumerate(zip(self.halvings, self.channels, strict=True))
        ]

    def fill(
        self,
        maps: list[Maps],
        octaves: Octaves,
        views: Views,
        threads: int,
        due: np.ndarray = NO_FLAGS,
        numbers: slice = _ALL,
    ) -> None:
        """The maps with these `numbers`. If `due` flags cells of the last maps, only at those places."""
        flags, wanted = dict.fromkeys(self.halvings, due), range(len(maps))[numbers]
        if len(due):
            for level, out in {self.halvings[number]: maps[number] for number in wanted}.items():
                if level != self.halvings[-1]:
                    flags[level] = flags_at(due, maps[-1].grids, self.halvings[-1], out, level)
        parts = 2 * threads if threads > 1 and len(maps[0].values) >= _WORTH_SHARING else 1
        for number in wanted:
            out, its_flags = maps[number], flags[self.halvings[number]]
            if number == 0:
                step = partial(_fill_inputs, octaves, views.corners, *out, its_flags)
            else:
                wiring, weights, factors = self.layers[number - 1]
                addends = out if wiring.plus is None else maps[wiring.plus]  # without one, its gain is 0
                arrays = *maps[wiring.source], *addends, *out, its_flags
                step = partial(convolve, weights, factors, wiring.stride, *arrays)
            if parts == 1:
                step(0, 1)
            else:
                map_on_threads(partial(step, parts=parts), range(parts), threads)


def input_cells(image: np.ndarray) -> np.ndarray:
    """(rows, columns, INPUTS): what the network reads of a BGR image at its own scale."""
    grids, totals = _grids(np.array([image.shape[:2]]) // CELL, 0)
    cells, (_, rows, columns) = np.empty((totals[0], INPUTS), np.uint8), grids[0, 0]
    _fill_inputs(build_octaves(image), np.array([[0.0, 0.0, 1.0]]), cells, grids[0], NO_FLAGS, 0, 1)
    return cells.reshape(rows + 2, columns + 2, INPUTS)[1:-1, 1:-1]


@kernel
def _grids(sizes: np.ndarray, deepest: int) -> tuple[np.ndarray, np.ndarray]:
    """After each number of halvings: each view's first cell, rows and columns; and the cells of them all."""
    grids, totals = np.empty((deepest + 1, len(sizes), 3), np.int64), np.zeros(deepest + 1, np.int64)
    for level in range(deepest + 1):
        for view in range(len(sizes)):
            rows, columns = -(-sizes[view, 0] >> level), -(-sizes[view, 1] >> level)
            grids[level, view, 0], grids[level, view, 1], grids[level, view, 2] = totals[level], rows, columns
            totals[level] += (rows + 2) * (columns + 2)
    return grids, totals


@kernel
def flags_at(flags: np.ndarray, grids: np.ndarray, level: int, maps: Maps, its_level: int) -> np.ndarray:
    """The cells of `maps` that share a place with a flagged one. Levels count halvings."""
    out = np.zeros(len(maps.values), np.bool_)
    for view in range(len(grids)):
        (first, rows, columns), (its_first, its_rows, its_columns) = grids[view], maps.grids[view]
        # Along the finer of the two.
        ours, its = index(max(level - its_level, 0)), index(max(its_level - level, 0))
        for y in range(index(max(rows, its_rows))):
            source = flags[first + (np.int64(y >> ours) + 1) * (columns + 2) + 1 :]
            target = out[its_first + (np.int64(y >> its) + 1) * (its_columns + 2) + 1 :]
            for x in range(index(max(columns, its_columns))):
                target[x >> its] |= source[x >> ours]
    return out


@kernel
def _fill_inputs(
    octaves: Octaves,
    corners: np.ndarray,
    out: np.ndarray,
    grids: np.ndarray,
    due: np.ndarray,
    part: int,
    parts: int,
) -> None:
    """Only 1 × 1 filters read the input, so its border is left as it is."""
    words, pairs = out.reshape(-1).view(np.uint32), out.reshape(-1).view(np.uint16)
    for view in range(len(grids)):
        first, rows, columns = grids[view, 0], grids[view, 1], grids[view, 2]
        left, scale, plane = corners[view, 0], corners[view, 2], 4 * _BAND * columns + 32
        grey, colours = np.empty(4 * plane, np.uint8), np.empty(2 * plane, np.uint8)
        fours, twos = grey.view(np.uint32), colours.view(np.uint16)
        for band in range(part * _BAND, rows, parts * _BAND):
            top, count = corners[view, 1] + band * CELL * scale, min(_BAND, rows - band)
            start = first + (band + 1) * (columns + 2)
            if len(due) and not due[start : start + count * (columns + 2)].any():
                continue
            resample(
                octaves,
                (GREY, GREY + 1),
                (left, top, scale),
                (4 * count, 4 * columns),
                grey,
                (0, 4 * columns),
                False,
            )
            resample(
                octaves,
                (RED, BLUE + 1),
                (left, top, 2 * scale),
                (2 * count, 2 * columns),
                colours,
                (plane, 2 * columns),
                False,
            )
            for i in range(index(len(colours))):
                colours[i] = min(max(colours[i], np.uint8(64)), np.uint8(64 + FULL)) - np.uint8(64)
            for y in range(count):
                for x in range(columns):
                    cell = first + (band + y + 1) * (columns + 2) + x + 1
                    for line in range(4):
                        four = fours[index((4 * y + line) * columns + x)]
                        words[index(cell * (INPUTS // 4) + line)] = four >> 1 & 0x7F7F7F7F
                        two = twos[index(line // 2 * (plane // 2) + (2 * y + line % 2) * columns + x)]
                        pairs[index(cell * (INPUTS // 2) + 8 + line)] = two
