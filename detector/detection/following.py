"""A video's frames with their people tracked. It takes the place of the pipeline's `observe`."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial
from itertools import repeat

import numpy as np

from detector.boxes import centres
from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.pipeline import Observation
from detector.detection.regions import region_mask, within
from detector.errors import InputError
from detector.io.frames import Frame, display_size, display_stretch, searchable
from detector.io.sources import Footage
from detector.parallel import interruptible, read_ahead
from detector.tracking.lookout import STEP, Lookout
from detector.tracking.tracker import Sighted, Tracker

_DELAY, _LIVE_DELAY = 3.0, 1.0  # seconds
_MOST_PIXELS = 600e6  # of the frames that wait, which shortens the delay of 4K video


def followed(
    detect: Detector, footage: Footage, regions: np.ndarray, *, whole: bool = False
) -> Generator[Observation]:
    """Every frame in order, some seconds late. Unless `whole`, only what must be is searched."""
    if footage.rate is None:
        raise InputError("a still image has nobody to follow; give a video, or use `detector detect`")
    delay = _LIVE_DELAY if footage.is_live else _DELAY
    tracker, lookout, size, shift = Tracker(detect.threshold, detect.min_height), None, None, np.zeros(2)
    waiting: deque[tuple[Frame, np.ndarray, Detections | None]] = deque()

    @interruptible()
    def take(frames: list[Frame]) -> None:
        nonlocal lookout, size, shift
        last, stretch = frames[-1], display_stretch(frames[-1])
        if lookout is None or size != display_size(last):
            size, heights = display_size(last), (detect.min_height, detect.max_height)
            mask = region_mask(regions * stretch, *size[::-1])
            lookout = Lookout(detect.model, heights, searchable(last), mask, detect.threads, whole)
        sighted, steps = lookout(last.time, [partial(searchable, frame) for frame in frames])
        if len(regions):
            is_wanted = within(centres(sighted.boxes), regions * stretch)
            sighted = Sighted(*(part[is_wanted] for part in sighted))
        *shifts, shift = shift + steps.cumsum(axis=0)
        tracker.update(last.time, sighted, size, shift)
        waiting.extend(zip(frames, shifts, repeat(None), strict=False))
        waiting.append((last, shift, Detections(sighted.boxes / stretch, sighted.confidence)))

    @interruptible()
    def give() -> Observation:
        frame, shift, sighted = waiting.popleft()
        boxes, confidence, ids = tracker.people(frame.time, shift)
        if frame.pixel_aspect != 1:
            boxes /= display_stretch(frame)
        return Observation(frame, Detections(boxes, confidence, ids), True, sighted)

    fault: BaseException | None = None
    stretches = _stretches(footage.frames, 0 if whole else STEP)
    with closing(read_ahead(stretches, 1 if footage.is_live else detect.threads)) as ahead:
        while fault is None:
            try:
                take(frames := next(ahead))
            except (Exception, KeyboardInterrupt) as error:  # the frames before it are not lost
                fault = error
            while waiting and (fault or _is_due(waiting, frames[-1].time - delay)):
                yield give()
    if not isinstance(fault, StopIteration):
        raise fault


def _is_due(waiting: deque, time: float) -> bool:
    width, height = waiting[0][0].size
    return waiting[0][0].time <= time or len(waiting) * width * height > _MOST_PIXELS


def _stretches(frames: Iterable[Frame], seconds: float) -> Generator[list[Frame]]:
    """Frames of one size, of which the last is to be searched."""
    stretch: list[Frame] = []
    searched: Frame | None = None
    try:
        for frame in frames:
            is_new = searched is None or display_size(frame) != display_size(searched)
            if is_new and stretch:
                yield stretch
                stretch = []
            stretch.append(frame)
            if searched is None or is_new or frame.time - searched.time >= seconds:
                yield stretch
                stretch, searched = [], frame
    except Exception:
        if stretch:
            yield stretch
        raise
    if stretch:
        yield stretch
