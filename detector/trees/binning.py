"""Turn features into small whole numbers, so that a split is found from a histogram."""

import numpy as np

MAX_BINS = 256


def find_edges(X: np.ndarray, max_bins: int = MAX_BINS) -> np.ndarray:
    """(features, max_bins − 1) float32 thresholds at quantiles, each midway between neighbouring values.

    A feature with few distinct values gets a bin for each. Unused edges are infinite.
    """
    edges = np.full((X.shape[1], max_bins - 1), np.inf, np.float32)
    ranks = np.arange(1, max_bins) * len(X) // max_bins
    for feature_edges, column in zip(edges, X.T, strict=True):
        values = np.sort(column.astype(np.float32))
        steps = np.flatnonzero(values[:-1] < values[1:])
        if len(steps) >= max_bins:
            steps = np.unique(steps[np.searchsorted(steps, ranks - 1).clip(max=len(steps) - 1)])
        below, above = values[steps], values[steps + 1]
        middle = below / 2 + above / 2
        feature_edges[: len(steps)] = np.where(middle < above, middle, below)
    return edges


def to_bins(X: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(features, rows) uint8. A value's bin is above b exactly when the value is above edge b."""
    bins = np.empty(X.shape[::-1], np.uint8)
    for feature, column in enumerate(X.T):
        bins[feature] = np.searchsorted(edges[feature], column)
    return bins
