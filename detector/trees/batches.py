"""Predict many rows at once, several times as fast as `flat.predict` where trees are deep.

There, all rows go as deep as the deepest. Here one row walks eight trees in step until those are done, and
nothing is subtracted.
"""

import numpy as np

from detector.kernels import index, kernel
from detector.trees import flat

LANES = 8
BLOCK_BYTES = 2**21  # of rows that stay in cache while every tree reads them
FEW_ROWS = 32  # under this, preparing the nodes takes longer than it saves


def predict(trees: flat.Trees, X: np.ndarray) -> np.ndarray:
    """The same (rows, outputs) sums as `flat.predict`."""
    if len(X) < FEW_ROWS or not np.array_equal(trees.minus, trees.feature):
        return flat.predict(trees, X)
    return _sum_in_step(trees, *flat.as_maps(X), max(BLOCK_BYTES // X[0].nbytes, FEW_ROWS))


@kernel
def _sum_in_step(
    trees: flat.Trees, maps: np.ndarray, offsets: np.ndarray, starts: np.ndarray, block: int
) -> np.ndarray:
    _, feature, _, threshold, left, value = trees
    onward, offset = np.empty_like(left), np.empty(len(left), index)
    for node in range(index(len(left))):
        onward[node], offset[node] = max(index(left[node]), node), offsets[feature[node]]

    def step(node: int, start: int) -> int:
        return index(onward[node]) + index(maps[start + offset[node]] > threshold[node])

    sums = np.zeros((len(starts), value.shape[1]))
    for first in range(0, len(starts), block):
        for first_tree in range(0, len(trees.roots), LANES):
            n_trees = min(LANES, len(trees.roots) - first_tree)
            roots = trees.roots[first_tree + np.arange(LANES) % n_trees].astype(index)
            for row in range(index(first), index(min(first + block, len(starts)))):
                # Names, not an array, so that the eight nodes stay in registers.
                a, b, c, d, e, f, g, h = roots
                at, before, after = starts[row], index(0), index(1)
                while before != after:  # children follow their parent, so a move raises the sum
                    a, b, c, d = step(a, at), step(b, at), step(c, at), step(d, at)
                    e, f, g, h = step(e, at), step(f, at), step(g, at), step(h, at)
                    before, after = after, a + b + c + d + e + f + g + h + index(2)
                for output in range(index(sums.shape[1])):
                    total = sums[row, output]
                    for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
                        total += value[leaf, output] if lane < n_trees else 0
                    sums[row, output] = total
    return sums
