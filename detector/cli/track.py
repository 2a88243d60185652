"""`detector track` and `detector count`"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from detector.cli.detect import print_outputs
from detector.cli.messages import counted, print_problems
from detector.cli.options import (
    Every,
    Formats,
    Insecure,
    MaxHeight,
    MinHeight,
    ModelFile,
    OutFolder,
    Reconnect,
    Regions,
    Resume,
    Scheduler,
    Show,
    Threads,
    Threshold,
    parse_formats,
    parse_regions,
)
from detector.cli.startup import computing, quick_imports, spare_blas_threads
from detector.errors import InputError
lazy from detector.counting import recounting, tracking
lazy from detector.counting.results import EVENTS, REPORT, SUMMARY
lazy from detector.counting.shapes import Line, Shape, Zone
lazy from detector.detection.detector import Detector
lazy from detector.reports.tracks import answer, duration

Lines = Annotated[
    list[str] | None,
    typer.Option("--line", metavar="NAME=X1,Y1,X2,Y2", help="Count those who cross this. May be repeated."),
]
Zones = Annotated[
    list[str] | None,
    typer.Option(
        "--zone",
        metavar="NAME=X1,Y1,X2,Y2,X3,Y3...",
        help="Count and time the visits to this. May be repeated.",
    ),
]


def track(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Videos, folders, globs, cameras' numbers or URLs."),
    ],
    lines: Lines = None,
    zones: Zones = None,
    clips: Annotated[bool, typer.Option("--clips", help="Save a clip and a snapshot of each visit.")] = False,
    events: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Add events to this as JSON lines, as they happen; - is standard output."
        ),
    ] = None,
    model: ModelFile = None,
    out: OutFolder = None,
    min_height: MinHeight = 50,
    max_height: MaxHeight = None,
    threshold: Threshold = None,
    regions: Regions = None,
    every: Every = 1,
    whole_frames: Annotated[
        bool, typer.Option("--whole-frames", help="Search all of every frame, which is much slower.")
    ] = False,
    formats: Formats = None,
    draw: Annotated[bool, typer.Option(help="Save videos with their tracks drawn.")] = True,
    show: Show = False,
    reconnect: Reconnect = 30,
    insecure: Insecure = False,
    resume: Resume = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Follow the people in videos and live sources, and count them."""
    if scheduler is None:
        spare_blas_threads()
    with ExitStack() as stack:
        with quick_imports():
            options = tracking.TrackOptions(
                lines=_parsed(Line, lines),
                zones=_parsed(Zone, zones),
                clips=clips,
                on_event=None if events is None else stack.enter_context(_event_stream(events)),
                whole_frames=whole_frames,
                out=out and out.expanduser(),
                formats=parse_formats(formats),
                draw=draw,
                show=show,
                every=every,
                region=parse_regions(regions),
                reconnect=reconnect,
                insecure=insecure,
                resume=resume,
                progress=True,
            )
            detector = Detector.load(
                model and model.expanduser(),
                min_height=min_height,
                max_height=max_height,
                threshold=threshold,
                threads=threads,
            )
        start = time.perf_counter()
        with computing(scheduler):
            summary = tracking.track(detector, sources, options)
        print_problems(summary.problems, "error", limit=None)
        if summary.folder:
            _print_counts(summary.counts, time.perf_counter() - start, "Stopped. " * summary.interrupted)
            print_outputs(summary, summary.folder, "no video")
    raise typer.Exit(130 if summary.interrupted else 1 if summary.problems else 0)


def count(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `detector track` wrote.")],
    lines: Lines = None,
    zones: Zones = None,
    out: OutFolder = None,
) -> None:
    """Count a run's tracks again, with other lines and zones."""
    spare_blas_threads()
    start = time.perf_counter()
    with quick_imports():
        recount = recounting.count
    folder, counts = recount(
        run.expanduser(), lines=_parsed(Line, lines), zones=_parsed(Zone, zones), out=out and out.expanduser()
    )
    _print_counts(counts, time.perf_counter() - start)
    print("Results: ", ", ".join(str(folder / name) for name in (EVENTS, SUMMARY, REPORT)))


def _parsed[Kind: Shape](kind: type[Kind], texts: list[str] | None) -> list[Kind]:
    return [kind.parse(text, f"{kind.kind}-{number}") for number, text in enumerate(texts or (), 1)]


@contextmanager
def _event_stream(target: str) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Standard output then holds nothing but the events."""
    with ExitStack() as stack:
        if target == "-":
            descriptor = sys.stdout.fileno()
            stack.enter_context(redirect_stdout(sys.stderr))
        else:
            path = Path(target).expanduser()
            if path.suffix.lower() not in ("", ".jsonl", ".ndjson", ".json", ".log", ".txt", ".fifo"):
                raise InputError(f"`events` takes - or a .jsonl file to add to, not {target}")
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = stack.enter_context(path.open("ab")).fileno()

        def send(event: dict[str, Any]) -> None:
            os.write(descriptor, json.dumps(event).encode() + b"\n")  # unbuffered, and a line at a time

        yield send


def _print_counts(counts: dict[str, Any], seconds: float, opening: str = "") -> None:
    people = counted(counts["people"], "person", "people") if counts["people"] else "nobody"
    length, sources = duration(sum(each["seconds"] for each in counts["sources"])), len(counts["sources"])
    videos = "video" if sources == 1 else f"{sources:,} videos"
    print(
        f"{opening}Counted {people} in {length} of {videos}, in {seconds:.1f} s.", *answer(counts), sep="\n"
    )
