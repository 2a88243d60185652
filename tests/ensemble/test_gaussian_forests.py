"""Regression, density, manifold and semi-supervised forests, on problems with known answers."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, spearmanr
from sklearn.datasets import make_moons, make_swiss_roll

from detector.ensemble import (
    DensityForest,
    ManifoldForest,
    RandomForestClassifier,
    RandomForestRegressor,
    SemiSupervisedForestClassifier,
)
from detector.ensemble.clustering import affinities
from detector.trees import flat


@pytest.mark.parametrize("criterion", ["squared_error", "log_det"])
def test_regression_finds_the_mean_and_covariance_on_each_side_of_a_step(criterion):
    rng = np.random.default_rng(0)
    X, means = rng.uniform(-1, 1, (6000, 2)), np.array([[1e6, 0], [1e6 + 5, -3]])
    factors, side = np.array([[[1, 0], [0.8, 0.6]], [[0.5, 0], [-1, 1]]]), (X[:, 0] > 0).astype(int)
    y = means[side] + np.einsum("nij,nj->ni", factors[side], rng.normal(size=(6000, 2)))
    forest = RandomForestRegressor(
        30, criterion=criterion, min_samples_leaf=300, max_features=None, random_state=0
    )
    probes, covariances = [[-0.5, 0], [0.5, 0]], factors @ factors.transpose(0, 2, 1)
    found, spreads = forest.fit(X, y).predict(probes, return_std=True)
    np.testing.assert_allclose(found, means, atol=0.15, rtol=0)
    np.testing.assert_allclose(forest.predict_covariance(probes), covariances, atol=0.2)
    np.testing.assert_allclose(spreads**2, covariances.diagonal(axis1=1, axis2=2), atol=0.2)


def test_only_the_log_determinant_sees_a_change_of_variance():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2000, 5))
    y = rng.normal(size=2000) * np.where(X[:, 3] > 0, 1, 0.1)
    stump = RandomForestRegressor(1, criterion="log_det", max_depth=1, max_features=None, random_state=0)
    assert stump.fit(X, y).predict([[-0.5] * 5, [0.5] * 5], return_std=True)[1] == pytest.approx(
        [0.1, 1], rel=0.1
    )


def test_every_leaf_holds_enough_rows():
    X = np.random.default_rng(0).normal(size=(490, 3))
    trees = (
        RandomForestRegressor(2, min_samples_leaf=7, bootstrap=False, random_state=0).fit(X, X[:, 0]).trees_
    )
    assert np.unique(flat.apply(trees, X.astype(np.float32)), return_counts=True)[1].min() == 7


def test_a_density_integrates_to_one_and_follows_two_blobs():
    blobs = multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]), multivariate_normal([4, -1], 0.3)
    X = np.vstack([blob.rvs(1000, random_state=0) for blob in blobs])
    forest = DensityForest(20, random_state=0).fit(X)
    grid = np.mgrid[-6:9:0.1, -6:6:0.1].reshape(2, -1).T
    found, true = np.exp(forest.score_samples(grid)), (blobs[0].pdf(grid) + blobs[1].pdf(grid)) / 2
    assert found.sum() * 0.01 == pytest.approx(1, abs=0.02)
    assert np.abs(found - true).sum() * 0.01 < 0.25


def test_one_leaf_on_principal_components_is_the_gaussian():
    gaussian = multivariate_normal(np.arange(6), [25, 9, 0.1, 0.1, 0.1, 0.1])
    X = gaussian.rvs(4000, random_state=0)
    forest = DensityForest(1, max_dimensions=2, min_samples_leaf=4000).fit(X)
    assert np.abs(forest.score_samples(X) - gaussian.logpdf(X)).mean() < 0.1


def test_a_swiss_roll_is_unrolled():
    X, along = make_swiss_roll(1500, noise=0.05, random_state=0)
    assert abs(spearmanr(ManifoldForest(random_state=0).fit_transform(X)[:, 0], along).statistic) > 0.99


def test_affinity_is_the_share_of_trees_in_which_rows_meet():
    leaves = np.random.default_rng(0).integers(4, size=(30, 25))
    shares = (leaves[:, :, None] == leaves[:, None]).mean(axis=0) - np.eye(25)
    np.testing.assert_allclose(affinities(leaves, 24).toarray(), shares)
    assert affinities(leaves, 3).sum() == pytest.approx(np.sort(shares)[:, -3:].sum())


def test_four_labels_are_enough_for_two_moons():
    (X, y), test = make_moons(400, noise=0.06, random_state=1), make_moons(400, noise=0.06, random_state=2)
    forest = SemiSupervisedForestClassifier(random_state=0).fit(X, np.where(np.arange(400) < 4, y, -1))
    assert forest.classes_.tolist() == [0, 1]
    assert np.mean(forest.transduction_ == y) > 0.97
    assert forest.score(*test) > 0.97
    assert RandomForestClassifier(random_state=0).fit(X[:4], y[:4]).score(*test) < 0.9


def test_no_label_at_all_is_refused():
    with pytest.raises(ValueError, match="no labelled row"):
        SemiSupervisedForestClassifier().fit(np.eye(4), [-1] * 4)
