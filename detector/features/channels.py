"""Channel features: gradients and colour on 4 × 4 px cells of the window at half size."""

import math
from dataclasses import dataclass

import numpy as np

from detector.features import cells
from detector.features.octaves import Octaves
from detector.features.window import Maps, WindowFeatures
from detector.kernels.jit import index, kernel
from detector.kernels.scratch import scratch

_SHAPE = (cells.CHANNELS, 16, 8)


@dataclass(frozen=True)
class Channels(WindowFeatures):
    """11 channels on 16 × 8 cells: six orientations, two magnitudes, and three of colour."""

    dtype = np.uint8
    window_height = 64
    step = cells.CELL
    max_windows = math.isqrt(cells.MAX_CELLS) - _SHAPE[1] - 2

    @property
    def shape(self) -> tuple[int, int, int]:
        return _SHAPE

    def maps(self, octaves: Octaves, corner: np.ndarray, rows: int, columns: int) -> Maps:
        work, values, offsets = buffers()
        return Maps(values, offsets, fill_maps(octaves, corner, rows, columns, work, values, offsets))


def buffers() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """This thread's `work`, `values` and `offsets` for `fill_maps`."""
    size = (_SHAPE[0] + 1) * cells.MAX_CELLS  # a spare channel, for reads and writes past the last
    offsets = scratch("channel offsets", (math.prod(_SHAPE),), index)
    return cells.workspace(), scratch("channels", (size,), np.uint8), offsets


@kernel
def fill_maps(
    octaves: Octaves,
    corner: np.ndarray,
    rows: int,
    columns: int,
    work: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Fill the `values` and `offsets` of the `Maps` for a grid of windows, and return their stride."""
    n_channels, window_rows, window_columns = _SHAPE
    # One more cell all round, since a cell is normalised by its neighbours.
    rows, columns = rows + window_rows + 1, columns + window_columns + 1
    wider = corner[0] - cells.CELL * corner[2], corner[1] - cells.CELL * corner[2], corner[2]
    size, stride = cells.grid_size(rows, columns), columns + 1
    out = values[: (n_channels + 1) * size].reshape(-1, size)
    cells.fill_channels(octaves, wider, rows, columns, work, out)
    for feature in range(index(len(offsets))):
        channel, cell = divmod(np.int64(feature), window_rows * window_columns)
        offsets[feature] = channel * size + (cell // window_columns + 1) * stride + cell % window_columns + 1
    return stride
