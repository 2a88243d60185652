"""Gates: cheap guesses at where anyone may be, so that the network's later layers run there alone."""

from typing import NamedTuple

import numpy as np

from detector.features.learned import Maps, Wiring
from detector.kernels.jit import index, inline, kernel


class Gate(NamedTuple):
    """It shuts cells to `layer` and all after it, by a line through what that layer reads.

    The last gate reads a cell itself: the source's values, and then the addend's. The layers after that one
    are 1 × 1, so they give just what they would without it.

    One that `is_early` reads 3 × 3 cells, and opens all nine. Later layers read 0 elsewhere.
    """

    layer: int
    is_early: bool
    weights: np.ndarray  # int16
    factors: np.ndarray  # float32: the sum's gain, and its bias


NAMES = "gate", "early_gate"  # in a model file, by `is_early`


def last_gated(wirings: list[Wiring]) -> int | None:
    """The last layer wider than 1 × 1, if it adds a coarser map, and so sees enough to guess from."""
    number = max((number for number, wiring in enumerate(wirings) if wiring.side > 1), default=0)
    _, filters, _, stride, plus, *_ = wirings[number]
    is_plain = stride == 1 and all(later.stride == 1 for later in wirings[number:])
    return number if is_plain and plus and wirings[plus - 1].filters == 4 * filters else None


@inline
def _dot(weights: np.ndarray, tap: int, values: np.ndarray, first: int, count: int) -> np.int32:
    total = np.int32(0)
    for i in range(index(count)):
        total = np.int32(total + np.int32(weights[index(tap) + i] * values[index(first) + i]))
    return total


@kernel
def open_cells(gate: Gate, least: float, source: Maps, addends: Maps) -> np.ndarray:
    """Flags for the source's cells, where the guess is at least `least`. The borders' mean nothing."""
    is_open, reach = np.zeros(len(source.values), np.bool_), int(gate.is_early)
    channels, quarter = source.values.shape[1], addends.values.shape[1] // 4
    own, added, run = source.values.reshape(-1), addends.values.reshape(-1), (2 * reach + 1) * channels
    for view in range(len(source.grids)):
        first, rows, columns = source.grids[view, 0], source.grids[view, 1], source.grids[view, 2]
        for y, x in np.ndindex(rows, columns):
            corner, total = first + (y + 1 - reach) * (columns + 2) + x + 1 - reach, np.int32(0)
            for row in range(2 * reach + 1):
                start = (corner + row * (columns + 2)) * channels
                total = np.int32(total + _dot(gate.weights, row * run, own, start, run))
            if not gate.is_early:
                under = addends.grids[view, 0] + (y // 2 + 1) * (addends.grids[view, 2] + 2) + x // 2 + 1
                start = (4 * under + y % 2 * 2 + x % 2) * quarter
                total = np.int32(total + _dot(gate.weights, channels, added, start, quarter))
            if np.float64(total) * gate.factors[0] + gate.factors[1] >= least:
                for row, column in np.ndindex(2 * reach + 1, 2 * reach + 1):
                    is_open[corner + row * (columns + 2) + column] = True
    return is_open
