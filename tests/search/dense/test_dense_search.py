import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from detector.boxes import iou
from detector.features.learned import CELL
from detector.features.octaves import build_octaves
from detector.search.dense import views
from detector.search.dense.candidates import Candidates, candidates
from detector.search.dense.rescorer import (
    EVERY_SCORE,
    LEAST_SCORE,
    Rescorer,
    looked_at,
    shifted,
    shifts_between,
)
from detector.search.dense.windows import Windows
from detector.training import load_model
from detector.trees import flat


@pytest.fixture(scope="module")
def search():
    return load_model("any-pose").search


def constant(*values):
    return flat.tree(np.zeros(1, int), np.zeros(1), np.zeros(1, int), np.array(values))


def test_a_window_is_the_heads_formula_on_its_cell(search, clip_frames):
    octaves = build_octaves(clip_frames[0])
    (shown,) = views.octave_views(octaves.size, 1.5, 60, (0, 0, *octaves.size), 0)
    windows = replace(search, read=[len(search.network.layers)], least_log_odds=-1).windows(
        search.network(octaves, shown), shown, octaves.size
    )
    values, ((_, rows, columns),) = search.network(octaves, shown)[-1]
    cells = values.reshape(rows + 2, columns + 2, -1)[1:-1, 1:-1]
    outputs = cells @ search.head.weights.T.astype(int) * search.head.factors[0] + search.head.factors[1]
    y, x = np.nonzero(passes := outputs[..., 0] >= -1)
    middles = 8 * (np.c_[x, y] + 0.5) + 16 * outputs[passes][:, 1:3]
    halves = (12, 28) * np.exp(outputs[passes][:, 3:])
    assert len(y) > 10 and np.array_equal(windows.features, cells[passes])
    assert np.allclose(windows.log_odds, outputs[passes][:, 0])
    assert np.allclose(
        windows.boxes, (1.5 * np.c_[middles - halves, middles + halves]).clip(0, octaves.size * 2)
    )


@given(st.integers(1, 9000), st.integers(1, 9000), st.floats(0.5, 8))
def test_the_tiles_cover_each_octave_once_up_to_one_that_shows_the_whole_image(width, height, scale):
    batches = views.octave_views((width, height), scale, math.inf, (0, 0, width, height), 100)
    corners, sizes, inner = map(np.concatenate, zip(*batches, strict=True))
    scales = np.unique(corners[:, 2])
    assert np.allclose(scales, scale * 2 ** np.arange(len(scales)))
    assert max(width, height) / scales[-1] <= views.SIZES[1] and (CELL * sizes).max() <= 3072 + 2 * 128
    points = np.random.default_rng(0).uniform(0, (width, height), (50, 1, 2))
    within = (points - corners[:, :2]) / corners[:, 2:]
    holds = (within >= inner[:, :2]) & (within < np.minimum(inner[:, 2:], CELL * sizes[:, ::-1]))
    assert (holds.all(axis=2).sum(axis=1) == len(scales)).all()


def test_tiles_and_threads_change_nothing(search, clip_frames, monkeypatch):
    image = np.tile(clip_frames[0], (2, 2, 1))
    boxes, scores = search.find(image, 1.5 * search.shown_height)
    assert all(
        map(
            np.array_equal,
            search.find(image, 1.5 * search.shown_height, threads=3),
            (boxes, scores),
            strict=True,
        )
    )
    monkeypatch.setattr(views, "_TILE", 320)
    monkeypatch.setattr("detector.search.dense.search.octave_views", views.octave_views.__wrapped__)
    tiled = search.find(image, 1.5 * search.shown_height)
    sure, also_sure = boxes[scores > 1], tiled[0][tiled[1] > 1]
    assert len(sure) == len(also_sure) >= 16 and iou(sure, also_sure).max(axis=1).min() > 0.999


