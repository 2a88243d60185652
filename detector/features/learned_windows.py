"""Learned features for any learner: a window over the last map of the any-pose model's network."""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from detector.features.learned import CELL, Layer, Network, Views, Wiring
from detector.features.octaves import Octaves
from detector.features.window import Maps, WindowFeatures
from detector.kernels.jit import BLOCK, index
from detector.kernels.scratch import scratch

STRIDE = 2 * CELL  # pixels to a cell of the last map
_ROWS, _COLUMNS = 8, 4
_PHASES = 4  # cells of the last map along one of the coarsest
_MARGIN = 2  # cells that the network sees around every window, at least
_BATCH = 64  # windows that are cut at once


@cache
def packaged_network() -> Network:
    with np.load(Path(__file__).parents[1] / "weights" / "any-pose.npz") as file:
        wirings = json.loads(file["settings"].item())["layers"]
        return Network(
            tuple(
                Layer(Wiring(**wiring), file[f"layer{number}.weights"], file[f"layer{number}.factors"])
                for number, wiring in enumerate(wirings)
            )
        )


@dataclass(frozen=True)
class Learned(WindowFeatures):
    """48 channels on 8 × 4 cells. They depend a little on what lies around the window."""

    network: Network = field(default_factory=packaged_network, repr=False)

    dtype = np.uint8
    window_height = _ROWS * STRIDE
    step = STRIDE
    max_windows = 200

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.network.channels[-1], _ROWS, _COLUMNS

    def maps(self, octaves: Octaves, corner: np.ndarray, rows: int, columns: int) -> Maps:
        height, width = rows + _ROWS - 1, columns + _COLUMNS - 1
        wider = corner - _MARGIN * STRIDE * corner[2] * np.array([[1, 1, 0]])
        cells = self._cells(octaves, wider, height + 2 * _MARGIN, width + 2 * _MARGIN)
        cells = cells[0, :, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        values = scratch("learned windows", (cells.size + BLOCK,), np.uint8)
        values[:-BLOCK].reshape(cells.shape)[:] = cells
        channel, row, column = np.indices(self.shape, index, sparse=True)
        return Maps(values, ((channel * height + row) * width + column).ravel(), width)

    def cut(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """Much as a scan would see them: the network is shown some of their surroundings too."""
        corners, features = self.corners(boxes), np.empty((len(boxes), *self.shape), np.uint8)
        # A scan's windows lie at every place within the network's coarser cells, so these must too.
        margins = _MARGIN + np.rint(STRIDE * corners[:, :2]).astype(int) % _PHASES
        corners[:, :2] -= margins * STRIDE * corners[:, 2:]
        spare = 2 * _MARGIN + _PHASES - 1
        for first in range(0, len(boxes), _BATCH):
            batch = slice(first, first + _BATCH)
            views = self._cells(octaves, corners[batch], _ROWS + spare, _COLUMNS + spare)
            for window, cells, (left, top) in zip(features[batch], views, margins[batch], strict=True):
                window[:] = cells[:, top : top + _ROWS, left : left + _COLUMNS]
        return features.reshape(len(boxes), self.n_features)

    def _cells(self, octaves: Octaves, corners: np.ndarray, rows: int, columns: int) -> np.ndarray:
        """(corners, channels, rows, columns) of the last map, for a view from each corner."""
        sizes = np.tile((rows * STRIDE // CELL, columns * STRIDE // CELL), (len(corners), 1))
        values = self.network(octaves, Views(corners, sizes, np.empty((0, 4))))[-1].values
        return values.reshape(len(corners), rows + 2, columns + 2, -1)[:, 1:-1, 1:-1].transpose(0, 3, 1, 2)
