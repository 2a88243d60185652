"""The gate: a cheap guess at where anyone may be, so that the network's last layers run there alone."""

from typing import NamedTuple

import numpy as np

from detector.features.learned import Maps, Wiring
from detector.kernels.jit import index, kernel


class Gate(NamedTuple):
    """It is linear in what `layer` reads at a cell itself: the source's values, and then the addend's.

    The layers after that one are 1 × 1, so they give just what they would without a gate.
    """

    layer: int
    weights: np.ndarray  # int16
    factors: np.ndarray  # float32: the sum's gain, and its bias


def gated_layer(wirings: list[Wiring]) -> int | None:
    """The last one wider than 1 × 1, if it adds a coarser map, and so sees enough to guess from."""
    number = max((number for number, wiring in enumerate(wirings) if wiring.side > 1), default=0)
    _, filters, _, stride, plus, *_ = wirings[number]
    is_plain = stride == 1 and all(later.stride == 1 for later in wirings[number:])
    return number if is_plain and plus and wirings[plus - 1].filters == 4 * filters else None


@kernel
def open_cells(gate: Gate, least: float, source: Maps, addends: Maps) -> np.ndarray:
    """Flags for the source's cells, where the guess is at least `least`."""
    is_open, channels = np.zeros(len(source.values), np.bool_), index(source.values.shape[1])
    quarter = index(addends.values.shape[1] // 4)
    for view in range(len(source.grids)):
        first, rows, columns = source.grids[view, 0], source.grids[view, 1], source.grids[view, 2]
        for y, x in np.ndindex(rows, columns):
            cell, total = index(first + (y + 1) * (columns + 2) + x + 1), np.int32(0)
            under = index(addends.grids[view, 0] + (y // 2 + 1) * (addends.grids[view, 2] + 2) + x // 2 + 1)
            part = index(y % 2 * 2 + x % 2) * quarter
            for i in range(channels):
                total = np.int32(total + np.int32(gate.weights[i] * source.values[cell, i]))
            for i in range(quarter):
                total = np.int32(
                    total + np.int32(gate.weights[channels + i] * addends.values[under, part + i])
                )
            is_open[cell] = np.float64(total) * gate.factors[0] + gate.factors[1] >= least
    return is_open
