"""The flat form that every ensemble takes: a sum of leaf values over trees.

The kernels read feature f of a sample at `maps[start + offsets[f]]`. A matrix of rows and the feature maps
of an image differ only in their starts and offsets.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detector.kernels.jit import index, inline, kernel

TREES_A_STEP = 8
_CHUNK = 128  # samples whose features stay in cache while every tree reads them


class Trees(NamedTuple):
    """The nodes of all trees, end to end. A tree's nodes follow its root, and children follow their parent.

    A node sends a sample to `left + 1` if x[feature] − x[minus] > threshold, and otherwise to `left`.
    Where `minus` equals `feature` nothing is subtracted. A leaf has `left` 0 and an infinite threshold.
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
        np.where(splits, threshold, np.inf).astype(np.float32),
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
    row_step, column_step = (X.shape[1], 1) if X.flags.c_contiguous else (1, len(X))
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
def child(trees: Trees, node: Any, maps: np.ndarray, offsets: np.ndarray, start: Any) -> Any:
    """The node to which a sample goes next. At a leaf it stays."""
    feature, minus = trees.feature[node], trees.minus[node]
    subtracted = np.float32(maps[start + offsets[minus]] * (minus != feature))
    goes_right = np.float32(maps[start + offsets[feature]]) - subtracted > trees.threshold[node]
    # A child follows its parent, and a leaf's `left` is 0: the larger is the way on.
    return max(np.uint32(trees.left[node] + index(goes_right)), node)


@kernel
def descend(
    trees: Trees,
    roots: np.ndarray,
    maps: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    nodes: np.ndarray,
) -> None:
    """Set `nodes[t, i]` to the leaf of sample i in tree t.

    All go down a level together, without a branch. One walk is a chain of loads that wait for each other;
    many side by side keep the processor busy.
    """
    for t in range(len(roots)):
        for i in range(index(len(starts))):
            nodes[t, i] = roots[t]
    unfinished = True
    while unfinished:
        unfinished = False
        for t in range(len(roots)):
            for i in range(index(len(starts))):
                node = nodes[t, i] = child(trees, nodes[t, i], maps, offsets, starts[i])
                unfinished |= trees.left[node] != 0


@kernel
def find_leaves(trees: Trees, maps: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    leaves = np.empty((len(trees.roots), len(starts)), np.uint32)
    nodes = np.empty((TREES_A_STEP, _CHUNK), np.uint32)
    for first in range(0, len(starts), _CHUNK):
        block = starts[first : first + _CHUNK]
        for first_tree in range(0, len(trees.roots), TREES_A_STEP):
            roots = trees.roots[first_tree : first_tree + TREES_A_STEP]
            descend(trees, roots, maps, offsets, block, nodes)
            for t in range(len(roots)):
                for i in range(index(len(block))):
                    leaves[first_tree + t, index(first) + i] = nodes[t, i]
    return leaves


@kernel
def sum_leaves(trees: Trees, maps: np.ndarray, offsets: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(starts), trees.value.shape[1]))
    for first in range(0, len(starts), _CHUNK):
        leaves = find_leaves(trees, maps, offsets, starts[first : first + _CHUNK])
        for output in range(sums.shape[1]):
            for t in range(len(leaves)):
                for i in range(index(leaves.shape[1])):
                    sums[index(first) + i, output] += trees.value[leaves[t, i], output]
    return sums