def test_the_gate_drops_few_windows_and_changes_none(search, clip_frames):
    octaves = build_octaves(clip_frames[0])
    (shown,) = search.views(octaves.size, 50, math.inf, None)
    every = search.windows(search.network(octaves, shown), shown, octaves.size)
    maps = search.network.maps(shown, lambda _, shape, kind: np.full(shape, 99, kind))
    is_open = search.fill(maps, octaves, shown, 1)
    gated = search.windows(maps, shown, octaves.size, ~is_open)
    is_kept = (every.boxes[:, None] == gated.boxes).all(axis=2).any(axis=1)
    assert is_open.mean() < 0.3 and is_kept.mean() > 0.9 and is_kept[every.log_odds > 0].all()
    assert all(np.array_equal(part[is_kept], other) for part, other in zip(every, gated, strict=True))


def test_in_a_crowd_the_most_doubtful_boxes_get_the_look(search, clip_frames):
    octaves = build_octaves(np.tile(clip_frames[0, 90:330, 440:760], (4, 5, 1)))
    found = search.propose(octaves, 50)
    looked, rows = looked_at(octaves, found, search.looks[0], EVERY_SCORE)
    is_unmoved = (found.boxes[:, None] == looked.boxes).all(axis=2).any(axis=1)
    assert len(rows) == 24 == np.count_nonzero(~is_unmoved) and (np.diff(looked.scores) <= 0).all()
    assert abs(found.scores[~is_unmoved]).max() <= abs(found.scores[is_unmoved & found.is_well_shown()]).min()
    assert np.array_equal(np.flatnonzero(looked.evidence[:, -5:].any(axis=1)), rows)


def test_windows_that_agree_vote_by_their_odds():
    boxes = np.array([[0, 0, 40, 100], [4, 0, 44, 100], [0, 0, 100, 100.0]])
    log_odds, features = np.log([1, 3, 0.5]), np.array([[1], [2], [3]], np.uint8)
    found = candidates([Windows(boxes, log_odds, np.array([2.0, 1, 1]), features)])
    assert np.allclose(found.boxes, [[3, 0, 43, 100], boxes[2]]) and np.allclose(found.scores, log_odds[1:])
    best, other_octave, chances, voters, _, _, feature = found.evidence.T
    assert best.tolist() == ((log_odds[1:] + 6) * 25.5).astype(int).tolist()
    assert (other_octave.tolist(), voters.tolist(), feature.tolist()) == ([153, 0], [8, 4], [2, 3])
    assert chances[0] == int(expit(log_odds[:2]).sum() / 16 * 255)


def test_a_box_is_described_by_how_it_lies_on_the_better_one():
    boxes = np.array([[100, 0, 200, 200], [125, 100, 175, 200.0]])
    person, legs = (
        Candidates(boxes, np.array([4.0, 0]), np.empty((2, 0), np.uint8)).features((400, 200)) / 255
    )
    assert person[:16] == pytest.approx(
        [0.375, 1, 1, 0.75, 0.373, 0, 0, 1, 0, 0, 0, 0, 0.5, 0, 0.5, 0.5], abs=0.005
    )
    assert legs[8:16] == pytest.approx([0.25 / 0.7, 1, 0.25, 0.75, 0.269, 0, 0.75, 0.5], abs=0.005)


def test_a_rescorer_changes_those_in_its_band_and_drops_the_hopeless():
    boxes = np.array([[0, 0, 10, 20.0]]) + 30 * np.arange(4)[:, None]
    found = Candidates(boxes, np.array([5, 1, 0, LEAST_SCORE + 1]), np.empty((4, 0), np.uint8))
    rescorer = Rescorer(constant(-2), constant(1, 0, 0, 0), band=(-9, 0.5))
    after = rescorer(build_octaves(np.zeros((200, 200, 3), np.uint8)), found, 1)
    assert after.scores.tolist() == [5, 1, -2]
    assert np.allclose(after.boxes, boxes[:3] + np.outer([0, 0, 1], [1, 0, 1, 0]))


@given(st.lists(st.floats(-3, 3), min_size=4, max_size=4))
def test_shifts_take_a_box_to_its_target(changes):
    box = np.array([[10, 20, 50, 100.0]])
    assert np.allclose(shifted(box, shifts_between(box, box + changes)), box + changes)


def test_nothing_is_found_where_there_is_no_mask_or_no_window(search, clip_frames):
    assert not len(search.find(clip_frames[0], 50, mask=np.zeros((72, 96), bool))[0])
    assert not len(replace(search, least_log_odds=20).find(clip_frames[0], 50)[0])
