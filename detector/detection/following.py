"""A video's frames with their people tracked. It takes the place of the pipeline's `observe`."""

from collections import deque
from collections.abc import Generator
from dataclasses import replace
from functools import partial

import numpy as np

from detector.boxes import centres
from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.pipeline import Observation
from detector.detection.regions import region_mask, within
from detector.errors import InputError
from detector.io.frames import Frame, display_size, display_stretch, searchable
from detector.io.sources import Footage
from detector.parallel import interruptible
from detector.tracking.lookout import Lookout
from detector.tracking.tracker import Sighted, Tracker

_DELAY, _LIVE_DELAY = 3.0, 1.0  # seconds


def followed(
    detect: Detector, footage: Footage, regions: np.ndarray, *, whole: bool = False
) -> Generator[Observation]:
    """Every frame in order, some seconds late. Unless `whole`, only what must be is searched."""
    if footage.rate is None:
        raise InputError("a still image has nobody to follow; give a video, or use `detector detect`")
    delay = _LIVE_DELAY if footage.is_live else _DELAY
    lookout = Lookout(detect.model, (detect.min_height, detect.max_height), detect.threads, whole)
    tracker = Tracker(detect.threshold, delay)
    waiting: deque[tuple[Frame, np.ndarray, Detections | None]] = deque()

    @interruptible()
    def take(frame: Frame) -> None:
        stretch, size, seen = display_stretch(frame), display_size(frame), None
        mask = region_mask(regions * stretch, *size[::-1])
        if (sighted := lookout(frame.time, partial(searchable, frame), mask)) is not None:
            if len(regions):
                is_wanted = within(centres(sighted.boxes), regions * stretch)
                sighted = Sighted(*(part[is_wanted] for part in sighted))
            tracker.update(frame.time, sighted, size, lookout.shift)
            seen = Detections(sighted.boxes / stretch, sighted.confidence)
        waiting.append((frame, lookout.shift, seen))

    @interruptible()
    def give() -> Observation:
        frame, shift, seen = waiting.popleft()
        people = Detections(*tracker.people(frame.time, shift))
        people = replace(people, xyxy=people.xyxy / display_stretch(frame))
        return Observation(frame, people[np.argsort(-people.confidence, kind="stable")], True, seen)

    fault: BaseException | None = None
    try:
        for frame in footage.frames:
            take(frame)
            while waiting and waiting[0][0].time <= frame.time - delay:
                yield give()
    except (Exception, KeyboardInterrupt) as error:  # the frames before it are not lost
        fault = error
    while waiting:
        yield give()
    if fault:
        raise fault
