"""One source's counts, as summary.json has them."""

import copy
import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from detector.counting.counter import Counter, Event, Sighting
from detector.counting.shapes import Line, Shape, Zone
from detector.counting.traces import Traces
from detector.tracking import LONGEST_ABSENCE

_STEPS = (0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)  # seconds
_MOST_STEPS = 300

# Rows of id, start and length, for each line and direction, each zone, and (None, None) for the whole view.
type _Spans = defaultdict[tuple[str | None, str | None], array[float]]


@dataclass
class Scene:
    """A source. `name` is that of its outputs. `started` is a live one's first frame, in Unix time."""

    source: str
    name: str
    size: tuple[int, int]
    started: float | None = None
    seconds: float = 0.0
    is_whole: bool = True

    def clock(self, time: float) -> str | None:
        """The local time of day at so many seconds into a live source."""
        if self.started is None:
            return None
        return (
            datetime.fromtimestamp(self.started + time, UTC).astimezone().isoformat(timespec="milliseconds")
        )


class Tally:
    """It keeps 24 bytes of each track, crossing and visit."""

    def __init__(self, scene: Scene, shapes: Sequence[Shape]) -> None:
        self.scene, self.traces = scene, Traces(scene.size)
        self._shapes, self._counter = shapes, Counter(shapes, LONGEST_ABSENCE)
        self._spans: _Spans = defaultdict(lambda: array("d"))

    def update(self, frame: int, time: float, seen: Sequence[Sighting]) -> list[Event]:
        if time > self.scene.seconds:
            self.scene.seconds = time
        self.traces.update(time, seen)
        return _noted(self._counter.update(frame, time, seen), self._spans)

    def finish(self) -> list[Event]:
        return _noted(self._counter.finish(), self._spans)

    def summary(self) -> dict[str, Any]:
        """As if the source ended here."""
        counter, spans = copy.deepcopy((self._counter, self._spans))
        _noted(counter.finish(), spans)
        scene = self.scene
        step = next((step for step in _STEPS if scene.seconds <= step * _MOST_STEPS), _STEPS[-1])
        edges = np.append(np.arange(max(math.ceil(scene.seconds / step - 1e-6), 1)) * step, scene.seconds)

        def rows(name: str | None, direction: str | None = None) -> np.ndarray:
            table = np.array(spans[name, direction]).reshape(-1, 3)
            return table[np.lexsort((table[:, 0], table[:, 1]))]

        def of_line(line: Line) -> dict[str, Any]:
            times = {direction: rows(line.name, direction)[:, 1] for direction in line.directions}
            bins = np.append(edges[:-1], math.inf)
            return {
                "points": line.pairs,
                "crossings": sum(map(len, times.values())),
                "directions": {direction: len(each) for direction, each in times.items()},
                "over_time": {
                    direction: np.histogram(each, bins)[0].tolist() for direction, each in times.items()
                },
            }

        def of_zone(zone: Zone) -> dict[str, Any]:
            visits = rows(zone.name)
            ids, starts, lengths = visits.T
            each = {"id": ids.astype(int).tolist(), "start": starts.tolist(), "seconds": lengths.tolist()}
            return {"points": zone.pairs, "visits": len(visits), **_stays(visits, edges), "each_visit": each}

        return {
            "source": scene.source,
            "name": scene.name,
            "width": scene.size[0],
            "height": scene.size[1],
            "started": scene.clock(0),
            "seconds": round(scene.seconds, 6),
            "whole": scene.is_whole,
            "step": step,
            **_stays(rows(None), edges),
            "lines": {shape.name: of_line(shape) for shape in self._shapes if isinstance(shape, Line)},
            "zones": {shape.name: of_zone(shape) for shape in self._shapes if isinstance(shape, Zone)},
        }


def _noted(events: list[Event], spans: _Spans) -> list[Event]:
    for event in events:
        if event.event not in ("appeared", "entered"):
            length = event.seconds or 0.0
            spans[event.name, event.direction].extend((event.id, round(event.time - length, 3), length))
    return events


def _stays(rows: np.ndarray, edges: np.ndarray) -> dict[str, Any]:
    """`occupancy` is the mean number present between each two edges."""
    ids, starts, lengths = rows.T
    times = np.r_[starts, (starts + lengths).round(3)]
    order = times.argsort(kind="stable")  # at one instant, arrivals first: both were in that frame
    times, present = times[order], np.repeat([1, -1], len(rows))[order].cumsum()
    person_seconds = np.r_[0, (present[:-1] * np.diff(times)).cumsum()]
    so_far = np.interp(edges, times, person_seconds) if len(rows) else 0 * edges
    measures: dict[str, Any] = {
        "mean_seconds": np.mean,
        "median_seconds": np.median,
        "longest_seconds": np.max,
    }
    return {
        "people": len(set(ids.tolist())),
        **{
            name: round(float(measure(lengths)), 3) if len(rows) else None
            for name, measure in measures.items()
        },
        "most_at_once": int(present.max(initial=0)),
        "occupancy": (np.diff(so_far) / np.diff(edges).clip(1e-9)).round(3).tolist(),
    }


def combined(sources: list[dict[str, Any]]) -> dict[str, Any]:
    """All of summary.json. Lines and zones of one name are added up over the sources."""
    lines: dict[str, dict[str, Any]] = {}
    zones: dict[str, dict[str, Any]] = {}
    for source in sources:
        for name, line in source["lines"].items():
            total = lines.setdefault(name, {"crossings": 0, "directions": {}})
            total["crossings"] += line["crossings"]
            for direction, number in line["directions"].items():
                total["directions"][direction] = total["directions"].get(direction, 0) + number
        for name, zone in source["zones"].items():
            zones.setdefault(name, {"lengths": []})["lengths"] += zone["each_visit"]["seconds"]
    for zone in zones.values():
        lengths = zone.pop("lengths")
        zone |= {
            "visits": len(lengths),
            "mean_seconds": round(sum(lengths) / len(lengths), 3) if lengths else None,
        }
    people = sum(source["people"] for source in sources)
    return {"people": people, "lines": lines, "zones": zones, "sources": sources}
