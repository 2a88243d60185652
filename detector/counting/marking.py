"""What a tracked frame shows besides boxes: trails, lines, zones and their counts."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from detector.counting.counter import Counter, sightings
from detector.counting.shapes import Line, Shape, Zone
from detector.detection.drawing import SEARCHED, TRACKED, Canvas, draw_boxes, draw_paths
from detector.detection.pipeline import Observation
from detector.tracking import LONGEST_ABSENCE

_TRAIL_SECONDS, _TRAIL_STEP_SECONDS = 3.0, 0.25


class Marks(NamedTuple):
    """`trails` and `zones` have an item for each person: where they have been, and what they are visiting."""

    trails: list[list[complex]]
    zones: list[list[str]]
    captions: dict[Shape, str]


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracked(Observation):
    """A frame that this run has read, and not taken from an earlier run's journal.

    `started` is when a live source gave its first frame, in Unix time. Now and then, `scene` is a JPEG of it.
    """

    started: float | None = None
    scene: bytes | None = None
    marks: Marks | None = None

    def without_pixels(self) -> Observation:
        return Observation.without_pixels(replace(self, marks=None))


def marked(observations: Iterator[Tracked], shapes: Sequence[Shape]) -> Generator[Tracked]:
    """A step. It counts for itself, since the run's result files may be written on another machine."""
    counter = Counter(shapes, LONGEST_ABSENCE)
    past: deque[tuple[float, dict[int, complex]]] = deque()
    for observation in observations:
        people, time = observation.people, observation.frame.time
        assert people.id is not None
        seen = sightings(people.id, people.xyxy, observation.size)
        counter.update(observation.frame.number, time, seen)
        while past and past[0][0] < time - _TRAIL_SECONDS:
            past.popleft()
        trails = [[*(then[number] for _, then in past if number in then), feet] for number, feet, _ in seen]
        if not past or time - past[-1][0] >= _TRAIL_STEP_SECONDS:
            past.append((time, {number: feet for number, feet, _ in seen}))
        zones = [list(counter.zones_of(number)) for number, _, _ in seen]
        captions = {shape: f"{shape.name}: {_state(shape, counter, zones)}" for shape in shapes}
        yield replace(observation, marks=Marks(trails, zones, captions))


def _state(shape: Shape, counter: Counter, zones: list[list[str]]) -> str:
    if isinstance(shape, Line):
        return ", ".join(f"{counter.crossings.get((shape.name, way), 0)} {way}" for way in shape.directions)
    return f"{sum(shape.name in visited for visited in zones)} inside"


def draw_tracks(canvas: Canvas, observation: Observation) -> None:
    assert isinstance(observation, Tracked) and observation.marks and observation.people.id is not None
    marks, ids = observation.marks, observation.people.id.tolist()
    colours = [TRACKED[number % len(TRACKED)] for number in ids]
    for shape in marks.captions:
        draw_paths(canvas, [np.array(shape.pairs)], SEARCHED, closed=isinstance(shape, Zone))
    for colour in dict.fromkeys(colours):
        trails = (trail for trail, own in zip(marks.trails, colours, strict=True) if own == colour)
        draw_paths(canvas, [np.array(trail).view(float).reshape(-1, 2) for trail in trails], colour)
    draw_boxes(canvas, observation.people.xyxy, colours, [str(number) for number in ids])
    if marks.captions:
        tops = np.array([min(shape.pairs, key=lambda pair: pair[::-1]) * 2 for shape in marks.captions])
        draw_boxes(canvas, tops, SEARCHED, list(marks.captions.values()))
