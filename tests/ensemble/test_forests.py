import numpy as np
import pytest
from sklearn import ensemble
from sklearn.datasets import load_digits

from detector.ensemble import RandomForestClassifier, WeightedRandomForestClassifier
from detector.trees import flat
from detector.trees.binning import find_edges, to_bins
from detector.trees.grower import Cost, grow


def out_of_bag(n_trees, n_rows):
    """(trees, rows), for random_state=0."""
    seeds = np.random.RandomState(0).randint(2**31 - 1, size=n_trees)
    draws = [np.random.default_rng(seed).integers(n_rows, size=n_rows) for seed in seeds]
    return ~np.array([np.isin(np.arange(n_rows), drawn) for drawn in draws])


def test_small_forests_beat_one_tree_on_the_circle(circle):
    X, y, X_test, y_test = circle
    edges = find_edges(X)
    grown = grow(to_bins(X, edges), y, np.ones(len(y)), cost=Cost.GINI, n_bins=256, max_depth=3)
    tree = flat.tree(grown.feature, edges[grown.feature, grown.bin], grown.left, grown.sums)
    accuracy = np.mean(flat.predict(tree, X_test.astype(np.float32)).argmax(axis=1) == y_test)
    # An exact tree scores 0.845. It cuts a gap between rows at the middle value, and ours at the middle bin.
    assert accuracy == pytest.approx(0.845, abs=0.003)
    forests = [
        RandomForestClassifier(7, max_depth=3, max_features=1, random_state=seed) for seed in range(40)
    ]
    assert np.mean([forest.fit(X, y).score(X_test, y_test) for forest in forests]) > accuracy


def test_ten_classes_come_out_as_in_scikit_learn():
    X, y = load_digits(return_X_y=True)
    ours = RandomForestClassifier(100, random_state=0).fit(X, y)
    theirs = ensemble.RandomForestClassifier(100, oob_score=True, random_state=0).fit(X, y)
    assert ours.oob_error_ == pytest.approx(1 - theirs.oob_score_, abs=0.01)
    assert np.corrcoef(ours.feature_importances_, theirs.feature_importances_)[0, 1] > 0.97
    np.testing.assert_allclose(ours.predict_proba(X), ours.decision_function(X) / 100, atol=1e-12)


def test_the_out_of_bag_error_counts_only_trees_that_never_saw_a_row(noisy_rows):
    X, y = noisy_rows
    forest, is_out = RandomForestClassifier(4, random_state=0).fit(X, y), out_of_bag(4, len(y))
    votes = forest.trees_.value[flat.apply(forest.trees_, X), 0]
    assert set(votes.ravel()) == {-1, 1}
    assert forest.oob_error_ == pytest.approx(np.mean((((votes * is_out).sum(0) > 0) != y)[is_out.any(0)]))


@pytest.mark.parametrize("leaf_weights", ["training", "out-of-bag"])
def test_a_leafs_weight_is_the_share_that_it_gets_right(leaf_weights, noisy_rows):
    X, y = noisy_rows
    weights = np.random.default_rng(0).random(len(y))
    plain = RandomForestClassifier(3, random_state=0).fit(X, y, weights).trees_
    weighted = WeightedRandomForestClassifier(3, leaf_weights=leaf_weights, random_state=0).fit(X, y, weights)
    for leaves, is_out in zip(flat.apply(plain, X), out_of_bag(3, len(y)), strict=True):
        for leaf in set(leaves):
            vote, rows = plain.value[leaf, 0], (leaves == leaf) & (is_out | (leaf_weights == "training"))
            share = np.average(y[rows] == (vote > 0), weights=weights[rows]) if rows.any() else 0.5
            assert weighted.trees_.value[leaf, 0] == pytest.approx(vote * share)


@pytest.mark.parametrize("leaf_weights", ["training", "out-of-bag"])
def test_leaf_weights_do_not_flatter_the_out_of_bag_error(leaf_weights):
    rng = np.random.default_rng(0)
    forest = WeightedRandomForestClassifier(50, leaf_weights=leaf_weights, random_state=0)
    assert forest.fit(rng.normal(size=(1000, 4)), rng.integers(2, size=1000)).oob_error_ > 0.45


@pytest.mark.parametrize("n_classes", [2, 3])
def test_joint_weights_solve_the_ridge_regression(n_classes, noisy_rows):
    X, y = noisy_rows[0], np.arange(300) // 7 % n_classes
    forest = WeightedRandomForestClassifier(8, leaf_weights="joint", max_depth=4, random_state=0).fit(X, y)
    reached = np.eye(len(forest.trees_.left))[flat.apply(forest.trees_, X)].sum(axis=0)
    targets = 2 * y - 1 if n_classes == 2 else np.eye(3)[y]
    values = np.linalg.solve(reached.T @ reached + 8 / 4 * np.eye(reached.shape[1]), reached.T @ targets)
    np.testing.assert_allclose(forest.decision_function(X) / 8, reached @ values, atol=0.01)
    np.testing.assert_array_equal(forest.predict_proba(X).argmax(axis=1), forest.predict(X))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_features", 9),
        ("max_features", "all"),
        ("max_depth", 0),
        ("max_bins", 257),
        ("leaf_weights", "oob"),
    ],
)
def test_a_bad_parameter_is_named(name, value, noisy_rows):
    with pytest.raises(ValueError, match=name):
        WeightedRandomForestClassifier(**{name: value}).fit(*noisy_rows)
