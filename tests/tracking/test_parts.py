"""The tracker's kernels, each against a plain formula."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.features.octaves import build_octaves
from detector.planes import Planes, colour_matrix
from detector.search.masks import mask_of
from detector.tracking.appearance import looks_of, unlikeness
from detector.tracking.changes import Changes, camera_shift, thumbnail
from detector.tracking.paths import REACH, Smoothing, state_at
from detector.tracking.tracker import Sighted, Tracker

seeds = st.integers(0, 999)


@given(seeds, st.integers(1, 20), st.integers(1, 20))
def test_a_thumbnail_holds_each_cells_mean(seed, rows, columns):
    image = np.random.default_rng(seed).integers(0, 256, (2 * rows, 2 * columns, 3), np.uint8)
    luma = np.pad(image[..., 0], ((0, 0), (0, 5)), constant_values=255)
    planes = Planes(luma, luma, luma, 2 * columns, colour_matrix(0.299, 0.114, True))
    for given_as, values in (image, image), (planes, image[..., 0]):
        means = [
            [values[y : y + 8, x : x + 8].mean() for x in range(0, 2 * columns, 8)]
            for y in range(0, 2 * rows, 8)
        ]
        assert thumbnail(given_as) == pytest.approx(np.array(means), abs=1e-3)


def test_small_changes_add_up_and_a_lone_cell_is_noise():
    thumb = np.linspace(0, 200, 600, dtype=np.float32).reshape(20, 30)
    changes, noticed = Changes(thumb), []
    for _ in range(12):
        thumb[4:6, 5] += 1
        thumb[9, 9] += 20
        noticed.append(np.argwhere(changes(thumb)).tolist())
    assert [step for step, cells in enumerate(noticed, 1) if cells] == [5, 10] and noticed[4] == [
        [4, 5],
        [5, 5],
    ]


@pytest.mark.parametrize(("x", "y"), [(0, -4), (3, 0), (-12, 5), (37, 21), (-90, -33)])
@pytest.mark.parametrize("zoom", [1, 3])
def test_the_cameras_shift_is_found_past_a_passer_by(clip_frames, x, y, zoom):
    before, after = (
        clip_frames[0][48:528, 96:672].copy(),
        clip_frames[0][48 - y :, 96 - x :][:480, :576].copy(),
    )
    before[100:400, 200:300] = after[100:400, 240:340] = clip_frames[0][:300, :100]
    before, after = (thumbnail(cv2.resize(each, None, fx=zoom, fy=zoom)) for each in (before, after))
    covered = mask_of(zoom * np.array([[200, 100, 300, 400]]), 480 * zoom, 576 * zoom)
    assert camera_shift(before, after, covered) / zoom == pytest.approx([x, y], abs=3)


@pytest.mark.parametrize("top", [0, 150, 300])
def test_a_bus_does_not_turn_a_fixed_camera(clip_frames, top):
    before, after = clip_frames[:2].copy()
    before[top : top + 250, 50:550] = after[top : top + 250, 110:610] = clip_frames[5][250:0:-1, :500]
    assert not camera_shift(thumbnail(before), thumbnail(after), np.zeros((72, 96), bool)).any()


@given(st.integers(1, 40), st.integers(1, 300))
def test_a_blank_picture_of_any_size_does_not_shift(rows, columns):
    blank = np.full((rows, columns), 90, np.float32)
    assert not camera_shift(blank, blank, blank < 0).any()


@given(seeds, st.integers(1, 30))
def test_a_state_is_a_weighted_ridge_line(seed, count):
    rng = np.random.default_rng(seed)
    times, corners = np.sort(rng.uniform(0, 4, count)), rng.uniform(0, 100, (count, 2))
    sizes, confidence = rng.uniform(10, 50, (count, 2)), rng.uniform(0.1, 1, count)
    path = np.c_[times, corners, corners + sizes, confidence, np.zeros((count, 4))]
    number, smoothing = int(rng.integers(count)), Smoothing(0.2, 0.3, 0.6, 0.25, sink=0.0)

    def line(values, spread, stiffness):
        lags = times - times[number]
        weights = confidence**2 * np.exp(-0.5 * (lags / spread) ** 2) * (abs(lags) < REACH * spread)
        design = np.c_[np.ones(count), lags].T * weights / weights.sum()
        ridge = np.diag([0, (stiffness * spread) ** 2])
        return np.linalg.solve(design @ np.c_[np.ones(count), lags] + ridge, design @ values)

    middles = corners + sizes / 2
    (x, across), (y, down) = line(middles[:, 0], 0.2, 0.25), line(middles[:, 1], 0.3, 0.25)
    expected = [x, y, *np.exp(line(np.log(sizes), 0.6, 0.5)[0]), across, down]
    assert state_at(path, number, smoothing) == pytest.approx(expected, abs=1e-6)


@given(seeds)
def test_a_look_is_a_unit_vector_wherever_the_box_lies(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (*rng.integers(1, 90, 2), 3), np.uint8)
    corners = rng.uniform(-50, 100, (5, 2))
    looks = looks_of(build_octaves(image), np.c_[corners, corners + rng.uniform(1, 900, (5, 2))])
    assert np.linalg.norm(looks, axis=1) == pytest.approx(1)


def test_looks_tell_colours_and_their_order_apart_at_any_size():
    image = np.zeros((200, 400, 3), np.uint8)
    image[:100, :100] = image[100:, 100:200] = image[:30, 200:230] = 40, 40, 220
    boxes = np.array([[0, 0, 100, 200], [100, 0, 200, 200], [200, 0, 230, 60]], float)
    looks = looks_of(build_octaves(image), boxes)
    same, upside_down, smaller = unlikeness(looks, looks)[0]
    assert same == pytest.approx(0, abs=1e-9) and smaller < 0.02 and upside_down > 0.6


def test_memory_stays_flat_while_people_come_and_go():
    tracker, ids, kept = Tracker(0.8, 50), set(), []
    for step in range(1500):
        x, look = step % 50 * 14.0 - 40, np.eye(180)[[0, 1 + step // 50]]
        boxes = np.array([[300, 300, 340, 400], [x, 100, x + 40, 200]])
        tracker.update(step / 5, Sighted(boxes, np.full(2, 0.95), look), (640, 480), np.zeros(2))
        ids.update(tracker.people(step / 5 - 3, np.zeros(2))[2].tolist())
        kept.append(sum(len(track.path) for track in tracker._tracks))
    assert len(ids) == 31 and max(kept[300:]) <= max(kept[:300])
