"""The one scan: any ensemble over a grid of samples, with early rejection."""

from typing import NamedTuple

import numpy as np

from detector.kernels.jit import BLOCK, index, kernel
from detector.kernels.scratch import scratch
from detector.trees.flat import TREES_A_STEP, Trees, child
from detector.trees.vectors import add_tree, reject_under

_REJECTED = np.float32(-np.inf)
_CHUNK = 256  # samples whose walks stay in the fastest cache


class Cascade(NamedTuple):
    """Trees, and a rejection threshold for each, which is checked after every TREES_A_STEP and the last.

    The leading shallow trees are also kept complete, as `add_tree` takes them, to run on many samples at
    once. The others are walked for each survivor.
    """

    trees: Trees
    rejection_thresholds: np.ndarray
    tests: np.ndarray
    thresholds: np.ndarray
    leaves: np.ndarray


def prepare(trees: Trees, rejection_thresholds: np.ndarray, dtype: type, depth: int) -> Cascade:
    """A cascade for maps of `dtype`, in which trees of at most `depth` count as shallow."""
    tests, thresholds, turned = (
        np.c_[trees.feature, trees.minus],
        trees.threshold,
        np.zeros(len(trees.left), bool),
    )
    if dtype == np.uint8:
        # Bytes are never negative, so a test against a negative threshold is turned round, children and all.
        turned, thresholds = thresholds < 0, np.floor(thresholds)
        opposite = np.where(trees.feature == trees.minus, 255, -1 - thresholds)
        thresholds = np.where(turned, opposite, thresholds).clip(0, 255).astype(np.uint8)
        tests[turned] = tests[turned, ::-1]
    levels = [trees.roots[:, None]]
    for _ in range(depth):  # a leaf stands in for both its children
        nodes, left = levels[-1], trees.left[levels[-1]]
        children = np.dstack([np.where(left, left + side, nodes) for side in (turned[nodes], ~turned[nodes])])
        levels.append(children.reshape(len(nodes), -1))
    count = int(np.cumprod(~trees.left[levels[-1]].any(axis=1)).sum())
    count -= count % TREES_A_STEP if count < len(trees.roots) else 0
    splits = np.hstack(levels[:-1])[:count]
    leaves = trees.value[levels[-1][:count], 0].reshape(count, *[2] * depth)
    return Cascade(_interleaved(trees), rejection_thresholds, tests[splits], thresholds[splits], leaves)


def _interleaved(trees: Trees) -> Trees:
    """A forest outgrows the caches. With a node's fields side by side, a step waits for memory just once."""
    feature, minus, threshold, left = np.c_[
        trees.feature, trees.minus, trees.threshold.view(np.uint32), trees.left
    ].T
    return Trees(trees.roots, feature, minus, threshold.view(np.float32), left, trees.value)


def buffers(samples: int) -> tuple[np.ndarray, np.ndarray]:
    """This thread's `starts` and `scores` for `survivors`, given the rows times the stride."""
    shape = (samples + BLOCK,)
    return scratch("cascade starts", shape, index), scratch("cascade scores", shape, np.float32)


@kernel
def survivors(
    cascade: Cascade,
    maps: np.ndarray,
    offsets: np.ndarray,
    stride: int,
    first_scores: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The starts, in order, and the scores of the samples that get through.

    The last two arrays are scratch, and are left beginning with the same.
    The sample in row r and column c of `first_scores` starts at `r * stride + c`. The maps must be readable
    for BLOCK starts past the last.
    """
    trees, rejection_thresholds, tests, thresholds, leaves = cascade
    # The rows are scanned as one line, in which the few starts between two rows are rejected from the outset.
    rows, columns = first_scores.shape
    scores[: rows * stride + BLOCK] = _REJECTED
    for row in range(rows):
        for column in range(index(columns)):
            scores[index(row * stride) + column] = first_scores[row, column]
    alive = ((rows - 1) * stride + columns + BLOCK - 1) // BLOCK
    blocks = np.empty(alive, index)
    for k in range(alive):
        blocks[k] = k * BLOCK

    for first_tree in range(0, len(leaves), TREES_A_STEP):
        end, kept, live_blocks = min(first_tree + TREES_A_STEP, len(leaves)), 0, blocks[:alive]
        for t in range(first_tree, end):
            add_tree(tests, thresholds, leaves, maps, offsets, live_blocks, scores, t)
        for first in live_blocks:
            blocks[kept] = first
            kept += reject_under(scores, first, rejection_thresholds[end - 1])
        alive = kept
        if not alive:
            break

    live_blocks, alive = blocks[:alive], 0
    for first in live_blocks:
        for start in range(first, first + index(BLOCK)):
            starts[alive], scores[alive] = start, scores[start]
            alive += scores[start] > _REJECTED

    for first_tree in range(len(leaves), len(rejection_thresholds), TREES_A_STEP):
        roots, kept = trees.roots[first_tree : first_tree + TREES_A_STEP], 0
        for first in range(0, alive, _CHUNK):
            last = min(first + _CHUNK, alive)
            _add_deep_trees(trees, roots, maps, offsets, starts[first:last], scores[first:last])
        for i in range(index(alive)):
            starts[kept], scores[kept] = starts[i], scores[i]
            kept += scores[i] >= rejection_thresholds[first_tree + len(roots) - 1]
        alive = kept
        if not alive:
            break
    return starts[:alive].copy(), scores[:alive].copy()


@kernel
def _add_deep_trees(
    trees: Trees,
    roots: np.ndarray,
    maps: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add these trees to the `scores` of at most _CHUNK samples.

    As in `descend`, all walks go down a level together. But most of a forest's end far above its deepest
    leaf, so those that have ended are dropped from the list.
    """
    nodes, walks, count = (
        np.empty(len(roots) * _CHUNK, np.uint32),
        np.empty(len(roots) * _CHUNK, np.uint32),
        0,
    )
    for t, root in enumerate(roots):
        for walk in range(t * _CHUNK, t * _CHUNK + len(starts)):
            nodes[index(walk)], walks[index(count)] = root, walk
            count += 1
    while count:
        for k in range(index(count)):
            walk = walks[k]
            nodes[walk] = child(trees, nodes[walk], maps, offsets, starts[walk % index(_CHUNK)])
        going = index(0)
        for k in range(index(count)):
            walks[going] = walks[k]
            going += index(trees.left[nodes[walks[k]]] != 0)
        count = int(np.int64(going))
    for t in range(len(roots)):
        for i in range(index(len(starts))):
            scores[i] += trees.value[nodes[index(t * _CHUNK) + i], 0]
