"""The random forest."""

from numbers import Integral, Real
from typing import Literal, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import check_random_state, check_scalar

from detector.ensemble.base import Seed, TreeClassifier, class_numbers
from detector.errors import InputError
from detector.trees import flat
from detector.trees.binning import MAX_BINS, find_edges, to_bins
from detector.trees.grower import Cost, Grown, grow, leaves_of

MaxFeatures = int | float | Literal["sqrt"] | None


class Pass(NamedTuple):
    """The whole training set, sent down one tree. Each field has a value for each row."""

    leaves: np.ndarray
    is_right: np.ndarray
    is_out_of_bag: np.ndarray
    weights: np.ndarray


class RandomForestClassifier(TreeClassifier):
    """A random forest (Breiman 2001): Gini trees on bootstrap samples, each with one vote.

    Each node chooses among `max_features` random features: a number, a share, "sqrt", or None for all.
    It cuts one of them at one of `max_bins` quantiles.

    After `fit`, `oob_error_` is the error of the training rows under the trees that never saw them, and
    `feature_importances_` each feature's share of the fall in Gini impurity.
    """

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        max_features: MaxFeatures = "sqrt",
        max_depth: int | None = None,
        max_bins: int = 128,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.max_depth = max_depth
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _vote_weights(self, grown: Grown, rows: Pass) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each node's vote; and of each row's leaf, had that row been left out."""
        return np.ones(len(grown.left)), np.ones(len(rows.leaves))

    def _grow(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> flat.Trees:
        if self.max_depth is not None:
            check_scalar(self.max_depth, "max_depth", Integral, min_val=1)
        check_scalar(self.max_bins, "max_bins", Integral, min_val=2, max_val=MAX_BINS)
        n_rows, n_features = X.shape
        n_classes, per_node = len(self.classes_), _features_per_node(self.max_features, n_features)
        ballots = ballots_for(n_classes)
        edges = find_edges(X, self.max_bins)
        bins = to_bins(X, edges)

        def plant(seed: int) -> tuple[flat.Trees, np.ndarray, np.ndarray, np.ndarray]:
            draws = np.bincount(np.random.default_rng(seed).integers(n_rows, size=n_rows), minlength=n_rows)
            grown = grow(
                bins,
                labels,
                draws * weights,
                cost=Cost.GINI,
                n_bins=self.max_bins,
                n_classes=n_classes,
                max_depth=self.max_depth,
                features_per_node=per_node,
                seed=seed,
            )
            classes = grown.sums.argmax(axis=1)
            leaves = leaves_of(grown, bins)
            voted, is_out = classes[leaves], draws == 0
            of_nodes, of_rows = self._vote_weights(grown, Pass(leaves, voted == labels, is_out, weights))
            values = ballots[classes] * (of_nodes * (grown.left == 0))[:, None]
            tree = flat.tree(grown.feature, edges[grown.feature, grown.bin], grown.left, values)
            return tree, is_out, ballots[voted] * (of_rows * is_out)[:, None], _gini_falls(grown, n_features)

        trees, was_out = [], np.zeros(n_rows, bool)
        oob_sums, falls = np.zeros((n_rows, ballots.shape[1])), np.zeros(n_features)
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=self.n_estimators).tolist()
        in_order = Parallel(self._threads, require="sharedmem", return_as="generator")
        for tree, is_out, oob_votes, tree_falls in in_order(map(delayed(plant), seeds)):
            trees.append(tree)
            was_out |= is_out
            oob_sums += oob_votes
            falls += tree_falls
        is_wrong = class_numbers(oob_sums) != labels
        self.oob_error_ = np.average(is_wrong, weights=weights * was_out) if was_out.any() else np.nan
        self.feature_importances_ = falls / (falls.sum() or 1)
        return flat.join(trees)

    def _probabilities(self, sums: np.ndarray, n_trees: int) -> np.ndarray:
        """Shares of the vote. What a leaf's weight lacks of 1 is spread evenly over the classes."""
        shares = sums / n_trees * ([-0.5, 0.5] if sums.shape[1] == 1 else 1)
        shares += (1 - shares.sum(axis=1, keepdims=True)) / shares.shape[1]
        shares = shares.clip(min=0)  # leaves that were fitted jointly can overshoot
        return shares / shares.sum(axis=1, keepdims=True)


def ballots_for(n_classes: int) -> np.ndarray:
    """(classes, outputs) leaf values that are one vote for each class."""
    return np.array([[-1.0], [1.0]]) if n_classes == 2 else np.eye(n_classes)


def _features_per_node(max_features: MaxFeatures, n_features: int) -> int:
    if max_features is None:
        return n_features
    if max_features == "sqrt":
        return int(np.sqrt(n_features))
    if isinstance(max_features, Integral) and 1 <= max_features <= n_features:
        return int(max_features)
    if isinstance(max_features, Real) and 0 < max_features <= 1:
        return max(int(max_features * n_features), 1)
    raise InputError(
        f"max_features must be 'sqrt', None, a share, or from 1 to {n_features}, not {max_features!r}."
    )


def _gini_falls(grown: Grown, n_features: int) -> np.ndarray:
    purity = (grown.sums**2).sum(axis=1) / grown.sums.sum(axis=1)
    splits = np.flatnonzero(grown.left)
    falls = purity[grown.left[splits]] + purity[grown.left[splits] + 1] - purity[splits]
    return np.bincount(grown.feature[splits], np.maximum(falls, 0), n_features)
