"""Turning one source's tracks into events, frame by frame. People go by their feet."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from detector.boxes import heights
from detector.counting.shapes import Line, Shape, Zone

# A person's id, feet and height.
type Sighting = tuple[int, complex, float]

# A crossing is certain once the feet are this share of the person's height from the edge: about a step.
_MARGIN = 0.25
# Nearer to a zone's edge than that, it takes so many seconds on the other side.
_ENTRY_SECONDS, _EXIT_SECONDS = 0.3, 5.0
# Feet past the frame's edge are kept so many pixels inside it, where a shape that reaches the edge has them.
_INSET = 1.5
_VISITS_KEPT = 1000  # finished ones, among which those that overlap a late event are looked for


class Event(NamedTuple):
    """`event` is appeared, crossed, entered, left or disappeared, and `name` is the line's or the zone's.

    `frame`, `time`, `x` and `y` tell when and where it happened, which is before it became certain.
    `seconds` is the length of the visit or the track that ends. `occupancy` is the zone's, just after `time`.
    """

    frame: int
    time: float
    id: int
    event: str
    x: float
    y: float
    name: str | None = None
    direction: str | None = None
    seconds: float | None = None
    occupancy: int | None = None


def sightings(ids: np.ndarray, boxes: np.ndarray, size: tuple[int, int] | None) -> list[Sighting]:
    """Boxes are rounded as tracks.csv has them, so that a recount gives the same events."""
    boxes = boxes.astype(float).round(2)
    x, y = (boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]
    if size:
        x, y = x.clip(_INSET, size[0] - _INSET), y.clip(_INSET, size[1] - _INSET)
    return list(zip(ids.tolist(), (x + 1j * y).tolist(), heights(boxes).tolist(), strict=True))


class _Moment(NamedTuple):
    frame: int
    time: float
    feet: complex

    def toward(self, later: _Moment, share: float) -> _Moment:
        time = self.time + share * (later.time - self.time)
        return _Moment(later.frame, time, self.feet + share * (later.feet - self.feet))

    def event(self, person: int, kind: str, name: str | None = None) -> Event:
        x, y = round(self.feet.real, 1), round(self.feet.imag, 1)
        return Event(self.frame, round(self.time, 3), person, kind, x, y, name)


class _AtLine:
    """One person at one line. Crossings back and forth cancel until the person is clear of it."""

    def __init__(self, line: Line, person: int, first: _Moment) -> None:
        self._line, self._person = line, person
        self._net, self._crossing, self._was_clear = 0, first, False

    def move(self, before: _Moment, now: _Moment, margin: float, events: list[Event]) -> float:
        """Returns how far the feet can go before this must be called again."""
        if passage := self._line.passage(before.feet, now.feet):
            self._net += passage[0]
            self._crossing = before.toward(now, passage[1])
        distance = self._line.distance(now.feet)
        if distance > margin:
            self._was_clear = True
            self.end(now, events)
        return distance if self._was_clear and not self._net else 0

    def end(self, last: _Moment, events: list[Event]) -> None:
        if self._net and self._was_clear:  # or else they only ever stood on it
            event = self._crossing.event(self._person, "crossed", self._line.name)
            events.append(event._replace(direction=self._line.directions[self._net > 0]))
        self._net = 0


class _AtZone:
    """One person at one zone. `entry` is the start of their visit, if they are on one."""

    def __init__(self, zone: Zone, person: int, first: _Moment) -> None:
        self.zone, self._person = zone, person
        self.entry: _Moment | None = None
        self._is_inside, self._crossing = zone.contains(first.feet), first

    def move(self, before: _Moment, now: _Moment, margin: float, events: list[Event]) -> float:
        distance = self.zone.distance(now.feet)
        if self.zone.contains(now.feet) != self._is_inside:
            self._is_inside = not self._is_inside
            earlier = self.zone.distance(before.feet)
            self._crossing = before.toward(now, earlier / (earlier + distance or 1))
        if self._is_inside != (self.entry is not None):
            patience = _ENTRY_SECONDS if self._is_inside else _EXIT_SECONDS
            if distance <= margin and now.time - self._crossing.time < patience:
                return 0
            if self._is_inside:
                self.entry = self._crossing
                events.append(self.entry.event(self._person, "entered", self.zone.name))
            else:
                self.end(now, events)
        return distance

    def covers(self, time: float, last_seen: float) -> bool:
        until = last_seen if self._is_inside else self._crossing.time
        return self.entry is not None and round(self.entry.time, 3) <= time <= round(until, 3)

    def end(self, last: _Moment, events: list[Event]) -> None:
        if self.entry is not None:
            leaving = last if self._is_inside else self._crossing
            events.append(_ending(leaving.event(self._person, "left", self.zone.name), self.entry))
            self.entry = None


def _ending(event: Event, start: _Moment) -> Event:
    return event._replace(seconds=round(event.time - round(start.time, 3), 3))


class _Person:
    """Within `reach` of `anchor`, their feet meet no edge, so most frames need no geometry."""

    __slots__ = "anchor", "first", "last", "reach", "states"

    def __init__(self, number: int, first: _Moment, shapes: Sequence[Shape]) -> None:
        self.first, self.anchor, self.reach = first, first.feet, 0.0
        self.last: tuple[int, float, complex] = first
        self.states: list[_AtLine | _AtZone] = [
            *(_AtLine(shape, number, first) for shape in shapes if isinstance(shape, Line)),
            *(_AtZone(shape, number, first) for shape in shapes if isinstance(shape, Zone)),
        ]


class Counter:
    """Someone unseen for over `patience` seconds has gone, and is forgotten.

    `crossings` are those so far, by line and direction.
    """

    def __init__(self, shapes: Sequence[Shape], patience: float) -> None:
        self._shapes, self._patience = shapes, patience
        self._people: dict[int, _Person] = {}
        self._next_check = math.inf
        self._exits: deque[tuple[float, Event]] = deque(maxlen=_VISITS_KEPT)  # newest first, and when
        self.crossings: dict[tuple[str | None, str], int] = {}

    def update(self, frame: int, time: float, seen: Sequence[Sighting]) -> list[Event]:
        """The events that this frame makes certain."""
        events: list[Event] = []
        time = round(time, 6)
        if time > self._next_check:
            self._forget(time - self._patience, events)
        for number, feet, height in seen:
            person = self._people.get(number)
            if person is None:
                person = self._people[number] = _Person(number, _Moment(frame, time, feet), self._shapes)
                events.append(person.first.event(number, "appeared"))
                self._next_check = min(self._next_check, time + self._patience)
            if abs(feet - person.anchor) >= person.reach:
                before, now = _Moment(*person.last), _Moment(frame, time, feet)
                reaches = [state.move(before, now, _MARGIN * height, events) for state in person.states]
                person.anchor, person.reach = feet, min(reaches, default=math.inf) - 1e-6
            person.last = frame, time, feet
        return events and self._added_up(events, time)

    def finish(self) -> list[Event]:
        """The ends of all tracks and visits."""
        events: list[Event] = []
        self._forget(math.inf, events)
        return self._added_up(events, math.inf)

    def zones_of(self, number: int) -> Iterator[str]:
        """Those that this person is visiting."""
        states = self._people[number].states
        return (state.zone.name for state in states if isinstance(state, _AtZone) and state.entry is not None)

    def _forget(self, unseen_since: float, events: list[Event]) -> None:
        self._next_check = math.inf
        for time, number in sorted((person.last[1], number) for number, person in self._people.items()):
            if time >= unseen_since:
                self._next_check = time + self._patience
                break
            person = self._people.pop(number)
            last = _Moment(*person.last)
            for state in person.states:
                state.end(last, events)
            events.append(_ending(last.event(number, "disappeared"), person.first))

    def _added_up(self, events: list[Event], now: float) -> list[Event]:
        self._exits.extendleft((now, event) for event in events if event.event == "left")
        for place, event in enumerate(events):
            if event.direction is not None:
                key = event.name, event.direction
                self.crossings[key] = self.crossings.get(key, 0) + 1
            elif event.name is not None:
                events[place] = event._replace(occupancy=self._occupancy(event.name, event.time))
        return events

    def _occupancy(self, zone: str, time: float) -> int:
        """Events become certain late and out of order, so a running total would be wrong."""
        still_there = sum(
            isinstance(state, _AtZone) and state.zone.name == zone and state.covers(time, person.last[1])
            for person in self._people.values()
            for state in person.states
        )
        recent = itertools.takewhile(lambda item: item[0] >= time, self._exits)
        later = (each for _, each in recent if each.time > time and each.name == zone)
        return still_there + sum(round(each.time - (each.seconds or 0), 3) <= time for each in later)
