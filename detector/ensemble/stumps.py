"""The boosting loop that AdaBoost and Boundary AdaBoost share. They differ in how they choose a stump."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY
from typing import NamedTuple

import numpy as np

from detector.ensemble.base import BoostedClassifier, Seed, parameters
from detector.trees import flat
from detector.trees.splits import TIE

# Features are searched in blocks of a fixed size, so that the result is the same on any number of threads.
BLOCK = 512
# Thousands of rounds would otherwise round the easiest rows' weights to 0.
LEAST_WEIGHT = 1e-200


class Stump(NamedTuple):
    """Votes −1 up to bin `lower`, +1 above bin `upper`, and 0 between. A negative α reverses it."""

    cost: float
    feature: int
    lower: int
    upper: int
    width: float = 0.0


class Round(NamedTuple):
    stump: Stump
    alpha: float
    error: float
    in_band: int


def blocks_of(n_features: int) -> list[slice]:
    return [slice(first, first + BLOCK) for first in range(0, n_features, BLOCK)]


def first_cheapest(stumps: Sequence[Stump]) -> Stump:
    least = min(stump.cost for stump in stumps)
    return next(stump for stump in stumps if stump.cost <= least + TIE)


def weigh(
    stump: Stump, bins: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> tuple[Round, np.ndarray]:
    """How a stump does, and for each row whether it is wrong (0), abstains (1) or is right (2)."""
    column = bins[stump.feature]
    votes = (column > stump.lower).astype(np.intp) + (column > stump.upper)
    outcomes = np.where(labels, votes, 2 - votes)
    wrong, _, right = np.bincount(outcomes, weights, minlength=3)
    error = min(wrong, right)
    smoothing = 0 if error else 0.5 / len(labels)
    alpha = np.log((right + smoothing) / (wrong + smoothing)) / 2
    return Round(stump, alpha, error, int(np.count_nonzero(votes == 1))), outcomes


def boost(
    choose: Callable[[np.ndarray], Stump],
    bins: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_rounds: int,
) -> list[Round]:
    """Boost the stumps that `choose` gives for each round's weights, until one is perfect or useless."""
    rounds: list[Round] = []
    for _ in range(n_rounds):
        this, outcomes = weigh(choose(weights), bins, labels, weights)
        is_useless = abs(this.alpha) < TIE
        if not (is_useless and rounds):
            rounds.append(this)
        if is_useless or not (this.error or this.in_band):
            break
        weights = np.maximum(weights * np.exp([this.alpha, 0, -this.alpha])[outcomes], LEAST_WEIGHT)
        weights /= weights.sum()
    return rounds


@parameters
class StumpBooster(BoostedClassifier):
    """Keeps the record of a boosting run, and turns its stumps into trees."""

    n_estimators: int = 100
    _: KW_ONLY
    n_jobs: int | None = None
    random_state: Seed = None

    def _keep(self, rounds: list[Round], edges: np.ndarray) -> flat.Trees:
        alphas = self.estimator_weights_ = np.abs([this.alpha for this in rounds])
        self.estimator_errors_ = np.array([this.error for this in rounds])
        by_feature = np.bincount([this.stump.feature for this in rounds], alphas, len(edges))
        self.feature_importances_ = by_feature / (alphas.sum() or 1)
        return flat.join([_as_tree(this.stump, this.alpha, edges) for this in rounds])


def _as_tree(stump: Stump, alpha: float, edges: np.ndarray) -> flat.Trees:
    low, high = edges[stump.feature, [stump.lower, stump.upper]]
    if low == high:
        threshold, left, value = np.array([[low, 0, 0], [1, 0, 0], [0, -alpha, alpha]])
    else:
        threshold, left, value = np.array([[low, 0, high, 0, 0], [1, 0, 3, 0, 0], [0, -alpha, 0, 0, alpha]])
    return flat.tree(np.full(len(left), stump.feature), threshold, left, value)
