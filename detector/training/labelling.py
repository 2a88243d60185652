"""Which boxes in a scene are people, and which are safe to learn as background."""

import numpy as np

from detector.boxes import iou, share_inside, standardised
from detector.training.scenes import Scene

_MAX_IGNORED = 0.4


def nearest_people(boxes: np.ndarray, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """For each box, the person it overlaps most and their IoU, at the standard width."""
    if not len(scene.people):
        return np.zeros(len(boxes), int), np.zeros(len(boxes))
    overlaps = iou(standardised(boxes), standardised(scene.people))
    return overlaps.argmax(axis=1), overlaps.max(axis=1)


def is_background(boxes: np.ndarray, scene: Scene, max_iou: float) -> np.ndarray:
    """Which boxes overlap nobody by `max_iou`, and lie mostly outside every ignore region."""
    return ~is_ignored(boxes, scene) & (nearest_people(boxes, scene)[1] < max_iou)


def is_ignored(boxes: np.ndarray, scene: Scene) -> np.ndarray:
    return share_inside(standardised(boxes), scene.ignored) >= _MAX_IGNORED
