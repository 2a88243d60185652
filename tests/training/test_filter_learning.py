import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.features.octaves import build_octaves
from detector.features.patches import Patches, View
from detector.training.filters import FilterLearner, _adam, random_filters
from detector.training.gradients import fill_batch


@given(st.integers(0, 999))
def test_a_batch_mixes_three_parts_to_one(seed):
    patches = np.random.default_rng(seed).integers(0, 256, (3, 4, 8, 16), np.uint8)
    out = np.empty_like(patches)
    targets = fill_batch(
        patches, np.arange(15.0).reshape(3, 5), np.array([2, 0, 1]), np.array([0, 0, 1]), out
    )
    assert targets.tolist() == [[10, 11, 12, 13, 14], [0, -1, 2, 3, 4], [5, 6, 7, 8, 9]]
    assert np.array_equal(out[0], (3 * patches[2].astype(int) + patches[0]) // 4)
    assert np.array_equal(out[2], patches[1])


def test_a_mirrored_patch_is_the_patch_of_the_mirrored_image(clip_frames):
    view, image = View(16, 8, 64), clip_frames[0]
    patch = view.cut(build_octaves(image), np.array([[240.0, 200, 272, 264]]))
    mirrored = view.cut(build_octaves(cv2.flip(image, 1)), np.array([[768 - 272.0, 200, 768 - 240, 264]]))
    out = np.empty((2, *view.shape), np.uint8)
    fill_batch(patch, np.zeros((1, 5)), np.zeros(2, int), np.zeros(2, int), out)
    assert np.abs(out[1].astype(int) - mirrored[0]).max() <= 1


@given(st.integers(0, 999))
def test_a_step_of_adam(seed):
    state = np.random.default_rng(seed).uniform(0.1, 1, (4, 70)).astype(np.float32)
    values, gradient, mean, square = state.copy()
    _adam(0.01, *state)
    mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
    stepped = values - 0.01 * (mean / np.sqrt(square) + 0.04 * values)
    assert np.allclose(state, [stepped, 0 * gradient, mean, square], atol=1e-6)


def test_filters_learn_a_pattern_wherever_it_lies():
    """Both kinds of patch have the same cells: only whether two are neighbours tells them apart."""
    rng = np.random.default_rng(0)
    patches, labels = rng.integers(20, 70, (3000, 8, 8, 16), np.uint8), np.arange(3000) % 2
    patches[..., 9:11] = 128
    for patch, label, (y, x) in zip(patches, labels, rng.integers(0, 7, (3000, 2)), strict=True):
        patch[y, x, 0] = patch[y + 1 if label else (y + 4) % 8, x, 3] = 255
    targets = np.c_[labels, np.full((3000, 4), np.nan)].astype(np.float32)
    start = random_filters((32, 32), rng)
    learner = FilterLearner(start, patches[:2000], targets[:2000], 600, 5e-3, rng)
    learner.advance(600)

    def accuracy(filters):
        X = Patches((View(8, 8, 30),), (filters,)).fill([patches], np.empty((128, 3000), np.uint8)).T
        X = np.c_[X, np.ones(3000)]
        return np.mean((X[2000:] @ np.linalg.lstsq(X[:2000], labels[:2000])[0] > 0.5) == labels[2000:])

    assert accuracy(start) < 0.75 and accuracy(learner.filters) > 0.97
