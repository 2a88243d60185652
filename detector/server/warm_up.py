"""Doing before the first request all that is slow the first time."""

import itertools
from dataclasses import replace

import cv2
import numpy as np

from detector.detection.detector import Detector
from detector.server.pictures import find_people

# Strokes from (x, y) to (x, y), and their thickness, in hundredths of a figure's height.
_HEAD, _TRUNK = (0, 6, 0, 9, 12), (0, 25, 0, 48, 20)
_LIMBS = (-10, 21, -15, 50, 6), (10, 21, 15, 50, 6), (-5, 52, -11, 97, 9), (5, 52, 11, 97, 9)


def warm_up(detect: Detector) -> None:
    """Compiles or loads each kernel that the model uses, and imports each decoder."""
    scene = _figures()
    for suffix in (".jpg", ".png", ".webp", ".bmp"):
        find_people(detect, cv2.imencode(suffix, scene[:64, :64])[1].tobytes())
    for threads in {1, detect.threads}:
        replace(detect, min_height=50, max_height=np.inf, threads=threads)(scene)


def _figures() -> np.ndarray:
    """A model's later steps run only on what might be a person. These range from likely to hardly so."""
    rng = np.random.default_rng(0)
    scene = rng.integers(120, 200, (480, 640, 3), np.uint8)
    for top, middle in itertools.product(range(10, 480, 160), range(40, 640, 80)):
        scale, colour = rng.uniform(0.6, 1.4), rng.integers(130, size=3).tolist()
        for stroke in (_HEAD, _TRUNK, *_LIMBS):
            x1, y1, x2, y2, thickness = (round(scale * number) for number in stroke)
            cv2.line(scene, (middle + x1, top + y1), (middle + x2, top + y2), colour, thickness)
    return cv2.GaussianBlur(scene, (0, 0), 1)
