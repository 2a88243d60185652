"""The cost of a split, and the search for the cheapest one in a node's histograms."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from detector.kernels import index, inline, kernel

# Costs closer than this share of a node's weight are ties, which go to the first feature and lowest bin.
TIE = 1e-11


class Cost(IntEnum):
    """What a split minimises, from the sums on its two sides."""

    ERROR = 0  # sums are two class weights; the sides vote for opposite classes
    EXPONENTIAL = 1  # sums are two class weights; Σ √(W₊W₋)
    GINI = 2  # sums are class weights
    SQUARED = 3  # sums are the weight, then each weighted target


class Split(NamedTuple):
    """Rows with `bins[feature] > bin` go right."""

    cost: float
    feature: int
    bin: int


@inline
def _running_sums(histogram: np.ndarray, occupied: np.ndarray, below: np.ndarray, n_sums: int) -> int:
    """List the bins that hold a row, and the (sums, bins) totals up to each. Returns their number."""
    count = index(0)
    for bin_ in range(index(len(histogram))):
        holds_rows = False
        for s in range(n_sums):
            holds_rows |= histogram[bin_, s] != 0
        occupied[count] = bin_
        count += index(holds_rows)
    for s in range(n_sums):
        running = 0.0
        for i in range(count):
            running += histogram[occupied[i], s]
            below[s, i] = running
    return count


@inline
def _fill_costs(
    costs: np.ndarray, count: int, cost: int, below: np.ndarray, total: np.ndarray, spare: np.ndarray
) -> None:
    """The costs of the first `count` splits. Each loop runs along the splits, so that it vectorises."""
    first, second = total[0], total[1]
    if cost == Cost.ERROR:
        for i in range(count):
            costs[i] = min(below[0, i] + second - below[1, i], below[1, i] + first - below[0, i])
    elif cost == Cost.EXPONENTIAL:
        for i in range(count):
            above = (first - below[0, i]) * (second - below[1, i])
            costs[i] = np.sqrt(below[0, i] * below[1, i]) + np.sqrt(above)
    else:
        # Gini impurity is the squared error of class indicators, so the two share a formula.
        weight, weight_below, squares_below, squares_above = 0.0, spare[0], spare[1], spare[2]
        for i in range(count):
            weight_below[i] = squares_below[i] = squares_above[i] = 0
        for s, whole in enumerate(total):
            is_weight, is_target = cost == Cost.GINI or s == 0, cost == Cost.GINI or s > 0
            weight += is_weight * whole
            for i in range(count):
                weight_below[i] += is_weight * below[s, i]
                squares_below[i] += is_target * below[s, i] ** 2
                squares_above[i] += is_target * (whole - below[s, i]) ** 2
        for i in range(count):
            costs[i] = -squares_below[i] / weight_below[i] - squares_above[i] / (weight - weight_below[i])


@kernel
def cheapest_split(
    histograms: np.ndarray, features: np.ndarray, total: np.ndarray, cost: int, best: Split
) -> tuple[Split, int]:
    """`best`, unless one of `features` has a cheaper split; and how many of them have no split at all.

    A split falls midway between two bins that hold rows.
    """
    n_bins, n_sums = histograms.shape[1:]
    occupied, below = np.empty(n_bins, np.uint32), np.empty((n_sums, n_bins))
    costs, spare = np.empty(n_bins), np.empty((3, n_bins))
    tie, n_constant = TIE * np.abs(total).sum(), 0
    for k, feature in enumerate(features):
        if n_sums == 2:  # a constant unrolls the loops
            n_splits = _running_sums(histograms[k], occupied, below, 2) - index(1)
        else:
            n_splits = _running_sums(histograms[k], occupied, below, n_sums) - index(1)
        n_constant += n_splits == 0
        _fill_costs(costs, n_splits, cost, below, total, spare)
        for i in range(n_splits):
            if costs[i] < best.cost - tie:
                middle = (np.int64(occupied[i] + occupied[i + index(1)]) - 1) // 2
                best = Split(costs[i], feature, int(middle))
    return best, n_constant
