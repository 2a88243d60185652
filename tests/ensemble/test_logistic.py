import numpy as np
from scipy.special import expit

from detector.ensemble.logistic import boost_log_odds
from detector.trees import flat
from detector.trees.differences import Search


def corrections(count, missing):
    """What the trees add to log-odds that lack `missing(X)`, and what they should."""
    rng = np.random.default_rng(0)
    X, given = rng.integers(0, 4, (count, 3), np.uint8) * 60, rng.normal(0, 2, count)
    labels = rng.random(count) < expit(given + missing(X))
    trees = boost_log_odds(X, labels, given, Search(2, 3, 5000), n_trees=40, learning_rate=0.3, rng=rng)
    return flat.predict(trees, X)[:, 0], missing(X)


def test_the_trees_find_the_log_odds_that_were_missing():
    found, wanted = corrections(40_000, lambda X: 2.0 * (X[:, 0] > 100) * (X[:, 1] < 100) - (X[:, 2] > 0))
    assert abs(found - wanted).mean() < 0.1


def test_right_log_odds_are_left_nearly_alone():
    found, _ = corrections(5000, lambda X: np.zeros(len(X)))
    assert abs(found).mean() < 0.2
