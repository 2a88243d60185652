"""The page of `detector cv` on labelled frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from detector.detection.drawing import DETECTED, IGNORED, LABELLED, MISTAKE, draw_boxes
from detector.io.images import read_image
from detector.reports import cv_charts
from detector.reports.pages import write_page

FALSE_ALARM_RATES = np.logspace(-2.3, 1, 300)  # per frame
_PICTURE_SIDE = 720


class Boxes(NamedTuple):
    """One detector's in one frame, and how many people they have `found`."""

    detections: np.ndarray
    is_false_alarm: np.ndarray
    found: int


class Shown(NamedTuple):
    file: str
    path: Path
    people: np.ndarray  # who count
    ignored: np.ndarray  # regions, and people who do not count
    boxes: dict[str, Boxes]  # by learner


def write_frames_page(
    path: Path,
    results: Mapping[str, Any],
    source: Path,
    curves: Sequence[Mapping[str, tuple[np.ndarray, np.ndarray]]],
    shown: Sequence[Shown],
) -> None:
    """`results` are those of results.json. Each entry of `curves` is a chart, at FALSE_ALARM_RATES."""
    comparisons, best = results["comparisons"], next(iter(results["learners"].values()))
    write_page(
        path,
        "cv_frames.html",
        **results,
        source=str(source),
        has_intervals=best["log_average_miss_rate"]["low"] is not None,
        miss_charts=[cv_charts.miss_rates(chart, FALSE_ALARM_RATES) for chart in curves],
        lead_chart=cv_charts.leads(comparisons, "miss rate") if comparisons else None,
        pictures=[(frame.file, _panels(frame)) for frame in shown],
    )


def _panels(frame: Shown) -> list[dict[str, Any]]:
    image = read_image(frame.path)
    size = np.array(image.shape[1::-1])
    scale = min(_PICTURE_SIDE / size.max(), 1)
    labelled = cv2.resize(image, np.ceil(size * scale).astype(int), interpolation=cv2.INTER_AREA)
    draw_boxes(labelled, frame.ignored * scale, IGNORED)
    draw_boxes(labelled, frame.people * scale, LABELLED)
    panels = []
    for learner, (detections, is_false_alarm, found) in frame.boxes.items():
        picture = labelled.copy()
        draw_boxes(picture, detections[is_false_alarm] * scale, MISTAKE)
        draw_boxes(picture, detections[~is_false_alarm] * scale, DETECTED)
        counts = {"found": found, "people": len(frame.people), "false_alarms": int(is_false_alarm.sum())}
        panels.append({"learner": learner, "picture": picture} | counts)
    return panels
