"""`detector detect`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from detector.cli.messages import counted, print_problems
from detector.cli.options import (
    Draw,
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
    Sources,
    Threads,
    Threshold,
    parse_formats,
    parse_regions,
)
from detector.cli.startup import computing, quick_imports, spare_blas_threads
lazy from detector.detection.detector import Detector
lazy from detector.detection.runs import RunOptions, Summary, run


def detect(
    sources: Sources,
    model: ModelFile = None,
    out: OutFolder = None,
    min_height: MinHeight = 50,
    max_height: MaxHeight = None,
    threshold: Threshold = None,
    regions: Regions = None,
    every: Every = 1,
    formats: Formats = None,
    image_ids: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write COCO results with this COCO label file's ids.")
    ] = None,
    draw: Draw = True,
    show: Show = False,
    reconnect: Reconnect = 30,
    insecure: Insecure = False,
    resume: Resume = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Find the people in images, videos and live sources."""
    if scheduler is None:
        spare_blas_threads()
    with quick_imports():
        options = RunOptions(
            out=out and out.expanduser(),
            formats=parse_formats(formats),
            image_ids=image_ids and image_ids.expanduser(),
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
        summary = run(detector, sources, options)
    print_problems(summary.problems, "error", limit=None)
    if summary.folder:
        _print_summary(summary, summary.folder, time.perf_counter() - start)
    raise typer.Exit(130 if summary.interrupted else 1 if summary.problems else 0)


def _print_summary(summary: Summary, folder: Path, seconds: float) -> None:
    searched = [counted(summary.images, "image")] if summary.images else []
    if summary.videos:
        searched.append(f"{counted(summary.frames, 'frame')} of {counted(summary.videos, 'video')}")
    words = ("sighting of a person", "sightings of people") if summary.videos else ("person", "people")
    found = counted(summary.detections, *words) if summary.detections else "nobody"
    print(
        f"{'Stopped. ' * summary.interrupted}Found {found} in {' and '.join(searched)}, in {seconds:.1f} s."
    )
    print_outputs(summary, folder, "no image or video")


def print_outputs(summary: Summary, folder: Path, why_passed_over: str) -> None:
    if summary.resumed:
        print(f"{counted(summary.resumed, 'picture')} had been searched before.")
    if passed := summary.passed_over:
        print(f"Passed over {counted(len(passed), 'file')} ({why_passed_over} by name), such as {passed[0]}.")
    if summary.extra_pictures:
        print(
            f"Passed over {counted(summary.extra_pictures, 'extra page')} of multi-page or animated images."
        )
    if absent := summary.without_id:
        print(f"COCO results lack {counted(len(absent), 'picture')} not in --image-ids, such as {absent[0]}.")
    if summary.problems:
        print(f"{counted(len(summary.problems), 'source')} could not be done in full.")
    print("Results: ", ", ".join(str(folder / name) for name in summary.files if (folder / name).exists()))
    if summary.first_drawing:
        print("Drawings:", summary.first_drawing if summary.images + summary.videos == 1 else folder)
