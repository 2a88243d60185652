import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import hog

from detector import InputError
from detector.features import Channels, Hog


def reference(grey, grid=(3, 6)):
    cell = 128 // grid[0], 64 // grid[1]
    blocks = hog(grey, 8, cell, grid, block_norm="L2", feature_vector=False)
    return blocks[0, 0].ravel()


@pytest.mark.parametrize("grid", [(3, 6), (6, 3), (1, 1), (16, 8)])
def test_real_crops_equal_scikit_image(clip_frames, grid):
    crops = np.array([frame[150 + 9 * i :, 30 * i :][:128, :64] for i, frame in enumerate(clip_frames)])
    expected = [reference(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), grid) for crop in crops]
    assert np.abs(Hog(grid).transform(crops) - expected).max() < 1e-5


@given(st.integers(0, 999), st.sampled_from([1, 2, 3, 256]))
def test_flat_faint_and_harsh_crops_equal_scikit_image(seed, levels):
    grey = np.random.default_rng(seed).integers(0, levels, (128, 64), np.uint8)
    assert np.abs(Hog().transform(grey[None])[0] - reference(grey)).max() < 1e-4


def test_the_strongest_gradients_do_not_overflow():
    y, x = np.indices((128, 64))
    stripes = ((x + y) // 2 % 2 * 255).astype(np.uint8)
    assert np.abs(Hog((1, 1)).transform(stripes[None])[0] - reference(stripes, (1, 1))).max() < 1e-4


@pytest.mark.parametrize("features", [Hog(), Channels()])
@pytest.mark.parametrize(
    "crops", [np.zeros((2, 64, 128), np.uint8), np.zeros((2, 128, 64)), np.zeros((128, 64, 3))]
)
def test_other_shapes_and_types_are_refused(features, crops):
    with pytest.raises(InputError, match=r"\(n, 128, 64\)"):
        features.transform(crops)
