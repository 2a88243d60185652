"""The run of `detector track`: tracks, counts, drawings and clips."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import cv2

from detector.counting.marking import Tracked, draw_tracks, marked
from detector.counting.results import TRACKS, Record
from detector.counting.resuming import resumed
from detector.counting.shapes import Line, Shape, Zone, check_names, check_sources, shapes_for
from detector.counting.writer import CountsWriter
from detector.detection.detector import Detector
from detector.detection.drawing import Canvas
from detector.detection.following import at_first_size, followed
from detector.detection.job import Job, Task
from detector.detection.options import RunOptions
from detector.detection.pipeline import Observation, Sink
from detector.detection.runs import Sources, Summary, run_job
from detector.detection.sinks.result_files import TracksWriter, Writer
from detector.errors import InputError
from detector.io.frames import Frame, display_size
from detector.io.images import encode_jpeg
from detector.io.sources import Footage, Source
from detector.tracking.lookout import STEP
lazy from detector.counting.clips import Clips

_CLIPS = "clips"
_STILL = "a still image has nobody to follow; give a video or a camera, or use `detector detect`"
_SCENE_SECONDS = 2.0  # the report's picture is taken again by then, as a first frame may be black or broken
_SCENE_SIDE = 1280


@dataclass(frozen=True, kw_only=True)
class TrackOptions(RunOptions):
    """`on_event` is called with each event as it becomes certain: a dict of its cells in events.csv."""

    lines: Sequence[Line] = ()
    zones: Sequence[Zone] = ()
    clips: bool = False
    whole_frames: bool = False
    on_event: Callable[[Record], object] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for kind, shapes in ((Line, self.lines), (Zone, self.zones)):
            if not isinstance(shapes, Sequence) or not all(isinstance(shape, kind) for shape in shapes):
                raise InputError(f"`{kind.kind}s` takes a list of {kind.__name__}(name, points)")
        check_names([*self.lines, *self.zones])


@dataclass
class TrackSummary(Summary):
    """`counts` is what summary.json holds."""

    counts: dict[str, Any] = field(default_factory=dict)


def track(detect: Detector, sources: Sources, options: TrackOptions | None = None) -> TrackSummary:
    """What `detector track` does. A bad source is noted and passed over; Ctrl-C leaves the files whole."""
    summary = TrackSummary()
    run_job(_Tracking(detect, options or TrackOptions(), summary.counts), sources, summary)
    return summary


class _Tracking(Job):
    name = "track"
    options: TrackOptions

    def __init__(self, detect: Detector, options: TrackOptions, counts: dict[str, Any]) -> None:
        super().__init__(detect, options)
        self._shapes: list[Shape] = [*options.lines, *options.zones]
        self._counts = counts

    def apart(self) -> Self:
        job = super().apart()
        job.options = replace(job.options, on_event=None)
        return job

    @property
    def saves_pictures(self) -> bool:
        return self.options.draw or self.options.clips

    @property
    def step(self) -> float:
        options = self.options
        return 0 if self.saves_pictures or options.show or options.steps or options.whole_frames else STEP

    def settings(self) -> dict[str, Any]:
        options = self.options
        return super().settings() | {
            "command": self.name,
            "lines": [[line.name, line.source, line.pairs] for line in options.lines],
            "zones": [[zone.name, zone.source, zone.pairs] for zone in options.zones],
            "clips": options.clips,
            "whole_frames": options.whole_frames,
        }

    def file_names(self) -> list[str]:
        return [TRACKS, *CountsWriter.names, *super().file_names()[1:], *[_CLIPS] * self.options.clips]

    def writers(self) -> dict[str, Callable[[Path], Writer]]:
        counting = partial(
            CountsWriter, shapes=self._shapes, on_event=self.options.on_event, counts=self._counts
        )
        return super().writers() | {"csv": TracksWriter, "counts": counting}

    def admitted(self, sources: list[Source], problems: list[str], passed_over: list[Path]) -> list[Source]:
        """Stills beside videos, such as a recorder's thumbnails, are passed over."""
        stills = [source.name for source in sources if source.is_still]
        if stills and len(stills) == len(sources):
            problems.append(f"{stills[0]}{f' and {len(stills) - 1:,} more' * (len(stills) > 1)}: {_STILL}")
        passed_over += map(Path, stills)
        return [source for source in sources if not source.is_still]

    def check(self, tasks: Sequence[Task]) -> None:
        check_sources(self._shapes, [task.stem for task in tasks])

    def observations(self, task: Task, footage: Footage, threads: int) -> Generator[Observation]:
        if footage.rate is None:
            raise InputError(_STILL)
        options, shapes = self.options, shapes_for(self._shapes, task.stem)
        frames = iter(at_first_size(footage).frames)
        if (first := next(frames, None)) is None:
            return
        started = time.time() - first.time if footage.is_live else None
        for shape in shapes:
            shape.check_within(*first.size)
        scenes: dict[int, bytes] = {}
        footage = replace(footage, frames=_taking_scenes(itertools.chain([first], frames), scenes))
        follow = partial(
            followed,
            replace(self.detect, threads=threads),
            regions=self.regions,
            whole=options.whole_frames,
            keep_pixels=not self.step,
        )
        with ExitStack() as stack:
            found = stack.enter_context(
                closing(resumed(follow, footage, task.known) if task.known else follow(footage))
            )
            for step in options.steps:
                found = stack.enter_context(closing(step(found)))
            tracked = (
                Tracked(**vars(seen), started=started, scene=scenes.pop(seen.frame.number, None))
                for seen in found
            )
            yield from marked(tracked, shapes) if self.saves_pictures or options.show else tracked

    def sinks(self, stack: ExitStack, folder: Path, task: Task, footage: Footage, threads: int) -> list[Sink]:
        sinks = super().sinks(stack, folder, task, footage, threads)
        if self.options.clips:
            by_zone = bool(shapes_for(self.options.zones, task.stem))
            sinks.append(stack.enter_context(Clips(folder / _CLIPS / task.stem, footage, by_zone, threads)))
        return sinks

    def paint(self, canvas: Canvas, observation: Observation) -> None:
        self._paint_regions(canvas, observation)
        draw_tracks(canvas, observation)


def _taking_scenes(frames: Iterator[Frame], scenes: dict[int, bytes]) -> Generator[Frame]:
    """`scenes` gains the report's pictures, by frame."""
    due = [_SCENE_SECONDS, 0.0]
    for frame in frames:
        if due and frame.has_pixels and frame.time >= due[-1]:
            due.pop()
            scenes[frame.number] = _scene(frame)
        yield frame


def _scene(frame: Frame) -> bytes:
    width, height = display_size(frame)
    scale = min(_SCENE_SIDE / max(width, height), 1)
    size = max(round(scale * width), 1), max(round(scale * height), 1)
    return encode_jpeg(
        cv2.resize(frame.image, size, interpolation=cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR), 80
    )
