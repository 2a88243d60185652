import pickle

import numpy as np
import pytest

from detector.ensemble import OnlineForestClassifier, RandomForestClassifier


def ring(n_rows, seed):
    X = np.random.default_rng(seed).normal(size=(n_rows, 4))
    return X, np.where(np.hypot(X[:, 0], X[:, 1]) > 1.2, "out", "in")


def test_small_batches_come_within_two_points_of_the_batch_forest():
    (X, y), test = ring(3000, 0), ring(3000, 1)
    online = OnlineForestClassifier(30, memory=300, random_state=0)
    for batch in np.array_split(np.arange(3000), 70):
        online.partial_fit(X[batch], y[batch])
    assert online.score(*test) > RandomForestClassifier(30, random_state=0).fit(X, y).score(*test) - 0.02


def test_memory_stops_growing_and_counting_goes_on():
    rng, sizes = np.random.default_rng(0), []
    forest = OnlineForestClassifier(20, memory=100, max_leaves=40, random_state=0)
    for _ in range(20):
        forest.partial_fit(rng.normal(size=(250, 4)), rng.random(250) < 0.2)
        sizes.append(len(pickle.dumps(forest)))
    assert sizes[-1] == pytest.approx(sizes[3], rel=0.01)
    assert np.mean([tree.value[tree.left == 0].sum() for tree in forest.counts_]) == pytest.approx(
        5000, rel=0.03
    )
    assert forest.predict_proba(rng.normal(size=(500, 4)))[:, 1].mean() == pytest.approx(0.2, abs=0.02)


def test_one_class_may_arrive_after_the_other():
    X, y = ring(2000, 0)
    forest = OnlineForestClassifier(30, memory=300, random_state=0)
    for label in ("out", "in"):
        forest.partial_fit(X[y == label], y[y == label], classes=["in", "out"])
    assert forest.score(*ring(1000, 1)) > 0.9


def test_a_class_that_was_not_announced_is_refused_and_nothing_is_lost():
    X, y = ring(100, 0)
    with pytest.raises(ValueError, match="`classes`"):
        OnlineForestClassifier().partial_fit(X, ["in"] * 100)
    forest = OnlineForestClassifier(3).partial_fit(X, y)
    before = forest.predict_proba(X)
    with pytest.raises(ValueError, match="other"):
        forest.partial_fit(X, ["other"] * 100)
    np.testing.assert_array_equal(forest.predict_proba(X), before)
