import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from detector.features.octaves import BLUE, GREY, RED, build_octaves
from detector.features.resampling import resampled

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


@given(sizes, sizes, st.floats(-60, 120), st.floats(-60, 120), st.floats(0.2, 40))
def test_resampling_is_bilinear_with_replicated_edges(size, shape, left, top, scale):
    octaves = build_octaves(noise(size))
    out = resampled(octaves, GREY, (left, top, scale), *shape)

    number = np.clip(int(np.log2(scale) + 1e-6), 0, len(octaves.layout) - 1)
    y, x = (np.indices(shape) + 0.5) * min(scale, 2.0 ** (number + 1))  # no step outruns the last octave
    places = np.array([top + y, left + x]) / 2**number - 0.5
    expected = map_coordinates(octave(octaves, GREY, number).astype(float), places, order=1, mode="nearest")
    assert np.abs(out - expected).max() <= 2  # two roundings, and weights in 256ths
