"""A source's pictures, saved with their boxes drawn."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from detector.detection.drawing import TITLE, Canvas, draw_boxes
from detector.detection.pipeline import Observation
from detector.io.frames import Frame
from detector.io.images import encode_jpeg
from detector.io.outputs import drawing_path, write_once
from detector.io.sources import Footage
from detector.planes import Planes
lazy from detector.io.movie import MovieWriter, make_way

_LINGER = 2.0  # seconds of a live source that are drawn after its last person

# Draws an observation's people, and whatever else a run shows, in place.
type Paint = Callable[[Canvas, Observation], None]


def pixels(frame: Frame) -> Canvas:
    """Planes if it has them, as they need no conversion to be encoded. They must not be drawn on."""
    return getattr(frame.picture, "planes", None) or frame.image


def drawn[Pixels: Canvas](original: Pixels, observation: Observation, paint: Paint) -> Pixels:
    canvas: Any
    if isinstance(original, Planes):
        canvas = original._replace(
            luma=original.luma.copy(), blue=original.blue.copy(), red=original.red.copy()
        )
    else:
        canvas = np.array(original, order="C")
    paint(canvas, observation)
    return canvas


class Drawings(ExitStack):
    """A sink for one source: a JPEG, or an MP4.

    A live source may be empty for days. Only its stretches with people are saved, one after another.
    """

    def __init__(self, folder: Path, stem: str, footage: Footage, paint: Paint, threads: int) -> None:
        super().__init__()
        self._path = drawing_path(folder, stem, is_video=footage.rate is not None)
        self._footage, self._paint, self._threads = footage, paint, threads
        self._movie: MovieWriter | None = None
        self._last_seen, self._last_time, self._cut_seconds = -math.inf, 0.0, 0.0

    def __call__(self, observation: Observation) -> None:
        frame = observation.frame
        if not observation.is_video:
            write_once(self._path, encode_jpeg(drawn(frame.image, observation, self._paint)))
        elif not self._footage.is_live:
            self._add(frame, drawn(pixels(frame), observation, self._paint))
        elif self._is_in_a_stretch(observation):
            image, clock = drawn(pixels(frame), observation, self._paint), timedelta(seconds=int(frame.time))
            draw_boxes(image, np.zeros((1, 4)), TITLE, [str(clock)])  # the video's own clock skips the gaps
            self._add(frame, image)

    def _is_in_a_stretch(self, observation: Observation) -> bool:
        time = observation.frame.time
        if observation.people:
            self._last_seen = time
        is_kept = time - self._last_seen <= _LINGER
        # After a dropped connection too, the video goes straight on.
        shown = _LINGER if is_kept and self._movie else 0
        self._cut_seconds += max(time - self._last_time - shown, 0)
        self._last_time = time
        return is_kept

    def _add(self, frame: Frame, image: Canvas) -> None:
        if self._movie is None:
            rate = self._footage.rate
            assert rate
            make_way(self._path)
            self._movie = self.enter_context(MovieWriter(self._path, rate, frame.pixel_aspect, self._threads))
        self._movie.write(image, frame.time - self._cut_seconds)
