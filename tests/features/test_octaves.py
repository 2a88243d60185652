import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector import InputError
from detector.features.octaves import BLUE, GREY, RED, build_octaves

sizes = st.tuples(st.integers(1, 90), st.integers(1, 90))


def noise(size):
    return np.random.default_rng(size).integers(0, 256, (*size, 3), np.uint8)


def octave(octaves, plane, number):
    first, height, width = octaves.layout[number]
    return octaves.pixels[plane, first : first + height * width].reshape(height, width).astype(int)


@given(sizes)
def test_planes_are_opencvs_grey_and_colour_differences(size):
    image = noise(size)
    octaves, grey = build_octaves(image), cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(int)
    assert np.array_equal(octave(octaves, GREY, 0), grey)
    assert np.array_equal(octave(octaves, RED, 0), (image[..., 2] - grey) // 2 + 128)
    assert np.array_equal(octave(octaves, BLUE, 0), (image[..., 0] - grey) // 2 + 128)


@given(sizes, st.sampled_from([GREY, RED, BLUE]))
def test_each_octave_is_the_rounded_mean_of_the_last(size, plane):
    octaves = build_octaves(noise(size))
    assert min(octaves.layout[-1, 1:]) == 1
    for number, (_, height, width) in enumerate(octaves.layout[1:], 1):
        blocks = octave(octaves, plane, number - 1)[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
        assert np.array_equal(octave(octaves, plane, number), (blocks.sum(axis=(1, 3)) + 2) // 4)


@pytest.mark.parametrize("size", [(1081, 1923), (2047, 513), (128, 9001), (100, 12000)])
def test_threads_give_the_same_octaves(size):
    pixels, layout = build_octaves(noise(size))
    used = layout[-1, 0] + layout[-1, 1:].prod()
    alone, pixels[:] = pixels[:, :used].copy(), 0
    assert np.array_equal(build_octaves(noise(size), threads=2).pixels[:, :used], alone)


def test_a_side_too_long_to_resample_is_refused():
    with pytest.raises(InputError, match="at most 1,000,000"):
        build_octaves(np.zeros((1, 1_000_001, 3), np.uint8))
