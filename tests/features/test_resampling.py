import os
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from llvmlite.binding import get_host_cpu_features
from scipy.ndimage import map_coordinates

from detector.features.octaves import BLUE, GREY, build_octaves
from detector.features.resampling import resample, resampled

sizes = st.tuples(st.integers(1, 90), st.integers(1, 90))
corners = st.tuples(st.floats(-60, 120), st.floats(-60, 120), st.floats(0.2, 40))


def noise(size):
    return build_octaves(np.random.default_rng(size).integers(0, 256, (*size, 3), np.uint8))


@given(sizes, sizes, corners, st.sampled_from([GREY, BLUE]))
def test_resampling_is_bilinear_with_replicated_edges(size, shape, corner, plane):
    octaves, (left, top, scale) = noise(size), corner
    number = np.clip(int(np.log2(scale) + 1e-6), 0, len(octaves.layout) - 1)
    first, height, width = octaves.layout[number]
    octave = octaves.pixels[plane, first : first + height * width].reshape(height, width).astype(float)
    y, x = (np.indices(shape) + 0.5) * min(scale, 2.0 ** (number + 1))  # no step outruns the last octave
    expected = map_coordinates(
        octave, np.array([top + y, left + x]) / 2**number - 0.5, order=1, mode="nearest"
    )
    # Two roundings, and weights in 256ths.
    assert np.abs(resampled(octaves, plane, corner, *shape) - expected).max() <= 2


@given(sizes, st.integers(1, 20), st.integers(1, 20), corners)
def test_dealt_pixels_are_the_same_in_sixteen_planes(size, rows, columns, corner):
    octaves, planes = noise(size), np.zeros((16, 500), np.uint8)
    resample(octaves, (GREY, GREY + 1), corner, (4 * rows, 4 * columns), planes, (500, columns), True)
    found = planes[:, : rows * columns].reshape(4, 4, rows, columns).transpose(2, 0, 3, 1)
    assert np.array_equal(found.ravel(), resampled(octaves, GREY, corner, 4 * rows, 4 * columns).ravel())


def checksum():
    octaves, scales = noise((200, 300)), np.geomspace(0.3, 8, 40)
    return zlib.crc32(b"".join(resampled(octaves, GREY, (-3.3, 2.7, s), 50, 90).tobytes() for s in scales))


@pytest.mark.parametrize("feature", ["avx2", "ssse3", "sse2"])
def test_other_x86_processors_give_the_same_pixels(feature, tmp_path):
    if not get_host_cpu_features().get(feature):
        pytest.skip(f"this processor lacks {feature}")
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": f"+{feature}", "NUMBA_CACHE_DIR": tmp_path}
    assert int(subprocess.check_output([sys.executable, __file__], env=os.environ | target)) == checksum()


if __name__ == "__main__":
    print(checksum())
