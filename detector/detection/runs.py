"""Running a detector over images, videos and live sources, and writing what it finds as it goes."""

import itertools
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tqdm import tqdm

from detector.detection.detections import Detections
from detector.detection.drawing import BLUE, Window, draw, draw_boxes
from detector.errors import InputError
from detector.io.images import write_jpeg
from detector.io.movie import MovieWriter
from detector.io.outputs import new_run_folder
from detector.io.results import WRITERS, Result, Writer
from detector.io.sources import Footage, Source, find_sources, opened

Detect = Callable[[np.ndarray], Detections]
Region = tuple[int, int, int, int]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`formats` are written besides CSV. `region` is x1, y1, x2, y2 in pixels; `reconnect` is in seconds."""

    out: Path | None = None
    formats: Sequence[str] = ()
    draw: bool = True
    show: bool = False
    every: int = 1
    region: Region | None = None
    reconnect: float = 30
    progress: bool = False

    def __post_init__(self) -> None:
        if unknown := set(self.formats) - WRITERS.keys():
            raise InputError(f"--format {unknown.pop()} is unknown; choose from {', '.join(WRITERS)}")
        if self.every < 1:
            raise InputError(f"--every must be 1 or more, not {self.every}")
        if self.region and not (
            0 <= self.region[0] < self.region[2] and 0 <= self.region[1] < self.region[3]
        ):
            raise InputError(
                "--region is left,top,right,bottom in pixels, with left < right and top < bottom"
            )


@dataclass
class Summary:
    """What a run did. `folder` is None if no frame could be read; `files` are the result files in it."""

    folder: Path | None = None
    files: list[str] = field(default_factory=list)
    first_drawing: Path | None = None
    images: int = 0
    videos: int = 0
    frames: int = 0
    detections: int = 0
    problems: list[str] = field(default_factory=list)
    interrupted: bool = False


def run(detect: Detect, sources: Sequence[str | os.PathLike], options: RunOptions) -> Summary:
    """Search each source in turn. A bad one is noted and passed over; Ctrl-C leaves the files whole."""
    found, problems = find_sources(sources)
    summary = Summary(problems=problems)
    try:
        with ExitStack() as stack:
            job = _Job(detect, options, summary, stack)
            batch = options.progress and len(found) > 1
            for source in tqdm(found, unit="file", leave=False, disable=None if batch else True):
                try:
                    with opened(source, options.every, options.reconnect) as footage:
                        if not job.search(source, footage):
                            break
                except InputError as error:
                    summary.problems.append(str(error))
                    if job.refused:
                        break
    except KeyboardInterrupt:
        summary.interrupted = True
    return summary


def detect_within(detect: Detect, image: np.ndarray, region: Region | None) -> Detections:
    """The people in a region of the image, in the whole image's coordinates."""
    if region is None:
        return detect(image)
    left, top, right, bottom = region
    part = image[top:bottom, left:right]
    if not part.size:
        raise InputError(f"--region lies outside this {image.shape[1]} × {image.shape[0]} px picture")
    people = detect(part)
    return Detections(people.xyxy + np.array([left, top, left, top], people.xyxy.dtype), people.confidence)


class _Job:
    """A run's open outputs. They are made at the first frame, so a run that reads nothing leaves nothing."""

    def __init__(self, detect: Detect, options: RunOptions, summary: Summary, stack: ExitStack) -> None:
        self._detect, self._options, self._summary, self._stack = detect, options, summary, stack
        self._window = stack.enter_context(closing(Window())) if options.show else None
        self._writers: list[Writer] = []
        self._stems: set[str] = set()
        self.refused = False

    def search(self, source: Source, footage: Footage) -> bool:
        """Search one source to its end. False if the user asked to stop."""
        options, summary, is_video = self._options, self._summary, footage.rate is not None
        frames = footage.frames
        if options.progress and is_video:
            frames = tqdm(
                frames, Path(source.stem).name, footage.count, leave=False, unit="frame", disable=None
            )
        with ExitStack() as stack:
            stem, movie = "", None
            for frame in frames:
                try:
                    people = detect_within(self._detect, frame.image, options.region)
                except InputError as error:
                    raise InputError(f"{source.name}: {error}") from None
                folder = summary.folder or self._start()
                if not stem:
                    stem = self._unused_stem(folder, source.stem)
                    summary.videos += is_video
                    path = folder / f"{stem}{'.mp4' if is_video else '.jpg'}"
                    summary.first_drawing = summary.first_drawing or path
                    if options.draw and footage.rate:
                        movie = stack.enter_context(MovieWriter(path, footage.rate, footage.pixel_aspect))
                result = Result(source, stem, is_video, frame, people.xyxy, people.confidence)
                for writer in self._writers:
                    writer.write(result)
                summary.frames += is_video
                summary.images += not is_video
                summary.detections += len(people)
                if not (options.draw or self._window):
                    continue
                drawn = draw(frame.image, people)
                draw_boxes(drawn, np.array([options.region] if options.region else []), BLUE)
                if movie:
                    movie.write(drawn, frame.time)
                elif options.draw:
                    write_jpeg(path, drawn)
                if self._window and not self._window.show(drawn, wait=not is_video):
                    return False
        return True

    def _start(self) -> Path:
        kinds = [WRITERS[name] for name in dict.fromkeys(["csv", *self._options.formats])]
        names = [name for kind in kinds for name in kind.names]
        self.refused = True  # unlike a bad source, a bad folder ends the run
        folder = self._summary.folder = new_run_folder(self._options.out, "detect", names)
        self.refused = False
        self._summary.files = names
        self._writers = [self._stack.enter_context(kind(folder)) for kind in kinds]
        return folder

    def _unused_stem(self, folder: Path, wanted: str) -> str:
        """A name that no other source has, in any letter case, and no file that was there before."""
        stems = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        stem = next(
            stem
            for stem in stems
            if stem.casefold() not in self._stems
            and not any(os.path.lexists(folder / f"{stem}{suffix}") for suffix in (".jpg", ".mp4"))
        )
        self._stems.add(stem.casefold())
        return stem
