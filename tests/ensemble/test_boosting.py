import numpy as np
import pytest

from detector.ensemble import AdaBoostClassifier, BoundaryAdaBoostClassifier
from detector.errors import InputError

TWELVE_ALPHAS = [
    *(0.309520, 0.388381, 0.329657, 0.344147, 0.478282, 0.279473),
    *(0.389588, 0.362752, 0.294134, 0.278808, 0.231056, 0.301723),
]


@pytest.mark.parametrize("model", [AdaBoostClassifier(12), BoundaryAdaBoostClassifier(12, band=0)])
def test_the_circles_known_answers(model, circle):
    X, y, X_test, y_test = circle
    model.fit(X, y)
    np.testing.assert_allclose(model.estimator_weights_, TWELVE_ALPHAS, atol=5e-7)
    accuracies = [np.mean(labels == y_test) for labels in model.staged_predict(X_test)]
    assert (accuracies[0], accuracies[-1], model.score(X, y)) == (0.7, 0.8875, 55 / 60)


def best_stump(X, signs, weights, width):
    """Z, ε, δ and the votes of the stump of least Z, by trying each."""
    stumps = []
    for column in X.T:
        values = np.unique(column)
        edges = values[:-1] / 2 + values[1:] / 2
        for edge in edges:
            low, high = (edges[np.abs(edges - (float(edge) + side)).argmin()] for side in (-width, width))
            votes = (column > high) * 1 - (column <= low)
            votes *= 1 if weights @ (votes * signs) > 0 else -1
            error, abstaining = weights[votes == -signs].sum(), weights[votes == 0].sum()
            stumps.append(
                (abstaining + 2 * np.sqrt(error * (1 - error - abstaining)), error, abstaining, votes)
            )
    return min(stumps, key=lambda stump: round(stump[0], 10))


@pytest.mark.parametrize("band", [0.33, "grid", "fuzzy"])
def test_boundary_adaboost_follows_its_formulas(band, noisy_rows):
    X, y = noisy_rows[0][:, :3], noisy_rows[1]
    model = BoundaryAdaBoostClassifier(6, band=band).fit(X, y)
    grid = [band] if band == 0.33 else np.linspace(0, 0.6, 9) * np.median(X.std(axis=0))
    signs, weights, scores, width = 2 * y - 1, np.full(len(y), 1 / len(y)), 0, grid[len(grid) // 2]
    for t in range(6):
        if band == "fuzzy":
            _, error, _, votes = best_stump(X, signs, weights, width)
            width = model.fuzzy_table_(error, np.mean(votes == 0))
        else:
            width = min(grid, key=lambda s: round(best_stump(X, signs, weights, s)[0], 10))
        z, error, abstaining, votes = best_stump(X, signs, weights, width)
        alpha = np.log((1 - error - abstaining) / error) / 2
        record = model.band_widths_, model.estimator_weights_, model.estimator_errors_, model.band_counts_
        assert [values[t] for values in record] == pytest.approx([width, alpha, error, np.sum(votes == 0)])
        weights, scores = weights * np.exp(-alpha * signs * votes) / z, scores + alpha * votes
    np.testing.assert_allclose(model.decision_function(X), scores, atol=1e-6)
    assert model.band_counts_.any()


def test_the_pre_test_is_a_grid_run(noisy_rows):
    fuzzy, grid = (BoundaryAdaBoostClassifier(20, band=band).fit(*noisy_rows) for band in ("fuzzy", "grid"))
    np.testing.assert_array_equal(fuzzy.fuzzy_table_.examples[:, 2], grid.band_widths_)
    assert grid.fuzzy_table_ is None


@pytest.mark.parametrize("learner", [AdaBoostClassifier, BoundaryAdaBoostClassifier])
def test_5000_rounds_on_separable_data_stay_finite(learner):
    X = np.random.default_rng(0).normal(size=(80, 2))
    y = X.sum(axis=1) > 0
    model = learner(5000).fit(X, y)
    assert len(model.estimator_weights_) > 100
    assert np.isfinite(model.decision_function(X)).all()
    assert model.score(X, y) == 1


def test_a_perfect_stump_ends_training():
    model = AdaBoostClassifier().fit([[0], [1], [2], [3]], [1, 1, 0, 0])
    assert model.estimator_weights_ == pytest.approx([np.log((1 + 1 / 8) / (1 / 8)) / 2])
    assert model.predict([[1.4], [1.6]]).tolist() == [1, 0]


def test_a_useless_stump_ends_training():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    model = AdaBoostClassifier().fit(X, [0, 1, 1, 0])
    assert model.estimator_weights_.tolist() == [0]
    assert (model.predict_proba(X) == 0.5).all()


@pytest.mark.parametrize("band", [-1, np.nan, "wide", None])
def test_a_bad_band_is_named(band, noisy_rows):
    with pytest.raises(InputError, match="band must be"):
        BoundaryAdaBoostClassifier(band=band).fit(*noisy_rows)
