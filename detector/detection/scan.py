"""The sliding window: any ensemble over any feature maps, with early rejection."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from detector.boxes import around
from detector.detection.pyramid import plan_tiles
from detector.features import WindowFeatures
from detector.features.octaves import Octaves
from detector.kernels import index, inline, kernel, map_on_threads, scratch
from detector.trees.flat import Trees, run_cascade

MAX_DENSE_TREES = 64
_CHUNK = 2048  # windows whose scores stay in the fastest cache


class DenseTrees(NamedTuple):
    """Trees filled out to depth 2. Their tests are the root, its left child and its right child."""

    feature: np.ndarray  # (trees, 3)
    minus: np.ndarray  # (trees, 3)
    threshold: np.ndarray  # (trees, 3), in a type that holds the difference of two features
    value: np.ndarray  # (trees, 4)


@dataclass(frozen=True, eq=False)
class Scan:
    """A soft cascade: a window is dropped once its sum after tree t is under `floors[t]`.

    Leading trees of depth 2 or less run on every window, which vectorises; of their floors only the last counts.
    """

    features: WindowFeatures
    trees: Trees
    floors: np.ndarray
    scales_per_octave: int

    def __call__(
        self, octaves: Octaves, min_height: float, max_height: float = math.inf, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The person's box and the score of every window that survives."""
        features, dense = self.features, self._dense
        size = tuple(octaves.layout[0, 1:].tolist())
        corners, grids = plan_tiles(features, size, min_height, max_height, self.scales_per_octave)

        def scan_tile(tile: int) -> np.ndarray:
            rows, columns = grids[tile]
            maps = features.maps(octaves, corners[tile], rows, columns)
            starts = scratch("window starts", (rows * columns,), index)
            scores = scratch("window scores", (rows * columns,), np.float32)
            return scan_maps(dense, self.trees, self.floors, *maps, rows, columns, starts, scores)

        found = map_on_threads(scan_tile, range(len(grids)), threads)
        windows = np.concatenate([np.empty((0, 3)), *found])
        corner = np.repeat(corners, [len(part) for part in found], axis=0)
        middle = windows[:, :2] * features.step + (features.window_height / 4, features.window_height / 2)
        return around(corner[:, :2] + middle * corner[:, 2:], corner[:, 2] * features.person_height), windows[
            :, 2
        ]

    @cached_property
    def _dense(self) -> DenseTrees:
        trees = self.trees

        def children(nodes: np.ndarray) -> np.ndarray:
            left = trees.left[nodes]
            pairs = np.stack([np.where(left, left, nodes), np.where(left, left + 1, nodes)], axis=-1)
            return pairs.reshape(len(nodes), -1)

        roots = trees.roots[:MAX_DENSE_TREES, None]
        leaves = children(children(roots))
        count = np.cumprod(~trees.left[leaves].any(axis=1)).sum()
        tests = np.hstack([roots, children(roots)])[:count]
        threshold = trees.threshold[tests]
        if self.features.dtype == np.uint8:
            threshold = np.floor(threshold.clip(-256, 256)).astype(np.int16)
        return DenseTrees(trees.feature[tests], trees.minus[tests], threshold, trees.value[leaves[:count], 0])


@inline
def _test(dense: DenseTrees, t: int, node: int, offsets: np.ndarray, first: int) -> tuple:
    feature, minus = dense.feature[t, node], dense.minus[t, node]
    subtracts = dense.threshold.dtype.type(feature != minus)
    return offsets[feature] + first, offsets[minus] + first, subtracts, dense.threshold[t, node]


@kernel
def _add_dense_trees(
    dense: DenseTrees, values: np.ndarray, offsets: np.ndarray, first: int, scores: np.ndarray
) -> None:
    """Add the trees to the scores of consecutive windows. All three tests are made, so nothing branches."""
    narrow = dense.threshold.dtype.type
    for t in range(len(dense.value)):
        a0, b0, subtracts0, threshold0 = _test(dense, t, 0, offsets, first)
        a1, b1, subtracts1, threshold1 = _test(dense, t, 1, offsets, first)
        a2, b2, subtracts2, threshold2 = _test(dense, t, 2, offsets, first)
        leaf0, leaf1, leaf2, leaf3 = (
            dense.value[t, 0],
            dense.value[t, 1],
            dense.value[t, 2],
            dense.value[t, 3],
        )
        for i in range(index(len(scores))):
            root = narrow(narrow(values[a0 + i]) - narrow(values[b0 + i]) * subtracts0) > threshold0
            left = narrow(narrow(values[a1 + i]) - narrow(values[b1 + i]) * subtracts1) > threshold1
            right = narrow(narrow(values[a2 + i]) - narrow(values[b2 + i]) * subtracts2) > threshold2
            if_left, if_right = leaf1 if left else leaf0, leaf3 if right else leaf2
            scores[i] += if_right if root else if_left


@kernel
def scan_maps(
    dense: DenseTrees,
    trees: Trees,
    floors: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    stride: int,
    rows: int,
    columns: int,
    starts: np.ndarray,
    scores: np.ndarray,
) -> np.ndarray:
    """(n, 3) column, row and score of the surviving windows. `starts` and `scores` are scratch."""
    n_dense, end, alive = len(dense.value), (rows - 1) * stride + columns, 0
    floor = floors[n_dense - 1] if n_dense else np.float32(-np.inf)
    chunk = np.empty(_CHUNK, np.float32)
    # The rows are scanned as one line. The few starts between them are no windows, and are passed over.
    for first in range(0, end, _CHUNK):
        sums = chunk[: min(_CHUNK, end - first)]
        sums[:] = 0
        _add_dense_trees(dense, values, offsets, index(first), sums)
        for i in range(len(sums)):
            if sums[i] >= floor and (first + i) % stride < columns:
                starts[alive], scores[alive] = first + i, sums[i]
                alive += 1
    alive = run_cascade(trees, floors, n_dense, values, offsets, starts[:alive], scores[:alive])
    windows = np.empty((np.int64(alive), 3))
    for i in range(len(windows)):
        windows[i, 1], windows[i, 0] = divmod(np.int64(starts[i]), stride)
        windows[i, 2] = scores[i]
    return windows
