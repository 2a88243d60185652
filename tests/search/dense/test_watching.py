"""Kept feature maps, against a fresh search."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.boxes import iou
from detector.detection.model_file import load_model
from detector.features.octaves import build_octaves
from detector.search.masks import mask_of
from detector.search.model import Glance
from detector.search.watching import watch


@pytest.fixture(scope="module")
def search():
    return load_model().search


def glance(image, changed, is_sweep=True, time=0.0):
    return Glance(
        image, build_octaves(image), mask_of(np.array(changed), *image.shape[:2]), is_sweep, time, 0.2
    )


@given(st.integers(0, 999), st.integers(8, 150), st.integers(8, 150))
def test_due_cells_are_made_anew_and_no_others(search, seed, height, width):
    rng, network = np.random.default_rng(seed), search.network
    old, new = rng.integers(0, 256, (2, height, width, 3), np.uint8)
    (views,) = search.views((width, height), 50, math.inf, None)
    maps = network.maps(views, lambda _, shape, kind: np.zeros(shape, kind))
    network.fill(maps, build_octaves(old), views, 1)
    before, due = maps[-1].values.copy(), rng.random(len(maps[-1].values)) < 0.3
    network.fill(maps, build_octaves(new), views, 1, due)
    assert np.array_equal(maps[-1].values[~due], before[~due])
    network.fill(maps, build_octaves(new), views, 1, np.ones(len(due), bool))
    assert np.array_equal(maps[-1].values, network(build_octaves(new), views)[-1].values)


@pytest.mark.parametrize("steps", [(0.16, 0.24), (0.25, 0.25), (0.04, 0.2)])
def test_a_moving_camera_finds_its_people_again_between_sweeps(search, clip_frames, steps):
    image, whole = clip_frames[0], [[0, 0, 768, 576]]
    watching = watch(search, image, 50, math.inf, None)
    first = watching(glance(image, whole)._replace(step=steps[0], is_in_motion=True), 1)
    later = glance(np.roll(image, 6, axis=1), whole, False, steps[1])._replace(is_in_motion=True)
    boxes, scores = watching(later, 1)
    sure = first[0][first[1] > 2] + (6, 0, 6, 0)
    assert len(sure) >= 3 and iou(sure, boxes[scores > 0]).max(axis=1).min() > 0.7


def test_a_change_is_searched_at_the_next_sweep_and_the_rest_is_remembered(search, clip_frames):
    first, second = clip_frames[0], clip_frames[0].copy()
    second[400:500, 100:150] = first[203:303, 502:552]
    watching, spot = watch(search, first, 50, math.inf, None), [[100, 400, 150, 500]]
    boxes, scores = watching(glance(first, [[0, 0, 768, 576]]), 1)
    assert np.array_equal(scores, search.find(first, 50)[1])

    def sure(found):
        return found[0][found[1] > 2]

    assert len(sure(watching(glance(second, spot, False, 0.2), 1))) == len(sure((boxes, scores)))
    kept, fresh = sure(watching(glance(second, [[0, 0, 1, 1]], True, 0.4), 1)), sure(search.find(second, 50))
    assert len(kept) == len(fresh) == len(sure((boxes, scores))) + 1
    assert iou(kept, fresh).max(axis=1).min() > 0.7
