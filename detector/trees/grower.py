"""The one tree grower. Learners differ in what each row adds to a histogram, and in the cost of a split."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from detector.kernels import index, inline, kernel

# Costs closer than this share of a node's weight are ties, which go to the first feature and lowest bin.
TIE = 1e-12


class Cost(IntEnum):
    """What a split minimises, from the sums on its two sides."""

    ERROR = 0  # sums are two class weights; the sides vote for opposite classes
    EXPONENTIAL = 1  # sums are two class weights; Σ √(W₊W₋)
    GINI = 2  # sums are class weights
    SQUARED = 3  # sums are the weight, then each weighted target


class Grown(NamedTuple):
    """A tree on bins: rows with `bins[feature] > bin` go to `left + 1`, and a leaf has `left` 0."""

    feature: np.ndarray
    bin: np.ndarray
    left: np.ndarray
    sums: np.ndarray  # (nodes, sums) of the rows that reached each node


@inline
def fill_histogram(
    histogram: np.ndarray, column: np.ndarray, rows: np.ndarray, slots: np.ndarray, amounts: np.ndarray
) -> None:
    """Add `amounts[i]` to the sums of row `rows[i]`'s bin, from sum `slots[i]` on."""
    if amounts.shape[1] == 1:
        for i in range(len(rows)):
            histogram[column[rows[i]], slots[i]] += amounts[i, 0]
    else:
        for i in range(len(rows)):
            bin_ = column[rows[i]]
            for j in range(amounts.shape[1]):
                histogram[bin_, index(slots[i]) + index(j)] += amounts[i, j]


@inline
def _split_cost(cost: int, below: np.ndarray, total: np.ndarray) -> float:
    if cost == Cost.ERROR:
        return min(below[0] + total[1] - below[1], below[1] + total[0] - below[0])
    if cost == Cost.EXPONENTIAL:
        above = max((total[0] - below[0]) * (total[1] - below[1]), 0.0)
        return np.sqrt(below[0] * below[1]) + np.sqrt(above)
    # Gini impurity is the squared error of class indicators, so the two share a formula.
    weight_below = weight_above = squares_below = squares_above = 0.0
    for k in range(len(total)):
        if cost == Cost.GINI or k == 0:
            weight_below += below[k]
            weight_above += total[k] - below[k]
        if cost == Cost.GINI or k > 0:
            squares_below += below[k] ** 2
            squares_above += (total[k] - below[k]) ** 2
    return -squares_below / weight_below - squares_above / max(weight_above, 1e-300)


@kernel
def _best_bin(
    histogram: np.ndarray, total: np.ndarray, below: np.ndarray, cost: int, tie: float
) -> tuple[float, int]:
    """The cheapest split of one feature, or infinity if it has none. Leaves the histogram empty."""
    best_cost, best_bin, previous = np.inf, -1, -1
    below[:] = 0
    for bin_ in range(len(histogram)):
        occupied = False
        for k in range(len(total)):
            occupied |= histogram[bin_, k] != 0
        if not occupied:
            continue
        if previous >= 0:
            split_cost = _split_cost(cost, below, total)
            if split_cost < best_cost - tie:
                best_cost, best_bin = split_cost, (previous + bin_ - 1) // 2
        for k in range(len(total)):
            below[k] += histogram[bin_, k]
            histogram[bin_, k] = 0
        previous = bin_
    return best_cost, best_bin


@kernel
def _partition(
    column: np.ndarray, bin_: int, rows: np.ndarray, slots: np.ndarray, amounts: np.ndarray
) -> int:
    """Move the rows that go left to the front, keeping their order so that columns are read forwards."""
    order = np.empty(len(rows), np.uint32)
    goes_left = 0
    for row in rows:
        goes_left += column[row] <= bin_
    left, right = 0, goes_left
    for i, row in enumerate(rows):
        is_left = column[row] <= bin_
        order[left if is_left else right] = i
        left += is_left
        right += not is_left
    old_rows, old_slots, old_amounts = rows.copy(), slots.copy(), amounts.copy()
    for i, source in enumerate(order):
        rows[i], slots[i] = old_rows[source], old_slots[source]
        for j in range(amounts.shape[1]):
            amounts[i, j] = old_amounts[source, j]
    return goes_left


