"""What all the learners promise."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from detector.ensemble import LEARNERS
from detector.trees import flat

pytestmark = pytest.mark.parametrize("learner", LEARNERS.values())


def test_scikit_learns_checks_pass(learner):
    excused = {"check_sample_weight_equivalence_on_dense_data": "bins and bootstraps count rows"}
    check_estimator(learner(10), expected_failed_checks=excused, on_skip=None)


def test_a_grid_search_over_a_pipeline_with_named_classes(learner, circle):
    X, y, X_test, y_test = circle
    names, key = np.array(["outside", "inside"]), f"{learner.__name__.lower()}__n_estimators"
    search = GridSearchCV(make_pipeline(StandardScaler(), learner(random_state=0)), {key: [1, 40]}, cv=3)
    assert search.fit(X, names[y]).score(X_test, names[y_test]) > 0.8


def test_the_trees_are_one_column_in_the_features_own_units(learner, noisy_rows):
    X, y = noisy_rows
    model = learner(21, random_state=0).fit(1000 * X, y)
    sums = flat.predict(model.trees_, 1000 * X)
    np.testing.assert_array_equal(sums, model.decision_function(1000 * X)[:, None])
    assert np.mean((sums[:, 0] > 0) == y) > 0.8


def test_stages_end_at_the_whole_model_and_begin_at_one_tree(learner, noisy_rows):
    X, y = noisy_rows
    model = learner(9, random_state=0).fit(X, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(X))
        assert len(stages) == 9
        np.testing.assert_array_equal(stages[-1], getattr(model, method)(X))
    assert len(set(stages[0].round(6))) <= (model.trees_.left[: model.trees_.roots[1]] == 0).sum()


def test_threads_types_and_layouts_give_one_model(learner):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 256, (4000, 600), np.uint8)
    y = X[:, 3] / 2 + X[:, 550] + rng.normal(0, 30, len(X)) > 190
    expected = learner(4, random_state=1).fit(X.astype(float), y).decision_function(X)
    for rows in (X, np.asfortranarray(X)):
        model = learner(4, random_state=1, n_jobs=2).fit(rows, y)
        np.testing.assert_array_equal(model.decision_function(rows), expected)
    assert not hasattr(model, "feature_importances_") or model.feature_importances_.argmax() == 550


def test_weights_decide_between_contradicting_rows(learner):
    X, y = np.repeat([[0.0], [1.0]], 40, axis=0), np.tile([0, 1], 40)
    agrees = X[:, 0] == y
    for weights, expected in ((np.where(agrees, 9, 1), [0, 1]), (np.where(agrees, 1, 9), [1, 0])):
        assert learner(15, random_state=0).fit(X, y, weights).predict([[0], [1]]).tolist() == expected


def test_rows_of_no_weight_are_left_out(learner, noisy_rows):
    X, y = noisy_rows
    kept = np.arange(len(y)) % 3 > 0
    weighted, cut = (
        learner(5, random_state=0).fit(X, y, kept),
        learner(5, random_state=0).fit(X[kept], y[kept]),
    )
    np.testing.assert_array_equal(weighted.decision_function(X), cut.decision_function(X))


def test_constant_features_give_the_commoner_class(learner):
    model = learner(9, random_state=0).fit(np.ones((40, 3)), np.arange(40) > 5)
    assert model.predict([[0, 1, 2], [5, 5, 5]]).all()
    assert np.isfinite(getattr(model, "feature_importances_", 0)).all()


def test_bad_input_is_named(learner):
    X, y = np.arange(8.0).reshape(4, 2), [0, 0, 1, 1]
    for message, call in {
        "NaN": lambda: learner().fit(X * np.nan, y),
        "only one class": lambda: learner().fit(X, [1] * 4),
        "only one class, 0": lambda: learner().fit(X, y, [1, 1, 0, 0]),
        "negative": lambda: learner().fit(X, y, [1, 1, -1, 1]),
        "n_estimators": lambda: learner(0).fit(X, y),
        "1 features, but .* expecting 2": lambda: learner(2).fit(X, y).predict(X[:, :1]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
