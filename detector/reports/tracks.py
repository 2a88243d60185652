"""The page of `detector track` and `detector count`. Its charts are SVG, so it needs no matplotlib."""

import hashlib
import itertools
import math
import shlex
from base64 import b64encode
from datetime import datetime, timedelta
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from detector.detection.drawing import TRACKED
from detector.reports.pages import write_page

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_MOST_TICKS, _VISITS_LISTED = 5, 10
_HEAT_BLUR = 1.5  # cells


class View(NamedTuple):
    """A source's JPEG if it has one, a grid of the time spent in each place, and paths of x + iy by id."""

    picture: bytes | None
    heat: np.ndarray
    paths: dict[int, list[complex]]


class Chart(NamedTuple):
    """`curves` are SVG paths in a square of 100. `ticks` are labels at their places across it."""

    curves: dict[str, str]
    top: int
    ticks: list[tuple[float, str]]


def write_tracks_page(path: Path, summary: dict[str, Any], views: dict[str, View], run: Path) -> None:
    """`summary` is as in summary.json. The sources with `views` are shown in full."""
    script = (resources.files("detector.reports") / "templates" / "tracks.js").read_text(encoding="utf-8")
    write_page(
        path,
        "tracks.html",
        summary=summary,
        shown=[(source, views[source["name"]]) for source in summary["sources"] if source["name"] in views],
        seconds=sum(source["seconds"] for source in summary["sources"]),
        command=f"detector count {shlex.quote(run.as_posix())}",
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        answer=answer(summary),
        duration=duration,
        moment=_moment,
        chart=_chart,
        heat_map=_heat_map,
        drawn_paths=_drawn_paths,
        longest_visits=_longest_visits,
    )


def answer(summary: dict[str, Any]) -> list[str]:
    """A sentence for each line and zone."""
    sentences = []
    for name, line in summary["lines"].items():
        ways = ", ".join(f"{number:,} {direction}" for direction, number in line["directions"].items())
        sentences.append(f"{name}: {line['crossings']:,} crossing{'s' * (line['crossings'] != 1)} ({ways}).")
    for name, zone in summary["zones"].items():
        visits = zone["visits"]
        length = f", of {duration(zone['mean_seconds'])}{' on average' * (visits > 1)}" if visits else ""
        sentences.append(f"{name}: {visits:,} visit{'s' * (visits != 1)}{length}.")
    return sentences


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _moment(source: dict[str, Any], seconds: float, is_precise: bool = True) -> str:
    """The time of day for a live source, and otherwise as a player shows it."""
    if source["started"]:
        clock = datetime.fromisoformat(source["started"]) + timedelta(seconds=seconds)
        return f"{clock:{'%d %b ' * (source['seconds'] > 86400)}%H:%M{':%S' * is_precise}}"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _chart(source: dict[str, Any], series: dict[str, list[float]], add_up: bool = False) -> Chart:
    span = source["seconds"] or 1
    values = {name: np.cumsum(each) if add_up else np.array(each) for name, each in series.items()}
    top = 2 * max(math.ceil(max(each.max() for each in values.values()) / 2), 1)  # so that its half is whole
    curves = {}
    for name, each in values.items():
        ends = (np.arange(1, len(each) + 1) * source["step"] / span).clip(max=1)
        steps = (
            f"V{100 - 100 * value / top:.1f}H{100 * end:.2f}" for value, end in zip(each, ends, strict=True)
        )
        curves[name] = "M0 100" + "".join(steps) + "V100" * (not add_up)
    step = next((each for each in _TICK_SECONDS if span < each * _MOST_TICKS), span // _MOST_TICKS)
    first = 0.0
    if source["started"]:  # on round times of day
        clock = datetime.fromisoformat(source["started"])
        first = (
            clock.replace(hour=0, minute=0, second=0, microsecond=0) - clock
        ).total_seconds() % step + 1e-3
    times = itertools.takewhile(lambda time: time <= span, itertools.count(first, step))
    return Chart(curves, top, [(100 * time / span, _moment(source, time, step < 60)) for time in times])


def _heat_map(heat: np.ndarray) -> str:
    """A PNG, clear where nobody went. The square root keeps one who stands from hiding all who walk."""
    smooth = cv2.GaussianBlur(heat, (0, 0), _HEAT_BLUR)
    level = np.sqrt(smooth.clip(0) / (smooth.max() or 1))
    colours = cv2.applyColorMap((60 + 195 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = (215 * (4 * level).clip(max=1)).astype(np.uint8)
    return (
        "data:image/png;base64," + b64encode(cv2.imencode(".png", np.dstack([colours, opacity]))[1]).decode()
    )


def _drawn_paths(paths: dict[int, list[complex]]) -> list[tuple[str, str, str]]:
    """Each one's colour, as in the drawn video, and SVG paths of its course and of a dot at its end."""
    drawn = []
    for number, path in paths.items():
        points = [f"{point.real:.0f} {point.imag:.0f}" for point in path]
        colour = "#" + bytes(TRACKED[number % len(TRACKED)][::-1]).hex()
        drawn.append((colour, "M" + " ".join(points), f"M{points[-1]}h0"))
    return drawn


def _longest_visits(visits: dict[str, list[float]]) -> list[tuple[float, float, float]]:
    rows = zip(visits["id"], visits["start"], visits["seconds"], strict=True)
    return sorted(rows, key=lambda row: -row[2])[:_VISITS_LISTED]
