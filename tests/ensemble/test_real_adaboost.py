import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

from detector.ensemble import RealAdaBoostClassifier
from detector.ensemble.regression import boost_regression
from detector.trees import flat
from detector.trees.differences import Search


def random_bytes(rows, columns):
    return np.random.default_rng(0).integers(0, 256, (rows, columns), np.uint8)


def test_leaves_follow_the_formula_round_after_round():
    X, y = make_classification(400, 6, flip_y=0.2, random_state=0)
    trees = RealAdaBoostClassifier(6, max_depth=2, learning_rate=0.7, random_state=0).fit(X, y).trees_
    weights = np.full(400, 1 / 400)
    for leaves in flat.apply(trees, X.astype(np.float32)):
        plus, minus = (np.bincount(leaves, weights * (y == side))[leaves] + 1e-4 for side in (1, 0))
        expected = 0.7 * np.clip(np.log(plus / minus) / 2, -2, 2)
        assert np.allclose(trees.value[leaves, 0], expected, atol=1e-6)
        weights *= np.exp(-(2 * y - 1) * expected)
        weights /= weights.sum()


def test_about_as_accurate_as_scikit_learns_boosting():
    X, y = make_classification(4000, 20, n_informative=8, random_state=0)
    ours = RealAdaBoostClassifier(300, max_depth=4, learning_rate=0.2, max_rows=1500, random_state=0)
    peer = HistGradientBoostingClassifier(random_state=0)
    scores = [model.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) for model in (ours, peer)]
    assert scores[0] > scores[1] - 0.02


def test_one_stump_finds_a_difference_within_a_family():
    X = random_bytes(2000, 6)
    y = X[:, 3] > X[:, 5]
    families = np.array([0, 0, 0, 1, 1, 1])
    model = RealAdaBoostClassifier(1, max_depth=1, families=families, random_state=0).fit(X, y)
    assert {model.trees_.feature[0], model.trees_.minus[0]} == {3, 5}
    assert model.score(X, y) > 0.97


def test_regression_learns_two_outputs_in_spite_of_outliers():
    X = random_bytes(6000, 8)
    truth = np.c_[X[:, 0] / 64, (X[:, 1].astype(int) - X[:, 2]) / 128]
    targets = truth + 1000 * (np.arange(6000) % 50 == 0)[:, None]
    search = Search(4, 64, 3000, np.zeros(8, int))
    trees = boost_regression(
        X[:5000], targets[:5000], search, n_trees=80, learning_rate=0.2, rng=np.random.default_rng(0)
    )
    assert np.abs(flat.predict(trees, X[5000:]) - truth[5000:]).mean() < 0.08
