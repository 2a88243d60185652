import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.trees.differences import N_BINS, bin_tests, sample_by_weight


@given(st.integers(0, 999), st.integers(1, 300), st.integers(1, 255))
def test_a_bin_is_the_whole_widths_above_the_lowest(seed, n_rows, spread):
    rng = np.random.default_rng(seed)
    columns = rng.integers(0, spread + 1, (5, 300), np.uint8)
    rows = np.sort(rng.permutation(300)[:n_rows]).astype(np.uint32)
    feature, minus = rng.integers(5, size=(2, 12))
    bins = np.empty((12, n_rows), np.uint8)
    lowest, width = bin_tests(columns, rows, feature, minus, bins)
    values = columns[feature][:, rows].astype(int) - columns[minus][:, rows] * (feature != minus)[:, None]
    assert np.array_equal(bins, np.clip((values - lowest[:, None]) // width[:, None], 0, N_BINS - 1))


def test_sampling_keeps_heavy_rows_and_is_unbiased():
    weights = np.random.default_rng(0).lognormal(0, 2, 500)
    heavy, total = np.flatnonzero(weights > weights.sum() / 50), np.zeros(500)
    phases = np.linspace(0, 1, 2000, endpoint=False)
    for phase in phases:
        rows, row_weights = sample_by_weight(weights, 50, phase)
        assert len(rows) <= 51 and set(heavy) <= set(rows)
        total[rows] += row_weights
    assert np.allclose(total / len(phases), weights, atol=weights.sum() / 50 / 1000)


def test_few_rows_are_all_kept():
    rows, weights = sample_by_weight(np.array([0.2, 0.7, 0.1]), 10, 0.5)
    assert rows.tolist() == [0, 1, 2] and weights.tolist() == [0.2, 0.7, 0.1]
