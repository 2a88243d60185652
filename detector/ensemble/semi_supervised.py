"""The semi-supervised forest."""

from dataclasses import KW_ONLY
from numbers import Real

import numpy as np
from scipy.sparse import eye_array
from scipy.sparse.linalg import cg
from sklearn.utils import check_scalar

from detector.ensemble.bagging import Count, Planted
from detector.ensemble.base import TreeClassifier, parameters
from detector.ensemble.clustering import ClusteringForest, affinities, normalised
from detector.ensemble.posteriors import leaf_values, probabilities
from detector.trees import flat

UNLABELLED = -1
_REACH = 0.99  # the share of a label that goes on at each step from neighbour to neighbour


@parameters
class SemiSupervisedForestClassifier(TreeClassifier, ClusteringForest):
    """A forest that also learns from rows labelled −1, for unknown. Beside one other label, −1 is a class.

    A split gains by tight Gaussians of all rows, plus `alpha` times the fall in the labelled rows' entropy.
    A leaf's posterior is that of its labelled rows. If it has none, it takes the labels that spread to its
    rows, from each row to the `n_neighbors` that it meets in most leaves. `transduction_` holds the label
    that each training row ended with.

    By default `min_samples_leaf` is the number of rows for each label, kept from 2 to 30.
    """

    _: KW_ONLY
    alpha: float = 10.0
    n_neighbors: int = 30
    min_samples_leaf: int | None = None
    n_tests: Count = 64

    def _numbered(self, targets: np.ndarray) -> np.ndarray:
        is_known = targets != UNLABELLED
        if len(np.unique(targets[is_known])) == 1:
            return super()._numbered(targets)
        labels = np.full(len(targets), UNLABELLED)
        labels[is_known] = super()._numbered(targets[is_known])
        return labels

    def _grow(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> flat.Trees:
        check_scalar(self.alpha, "alpha", Real, min_val=0)
        is_known = labels != UNLABELLED
        known = np.eye(len(self.classes_))[labels] * (weights * is_known)[:, None]
        # The few labelled rows together weigh `alpha` times as much as all the rows.
        shares = self.alpha * len(X) * known / known.sum()
        least = (
            np.clip(len(X) // is_known.sum(), 2, 30)
            if self.min_samples_leaf is None
            else self.min_samples_leaf
        )
        planted = self._cluster(X, self._fit_axes(X), lambda tree: tree, least, shares)
        spread = _spread(known, np.array([tree.leaves for tree in planted]), self.n_neighbors)
        self.transduction_ = self.classes_[np.where(is_known, labels, spread.argmax(axis=1))]

        def finish(tree: Planted) -> flat.Trees:
            own = tree.leaf_sums(known)
            counts = np.where(own.any(axis=1, keepdims=True), own, tree.leaf_sums(spread))
            return tree.with_values(leaf_values(counts, "mean"))

        return flat.join([finish(tree) for tree in planted])

    def _probabilities(self, sums: np.ndarray, n_trees: int) -> np.ndarray:
        return probabilities(sums, n_trees, "mean")


def _spread(known: np.ndarray, leaves: np.ndarray, n_neighbours: int) -> np.ndarray:
    """Each row's shares of the classes (Zhou et al. 2004); all 0 where no label arrives."""
    graph = normalised(affinities(leaves, n_neighbours))[0]
    system = eye_array(len(known)) - _REACH * graph
    arrived = np.column_stack([cg(system, column, rtol=1e-10)[0] for column in known.T]).clip(min=0)
    return arrived / arrived.sum(axis=1, keepdims=True).clip(min=1e-300)
