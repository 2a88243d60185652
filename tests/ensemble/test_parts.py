"""The forests' interchangeable parts, extra trees and ferns."""

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

from detector.ensemble import (
    DensityForest,
    ExtraTreesClassifier,
    ManifoldForest,
    RandomFernsClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    SemiSupervisedForestClassifier,
    WeightedRandomForestClassifier,
)
from detector.trees import flat

X = np.random.default_rng(0).uniform(-1, 1, (1000, 3)).astype(np.float32)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestRegressor(10),
        RandomForestRegressor(10, criterion="log_det", split="pair"),
        SemiSupervisedForestClassifier(5),
        DensityForest(3, split="oblique"),
        ManifoldForest(5),
        WeightedRandomForestClassifier(5, leaf_weights="joint", split="oblique", two_thresholds=True),
        RandomForestClassifier(5, criterion="entropy", combine="product", n_tests=1),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    excused = {"check_sample_weight_equivalence_on_dense_data": "bins and bootstraps count rows"}
    check_estimator(estimator, expected_failed_checks=excused, on_skip=None)


@pytest.mark.parametrize(
    ("part", "y", "unused"),
    [
        ({"split": "pair"}, X[:, 0] - X[:, 1] > 0.2, [2]),
        ({"split": "oblique"}, X @ [1, 2, -1] > 0, []),
        ({"two_thresholds": True}, np.abs(X[:, 1] - 0.1) < 0.5, [0, 2]),
    ],
)
def test_one_richer_test_does_what_a_plain_one_cannot(part, y, unused):
    plain, rich = (
        RandomForestClassifier(1, max_depth=1, max_features=None, random_state=0, **its).fit(X, y)
        for its in ({}, part)
    )
    assert plain.score(X, y) < 0.85
    assert rich.score(X, y) > 0.96
    assert np.flatnonzero(rich.feature_importances_ == 0).tolist() == unused


def test_an_entropy_forest_is_scikit_learns():
    rows, y = X.round(1), np.digitize(X @ [1, 2, 3] + np.random.default_rng(1).normal(size=1000), [-1, 1])
    same = {
        "criterion": "entropy",
        "max_depth": 3,
        "max_features": None,
        "bootstrap": False,
        "random_state": 0,
    }
    ours = RandomForestClassifier(1, combine="mean", **same).fit(rows, y)
    theirs = ensemble.RandomForestClassifier(1, **same).fit(rows, y)
    np.testing.assert_allclose(ours.predict_proba(rows), theirs.predict_proba(rows), atol=1e-6)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_posteriors_are_averaged_or_multiplied(n_classes):
    y = np.digitize(X.sum(axis=1), [0, 1][: n_classes - 1])
    mean, product = (
        ExtraTreesClassifier(4, max_depth=3, combine=how, random_state=0).fit(X, y)
        for how in ("mean", "product")
    )
    counts = np.array([(row == row[:, None]) @ np.eye(n_classes)[y] for row in flat.apply(mean.trees_, X)])
    posteriors, multiplied = counts / counts.sum(axis=2, keepdims=True), (counts + 1).prod(axis=0)
    np.testing.assert_allclose(mean.predict_proba(X), posteriors.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(product.predict_proba(X), multiplied / multiplied.sum(1)[:, None], atol=1e-5)


def test_one_test_a_node_ignores_the_labels_and_many_find_the_best():
    def importances(n_tests):
        forest = ExtraTreesClassifier(300, n_tests=n_tests, max_depth=1, random_state=0).fit(X, X[:, 2] > 0)
        return np.bincount(forest.trees_.feature[forest.trees_.roots], minlength=3) / 300

    np.testing.assert_allclose(importances(1), 1 / 3, atol=0.08)
    assert importances(60)[2] == 1


def test_extra_trees_and_ferns_read_digits():
    rows, y = load_digits(return_X_y=True)

    def score(model):
        return model.fit(rows[::2], y[::2]).score(rows[1::2], y[1::2])

    theirs = score(ensemble.ExtraTreesClassifier(random_state=0))
    assert score(ExtraTreesClassifier(100, random_state=0)) == pytest.approx(theirs, abs=0.015)
    assert score(RandomFernsClassifier(random_state=0)) > 0.94


def test_ferns_are_naive_bayes_over_shared_tests():
    y = X.sum(axis=1) > 0.5
    ferns = RandomFernsClassifier(3, depth=4, random_state=0).fit(X, y)
    trees, odds = ferns.trees_, y.sum() / (~y).sum()
    for root in trees.roots:
        first_of_level = root + 2 ** np.arange(4) - 1
        feature, minus = trees.feature[first_of_level], trees.minus[first_of_level]
        bits = X[:, feature] - X[:, minus] * (feature != minus) > trees.threshold[first_of_level]
        is_alike = (bits == bits[:, None]).all(axis=2)
        odds = odds * (500 * is_alike[:, y].mean(axis=1) + 1) / (500 * is_alike[:, ~y].mean(axis=1) + 1)
    np.testing.assert_allclose(ferns.decision_function(X), np.log(odds), atol=1e-4)


@pytest.mark.parametrize("name", ["split", "criterion", "combine", "n_tests"])
def test_a_wrong_part_is_named(name):
    with pytest.raises(ValueError, match=name):
        RandomForestClassifier(**{name: "other"}).fit(X, X[:, 0] > 0)
