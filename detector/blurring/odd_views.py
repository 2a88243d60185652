"""Quick further searches, for people whom the usual one misses: faces that fill the picture, and people who
lie down or are filmed with the camera on its side."""

from dataclasses import replace

import cv2
import numpy as np

from detector.boxes import areas, longer_sides
from detector.detection.detector import Detector
from detector.io.images import resized

# The model knows heads with some room around them. Sizes are a picture's longer side, in pixels.
_CLOSE_UP_SIZE, _CLOSE_UP_MARGIN, _CLOSE_UP_CONFIDENCE = 100, 32, 0.3
_TURNED_SIZE, _TURNED_CONFIDENCE = 384, 0.85
_SMALL = 0.05  # of a picture's area
_MIN_HEIGHT = 34  # at which the model searches a picture at its own size
_GREY = 128


def in_odd_views(detect: Detector, image: np.ndarray) -> np.ndarray:
    """Their boxes, in the image's pixels."""
    detect = replace(detect, min_height=_MIN_HEIGHT, threads=1)
    small = _shrunk(image, _TURNED_SIZE)
    shares = [_close_ups(detect, _shrunk(small, _CLOSE_UP_SIZE)), _turned(detect, small)]
    return np.concatenate(shares) * (image.shape[1::-1] * 2)


def _shrunk(image: np.ndarray, longer_side: int) -> np.ndarray:
    scale = min(longer_side / max(image.shape[:2]), 1)
    return resized(image, np.rint(scale * np.array(image.shape[1::-1])).clip(1).astype(int))


def _close_ups(detect: Detector, image: np.ndarray) -> np.ndarray:
    """As shares of the image's width and height."""
    framed = np.pad(image, [[_CLOSE_UP_MARGIN], [_CLOSE_UP_MARGIN], [0]], constant_values=_GREY)
    people = replace(detect, threshold=max(detect.threshold, _CLOSE_UP_CONFIDENCE))(framed)
    shares = (people.xyxy - _CLOSE_UP_MARGIN) / (image.shape[1::-1] * 2)
    return shares[longer_sides(shares) > 0.6]


def _turned(detect: Detector, image: np.ndarray) -> np.ndarray:
    """As shares of the image's width and height."""
    detect, found = replace(detect, threshold=max(detect.threshold, _TURNED_CONFIDENCE)), []
    as_it_is = detect(image).confidence.sum()
    for turns in (1, 2, 3):
        image = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE)
        people = detect(image)
        shares = people.xyxy / (image.shape[1::-1] * 2)
        if people.confidence.sum() < as_it_is:  # the wrong way up, a whole street can pass for a person
            shares = shares[areas(shares) < _SMALL]
        for _ in range(turns):
            shares = shares[:, [1, 2, 3, 0]] * (1, -1, 1, -1) + (0, 1, 0, 1)
        found.append(shares)
    return np.concatenate(found)
