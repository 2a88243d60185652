"""events.csv, summary.json and report.html, for a run of `track` or of `count`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detector.counting.counter import Event, Sighting
from detector.counting.shapes import Shape, shapes_for
from detector.counting.tally import Scene, Tally, combined
from detector.counting.traces import Traces
from detector.io.files import natural_key
from detector.io.outputs import GrowingFile, written_atomically
from detector.io.tables import as_cell, csv_lines
lazy from detector.reports.tracks import View, write_tracks_page

TRACKS, EVENTS, SUMMARY, REPORT = "tracks.csv", "events.csv", "summary.json", "report.html"
COLUMNS = (
    "source",
    "frame",
    "time",
    "clock",
    "id",
    "event",
    "name",
    "direction",
    "seconds",
    "occupancy",
    "x",
    "y",
)
_MOST_SHOWN = 24  # sources with a picture in the report

type Record = dict[str, Any]  # an event, with those of the columns that apply to it


def scene_picture(run: Path, stem: str) -> Path:
    """Where a run keeps a frame of each source, so that a recount needs no video."""
    return run / ".detector-scenes" / f"{stem}.jpg"


class Results:
    """Written to `folder`, from the tracks in `run`. Sources go by their scene's name, and may interleave."""

    def __init__(self, folder: Path, run: Path, shapes: Sequence[Shape]) -> None:
        self._folder, self._run, self._shapes = folder, run, shapes
        self._events = GrowingFile(folder / EVENTS, ",".join(COLUMNS) + "\n")
        self._traces: dict[str, Traces] = {}
        self._summaries: dict[str, dict[str, Any]] = {}
        self.open: dict[str, Tally] = {}

    def begin(self, scene: Scene) -> None:
        tally = self.open[scene.name] = Tally(scene, shapes_for(self._shapes, scene.name))
        self._summaries[scene.name] = {}
        if len(self._traces) < _MOST_SHOWN:
            self._traces[scene.name] = tally.traces

    def update(self, name: str, frame: int, time: float, seen: Sequence[Sighting]) -> list[Record]:
        tally = self.open[name]
        return self._written(tally.scene, tally.update(frame, time, seen))

    def finish(self, name: str) -> list[Record]:
        tally = self.open[name]
        events = tally.finish()
        self._summaries[name] = tally.summary()
        del self.open[name]
        return self._written(tally.scene, events)

    def publish(self) -> dict[str, Any]:
        """Write the summary and the report as they stand."""
        sources = self._summaries | {name: tally.summary() for name, tally in self.open.items()}
        for name in self.open:  # a file that is still being read, or whose run was stopped
            sources[name]["whole"] &= bool(sources[name]["started"])
        if all(source["started"] for source in sources.values()):  # which of them came first is chance
            sources = {name: sources[name] for name in sorted(sources, key=natural_key)}
        summary = combined(list(sources.values())) | {"tracks": str(self._run / TRACKS)}
        with written_atomically(self._folder / SUMMARY) as file:
            file.write(_readable(summary).encode() + b"\n")
        views = {}
        for name, traces in self._traces.items():
            picture = scene_picture(self._run, name)
            views[name] = View(picture.read_bytes() if picture.exists() else None, traces.heat, traces.paths)
        write_tracks_page(self._folder / REPORT, summary, views, self._run)
        return summary

    def close(self) -> None:
        self._events.close()

    def _written(self, scene: Scene, events: list[Event]) -> list[Record]:
        if not events:
            return []
        every = [
            event._asdict() | {"source": scene.source, "clock": scene.clock(event.time)} for event in events
        ]
        rows = [[cells[column] for column in COLUMNS] for cells in every]
        self._events.append(
            csv_lines((as_cell(cell) if isinstance(cell, str) else cell for cell in row) for row in rows)
        )
        return [{column: cells[column] for column in COLUMNS if cells[column] is not None} for cells in every]


def _readable(value: Any, indent: str = "\n") -> str:
    """JSON with a line for each key, and not for each number of a series."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        items = (f"{inner}{json.dumps(key)}: {_readable(item, inner)}" for key, item in value.items())
        return f"{{{','.join(items)}{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return f"[{','.join(inner + _readable(item, inner) for item in value)}{indent}]"
    return json.dumps(value)
