"""A run's folder: which outputs belong to which source, and what is still to do."""

import itertools
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.model_file import describe
from detector.detection.searching import RunOptions, Task
from detector.errors import InputError
from detector.io.files import RUN_MARKER
from detector.io.journal import DRAWS, JOURNAL, Journal
from detector.io.outputs import drawing_path, last_run_folder, new_run_folder
from detector.io.results import WRITERS, Result, Writer
from detector.io.sources import Source

_CLOCK_SLACK = 5  # seconds by which a result file may be newer than the journal, and not have been edited


@dataclass
class Summary:
    """What a run did. `folder` is None if no frame could be read; `files` are the result files in it.

    The counts include the `resumed` images and frames, which an interrupted run had searched.
    """

    folder: Path | None = None
    files: list[str] = field(default_factory=list)
    first_drawing: Path | None = None
    images: int = 0
    videos: int = 0
    frames: int = 0
    detections: int = 0
    resumed: int = 0
    problems: list[str] = field(default_factory=list)
    interrupted: bool = False


class Batch(ExitStack):
    """A run's open outputs. One that reads nothing leaves nothing."""

    def __init__(self, options: RunOptions, summary: Summary) -> None:
        super().__init__()
        self._options, self._summary = options, summary
        self._kinds = [WRITERS[name] for name in dict.fromkeys(["csv", *options.formats])]
        self._last_source: str | None = None
        summary.files = [name for kind in self._kinds for name in kind.names]
        out = Path(options.out) if options.out else last_run_folder("detect") if options.resume else None
        resuming = out is not None and options.resume and (out / JOURNAL).exists()
        outermost = out or Path("runs")
        new_folders = [] if outermost.exists() else [outermost]
        self.folder = out if out and resuming else new_run_folder(options.out, "detect", summary.files)
        self._journal = Journal(self.folder, resuming)
        if not resuming:
            new_folders = new_folders if options.out else [self.folder, *new_folders]
            self.push(lambda error, *_: self._remove_if_unused(new_folders, was_stopped=error is not None))

    def plan(self, detect: Detector, sources: Sequence[Source]) -> list[Task]:
        """The tasks that are left. An interrupted run's result files are first written again."""
        journal, settings = self._journal, _settings(detect, self._options)
        if journal.settings:
            self._check_resumable(settings, sources)
            drawings = journal.drawings()
            sources = [source for source in sources if Path(source.location).resolve() not in drawings]
        stems, taken = [], {stem.casefold() for stem in journal.stems.values()}
        for source in sources:
            stems.append(journal.stems.get(source.name) or self._unused_stem(source.stem, taken))
        named = zip(sources, stems, strict=True)
        journal.open(
            settings, {source.name: stem for source, stem in named if source.name not in journal.stems}
        )
        self.callback(journal.close)
        if journal.settings:
            self._write_again()
        known = {
            name: {result.number: Detections(result.xyxy, result.confidence) for result in results}
            for name, results in journal.unfinished.items()
        }
        nothing: dict[int, Detections] = {}
        tasks = [
            Task(source, stem, known.get(source.name, nothing))
            for source, stem in zip(sources, stems, strict=True)
            if source.name not in journal.done
        ]
        return sorted(tasks, key=lambda task: not task.known)  # a source's rows stay together

    def record(self, result: Result) -> None:
        self._write(result)
        self._journal.add(result)

    def finish(self, source: Source, problem: str | None) -> None:
        """A source that gave no frame is left open, for a resumed run to try again."""
        if problem:
            self._summary.problems.append(problem)
        if source.name == self._last_source:
            self._journal.finish(source.name, problem)

    def _write(self, result: Result) -> None:
        for writer in self._writers:
            writer.write(result)
        summary = self._summary
        if self._options.draw and not summary.first_drawing:
            summary.first_drawing = drawing_path(self.folder, result.stem, result.is_video)
        summary.videos += result.is_video and result.source != self._last_source
        summary.frames += result.is_video
        summary.images += not result.is_video
        summary.detections += len(result.xyxy)
        self._last_source = result.source

    @cached_property
    def _writers(self) -> list[Writer]:
        self._summary.folder = self.folder
        return [self.enter_context(kind(self.folder)) for kind in self._kinds]

    def _check_resumable(self, settings: dict[str, Any], sources: Sequence[Source]) -> None:
        journal, refusal = self._journal, f"--resume: the run in {self.folder}"
        for name, value in settings.items():
            if journal.settings.get(name) != value:
                raise InputError(f"{refusal} had another {name}; repeat its options, or give a new --out")
        names = {source.name for source in sources}
        for name in itertools.chain(journal.done, journal.unfinished, list(journal.stems)[:1]):
            if name not in names:
                raise InputError(f"{refusal} searched {name}; give the same sources, spelt the same way")
        latest = journal.path.stat().st_mtime + _CLOCK_SLACK
        for path in self._result_files():
            for file in path.rglob("*") if path.is_dir() else [path]:
                if file.is_file() and file.stat().st_mtime > latest:
                    raise InputError(f"{refusal} would write over the changes to {file}; move that file away")

    def _write_again(self) -> None:
        for path in self._result_files():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for result in self._journal.earlier_results():
            self._write(result)
            self._summary.resumed += 1
        self._summary.problems.extend(filter(None, self._journal.done.values()))

    def _result_files(self) -> list[Path]:
        return [self.folder / name for name in self._summary.files if (self.folder / name).exists()]

    def _would_draw_over(self, stem: str) -> bool:
        paths = (drawing_path(self.folder, stem, is_video) for is_video in (False, True))
        return self._options.draw and any(map(os.path.lexists, paths))

    def _unused_stem(self, wanted: str, taken: set[str]) -> str:
        """A name that no other source has, in any letter case, and no file that was there before."""
        stems = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        stem = next(stem for stem in stems if not (stem.casefold() in taken or self._would_draw_over(stem)))
        taken.add(stem.casefold())
        return stem

    def _remove_if_unused(self, new_folders: list[Path], was_stopped: bool) -> None:
        if self._summary.folder:
            return
        has_files = any(path.name not in (JOURNAL, RUN_MARKER) for path in self.folder.iterdir())
        if was_stopped and has_files:  # perhaps drawings, which a resumed run must know for its own
            return
        self._journal.path.unlink(missing_ok=True)
        if not has_files:
            (self.folder / RUN_MARKER).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in new_folders:
                    folder.rmdir()


def _settings(detect: Detector, options: RunOptions) -> dict[str, Any]:
    """All that a run's files depend on, as JSON gives it back."""
    settings = {
        "--model": describe(detect.model),
        "--min-height": detect.min_height,
        "--max-height": detect.max_height,
        "--threshold": detect.threshold,
        "--region": options.region,
        "--every": options.every,
        "--format": sorted({"csv", *options.formats}),
        DRAWS: options.draw,
    }
    return json.loads(json.dumps(settings, default=float))
