"""The manifold forest."""

from dataclasses import KW_ONLY
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator, eigsh
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from detector.ensemble.base import FEATURE_TYPES, parameters
from detector.ensemble.clustering import ClusteringForest, affinities, normalised


@parameters
class ManifoldForest(ClusteringForest):
    """Rows that share leaves are alike. `embedding_` is the Laplacian eigenmap of that `affinity_matrix_`.

    It has `n_components` columns, and rests on each row's `n_neighbors` strongest affinities. As with
    scikit-learn's `SpectralEmbedding`, only the training rows are placed.
    """

    _: KW_ONLY
    n_components: int = 2
    n_neighbors: int = 6
    min_samples_leaf: int = 5

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        features = validate_data(self, X, dtype=FEATURE_TYPES, ensure_min_samples=self.n_components + 1)
        points = self._fit_axes(features)
        leaves = np.array(self._cluster(points, points, lambda tree: tree.leaves, self.min_samples_leaf))
        self.affinity_matrix_ = affinities(leaves, self.n_neighbors)
        graph, roots = normalised(self.affinity_matrix_)
        level = roots / np.linalg.norm(roots)  # the eigenvector that puts all rows in one place
        rest = LinearOperator(graph.shape, lambda v: graph @ v - 3 * level * (level @ v), dtype=float)
        start = np.random.default_rng(0).normal(size=len(roots))
        vectors = eigsh(rest, self.n_components, which="LA", v0=start, tol=1e-7)[1]
        self.embedding_ = vectors[:, ::-1] / level[:, None]
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:
        """`embedding_` of these rows."""
        return self.fit(X).embedding_
