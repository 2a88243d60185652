import numpy as np
import pytest

from detector.ensemble.fuzzy import FuzzyTable

# Each variable runs from 0 to 4, so that set k peaks at k.
TABLE = FuzzyTable.learn(np.array([[0, 0, 0], [4, 4, 4], [1.4, 0, 1], [0.9, 0, 3]]))


def test_the_rival_of_highest_degree_sets_the_rule():
    assert (TABLE.rules[1, 0], TABLE.degrees[1, 0]) == (3, pytest.approx(0.9))


def test_an_empty_cell_takes_the_nearest_rule():
    assert (TABLE.rules[0, 1], TABLE.rules[3, 0], TABLE.rules[3, 4]) == (0, 3, 4)
    assert np.count_nonzero(TABLE.degrees) == 3


def test_the_output_is_the_centre_average():
    assert TABLE(0.25, 0) == pytest.approx(0.75 * 0 + 0.25 * 3)
    assert (TABLE(-9, -9), TABLE(9, 9)) == (0, 4)


def test_one_example_gives_a_constant():
    assert FuzzyTable.learn(np.array([[0.3, 0.1, 0.02]]))(0.4, 0) == pytest.approx(0.02)
