"""A clip and a best snapshot of each visit."""

import math
import re
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from detector.boxes import areas, clipped, heights, intersections
from detector.counting.marking import Tracked
from detector.detection.pipeline import Observation
from detector.detection.sinks.drawings import pixels
from detector.errors import InputError
from detector.io.excerpts import Excerpt, Excerpts
from detector.io.frames import Frame, display_stretch, in_display_shape
from detector.io.images import encode_jpeg
from detector.io.outputs import write_once
from detector.io.sources import Footage

_LEAD_SECONDS, _TAIL_SECONDS = 3.0, 2.0
_SNAPSHOT_MARGIN = 0.25  # on each side of the box, as a share of its height


@dataclass
class _Visit:
    excerpt: Excerpt
    last_seen: float
    merit: float
    best: tuple[Frame, np.ndarray]


class Clips:
    """A sink for one source. If `by_zone`, a visit is to a zone, and otherwise to the view.

    While nobody visits, nothing is encoded or written.
    """

    def __init__(self, folder: Path, footage: Footage, by_zone: bool, threads: int) -> None:
        self._folder, self._footage, self._by_zone, self._threads = folder, footage, by_zone, threads
        self._lead_in: deque[Frame] = deque()
        self._visits: dict[tuple[int, str], _Visit] = {}
        self._excerpts: Excerpts | None = None

    def __enter__(self) -> Clips:
        return self

    def __exit__(self, stop: type[BaseException] | None, *_: object) -> None:
        # A resumed run would find a better snapshot of a visit that was cut short, and overwrite nothing.
        will_resume = stop is not None and not issubclass(stop, InputError) and not self._footage.is_live
        if will_resume:
            self._visits.clear()
        self._end_visits(math.inf)

    def __call__(self, observation: Observation) -> None:
        assert isinstance(observation, Tracked)
        frame = observation.frame
        self._note_visitors(observation)
        self._end_visits(frame.time - _TAIL_SECONDS)
        self._lead_in.append(frame)
        if self._excerpts:
            self._excerpts.write(pixels(frame), frame.time)
        while self._lead_in[0].time < frame.time - _LEAD_SECONDS:
            self._lead_in.popleft()

    def _note_visitors(self, observation: Tracked) -> None:
        people, frame = observation.people, observation.frame
        if not people:
            return
        assert people.id is not None and observation.marks
        each = zip(
            people.id.tolist(), people.xyxy, _merits(observation), observation.marks.zones, strict=True
        )
        for number, box, merit, zones in each:
            for zone in zones if self._by_zone else [""]:
                visit = self._visits.get((number, zone))
                if visit is None:
                    path = self._folder / f"{_name(observation, number, zone)}.mp4"
                    excerpt = self._encoding(frame).begin(path, frame.time - _LEAD_SECONDS)
                    visit = self._visits[number, zone] = _Visit(excerpt, frame.time, merit, (frame, box))
                visit.last_seen = frame.time
                if merit > visit.merit:
                    visit.merit, visit.best = merit, (frame, box)

    def _encoding(self, frame: Frame) -> Excerpts:
        if self._excerpts is None:
            assert self._footage.rate
            self._excerpts = Excerpts(self._footage.rate, frame.pixel_aspect, self._threads, _LEAD_SECONDS)
            for earlier in self._lead_in:
                if earlier.time >= frame.time - _LEAD_SECONDS:  # or else the source has stalled since
                    self._excerpts.write(pixels(earlier), earlier.time)
        return self._excerpts

    def _end_visits(self, unseen_since: float) -> None:
        over = [key for key, visit in self._visits.items() if visit.last_seen < unseen_since]
        with ExitStack() as stack:
            if self._excerpts and len(over) == len(self._visits):
                stack.enter_context(closing(self._excerpts))
                self._excerpts = None
            for visit in map(self._visits.pop, over):
                visit.excerpt.end = visit.last_seen + _TAIL_SECONDS
                write_once(visit.excerpt.path.with_suffix(".jpg"), encode_jpeg(_snapshot(*visit.best)))


def _merits(observation: Observation) -> list[float]:
    """A good snapshot shows someone large, whole, surely found, and behind nobody."""
    people = observation.people
    boxes, whole = people.xyxy, areas(people.xyxy).clip(1)
    is_in_front = boxes[None, :, 3] > boxes[:, None, 3]
    hidden = (intersections(boxes, boxes) * is_in_front).sum(axis=1)
    visible = (areas(clipped(boxes, *observation.size)) - hidden).clip(0) / whole
    return (people.confidence * visible**4 * np.sqrt(heights(boxes).clip(0))).tolist()


def _snapshot(frame: Frame, box: np.ndarray) -> np.ndarray:
    image, box = in_display_shape(frame), box * display_stretch(frame)
    wide = box + _SNAPSHOT_MARGIN * (box[3] - box[1]) * np.array([-1, -1, 1, 1])
    left, top, right, bottom = clipped(wide, image.shape[1] - 1, image.shape[0] - 1).astype(int)
    return image[top : bottom + 1, left : right + 1]


def _name(observation: Tracked, number: int, zone: str) -> str:
    """The time first, so that names sort by it."""
    time = observation.frame.time
    if observation.started is None:
        minutes, seconds = divmod(int(time), 60)
        when = f"{minutes // 60:02}h{minutes % 60:02}m{seconds:02}s"
    else:
        when = f"{datetime.fromtimestamp(observation.started + time, UTC).astimezone():%Y-%m-%d_%Hh%Mm%Ss}"
    place = re.sub(r"[^\w -]", lambda sign: f"%{ord(sign[0]):X}", zone)
    return f"{when}_person-{number}{'_' * bool(zone)}{place}"
