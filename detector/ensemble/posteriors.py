"""Class weights as leaf values, whose sum over the trees is a vote, a mean or a product."""

from typing import Literal

import numpy as np
from scipy.special import softmax

Combine = Literal["vote", "mean", "product"]


def ballots_for(n_classes: int) -> np.ndarray:
    """(classes, outputs) leaf values that are one vote for each class."""
    return np.array([[-1.0], [1.0]]) if n_classes == 2 else np.eye(n_classes)


def leaf_values(counts: np.ndarray, combine: Combine) -> np.ndarray:
    """(nodes, outputs) from the (nodes, classes) numbers of rows.

    For a product every class gets one more row, so that no single tree can veto it.
    """
    ballots = ballots_for(counts.shape[1])
    if combine == "vote":
        return ballots[counts.argmax(axis=1)]
    if combine == "product":
        return np.log(_shares(counts + 1)) @ ballots
    return _shares(counts) @ ballots


def probabilities(sums: np.ndarray, n_trees: int | np.ndarray, combine: Combine) -> np.ndarray:
    """(rows, classes) from sums of `leaf_values`. What a weighted vote lacks of 1 is spread evenly."""
    by_class = sums * ([-0.5, 0.5] if sums.shape[1] == 1 else 1)
    if combine == "product":
        return softmax(by_class, axis=1)
    shares = by_class / n_trees
    shares += (1 - shares.sum(axis=1, keepdims=True)) / shares.shape[1]
    return _shares(shares.clip(min=0))  # leaves that were fitted jointly can overshoot


def _shares(counts: np.ndarray) -> np.ndarray:
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, 1)
