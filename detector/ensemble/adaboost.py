"""Discrete AdaBoost on stumps."""

import numpy as np

from detector.ensemble.base import BoostedClassifier
from detector.trees import flat
from detector.trees.binning import MAX_BINS, find_edges, to_bins
from detector.trees.grower import Cost, grow


class AdaBoostClassifier(BoostedClassifier):
    def __init__(
        self, n_estimators: int = 100, *, n_jobs: int | None = None, random_state: int | None = None
    ) -> None:
        self.n_estimators = n_estimators
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _grow(self, X: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> flat.Trees:
        edges = find_edges(X)
        bins = to_bins(X, edges)
        stumps, alphas = [], []
        for _ in range(self.n_estimators):
            grown = grow(bins, labels, weights, cost=Cost.ERROR, n_bins=MAX_BINS, max_depth=1)
            feature, bin_ = grown.feature[0], grown.bin[0]
            margins = np.where((bins[feature] > bin_) == labels, 1.0, -1.0)
            right, wrong = weights[margins > 0].sum(), weights[margins < 0].sum()
            smoothing = 0 if right and wrong else 0.5 / len(labels)
            alpha = np.log((right + smoothing) / (wrong + smoothing)) / 2
            stumps.append(
                flat.tree(grown.feature, edges[feature, bin_], grown.left, np.array([0, -alpha, alpha]))
            )
            alphas.append(abs(alpha))
            if smoothing:
                break
            weights = weights * np.exp(-alpha * margins)
            weights /= weights.sum()
        self.estimator_weights_ = np.array(alphas)
        return flat.join(stumps)
