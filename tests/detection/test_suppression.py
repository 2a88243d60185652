import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.boxes import areas, around, intersections, iou, standardised
from detector.detection.suppression import merge, pool, suppress


@given(st.integers(0, 999), st.integers(0, 150), st.floats(0.1, 0.9), st.sampled_from([0.6, 0.85, 1.0]))
def test_the_grid_gives_what_comparing_all_pairs_does(seed, count, max_iou, max_share):
    rng = np.random.default_rng(seed)
    boxes = around(
        rng.uniform(-50, 500, (count, 2)), rng.lognormal(4.5, 0.7, count), rng.uniform(0.2, 0.8, count)
    )
    scores, standard = rng.normal(size=count), standardised(boxes)
    share = intersections(standard, standard) / np.minimum.outer(areas(standard), areas(standard))
    hides = (iou(standard, standard) > max_iou) | (share > max_share + 1e-9)
    expected = []
    for i in np.argsort(-scores):
        if not hides[i, expected].any():
            expected.append(i)
    assert suppress(boxes, scores, max_iou, max_share).tolist() == expected


def test_a_single_window_is_kept():
    assert suppress(np.array([[0, 0, 20, 50.0]]), np.array([-3.0]), 0.5, 0.8).tolist() == [0]


@given(st.integers(0, 999), st.integers(0, 60))
def test_pooling_and_merging_follow_their_formulas(seed, count):
    rng = np.random.default_rng(seed)
    boxes = around(rng.uniform(0, 80, (count, 2)), rng.uniform(70, 130, count))
    scores = -np.sort(rng.normal(-1, 2, count))
    overlap = iou(boxes, boxes)
    share = intersections(boxes, boxes) / np.minimum.outer(areas(boxes), areas(boxes))
    groups = {}
    for i in range(count):
        groups.setdefault(next((j for j in groups if overlap[i, j] > 0.6), i), []).append(i)
    pooled, merged = [], []
    for i, members in groups.items():
        doubts = (10 * (overlap[i] - 0.3).clip(0) + 5 * (share[i] - 0.6).clip(0)) * (scores / 3).clip(0, 1)
        score = np.log(np.exp(scores[members]).sum())
        box = np.average(boxes[members], axis=0, weights=np.exp(scores[members]))
        pooled.append([score, *box])
        merged.append([score - doubts[[j for j in groups if j < i]].max(initial=0), *box])
    order = rng.permutation(count)
    boxes, scores = boxes[order], scores[order]
    for (new_boxes, new_scores), expected in (
        (pool(boxes, scores, 0.6), pooled),
        (merge(boxes, scores), merged),
    ):
        assert np.allclose(np.c_[new_scores, new_boxes], np.reshape(sorted(expected, reverse=True), (-1, 5)))
