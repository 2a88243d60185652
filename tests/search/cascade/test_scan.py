import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.boxes import around, heights, iou
from detector.features import Channels, Hog
from detector.features.octaves import build_octaves
from detector.search.cascade.pyramid import plan_tiles
from detector.search.cascade.scan import Scan
from detector.trees import flat

both_features = pytest.mark.parametrize("features", [Channels(), Hog()], ids=["channels", "hog"])


def open_scan(features, trees):
    return Scan(features, trees, np.full(len(trees.roots), -np.inf, np.float32), 3)


def some_windows(features, octaves, rng):
    return features.cut(octaves, around(rng.uniform(0, 120, (20, 2)), rng.uniform(50, 120, 20)))


def walk(trees, x):
    """Each tree's value for one window, the obvious way."""
    values = []
    for node in trees.roots:
        while trees.left[node]:
            a, b = trees.feature[node], trees.minus[node]
            node = trees.left[node] + (
                np.float32(x[a]) - np.float32(x[b] if a != b else 0) > trees.threshold[node]
            )
        values.append(trees.value[node, 0])
    return np.array(values)


@both_features
def test_a_window_scores_the_same_cut_out_with_a_margin(features, clip_frames, random_trees):
    rng, margin = np.random.default_rng(0), 16
    image = np.ascontiguousarray(clip_frames[0][120:400, 300:540])
    trees = random_trees(rng, some_windows(features, build_octaves(image), rng), [2] * 16 + [4] * 12)
    boxes, scores = open_scan(features, trees)(
        build_octaves(image), features.person_height, features.person_height
    )

    corners = np.rint(features.corners(boxes)[:, :2]).astype(int) - margin
    size = np.array([features.window_height // 2, features.window_height]) + 2 * margin
    inside = np.flatnonzero((corners >= 0).all(axis=1) & (corners + size <= image.shape[1::-1]).all(axis=1))
    for i in rng.choice(inside, 20):
        x, y = corners[i] // 4 * 4  # halving starts from the corner, so cut where the image's cells start
        crop = np.ascontiguousarray(image[y : y + size[1] + 4, x : x + size[0] + 4])
        cut_out = features.cut(build_octaves(crop), boxes[[i]] - (x, y, x, y))[0]
        assert walk(trees, cut_out).sum() == pytest.approx(scores[i], abs=1e-4)


@both_features
@pytest.mark.parametrize(
    "depths", [[1] * 5, [2] * 19, [2] * 19 + [3] * 10, [5] * 11, [1, 2] * 140, [2] * 8 + [0, 9, 1] * 3]
)
def test_the_cascade_keeps_the_windows_that_clear_every_rejection_threshold(
    features, depths, clip_frames, random_trees
):
    rng = np.random.default_rng(len(depths))
    octaves = build_octaves(np.ascontiguousarray(clip_frames[0][150:290, 400:530]))
    trees = random_trees(rng, some_windows(features, octaves, rng), depths)
    search = octaves, features.person_height, features.person_height
    boxes, _ = open_scan(features, trees)(*search)
    sums = flat.running_sums(trees, features.cut(octaves, boxes))[..., 0]
    rejection_thresholds = np.quantile(sums, 0.1, axis=1, method="lower")
    checked = sorted({*range(7, len(depths), 8), len(depths) - 1})
    expected = (sums[checked] >= rejection_thresholds[checked, None]).all(axis=0)

    kept, scores = Scan(features, trees, rejection_thresholds, 3)(*search)
    assert 0 < len(kept) < len(boxes)
    assert np.allclose(kept, boxes[expected]) and np.array_equal(scores, sums[-1, expected])


@both_features
def test_tiles_and_threads_change_no_score(features, clip_frames, random_trees):
    rng = np.random.default_rng(0)
    octaves = build_octaves(np.hstack([clip_frames[0][100:230]] * 2))
    trees = random_trees(rng, some_windows(features, octaves, rng), [2] * 8 + [3] * 8)
    search = octaves, features.person_height, features.person_height
    boxes, scores = open_scan(features, trees)(*search, threads=2)
    assert len(plan_tiles(features, (130, 1536), *search[1:], 3).grids) > 1
    assert len(np.unique(boxes, axis=0)) == len(boxes)
    some = rng.choice(len(boxes), 200)
    assert np.allclose(flat.predict(trees, features.cut(octaves, boxes[some]))[:, 0], scores[some], atol=1e-4)


@given(st.integers(50, 400), st.integers(50, 400), st.floats(0, 1), st.floats(0, 1), st.floats(0, 1))
def test_every_person_from_the_minimum_to_the_full_frame_has_a_window(height, width, size, across, down):
    leaf = flat.tree(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(1))
    scan = Scan(Channels(), leaf, np.zeros(1, np.float32), 5)
    windows, _ = scan(build_octaves(np.zeros((height, width, 3), np.uint8)), 50)
    tall = 50 + size * (min(height, 2 * width) - 50)
    person = around(np.array([[across * width, tall / 2 + down * (height - tall)]]), np.array([tall]))
    assert iou(person, windows).max() > 0.65
    assert heights(windows).min() == pytest.approx(50)
