import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from detector.trees.binning import find_edges, to_bins

shapes = st.tuples(st.integers(1, 400), st.integers(1, 3))
matrices = arrays(np.float32, shapes, elements=st.floats(allow_nan=False, allow_infinity=False, width=32))
matrices |= arrays(np.uint8, shapes) | arrays(np.int16, shapes)


@given(matrices, st.sampled_from([2, 5, 64, 256]), st.sampled_from("CF"))
def test_bins_are_what_searchsorted_gives(X, max_bins, order):
    edges = find_edges(X, max_bins)
    for bins, row, column in zip(to_bins(np.asarray(X, order=order), edges), edges, X.T, strict=True):
        np.testing.assert_array_equal(bins, np.searchsorted(row, column))
        used = np.isfinite(row).sum()
        assert set(bins) == set(range(used + 1)), "a bin is empty"
        if len(set(column)) <= max_bins:
            assert used + 1 == len(set(column))


def test_edges_lie_midway_between_values():
    np.testing.assert_array_equal(find_edges(np.array([[4.0], [1], [1], [2]]), 4), [[1.5, 3, np.inf]])


def test_many_values_fill_the_bins_evenly():
    X = np.random.default_rng(0).exponential(size=(6400, 2))
    for bins in to_bins(X, find_edges(X, 64)):
        np.testing.assert_array_equal(np.bincount(bins), np.full(64, 100))


def test_neighbouring_floats_are_told_apart():
    low = np.nextafter(np.float32(1), np.float32(2))
    X = np.array([[low], [np.nextafter(low, np.float32(2))]])
    assert to_bins(X, find_edges(X)).tolist() == [[0, 1]]
