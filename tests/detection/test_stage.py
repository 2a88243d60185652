import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.boxes import around
from detector.detection.model import Model
from detector.detection.stage import Stage, moved, moves_between
from detector.features.octaves import build_octaves
from detector.features.patches import Patches, View
from detector.training.filters import random_filters
from detector.trees import flat


@given(st.integers(0, 999))
def test_a_move_arrives_at_its_target(seed):
    rng = np.random.default_rng(seed)
    boxes, targets = (
        around(rng.uniform(0, 20, (5, 2)), rng.uniform(80, 120, 5), rng.uniform(0.2, 0.6, 5)) for _ in "ab"
    )
    assert np.allclose(moved(boxes, moves_between(boxes, targets)), targets)


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 2))
def test_a_stage_scores_drops_and_moves_each_box_as_if_alone(clip_frames, random_trees, seed, count, threads):
    rng = np.random.default_rng(seed)
    patches = Patches(
        (View(8, 4, 28), View(4, 8, 50, 0.2)), tuple(random_filters((32, 32), rng) for _ in "ab")
    )
    octaves, boxes = (
        build_octaves(clip_frames[0]),
        around(rng.uniform(0, 570, (count, 2)), rng.uniform(50, 200, count)),
    )
    features, scores = patches.cut(octaves, boxes), -np.sort(rng.normal(size=count))
    scorer, mover = random_trees(rng, features, [3] * 5), random_trees(rng, features, [3] * 3, outputs=4)
    expected = 0.5 * scores + flat.predict(scorer, features)[:, 0]
    kept = expected >= 0

    new_boxes, new_scores = Stage(patches, scorer, np.zeros(5, np.float32), mover, 0.5, 1.0)(
        octaves, boxes, scores, threads
    )
    assert np.allclose(new_scores, expected[kept], atol=1e-5)
    assert np.allclose(new_boxes, moved(boxes, flat.predict(mover, features))[kept])


def test_confidence_keeps_the_order_of_extreme_scores():
    confidence = Model(None, slope=3.0).confidence(np.linspace(-50, 50, 10_001))
    assert (np.diff(confidence) > 0).all() and confidence[0] > 0 and confidence[-1] < 1
