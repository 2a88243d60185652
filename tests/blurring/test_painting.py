import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.blurring.painting import painted

corners = st.tuples(st.floats(-20, 90), st.floats(-20, 90), st.floats(0.1, 120), st.floats(0.1, 120))
boxes = st.lists(corners, max_size=4).map(
    lambda rows: np.array([(x, y, x + width, y + height) for x, y, width, height in rows]).reshape(-1, 4)
)


def touched(covers, height, width):
    y, x = np.mgrid[:height, :width]
    inside = [(x + 1 > x1) & (x < x2) & (y + 1 > y1) & (y < y2) for x1, y1, x2, y2 in covers]
    return np.any([np.zeros((height, width), bool), *inside], axis=0)


@pytest.mark.parametrize("style", ["smudge", "solid"])
@given(boxes, st.integers(1, 80), st.integers(1, 80))
def test_nothing_of_what_is_hidden_bears_on_the_result(style, covers, height, width):
    one, other = np.random.default_rng(0).integers(256, size=(2, height, width, 3), dtype=np.uint8)
    is_hidden, before = touched(covers, height, width), one.copy()
    other[~is_hidden] = one[~is_hidden]
    result = painted(one, covers, style)
    assert np.array_equal(result, painted(other, covers, style))
    assert np.array_equal(result[~is_hidden], one[~is_hidden]) and np.array_equal(one, before)


def test_a_smudge_takes_the_colours_around_it():
    image = np.full((400, 300, 3), (200, 90, 20), np.uint8)
    image[200:] = 10, 160, 60
    result = painted(image, np.array([[100.0, 50, 160, 350]]), "smudge").astype(int)
    assert np.abs(result - image)[[60, 130, 270, 340], 130].max() < 12


def test_a_mosaic_has_a_few_blocks_of_mean_colours():
    image = np.random.default_rng(0).integers(256, size=(100, 100, 3), dtype=np.uint8)
    result = painted(image, np.array([[10.0, 20, 40, 80]]), "mosaic")[20:80, 10:40]
    means = image[20:80, 10:40].reshape(6, 10, 3, 10, 3).mean(axis=(1, 3))
    assert np.abs(result - means.repeat(10, 0).repeat(10, 1)).max() < 1
