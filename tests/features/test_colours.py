"""A video's planes give what its BGR image would."""

import pickle
import platform

import av
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.features.colours import bgr_samples
from detector.features.exposure import well_exposed
from detector.features.octaves import build_octaves
from detector.io.display import Decoded

sides = st.integers(1, 40)


def decoded(seed, rows, columns, form="yuv420p", matrix=2, colour_range=0, levels=(0, 256)):
    values = np.random.default_rng(seed).integers(*levels, (3 * rows, 2 * columns), np.uint8)
    frame = av.VideoFrame.from_ndarray(values, form)
    frame.colorspace, frame.color_range = matrix, colour_range
    return Decoded(frame, 1, "")


@given(
    st.integers(0, 99),
    sides,
    st.sampled_from(["yuv420p", "yuvj420p"]),
    st.sampled_from([1, 2, 5, 6]),
    st.integers(0, 2),
)
def test_the_colours_are_ffmpegs(seed, rows, form, matrix, colour_range):
    picture = decoded(seed, rows, 16, form, matrix, colour_range)
    error = np.abs(bgr_samples(picture.planes, 1, 1) - picture.image.astype(int)).max()
    assert error <= (0 if platform.machine() in ("x86_64", "AMD64") else 3)


@given(st.integers(0, 99), sides, sides, st.sampled_from([(0, 256), (115, 140)]))
def test_the_octaves_are_those_of_the_bgr_image(seed, rows, columns, levels):
    planes = decoded(seed, rows, columns, levels=levels).planes
    pixels, layout = build_octaves(well_exposed(bgr_samples(planes, 1, 1)))
    expected = pixels[:, : layout[-1, 0] + 1].copy()
    assert np.array_equal(build_octaves(well_exposed(planes)).pixels[:, : layout[-1, 0] + 1], expected)


def test_a_frame_pickles_as_its_image():
    picture = decoded(0, 4, 4)
    assert np.array_equal(pickle.loads(pickle.dumps(picture)), picture.image)
