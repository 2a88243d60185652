"""Richer features for the few boxes that survive a scan: channels of several views around each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from detector.features import cells
from detector.features.channels import sheet_size, workspace
from detector.features.octaves import GREY, Octaves
from detector.kernels import index, kernel, scratch

BATCH = 32  # boxes whose maps stay in cache together
_POOLS = ((1, 1), (2, 2), (4, 2))  # side of a pooled block of cells, and step between blocks


@dataclass(frozen=True)
class View:
    """One look at a box. It always gives gradient channels."""

    person_height: float  # pixels that the box spans in the patch
    centre: float = 0.5  # the point in the middle of the patch, from 0 at the box's top to 1 at its bottom
    plane: int = GREY
    colour: bool = False
    texture: bool = False

    @property
    def n_channels(self) -> int:
        return (
            cells.GRADIENT_CHANNELS
            + self.colour * cells.COLOUR_CHANNELS
            + self.texture * cells.TEXTURE_CHANNELS
        )


class PatchMaps(NamedTuple):
    """Feature f of box i is `values[starts[i] + offsets[f]]`."""

    values: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray


@dataclass(frozen=True)
class Patches:
    """Views on one grid of cells. Each channel comes plain, and max-pooled over 2 × 2 and 4 × 4 cells."""

    rows: int
    columns: int
    views: tuple[View, ...]

    @property
    def spacing(self) -> int:
        """Cells from one box's start to the next."""
        return (self.rows + 1) * (self.columns + 1)

    @property
    def n_features(self) -> int:
        return len(self.families)

    @property
    def families(self) -> np.ndarray:
        """The map that each feature is read from."""
        return self._layout[0]

    @cached_property
    def _layout(self) -> np.ndarray:
        """(2, n_features): each feature's map, and its cell within a box."""
        grids = [
            np.add.outer(
                np.arange(0, self.rows - side + 1, step) * (self.columns + 1),
                np.arange(0, self.columns - side + 1, step),
            ).ravel()
            for side, step in _POOLS
        ]
        maps = [grid for grid in grids for _ in range(sum(view.n_channels for view in self.views))]
        return np.stack([np.repeat(np.arange(len(maps)), [len(grid) for grid in maps]), np.concatenate(maps)])

    @cached_property
    def _offsets_by_size(self) -> dict[int, np.ndarray]:
        return {}

    def maps(self, octaves: Octaves, boxes: np.ndarray) -> PatchMaps:
        """Maps of at most BATCH boxes, valid until this thread's next call."""
        rows, columns = self.rows, self.columns
        size = sheet_size(len(boxes), rows, columns)
        pools = scratch("patches", (len(_POOLS), sum(view.n_channels for view in self.views), size), np.uint8)
        sheet, sums, floats = workspace()
        free = pools[0]
        for view in self.views:
            corners = _corners(boxes, view.person_height, view.centre, rows, columns)
            cells.fill_sheet(octaves, view.plane, corners, rows, columns, sheet)
            out, free = free[: cells.GRADIENT_CHANNELS], free[cells.GRADIENT_CHANNELS :]
            cells.gradient_channels(sheet, rows, columns, sums, floats, out)
            if view.colour:
                out, free = free[: cells.COLOUR_CHANNELS], free[cells.COLOUR_CHANNELS :]
                cells.colour_channels(octaves, corners, rows, columns, out)
            if view.texture:
                out, free = free[: cells.TEXTURE_CHANNELS], free[cells.TEXTURE_CHANNELS :]
                cells.texture_channels(sheet, columns, out)
        plain, pairs, fours = pools.reshape(len(_POOLS), -1)
        cells.pool_channels(plain, 1, columns + 1, pairs)
        cells.pool_channels(pairs, 2, 2 * (columns + 1), fours)
        if size not in self._offsets_by_size:
            self._offsets_by_size[size] = (self._layout[0] * size + self._layout[1]).astype(index)
        starts = np.arange(0, len(boxes) * self.spacing, self.spacing, dtype=index)
        return PatchMaps(pools.reshape(-1), self._offsets_by_size[size], starts)

    def cut(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """(n, n_features) uint8."""
        features = np.empty((self.n_features, len(boxes)), np.uint8)
        for first in range(0, len(boxes), BATCH):
            _gather(*self.maps(octaves, boxes[first : first + BATCH]), features, first)
        return features.T


@kernel
def _corners(boxes: np.ndarray, person_height: float, centre: float, rows: int, columns: int) -> np.ndarray:
    corners = np.empty((len(boxes), 3))
    for i in range(len(boxes)):
        height = boxes[i, 3] - boxes[i, 1]
        scale = corners[i, 2] = height / person_height
        corners[i, 0] = (boxes[i, 0] + boxes[i, 2] - scale * cells.CELL * columns) / 2
        corners[i, 1] = boxes[i, 1] + centre * height - scale * cells.CELL * rows / 2
    return corners


@kernel
def _gather(values: np.ndarray, offsets: np.ndarray, starts: np.ndarray, out: np.ndarray, first: int) -> None:
    for feature in range(len(offsets)):
        for i in range(index(len(starts))):
            out[feature, index(first) + i] = values[starts[i] + offsets[feature]]
