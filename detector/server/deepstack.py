"""DeepStack's form and reply. Its errors keep DeepStack's words."""

import math
from typing import Any, NamedTuple

import numpy as np

from detector.boxes import clipped
from detector.io.images import as_stored
from detector.server.pictures import Found
from detector.server.refusals import Refusal

PATH = "/v1/vision/detection"
MIN_CONFIDENCE = (
    0.4  # DeepStack's default. Clients apply their own thresholds, and expect it to be under those.
)
# Frigate's detector crashes on more. It sends no min_confidence, while clients that count people do.
FRIGATE_CAPACITY = 20


class Question(NamedTuple):
    image: bytes
    min_confidence: float
    most: int | None  # predictions in the reply


def question(fields: dict[bytes, bytes], default_confidence: float) -> Question:
    if not (image := fields.get(b"image")):
        raise Refusal(400, "No valid image file found", "send a multipart form with a file named image")
    if not (text := fields.get(b"min_confidence")):
        return Question(image, default_confidence, FRIGATE_CAPACITY)
    return Question(image, parse_confidence(text, "min_confidence"), None)


def parse_confidence(text: str | bytes, name: str) -> float:
    try:
        confidence = float(text)
    except ValueError:
        confidence = math.nan
    if 0 <= confidence <= 1:
        return confidence
    error = f"{name} cannot be greater than 1" if confidence > 1 else f"Invalid value for {name}"
    raise Refusal(400, error, "send a number from 0 to 1, such as 0.6")


def reply(found: Found, most: int | None, seconds: float) -> dict[str, Any]:
    """The surest come first, since Frigate stops reading at the first weak one."""
    people = found.people
    boxes = clipped(people.xyxy[:most], *found.size)
    if found.orientation != 1:  # DeepStack and its clients take no notice of EXIF
        boxes = as_stored(boxes, found.size, found.orientation)
    predictions = [
        {"label": "person", "confidence": confidence, "x_min": x1, "y_min": y1, "x_max": x2, "y_max": y2}
        for (x1, y1, x2, y2), confidence in zip(
            np.rint(boxes).astype(int).tolist(), people.confidence[:most].tolist(), strict=True
        )
    ]
    left_out = len(people) - len(predictions)
    return {"success": True, "predictions": predictions, "left_out": left_out, "duration": seconds}
