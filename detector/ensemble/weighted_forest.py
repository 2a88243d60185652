"""The weighted random forest: a second pass gives each leaf's vote a weight."""

from dataclasses import KW_ONLY
from typing import Literal, get_args

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

from detector.ensemble.base import check_choice, parameters
from detector.ensemble.forest import Pass, RandomForestClassifier
from detector.ensemble.posteriors import ballots_for
from detector.trees import flat
from detector.trees.grower import Grown

LeafWeights = Literal["training", "out-of-bag", "joint"]
LEAF_WEIGHTS = get_args(LeafWeights)
_PENALTY_PER_TREE = 0.25


@parameters
class WeightedRandomForestClassifier(RandomForestClassifier):
    """The trees of `RandomForestClassifier`, with leaves weighted as `leaf_weights` says:

    - "training", as published: the share of the training rows reaching the leaf that it labels correctly.
    - "out-of-bag": the same among the rows that its tree never saw, and 0.5 if none arrives.
    - "joint": all leaves' values from one ridge regression (after Ren et al. 2015). Every row then shapes
      every leaf, so `oob_error_` is NaN.
    """

    _: KW_ONLY
    leaf_weights: LeafWeights = "training"

    def _grow(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> flat.Trees:
        check_choice("leaf_weights", self.leaf_weights, LeafWeights)
        trees = super()._grow(X, labels, weights)
        if self.leaf_weights != "joint":
            return trees
        self.oob_error_ = np.nan
        return _fitted_jointly(trees, self._projected(X), ballots_for(len(self.classes_))[labels], weights)

    def _vote_weights(self, grown: Grown, rows: Pass) -> tuple[np.ndarray, np.ndarray]:
        counted = rows.weights * (rows.is_out_of_bag if self.leaf_weights == "out-of-bag" else 1)
        own = np.array([counted * rows.is_right, counted])
        tallies = np.array([np.bincount(rows.leaves, amounts, len(grown.left)) for amounts in own])
        return _share(*tallies), _share(*(tallies[:, rows.leaves] - own))


def _share(right: np.ndarray, arrived: np.ndarray) -> np.ndarray:
    return np.divide(right, arrived, out=np.full(len(right), 0.5), where=arrived > 0)


def _fitted_jointly(trees: flat.Trees, X: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> flat.Trees:
    """Leaf values whose mean over the trees comes close to each row's target."""
    n_trees, n_nodes = len(trees.roots), len(trees.left)
    leaves = flat.apply(trees, X).T.ravel()
    reached = csr_array((np.ones(len(leaves)), leaves, np.arange(len(X) + 1) * n_trees), (len(X), n_nodes))
    ridge = Ridge(_PENALTY_PER_TREE * n_trees, fit_intercept=False, solver="lsqr")
    values = ridge.fit(reached, targets, weights / weights.mean()).coef_.T.reshape(n_nodes, -1)
    return trees._replace(value=np.ascontiguousarray(n_trees * values, np.float32))
