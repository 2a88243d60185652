"""The sliding window: a cascade over the feature maps of every scale."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from detector.boxes import around
from detector.detection.pyramid import plan_tiles
from detector.features import WindowFeatures
from detector.features.octaves import Octaves
from detector.kernels import map_on_threads
from detector.trees.cascade import Cascade, prepare, survivors
from detector.trees.flat import Trees

SHALLOW = 2  # the depth up to which leading trees are run on whole stretches of windows
_ZEROS = np.zeros(256 * 256, np.float32)  # first scores enough for any tile


@dataclass(frozen=True, eq=False)
class Scan:
    features: WindowFeatures
    trees: Trees
    floors: np.ndarray
    scales_per_octave: int

    @cached_property
    def _cascade(self) -> Cascade:
        return prepare(self.trees, self.floors, self.features.dtype, SHALLOW)

    def __call__(
        self, octaves: Octaves, min_height: float, max_height: float = math.inf, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The person's box and the score of every window that survives."""
        features, cascade = self.features, self._cascade
        size = tuple(octaves.layout[0, 1:].tolist())
        corners, grids = plan_tiles(features, size, min_height, max_height, self.scales_per_octave)
        if not grids:
            return np.empty((0, 4)), np.empty(0)

        def scan_tile(tile: int) -> tuple[np.ndarray, np.ndarray, int]:
            rows, columns = grids[tile]
            maps = features.maps(octaves, corners[tile], rows, columns)
            return *survivors(cascade, *maps, _ZEROS[: rows * columns].reshape(rows, columns)), maps.stride

        starts, scores, strides = zip(*map_on_threads(scan_tile, range(len(grids)), threads), strict=True)
        tile = np.repeat(np.arange(len(grids)), [len(part) for part in starts])
        row, column = np.divmod(np.concatenate(starts).astype(int), np.array(strides)[tile])
        middle = np.column_stack([column, row]) * features.step + features.window_middle
        corner, scale = corners[tile, :2], corners[tile, 2]
        return around(corner + middle * scale[:, None], scale * features.person_height), np.concatenate(
            scores, dtype=float
        )
