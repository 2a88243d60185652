"""The sliding window: a cascade over the feature maps of every scale."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from detector.boxes import around
from detector.features import WindowFeatures, channels
from detector.features.cells import MAX_CELLS
from detector.features.octaves import Octaves
from detector.kernels.jit import kernel
from detector.parallel import map_on_threads
from detector.search import masks
from detector.search.cascade.fitting import fitted_boxes
from detector.search.cascade.pyramid import Tiles, plan_tiles
from detector.search.dense.windows import Head
from detector.trees.cascade import Cascade, buffers, prepare, survivors
from detector.trees.flat import Trees

SHALLOW = 2  # the depth up to which leading trees are run on whole stretches of windows
_PARTS_A_THREAD = 8
_WORTH_SHARING = 15_000  # windows
_REACH = 0.5  # in a person's heights: windows this far outside a mask may still vote for a box within it
_ZEROS = np.zeros(MAX_CELLS, np.float32)  # first scores; no kind of features has more windows in a tile


@dataclass(frozen=True, eq=False)
class Scan:
    features: WindowFeatures
    trees: Trees
    rejection_thresholds: np.ndarray
    scales_per_octave: int
    head: Head | None = None  # on learned features, it gives each window's box

    @cached_property
    def _cascade(self) -> Cascade:
        return prepare(self.trees, self.rejection_thresholds, self.features.dtype, SHALLOW)

    def __call__(
        self,
        octaves: Octaves,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The person's box and the score of every window that survives, in or near the `mask`."""
        return self.windows(octaves, min_height, max_height, mask, threads)[:2]

    def windows(
        self,
        octaves: Octaves,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same, and then the boxes around which the windows themselves lie."""
        features, size = self.features, tuple(octaves.layout[0, 1:].tolist())
        tiles = plan_tiles(features, size, min_height, max_height, self.scales_per_octave)
        if mask is not None:
            tiles = tiles.near(mask, _REACH, features)
        if not len(tiles.grids):
            return np.empty((0, 4)), np.empty(0), np.empty((0, 4))
        is_shared = threads > 1 and tiles.grids.prod(axis=1).sum() >= _WORTH_SHARING
        parts = tiles.split(_PARTS_A_THREAD * threads) if is_shared else [tiles]
        found = map_on_threads(partial(self._scan, octaves), parts, threads)
        windows = np.concatenate([windows for part in found for windows in part])
        if mask is not None:
            windows = windows[
                masks.near(mask, windows[:, :2], windows[:, 2] * features.person_height * _REACH)
            ]
        places = around(windows[:, :2], windows[:, 2] * features.person_height)
        return places if self.head is None else windows[:, 4:], windows[:, 3], places

    def _scan(self, octaves: Octaves, tiles: Tiles) -> list[np.ndarray]:
        cascade, work = self._cascade, buffers(len(_ZEROS))
        layout = self.features.step, *self.features.window_middle
        if isinstance(self.features, channels.Channels):
            return _scan_channels(cascade, octaves, *tiles, layout, channels.buffers(), _ZEROS, work)
        found = []
        for corner, grid in zip(*tiles, strict=True):
            maps = self.features.maps(octaves, corner, *grid.tolist())
            windows = _scan_tile(cascade, *maps, corner, grid, layout, _ZEROS, work)
            if self.head is not None:
                starts = work[0][: len(windows)]
                windows = np.c_[windows, fitted_boxes(self.head, self.features.shape, maps, starts, windows)]
            found.append(windows)
        return found


@kernel
def _scan_tile(
    cascade: Cascade,
    values: np.ndarray,
    offsets: np.ndarray,
    stride: int,
    corner: np.ndarray,
    grid: np.ndarray,
    layout: tuple[int, float, float],
    zeros: np.ndarray,
    work: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """(n, 4) middle x and y, scale and score of each survivor. `layout` is a window's step and middle."""
    step, middle_x, middle_y = layout
    first_scores = zeros[: grid[0] * grid[1]].reshape(grid[0], grid[1])
    starts, scores = survivors(cascade, values, offsets, stride, first_scores, work[0], work[1])
    windows = np.empty((len(starts), 4))
    for i, window in enumerate(windows):
        row, column = divmod(np.int64(starts[i]), stride)
        window[0] = corner[0] + (column * step + middle_x) * corner[2]
        window[1] = corner[1] + (row * step + middle_y) * corner[2]
        window[2], window[3] = corner[2], scores[i]
    return windows


@kernel
def _scan_channels(
    cascade: Cascade,
    octaves: Octaves,
    corners: np.ndarray,
    grids: np.ndarray,
    layout: tuple[int, float, float],
    channel_buffers: tuple[np.ndarray, np.ndarray, np.ndarray],
    zeros: np.ndarray,
    work: tuple[np.ndarray, np.ndarray],
) -> list[np.ndarray]:
    """The same loop over tiles, compiled: channels are so quick that Python and its lock would show."""
    cell_work, values, offsets = channel_buffers
    found = []
    for tile, grid in enumerate(grids):
        stride = channels.fill_maps(octaves, corners[tile], grid[0], grid[1], cell_work, values, offsets)
        found.append(_scan_tile(cascade, values, offsets, stride, corners[tile], grid, layout, zeros, work))
    return found
