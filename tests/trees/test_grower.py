import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.tree import DecisionTreeRegressor

from detector.trees.grower import Cost, grow, leaves_of

N_BINS = 12


def plain_cost(cost, left, right):
    if cost == Cost.ERROR:
        return min(left[0] + right[1], left[1] + right[0])
    if cost == Cost.EXPONENTIAL:
        return np.sqrt(left.prod()) + np.sqrt(right.prod())
    if cost == Cost.GINI:
        return sum(side.sum() * (1 - ((side / side.sum()) ** 2).sum()) for side in (left, right))
    if cost == Cost.ENTROPY:
        return sum(side.sum() * entropy(side) for side in (left, right))
    return sum(-(side[1:] ** 2).sum() / side[0] for side in (left, right))


def rows_by_node(grown, bins):
    reached = {0: np.ones(bins.shape[1], bool)}
    for node in np.flatnonzero(grown.left):
        right = bins[grown.feature[node]] > grown.bin[node]
        reached[grown.left[node]] = reached[node] & ~right
        reached[grown.left[node] + 1] = reached[node] & right
    return reached


@pytest.mark.parametrize(
    ("cost", "n_sums"),
    [
        (Cost.ERROR, 2),
        (Cost.EXPONENTIAL, 2),
        (Cost.GINI, 2),
        (Cost.GINI, 4),
        (Cost.ENTROPY, 3),
        (Cost.SQUARED, 2),
        (Cost.SQUARED, 4),
    ],
)
@given(seed=st.integers(0, 10**6), n_rows=st.integers(2, 60), n_features=st.integers(1, 6))
def test_every_node_has_its_rows_sums_and_their_cheapest_split(cost, n_sums, seed, n_rows, n_features):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, N_BINS, (n_features, n_rows), np.uint8)
    weights = rng.random(n_rows) * (rng.random(n_rows) < 0.8)
    if cost == Cost.SQUARED:
        targets = rng.normal(size=(n_rows, n_sums - 1))
        amounts = np.column_stack([np.ones(n_rows), targets]) * weights[:, None]
    else:
        targets = rng.integers(0, n_sums, n_rows)
        amounts = np.eye(n_sums)[targets] * weights[:, None]
    grown = grow(bins, targets, weights, cost=cost, n_bins=N_BINS, n_classes=n_sums, max_depth=3)

    for node, rows in rows_by_node(grown, bins).items():
        np.testing.assert_allclose(grown.sums[node], amounts[rows].sum(axis=0), atol=1e-10)
        if not grown.left[node]:
            assert (leaves_of(grown, bins)[rows] == node).all()
        else:
            costs = {}
            for feature, bin_ in np.ndindex(n_features, N_BINS):
                left, right = amounts[rows & (bins[feature] <= bin_)], amounts[rows & (bins[feature] > bin_)]
                if left.any() and right.any():
                    costs[feature, bin_] = plain_cost(cost, left.sum(axis=0), right.sum(axis=0))
            assert costs[grown.feature[node], grown.bin[node]] == pytest.approx(min(costs.values()), abs=1e-8)


def test_a_regression_tree_is_scikit_learns():
    rng = np.random.default_rng(0)
    bins, weights = rng.integers(0, 64, (7, 2000), np.uint8), rng.random(2000)
    targets = bins[:3].T / 64 + rng.normal(0, 0.1, (2000, 3))
    grown = grow(bins, targets, weights, cost=Cost.SQUARED, n_bins=64, max_depth=5)
    expected = DecisionTreeRegressor(max_depth=5).fit(bins.T, targets, weights).predict(bins.T)
    for node, rows in rows_by_node(grown, bins).items():
        if not grown.left[node]:
            assert np.allclose(expected[rows], grown.sums[node, 1:] / grown.sums[node, 0])


def test_ties_go_to_the_first_feature_and_lowest_bin():
    bins = np.array([[0, 1, 2, 3]] * 2, np.uint8)
    grown = grow(bins, np.array([0, 1, 0, 1]), np.full(4, 0.1), cost=Cost.ERROR, n_bins=4, max_depth=1)
    assert (grown.feature[0], grown.bin[0]) == (0, 0)


def test_a_split_falls_midway_across_empty_bins():
    assert grow(np.array([[2, 9]], np.uint8), np.arange(2), np.ones(2), cost=Cost.GINI, n_bins=10).bin[0] == 5


def test_constant_features_use_up_no_draw_and_the_seed_fixes_the_tree():
    rng = np.random.default_rng(0)
    bins, labels = np.zeros((30, 200), np.uint8), rng.integers(0, 2, 200)
    bins[[7, 21]] = rng.permutation(200), rng.permutation(200)
    first, again, other = (
        grow(bins, labels, np.ones(200), cost=Cost.GINI, n_bins=200, features_per_node=1, seed=seed)
        for seed in (1, 1, 2)
    )
    assert (first.sums[first.left == 0].min(axis=1) == 0).all(), "a leaf is impure"
    assert first.feature.tolist() == again.feature.tolist() != other.feature.tolist()


def test_a_row_of_tiny_weight_still_counts():
    bins, weights = np.array([[0, 1, 2]], np.uint8), np.array([1, 1, 1e-200])
    grown = grow(bins, np.array([0, 1, 0]), weights, cost=Cost.GINI, n_bins=3)
    assert (grown.left == 0).sum() == 3


@pytest.mark.parametrize("n_tests", [0, 2000])
@given(seed=st.integers(0, 10**6), d=st.integers(1, 3), alpha=st.sampled_from([0, 5]))
def test_a_gaussian_split_has_the_least_log_determinant_plus_entropy(n_tests, seed, d, alpha):
    rng = np.random.default_rng(seed)
    bins, points = rng.integers(0, N_BINS, (3, 80), np.uint8), rng.normal(size=(80, d))
    shares = alpha * np.eye(2)[rng.integers(2, size=80)] * (rng.random((80, 1)) < 0.3)

    def spread(rows):
        counts, covariance = shares[rows].sum(axis=0), np.cov(points[rows].T, bias=True) + 1e-4 * np.eye(d)
        return rows.sum() / 2 * np.linalg.slogdet(covariance)[1] + (
            counts.any() and counts.sum() * entropy(counts)
        )

    def cost(feature, bin_):
        right = bins[feature] > bin_
        return spread(right) + spread(~right) if 10 <= right.sum() <= 70 else np.inf

    how = {"n_bins": N_BINS, "max_depth": 1, "least_weight": 10, "n_tests": n_tests, "shares": shares}
    grown = grow(bins, points, np.ones(80), cost=Cost.GAUSSIAN, **how)
    least = min(cost(*split) for split in np.ndindex(3, N_BINS))
    assert cost(grown.feature[0], grown.bin[0]) == pytest.approx(least)


def test_each_root_grows_the_tree_of_its_own_rows():
    rng = np.random.default_rng(0)
    bins, labels, roots = (
        rng.integers(0, N_BINS, (4, 300), np.uint8),
        rng.integers(2, size=300),
        np.arange(300) % 3,
    )
    how = {"cost": Cost.GINI, "n_bins": N_BINS, "max_depth": 1}
    together = grow(bins, labels, np.ones(300), roots=roots, **how)
    for root in range(3):
        alone = grow(bins, labels, 1.0 * (roots == root), **how)
        np.testing.assert_array_equal(together.sums[together.left[root] + np.arange(2)], alone.sums[1:])
