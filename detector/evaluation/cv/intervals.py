"""Intervals and tests for figures measured on the folds of one cross-validation."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from detector.evaluation.significance import LEVEL, wilson


class Estimate(NamedTuple):
    """A mean over the folds with its 95 % interval, and the p-value of its being 0."""

    mean: float
    low: float
    high: float
    p: float


def overlap_factor(k: int) -> float:
    """How many times a mean over k folds varies more than it seems to (Nadeau and Bengio 2003).

    Training folds overlap, so their figures vary less than independent ones would. The variance of the mean
    is therefore taken as (1/k + test rows / training rows) of the folds' variance, not 1/k of it.
    """
    return 1 + k / (k - 1)


def estimate(by_fold: np.ndarray) -> Estimate:
    """The corrected resampled t-test."""
    k, mean = len(by_fold), float(np.mean(by_fold))
    error = float(np.sqrt(overlap_factor(k) / k * np.var(by_fold, ddof=1)))
    reach = float(stats.t.isf(LEVEL / 2, k - 1)) * error
    # Folds that agree exactly give t no scale. The sign test needs none.
    p = 2 * stats.t.sf(abs(mean) / error, k - 1) if error > 1e-12 else 2.0 ** (1 - k) if mean else 1
    return Estimate(mean, mean - reach, mean + reach, float(p))


def estimate_share(by_fold: np.ndarray, n_crops: int) -> Estimate:
    """Within 0 to 1, and no narrower than Wilson's interval: a few folds can all be perfect by luck."""
    mean, low, high, p = estimate(by_fold)
    least, most = map(float, wilson(round(mean * n_crops) / n_crops, n_crops))
    return Estimate(mean, max(min(low, least), 0), min(max(high, most), 1), p)
