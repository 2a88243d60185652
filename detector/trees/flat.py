"""The flat form that every ensemble takes: a sum of leaf values over trees.

The kernels read feature f of a sample at `maps[start + offsets[f]]`. A matrix of rows and the feature maps
of an image differ only in their starts and offsets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.kernels import index, inline, kernel


class Trees(NamedTuple):
    """The nodes of all trees, end to end. A tree's nodes follow its root, and children follow their parent.

    A node sends a sample to `left + 1` if x[feature] − x[minus] > threshold, and otherwise to `left`.
    Where `minus` equals `feature` nothing is subtracted. A leaf has `left` 0.
    """

    roots: np.ndarray  # (trees,) uint32
    feature: np.ndarray  # (nodes,) uint32
    minus: np.ndarray  # (nodes,) uint32
    threshold: np.ndarray  # (nodes,) float32
    left: np.ndarray  # (nodes,) uint32
    value: np.ndarray  # (nodes, outputs) float32


def tree(
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
    minus: np.ndarray | None = None,
) -> Trees:
    """One tree, rooted at node 0, in the types that the kernels expect."""
    splits = np.asarray(left) != 0
    return Trees(
        np.zeros(1, np.uint32),
        (feature * splits).astype(np.uint32),
        ((feature if minus is None else minus) * splits).astype(np.uint32),
        np.where(splits, threshold, 0).astype(np.float32),
        np.asarray(left, np.uint32),
        np.ascontiguousarray(value, np.float32).reshape(len(splits), -1),
    )


def join(parts: Sequence[Trees]) -> Trees:
    """One ensemble of all the trees in `parts`, in order."""
    sizes = [len(part.left) for part in parts]
    firsts = np.cumsum([0, *sizes[:-1]], dtype=np.uint32)
    joined = Trees(*map(np.concatenate, zip(*parts, strict=True)))
    return joined._replace(
        roots=joined.roots + np.repeat(firsts, [len(part.roots) for part in parts]),
        left=joined.left + np.repeat(firsts, sizes) * (joined.left != 0),
    )


def as_maps(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The maps, offsets and starts that read a matrix in place, whether stored by row or by column."""
    if not X.flags.forc:
        X = np.ascontiguousarray(X)
    row_step, column_step = (stride // X.itemsize for stride in X.strides)
    offsets = np.arange(X.shape[1], dtype=index) * index(column_step)
    return X.ravel("K"), offsets, np.arange(len(X), dtype=index) * index(row_step)


def predict(trees: Trees, X: np.ndarray) -> np.ndarray:
    """(rows, outputs) sums of leaf values."""
    return sum_leaves(trees, *as_maps(X))


def apply(trees: Trees, X: np.ndarray) -> np.ndarray:
    """(trees, rows) nodes at which each row ends."""
    return find_leaves(trees, *as_maps(X))


def running_sums(trees: Trees, X: np.ndarray) -> np.ndarray:
    """(trees, rows, outputs) sums after each tree."""
    return trees.value[apply(trees, X)].cumsum(axis=0)


@inline
def _descend(trees: Trees, node: int, maps: np.ndarray, offsets: np.ndarray, start: int) -> int:
    while trees.left[node]:
        feature, minus = trees.feature[node], trees.minus[node]
        # A product, not a branch: which nodes subtract cannot be predicted.
        subtracted = np.float32(maps[start + offsets[minus]] * (minus != feature))
        goes_right = np.float32(maps[start + offsets[feature]]) - subtracted > trees.threshold[node]
        node = index(trees.left[node]) + index(goes_right)
    return node


@kernel
def find_leaves(trees: Trees, maps: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    leaves = np.empty((len(trees.roots), len(starts)), np.uint32)
    for t, root in enumerate(trees.roots):
        for i in range(len(starts)):
            leaves[t, i] = _descend(trees, index(root), maps, offsets, starts[i])
    return leaves


@kernel
def sum_leaves(trees: Trees, maps: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(starts), trees.value.shape[1]))
    block = 256  # samples whose features stay in cache while every tree reads them
    for first in range(0, len(starts), block):
        for root in trees.roots:
            for i in range(index(first), index(min(first + block, len(starts)))):
                leaf = _descend(trees, index(root), maps, offsets, starts[i])
                for output in range(sums.shape[1]):
                    sums[i, output] += trees.value[leaf, output]
    return sums


@kernel
def run_cascade(
    trees: Trees,
    floors: np.ndarray,
    first_tree: int,
    maps: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
) -> int:
    """Add trees to `scores`, dropping each sample whose sum falls under a tree's floor.

    Survivors move to the front of `starts` and `scores`, in order. Returns their number.
    """
    alive = index(len(starts))
    for t in range(first_tree, len(trees.roots)):
        root, floor = index(trees.roots[t]), floors[t]
        lowest = np.float32(np.inf)
        for i in range(alive):
            scores[i] += trees.value[_descend(trees, root, maps, offsets, starts[i]), 0]
            lowest = min(lowest, scores[i])
        if lowest < floor:
            kept = index(0)
            for i in range(alive):
                starts[kept], scores[kept] = starts[i], scores[i]
                kept += index(scores[i] >= floor)
            alive = kept
        if not alive:
            break
    return alive
