"""Boosting with a logistic loss (Friedman, Hastie and Tibshirani 2000), to correct given log-odds."""

import numpy as np
from scipy.special import expit

from detector.trees import flat
from detector.trees.differences import Search
from detector.trees.grower import Cost

_PRIOR = 20.0  # a leaf's step is taken as if this much more curvature had no slope
_LEAST_CURVATURE = 0.01  # so that no wrong label is a target of its own


def boost_log_odds(
    X: np.ndarray,
    labels: np.ndarray,
    log_odds: np.ndarray,
    search: Search,
    *,
    n_trees: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> flat.Trees:
    """Trees on uint8 `X` whose sum, added to `log_odds`, predicts the true or false `labels` better."""
    X, trees = np.asfortranarray(X), []
    for _ in range(n_trees):
        chances = expit(log_odds)
        slopes, curvatures = labels - chances, chances * (1 - chances) + _LEAST_CURVATURE
        ((tree, leaves),) = search.grow(X, (slopes / curvatures)[:, None], curvatures, Cost.SQUARED, [rng], 1)
        slope, curvature = (np.bincount(leaves, terms, len(tree.left)) for terms in (slopes, curvatures))
        tree.value[:, 0] = learning_rate * slope / (curvature + _PRIOR)
        log_odds = log_odds + tree.value[leaves, 0]
        trees.append(tree)
    return flat.join(trees)