@kernel
def _grow(
    bins: np.ndarray,
    rows: np.ndarray,
    slots: np.ndarray,
    amounts: np.ndarray,
    n_bins: int,
    n_sums: int,
    cost: int,
    max_depth: int,
    features_per_node: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    np.random.seed(seed)  # noqa: NPY002 (Numba's own generator, one for each thread)
    capacity = min(2 * len(rows), 2 ** (min(max_depth, 40) + 1))
    nodes = np.zeros((6, capacity), np.int64)
    feature, split_bin, left, first, last, depth = nodes[0], nodes[1], nodes[2], nodes[3], nodes[4], nodes[5]
    sums = np.zeros((capacity, n_sums))
    histogram, below = np.zeros((n_bins, n_sums)), np.zeros(n_sums)
    features = np.arange(len(bins))
    last[0], node, count = len(rows), -1, 1
    while node + 1 < count:
        node += 1
        span = slice(first[node], last[node])
        node_rows, node_slots, node_amounts, total = rows[span], slots[span], amounts[span], sums[node]
        pure = cost != Cost.SQUARED
        for i in range(len(node_rows)):
            pure &= node_slots[i] == node_slots[0]
            for j in range(amounts.shape[1]):
                total[node_slots[i] + j] += node_amounts[i, j]
        if pure or depth[node] == max_depth:
            continue

        best_cost, tried, tie = np.inf, 0, TIE * np.abs(total).sum()
        for k in range(len(features)):
            if features_per_node < len(features):
                drawn = np.random.randint(k, len(features))  # noqa: NPY002
                features[k], features[drawn] = features[drawn], features[k]
            fill_histogram(histogram, bins[features[k]], node_rows, node_slots, node_amounts)
            split_cost, bin_ = _best_bin(histogram, total, below, cost, tie)
            if split_cost < best_cost - tie:
                best_cost, feature[node], split_bin[node] = split_cost, features[k], bin_
            tried += bin_ >= 0  # a feature that is constant here does not use up a draw
            if tried == features_per_node:
                break
        if best_cost == np.inf:
            continue

        middle = _partition(bins[feature[node]], split_bin[node], node_rows, node_slots, node_amounts)
        left[node] = count
        first[count], last[count] = first[node], first[node] + middle
        first[count + 1], last[count + 1] = first[node] + middle, last[node]
        depth[count : count + 2] = depth[node] + 1
        count += 2
    return feature[:count].copy(), split_bin[:count].copy(), left[:count].copy(), sums[:count].copy()


def grow(
    bins: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    cost: Cost,
    n_bins: int,
    n_classes: int = 2,
    max_depth: int | None = None,
    features_per_node: int | None = None,
    seed: int = 0,
) -> Grown:
    """Grow one tree on (features, rows) uint8 `bins`. Rows of weight 0 are left out.

    `targets` are class numbers from 0, or (rows, outputs) values for `Cost.SQUARED`.
    """
    rows = np.flatnonzero(weights).astype(np.uint32)
    amounts = weights[rows, None].astype(np.float64)
    if cost == Cost.SQUARED:
        amounts = np.hstack([amounts, amounts * targets[rows]])
        slots, n_sums = np.zeros(len(rows), np.uint32), amounts.shape[1]
    else:
        slots, n_sums = targets[rows].astype(np.uint32), n_classes
    limits = len(rows) if max_depth is None else max_depth, features_per_node or len(bins)
    return Grown(*_grow(bins, rows, slots, amounts, n_bins, n_sums, int(cost), *limits, seed))
