"""What a run does with each source."""

import copy
import hashlib
import json
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from detector.detection.detections import Detections
from detector.detection.detector import Detector, people_in
from detector.detection.drawing import DETECTED, SEARCHED, Canvas, draw_boxes
from detector.detection.model_file import describe
from detector.detection.options import RunOptions
from detector.detection.pipeline import Observation, Sink, observe
from detector.detection.regions import as_regions
from detector.detection.sinks.drawings import Drawings
from detector.detection.sinks.result_files import WRITERS, Writer
from detector.io.frames import Frame
from detector.io.journal import Entry
from detector.io.sources import Footage, Source


class Task(NamedTuple):
    """`stem` names the source's outputs. `known` is what an interrupted run found, by frame."""

    source: Source
    stem: str
    known: Mapping[int, Entry] = frozendict()


@dataclass
class Outcome:
    """How a task ended."""

    problems: list[str] = field(default_factory=list)
    extra_pictures: int = 0


class Job:
    """This one finds the people in each frame. Others, such as tracking, change its parts."""

    name = "detect"

    def __init__(self, detect: Detector, options: RunOptions) -> None:
        self.detect, self.options, self.regions = detect, options, as_regions(options.region)

    def apart(self) -> Self:
        """For one thread, perhaps of another machine."""
        job = copy.copy(self)
        job.detect, job.options = replace(self.detect, threads=1), replace(self.options, progress=False)
        return job

    @property
    def saves_pictures(self) -> bool:
        return self.options.draw

    @property
    def step(self) -> float:
        """It needs the pixels of one frame in so many seconds."""
        return 0

    def settings(self) -> dict[str, Any]:
        """All that a run's files depend on, as JSON gives it back."""
        detect, options = self.detect, self.options
        settings = {
            "model": hashlib.sha256(json.dumps(describe(detect.model), default=float).encode()).hexdigest(),
            "min_height": detect.min_height,
            "max_height": detect.max_height,
            "threshold": detect.threshold,
            "region": self.regions.tolist(),
            "every": options.every,
            "image_ids": digest(Path(options.image_ids)) if options.image_ids else None,
            "formats": sorted(options.all_formats),
            "draw": options.draw,
        }
        return json.loads(json.dumps(settings, default=float))

    def file_names(self) -> list[str]:
        """Of all that it writes, but for the drawings."""
        return [name for kind in self.options.all_formats for name in WRITERS[kind].names]

    def writers(self) -> dict[str, Callable[[Path], Writer]]:
        return {kind: WRITERS[kind] for kind in self.options.all_formats}

    def admitted(self, sources: list[Source], problems: list[str], passed_over: list[Path]) -> list[Source]:
        """Those that it can take."""
        return sources

    def check(self, tasks: Sequence[Task]) -> None:
        """Raises an InputError if the run as a whole makes no sense."""

    def observations(self, task: Task, footage: Footage, threads: int) -> Generator[Observation]:
        def find(frame: Frame, threads: int) -> Detections:
            known = task.known.get(frame.number)
            return people_in(self.detect, self.regions, frame, threads) if known is None else people_of(known)

        return observe(footage, find, threads, self.options.steps)

    def sinks(self, stack: ExitStack, folder: Path, task: Task, footage: Footage, threads: int) -> list[Sink]:
        """Those that need the pixels. The stack closes them."""
        if not self.options.draw:
            return []
        return [stack.enter_context(Drawings(folder, task.stem, footage, self.paint, threads))]

    def paint(self, canvas: Canvas, observation: Observation) -> None:
        draw_boxes(canvas, observation.people.xyxy, DETECTED, observation.people.captions())
        self._paint_regions(canvas, observation)

    def _paint_regions(self, canvas: Canvas, observation: Observation) -> None:
        draw_boxes(canvas, self.regions.clip(max=observation.size * 2), SEARCHED)


def people_of(entry: Entry) -> Detections:
    ids = None if entry.id is None else np.array(entry.id, int)
    return Detections(np.reshape(entry.xyxy, (-1, 4)), np.array(entry.confidence), ids)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
