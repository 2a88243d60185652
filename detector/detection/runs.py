"""Running a detector over images, videos and live sources, and writing what it finds as it goes."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from detector.detection.detections import Detections
from detector.detection.drawing import BLUE, Window, draw, draw_boxes
from detector.errors import InputError
from detector.io.images import write_image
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
    hide_bar = None if options.progress and len(found) > 1 else True  # None hides it off a terminal
    try:
        with _Job(detect, options, summary) as job:
            for source in tqdm(found, unit="file", leave=False, disable=hide_bar):
                try:
                    with opened(source, options.every, options.reconnect) as footage:
                        job.search(source, footage)
                except InputError as error:
                    summary.problems.append(str(error))
                if job.is_over:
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


@contextmanager
def _blaming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None


class _Job(ExitStack):
    """A run's open outputs. They are made at the first frame, so a run that reads nothing leaves nothing."""

    def __init__(self, detect: Detect, options: RunOptions, summary: Summary) -> None:
        super().__init__()
        self._detect, self._options, self._summary = detect, options, summary
        self._window = self.enter_context(closing(Window())) if options.show else None
        self._writers: list[Writer] = []
        self._stems: set[str] = set()
        self.is_over = False

    def search(self, source: Source, footage: Footage) -> None:
        is_video = footage.rate is not None
        frames = footage.frames
        if self._options.progress and is_video:
            frames = tqdm(
                frames, Path(source.stem).name, footage.count, leave=False, unit="frame", disable=None
            )
        with ExitStack() as stack:
            stem = ""
            for frame in frames:
                with _blaming(source):
                    people = detect_within(self._detect, frame.image, self._options.region)
                if not stem:
                    stem = self._unused_stem(source.stem)
                    save = self._drawing_saver(stem, footage, stack)
                    self._summary.videos += is_video
                self._record(Result(source, stem, is_video, frame, people.xyxy, people.confidence))
                if save or self._window:
                    drawn = draw(frame.image, people)
                    draw_boxes(drawn, np.array(self._options.region or []).reshape(-1, 4), BLUE)
                if save:
                    with _blaming(source):
                        save(drawn, frame.time)
                if self._window and not self._window.show(drawn, wait=not is_video):
                    self.is_over = True
                    return

    def _record(self, result: Result) -> None:
        for writer in self._writers:
            writer.write(result)
        self._summary.frames += result.is_video
        self._summary.images += not result.is_video
        self._summary.detections += len(result.xyxy)

    def _drawing_saver(
        self, stem: str, footage: Footage, stack: ExitStack
    ) -> Callable[[np.ndarray, float], None] | None:
        if not self._options.draw:
            return None
        path = self._folder / f"{stem}{'.mp4' if footage.rate else '.jpg'}"
        self._summary.first_drawing = self._summary.first_drawing or path
        if footage.rate:
            return stack.enter_context(MovieWriter(path, footage.rate, footage.pixel_aspect)).write
        return lambda image, _: write_image(path, image)

    @cached_property
    def _folder(self) -> Path:
        kinds = [WRITERS[name] for name in dict.fromkeys(["csv", *self._options.formats])]
        self._summary.files = [name for kind in kinds for name in kind.names]
        try:
            folder = self._summary.folder = new_run_folder(self._options.out, "detect", self._summary.files)
        except InputError:
            self.is_over = True  # unlike a bad source, a bad folder ends the run
            raise
        self._writers = [self.enter_context(kind(folder)) for kind in kinds]
        return folder

    def _unused_stem(self, wanted: str) -> str:
        """A name that no other source has, in any letter case, and no file that was there before."""
        stems = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        stem = next(
            stem
            for stem in stems
            if stem.casefold() not in self._stems
            and not any(os.path.lexists(self._folder / f"{stem}{suffix}") for suffix in (".jpg", ".mp4"))
        )
        self._stems.add(stem.casefold())
        return stem
