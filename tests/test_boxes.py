import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from detector import boxes


def random_boxes(seed, count):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(-20, 60, (count, 2))
    return np.hstack([corner, corner + rng.uniform(1, 60, (count, 2))])


def xywh(xyxy):
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]])


@given(st.integers(0, 999), st.integers(1, 9))
def test_overlaps_equal_pycocotools(seed, count):
    a, b = random_boxes(seed, count), random_boxes(seed + 1, 5)
    assert np.allclose(boxes.iou(a, b), mask.iou(xywh(a), xywh(b), [0] * 5))
    assert np.allclose(boxes.share_inside(a, b), mask.iou(xywh(a), xywh(b), [1] * 5).max(axis=1))


def test_the_standard_box_keeps_centre_and_height():
    assert np.allclose(boxes.standardised(np.array([[10, 0, 90, 100]])), [[29.5, 0, 70.5, 100]])
