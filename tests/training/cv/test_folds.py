import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.training.cv.folds import Folds


@given(st.lists(st.integers(0, 200), min_size=10, max_size=80), st.integers(2, 10), st.integers(0, 5))
def test_a_fold_is_one_stretch_and_training_has_all_that_is_clear_of_it(pictures, n_folds, gap):
    folds = Folds.cut(np.array(pictures), n_folds, gap)
    tests = [folds.test(fold).tolist() for fold in range(n_folds)]
    assert [i for test in tests for i in test] == list(range(len(pictures)))
    assert max(map(len, tests)) - min(map(len, tests)) <= 1
    for fold, test in enumerate(tests):
        assert folds.training(fold).tolist() == [
            i
            for i, picture in enumerate(pictures)
            if all(abs(i - j) > gap and picture != pictures[j] for j in test)
        ]


def test_the_gap_is_a_tenth_of_a_fold_and_never_nothing():
    assert [Folds.cut(np.arange(count), 10).gap for count in (10, 199, 300, 5000)] == [1, 2, 3, 50]
