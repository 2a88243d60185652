"""The regression forest."""

from dataclasses import KW_ONLY
from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from detector.ensemble.bagging import Count, Forest, Planted
from detector.ensemble.base import FEATURE_TYPES, check_choice, checked_weights, parameters
from detector.trees import batches, flat
from detector.trees.costs import Cost, gaussians, moments

Criterion = Literal["squared_error", "log_det"]


@parameters
class RandomForestRegressor(MultiOutputMixin, RegressorMixin, Forest):
    """Each leaf is a Gaussian over the outputs, and the forest is their mixture.

    Splits lower the "squared_error", or the "log_det" of the outputs' covariance, which does not depend on
    their units. A leaf holds `min_samples_leaf` draws of average weight. `Forest` has the other parameters.
    """

    _: KW_ONLY
    criterion: Criterion = "squared_error"
    min_samples_leaf: int = 5
    max_features: Count = 1 / 3

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn (rows,) or (rows, outputs) `y`. A row of weight 0 is left out."""
        check_choice("criterion", self.criterion, Criterion)
        check_scalar(self.min_samples_leaf, "min_samples_leaf", Integral, min_val=1)
        features, given = validate_data(self, X, y, dtype=FEATURE_TYPES, multi_output=True, y_numeric=True)
        weights = checked_weights(sample_weight, len(given))
        if not weights.all():
            features, given, weights = (array[weights > 0] for array in (features, given, weights))
        weights = weights / weights.max()  # exactly 1 if all are equal, so that leaves can be counted out
        weights /= weights.mean()

        # Standardised, the outputs keep their variances in float32 leaves.
        self.mean_, spread = given.mean(axis=0, dtype=float), given.std(axis=0, dtype=float)
        self.scale_ = np.where(spread > 0, spread, 1).reshape(-1)
        standard = (given - self.mean_).reshape(len(given), -1) / self.scale_
        amounts = np.column_stack([np.ones(len(given)), moments(standard)])

        def finish(tree: Planted) -> flat.Trees:
            # All rows count, since those that a tree was fitted to scatter too little in its leaves.
            sums = tree.leaf_sums(amounts * weights[:, None])
            return tree.with_values(sums[:, 1:] / sums[:, :1].clip(min=1e-300))

        if self.criterion == "log_det":
            cost, targets = Cost.GAUSSIAN, standard
        else:
            cost, targets = Cost.SQUARED, standard * self.scale_ / self.scale_.max()
        planted = self._plant(
            features, targets, weights, finish, cost=cost, least_weight=self.min_samples_leaf
        )
        trees = flat.join(list(planted))
        self.trees_ = trees._replace(value=trees.value[:, : len(self.scale_)].copy())
        self.moments_ = trees.value
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """The mixture's mean, shaped as `y` was; with `return_std`, also each output's standard deviation."""
        shape = -1, *np.shape(getattr(self, "mean_", 0))
        means = (self._sums(X) / len(self.trees_.roots) * self.scale_).reshape(shape) + self.mean_
        if not return_std:
            return means
        return means, np.sqrt(self.predict_covariance(X).diagonal(axis1=1, axis2=2).clip(min=0)).reshape(
            shape
        )

    def predict_covariance(self, X: ArrayLike) -> np.ndarray:
        """(rows, outputs, outputs): the scatter within the leaves plus that between them."""
        columns = self._checked(X)
        sums = batches.predict(self.trees_._replace(value=self.moments_), columns, self._threads)
        return gaussians(sums / len(self.trees_.roots), len(self.scale_))[1] * np.outer(
            self.scale_, self.scale_
        )
