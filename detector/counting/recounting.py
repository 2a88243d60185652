"""Counting saved tracks again, with other lines and zones."""

import csv
import itertools
import json
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from detector.counting.counter import sightings
from detector.counting.results import EVENTS, REPORT, SUMMARY, TRACKS, Results
from detector.counting.shapes import Line, Shape, Zone, check_names, check_sources, shapes_for
from detector.counting.tally import Scene
from detector.errors import InputError
from detector.io.outputs import new_run_folder
from detector.io.tables import as_cell

_COLUMNS = ("source", "frame", "time", "id", "x1", "y1", "x2", "y2")
_CHUNK_ROWS = 100_000  # so that a day's tracks need not fit in memory


class Recount(NamedTuple):
    """`counts` is what the summary.json in `folder` holds."""

    folder: Path
    counts: dict[str, Any]


def count(
    run: str | os.PathLike[str],
    *,
    lines: Sequence[Line] = (),
    zones: Sequence[Zone] = (),
    out: str | os.PathLike[str] | None = None,
) -> Recount:
    """What `detector count` does. `run` is a folder that `track` wrote, or its tracks.csv.

    Without `lines` or `zones`, the run's own are used. Nothing in its folder is changed.
    """
    tracks = Path(run) / TRACKS if Path(run).is_dir() else Path(run)
    if not tracks.is_file() or tracks.suffix.lower() != ".csv":
        raise InputError(f"{run}: no {TRACKS} here; give a folder that `detector track` wrote")
    scenes, own_shapes = _recorded(tracks.with_name(SUMMARY))
    shapes: list[Shape] = [*lines, *zones] or own_shapes
    check_names(shapes)
    check_sources(shapes, [scene.name for scene in scenes])
    for scene in scenes:
        for shape in shapes_for(shapes, scene.name):
            shape.check_within(*scene.size)
    with tracks.open(encoding="utf-8-sig", errors="replace") as file:
        chunks = _chunks(tracks, file, scenes)
        first = list(itertools.islice(chunks, 1))  # a wrong file then leaves no folder
        folder = new_run_folder(Path(out) if out else None, "count", (EVENTS, SUMMARY, REPORT))
        with closing(Results(folder, tracks.parent, shapes)) as results:
            for scene in scenes:
                results.begin(scene)
            try:
                _count(results, itertools.chain(first, chunks), scenes)
            except BaseException:
                results.close()
                (folder / EVENTS).unlink()  # half of it would pass for the whole
                raise
            return Recount(folder, results.publish())


def _recorded(path: Path) -> tuple[list[Scene], list[Shape]]:
    """A run's sources, lines and zones."""
    try:
        sources = json.loads(path.read_bytes())["sources"]
        scenes, shapes = [], list[Shape]()
        for each in sources:
            started = each["started"] and datetime.fromisoformat(each["started"]).timestamp()
            size, is_whole = (each["width"], each["height"]), each.get("whole", True)
            scenes.append(Scene(each["source"], each["name"], size, started, each["seconds"], is_whole))
            for kind, key in ((Line, "lines"), (Zone, "zones")):
                shapes += [kind(name, shape["points"], each["name"]) for name, shape in each[key].items()]
    except FileNotFoundError, ValueError, KeyError, TypeError:
        raise InputError(
            f"{path} is missing or damaged; keep it beside {TRACKS}, as it has the frames' size"
        ) from None
    return scenes, shapes


def _count(results: Results, chunks: Iterator[np.ndarray], scenes: Sequence[Scene]) -> None:
    for rows in chunks:
        for part in np.split(rows, np.flatnonzero(np.diff(rows[:, 0])) + 1):
            scene = scenes[int(part[0, 0])]
            seen = sightings(part[:, 3].astype(int), part[:, 4:], scene.size)
            starts = np.flatnonzero(np.diff(part[:, 1], prepend=-1))
            spans = itertools.pairwise([*starts.tolist(), len(part)])
            for (frame, time), (start, stop) in zip(part[starts, 1:3].tolist(), spans, strict=True):
                results.update(scene.name, int(frame), time, seen[start:stop])
    for name in list(results.open):
        results.finish(name)


def _chunks(path: Path, file: TextIO, scenes: Sequence[Scene]) -> Iterator[np.ndarray]:
    """Rows of `_COLUMNS`, with each source as its place in `scenes`."""
    header = next(csv.reader([file.readline(1000)]), [])
    if not set(_COLUMNS) <= set(header):
        raise InputError(f"{path} must have the columns {','.join(_COLUMNS)}, with commas between them")
    names = (as_cell(scene.source).encode(errors="backslashreplace").decode() for scene in scenes)
    places = defaultdict(lambda: -1, {name: place for place, name in enumerate(names)})
    columns, last_times = [header.index(name) for name in _COLUMNS], np.zeros(len(scenes))
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):  # of empty lines, and at the end
                rows = np.loadtxt(
                    file, delimiter=",", quotechar='"', comments=None, usecols=columns, ndmin=2,
                    converters={columns[0]: places.__getitem__}, max_rows=_CHUNK_ROWS,
                )  # fmt: skip
        except ValueError as error:
            raise InputError(f"{path} is damaged: {re.sub(r' at row.*', '', str(error))}") from None
        if not len(rows):
            return
        if not np.isfinite(rows).all():
            raise InputError(f"{path} is damaged: it holds nan or inf")
        if stranger := next((name for name, place in places.items() if place < 0), None):
            raise InputError(
                f"{path} has rows of {stranger}, which {SUMMARY} lacks; let the run end, or resume it"
            )
        for place in np.unique(rows[:, 0]).astype(int):
            times = rows[rows[:, 0] == place, 2]
            if (np.diff(times, prepend=last_times[place]) < 0).any():
                raise InputError(f"{path} is out of order; sort its rows by source and time")
            last_times[place] = times[-1]
        yield rows
