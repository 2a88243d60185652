"""A video's frames with their people tracked. It takes the place of the pipeline's `observe`."""

import math
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np

from detector.boxes import centres
from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.pipeline import Observation
from detector.detection.regions import region_mask, within
from detector.errors import InputError
from detector.io.frames import Frame, display_size, display_stretch, searchable, starts_a_step
from detector.io.sources import Footage
from detector.parallel import interruptible, read_ahead
from detector.tracking.lookout import STEP, Lookout
from detector.tracking.tracker import Tracker

_DELAY, _LIVE_DELAY = 3.0, 1.0  # seconds
_MOST_PIXELS = 600e6  # of the frames that wait, which shortens the delay of 4K video
_MOST_SQUEEZE = 1.5  # cameras squeeze a 16:9 view into 4:3 or 11:9 for their smaller streams


def followed(
    detect: Detector, footage: Footage, regions: np.ndarray, *, whole: bool = False, keep_pixels: bool = True
) -> Generator[Observation]:
    """Every frame in order, some seconds late. Unless `whole`, only what must be is searched.

    Without `keep_pixels` they come empty, which saves memory, and time too: the decoder reuses warm buffers.
    """
    if footage.rate is None:
        raise InputError("a still image has nobody to follow; give a video, or use `detector detect`")
    delay = _LIVE_DELAY if footage.is_live else _DELAY
    follower, fault = _Follower(detect, regions, whole, keep_pixels), None
    stretches = _stretches(footage.frames, 0 if whole else STEP, keep_pixels)
    with closing(read_ahead(stretches, 1 if footage.is_live else detect.threads)) as ahead:
        while fault is None:
            try:
                follower.take(next(ahead))
            except (Exception, KeyboardInterrupt) as error:  # the frames before it are not lost
                fault = error
            while follower.is_due(0 if fault else delay):
                yield follower.give()
    if not isinstance(fault, StopIteration):
        raise fault


def at_first_size(footage: Footage) -> Footage:
    """So that tracks, lines and zones stay in their places when a stream changes its resolution."""

    def frames() -> Generator[Frame]:
        first = None
        for frame in footage.frames:
            first = first or frame.without_pixels()
            yield frame if frame.size == first.size else _resized(frame, first)

    return replace(footage, frames=frames())


def _resized(frame: Frame, first: Frame) -> Frame:
    """A picture of nearly the first one's shape is taken for the same view. Any other keeps its shape."""
    picture = first.picture
    if frame.has_pixels:
        method = cv2.INTER_AREA if first.size[0] < frame.size[0] else cv2.INTER_CUBIC
        picture = cv2.resize(frame.image, first.size, interpolation=method)
    aspect = frame.pixel_aspect * Fraction(*frame.size) / Fraction(*first.size)
    is_same_view = 1 / _MOST_SQUEEZE < aspect / first.pixel_aspect < _MOST_SQUEEZE
    return frame._replace(picture=picture, pixel_aspect=first.pixel_aspect if is_same_view else aspect)


class _Follower:
    def __init__(self, detect: Detector, regions: np.ndarray, whole: bool, keep_pixels: bool) -> None:
        self._keep_pixels = keep_pixels
        self._detect, self._regions, self._whole = detect, regions, whole
        self._tracker = Tracker(detect.threshold, detect.min_height)
        self._lookout: Lookout | None = None
        self._shift, self._last_turn = np.zeros(2), np.zeros(2)
        self._waiting: deque[tuple[Frame, np.ndarray, Detections | None]] = deque()

    @interruptible()
    def take(self, frames: list[Frame]) -> None:
        """The last is searched, unless the video ends with one that was not decoded."""
        last, sightings, turn = frames[-1], None, np.zeros(2)
        if last.has_pixels:
            sightings, turn = self._search(last)
        for place, frame in enumerate(frames, 1):
            share = place / len(frames)  # along the parabola through the last three searches
            shift = self._shift + share * (turn + (1 - share) / 2 * (self._last_turn - turn))
            kept = frame if self._keep_pixels else frame.without_pixels()
            self._waiting.append((kept, shift, sightings if frame is last else None))
        self._shift, self._last_turn = self._shift + turn, turn

    def is_due(self, delay: float) -> bool:
        if not self._waiting:
            return False
        first, last = self._waiting[0][0], self._waiting[-1][0]
        return last.time - first.time >= delay or len(self._waiting) * math.prod(first.size) > _MOST_PIXELS

    @interruptible()
    def give(self) -> Observation:
        frame, shift, sightings = self._waiting.popleft()
        boxes, confidence, ids = self._tracker.people(frame.time, shift)
        if frame.pixel_aspect != 1:
            boxes /= display_stretch(frame)
        return Observation(frame, Detections(boxes, confidence, ids), True, sightings)

    def _search(self, frame: Frame) -> tuple[Detections, np.ndarray]:
        """As a player would show it. Gives what was sighted, and how far the camera has moved the scene."""
        detect, image, stretch = self._detect, searchable(frame), display_stretch(frame)
        regions = self._regions * stretch
        if self._lookout is None or self._lookout.shape != image.shape:
            heights, mask = (detect.min_height, detect.max_height), region_mask(regions, *image.shape[:2])
            self._lookout = Lookout(detect.model, heights, image, mask, detect.threads, self._whole)
        sighted, turn = self._lookout(frame.time, image)
        if len(regions):
            sighted = sighted.only(within(centres(sighted.boxes), regions))
        self._tracker.update(frame.time, sighted, display_size(frame), self._shift + turn)
        return Detections(sighted.boxes / stretch, sighted.confidence), turn


def _stretches(frames: Iterable[Frame], step: float, keep_pixels: bool) -> Generator[list[Frame]]:
    """Each ends with a frame to be searched: the first in each step, and the very last."""
    stretch: list[Frame] = []
    searched = -1.0  # before any frame's time
    try:
        for frame in frames:
            if stretch and not keep_pixels:
                stretch[-1] = stretch[-1].without_pixels()
            stretch.append(frame)
            if frame.has_pixels and starts_a_step(frame.time, searched, step):
                yield stretch
                stretch, searched = [], frame.time
    except Exception:
        if stretch:
            yield stretch
        raise
    if stretch:
        yield stretch
