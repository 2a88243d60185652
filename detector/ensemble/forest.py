"""The random forest, and extremely randomised trees."""

from dataclasses import KW_ONLY
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import xlogy

from detector.ensemble.bagging import Count, Forest, Planted
from detector.ensemble.base import TreeClassifier, check_choice, class_numbers, parameters
from detector.ensemble.posteriors import Combine, ballots_for, leaf_values, probabilities
from detector.trees import flat
from detector.trees.grower import Cost, Grown

Criterion = Literal["gini", "entropy"]


class Pass(NamedTuple):
    """The whole training set, sent down one tree. Each field has a value for each row."""

    leaves: np.ndarray
    is_right: np.ndarray
    is_out_of_bag: np.ndarray
    weights: np.ndarray


@parameters
class RandomForestClassifier(TreeClassifier, Forest):
    """A random forest (Breiman 2001). By default, Gini trees on bootstrap samples, each with one vote.

    `combine` can instead take the "mean" or the normalised "product" of the trees' posteriors. `Forest` has
    the other parameters.

    After `fit`, `oob_decision_function_` holds the training rows' probabilities under the trees that never
    saw them (NaN if all did), `oob_error_` their error, and `feature_importances_` each feature's share of
    the fall in impurity.
    """

    _: KW_ONLY
    criterion: Criterion = "gini"
    combine: Combine = "vote"

    def _vote_weights(self, grown: Grown, rows: Pass) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each node's vote; and of each row's leaf, had that row been left out."""
        return np.ones(len(grown.left)), np.ones(len(rows.leaves))

    def _grow(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> flat.Trees:
        check_choice("criterion", self.criterion, Criterion)
        check_choice("combine", self.combine, Combine)
        cost, n_classes = Cost[self.criterion.upper()], len(self.classes_)

        def finish(tree: Planted) -> tuple[flat.Trees, np.ndarray, np.ndarray, np.ndarray]:
            grown, leaves, is_out = tree.grown, tree.leaves, tree.draws == 0
            values = leaf_values(grown.sums * len(X), self.combine)
            is_right = class_numbers(values)[leaves] == labels
            of_nodes, of_rows = self._vote_weights(grown, Pass(leaves, is_right, is_out, weights))
            votes = values[leaves] * (of_rows * is_out)[:, None]
            return tree.with_values(values * of_nodes[:, None]), is_out, votes, _falls(grown, cost)

        trees, falls = [], []
        times_out, oob_sums = np.zeros(len(X)), np.zeros((len(X), ballots_for(n_classes).shape[1]))
        for tree, is_out, votes, tree_falls in self._plant(
            X, labels, weights, finish, cost=cost, n_classes=n_classes
        ):
            trees.append(tree)
            falls.append(tree_falls)
            times_out += is_out
            oob_sums += votes
        was_out, is_wrong = times_out > 0, class_numbers(oob_sums) != labels
        self.oob_error_ = np.average(is_wrong, weights=weights * was_out) if was_out.any() else np.nan
        self.oob_decision_function_ = probabilities(oob_sums, times_out.clip(min=1)[:, None], self.combine)
        self.oob_decision_function_[~was_out] = np.nan

        joined, projection = flat.join(trees), self.projection_
        n_columns = projection.weights.shape[1] if projection else X.shape[1]
        by_column = np.bincount(joined.feature[joined.left != 0], np.concatenate(falls), n_columns)
        self.feature_importances_ = (projection.credit(by_column) if projection else by_column) / (
            by_column.sum() or 1
        )
        return joined

    def _probabilities(self, sums: np.ndarray, n_trees: int) -> np.ndarray:
        return probabilities(sums, n_trees, self.combine)


@parameters
class ExtraTreesClassifier(RandomForestClassifier):
    """Extremely randomised trees (Geurts et al. 2006): no bootstrap, and `n_tests` random cuts a node."""

    _: KW_ONLY
    n_tests: Count = "sqrt"
    bootstrap: bool = False


def _falls(grown: Grown, cost: Cost) -> np.ndarray:
    """The fall in impurity at each split."""
    shares = grown.sums / grown.sums.sum(axis=1, keepdims=True)
    purity = (grown.sums * shares if cost == Cost.GINI else xlogy(grown.sums, shares)).sum(axis=1)
    splits = np.flatnonzero(grown.left)
    return np.maximum(purity[grown.left[splits]] + purity[grown.left[splits] + 1] - purity[splits], 0)
