"""Blurring files into a folder."""

import itertools
import os
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from detector.blurring.options import BlurOptions
from detector.blurring.painting import painted
from detector.blurring.stills import still_covers
from detector.blurring.summary import Blurred, BlurSummary
from detector.detection.failures import noting_failure
from detector.errors import InputError
from detector.io.appearance import as_shown
from detector.io.files import RUN_MARKER
from detector.io.images import write_image
from detector.io.outputs import new_run_folder, unused_stem
from detector.io.sources import Source, find_sources, opened
from detector.parallel import in_order
from detector.progress import progress_bar
lazy from detector.blurring.videos import blur_video

_LOSSLESS = frozenset({".png", ".tif", ".tiff", ".bmp", ".ppm", ".pgm", ".pbm", ".pnm"})
_WRITTEN = ".jpg", ".png", ".mp4"


class _Job(NamedTuple):
    source: Source
    stem: str


def blur(
    sources: Sequence[str | os.PathLike] | str | os.PathLike, options: BlurOptions | None = None
) -> BlurSummary:
    """What `detector blur` does. A bad source is noted and passed over; Ctrl-C leaves only whole files."""
    options, summary = options or BlurOptions(), BlurSummary()
    arguments = [sources] if isinstance(sources, str | os.PathLike) else sources
    found, summary.problems = find_sources(arguments, summary.passed_over)
    if remote := [source.name for source in found if source.kind != "file"]:
        raise InputError(f"{remote[0]}: only files are blurred; record or download it first")
    if not found:
        return summary
    threads, taken = options.detector.threads, set[str]()
    jobs = [
        _Job(source, str(number) if options.numbered else unused_stem(source.stem, taken))
        for number, source in enumerate(found, 1)
    ]
    out = None if options.out is None else Path(options.out)
    if out:
        for job in jobs:
            _check_free(out, job.stem)
    is_new = not (out and out.exists())
    folder = new_run_folder(out, "blur", writes=())
    try:
        with (
            closing(_outcomes(jobs, folder, options, threads)) as outcomes,
            progress_bar(outcomes, "file", options.progress and len(jobs) > 1, total=len(jobs)) as bar,
        ):
            for blurred, problems in bar:
                summary.files += [blurred] if blurred else []
                summary.problems += problems
    except KeyboardInterrupt:
        summary.interrupted = True
    if summary.files:
        summary.folder = folder
    elif is_new and [path.name for path in folder.iterdir()] == [RUN_MARKER]:
        (folder / RUN_MARKER).unlink()
        with suppress(OSError):
            folder.rmdir()
    return summary


def _check_free(folder: Path, stem: str) -> None:
    """A result under another name, beside its source, would be easy to mix up with it."""
    for name in (stem + suffix for suffix in _WRITTEN):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder} already holds {name}; give `out` a new folder")


def _outcomes(
    jobs: Sequence[_Job], folder: Path, options: BlurOptions, threads: int
) -> Generator[tuple[Blurred | None, list[str]]]:
    """Stills are shared out among the threads, and a video uses them all."""
    for are_stills, alike in itertools.groupby(jobs, lambda job: job.source.is_still):
        group = list(alike)
        at_once = min(threads, len(group)) if are_stills else 1
        yield from in_order(partial(_attempt, folder, options, threads // at_once), group, at_once)


def _attempt(folder: Path, options: BlurOptions, threads: int, job: _Job) -> tuple[Blurred | None, list[str]]:
    source, problems = Path(job.source.location), list[str]()
    with noting_failure(job.source, problems), opened(job.source) as footage:
        _check_free(folder, job.stem)
        if footage.rate:
            path = folder / f"{job.stem}.mp4"
            path.parent.mkdir(parents=True, exist_ok=True)
            return blur_video(source, footage, path, options, problems), problems
        [frame] = footage.frames
        image = as_shown(frame.image, source)
        covers = still_covers(image, options, threads)
        path = folder / f"{job.stem}{'.png' if source.suffix.lower() in _LOSSLESS else '.jpg'}"
        write_image(path, painted(image, covers, options.style))
        return Blurred(source, path, 0, not len(covers), ["further pages"] * bool(footage.extra_pictures)), []
    return None, problems
