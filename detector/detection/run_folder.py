"""A run's folder: which outputs belong to which source, and what is still to do."""

import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from detector.detection.failures import noting_failure
from detector.detection.job import Job, Outcome, Task, digest, people_of
from detector.detection.pipeline import Observation
from detector.detection.sinks.result_files import CocoWriter, Writer
from detector.errors import InputError
from detector.io.files import RUN_MARKER
from detector.io.frames import Frame, no_pixels
from detector.io.journal import JOURNAL, Entry, Journal, JournalWriter
from detector.io.outputs import WouldOverwrite, drawing_path, last_run_folder, new_run_folder, unused_stem
from detector.io.sources import Source
lazy from detector.io.labels.coco_ids import CocoIds, read_coco_ids


@dataclass
class Summary:
    """What a run did. `folder` is None if no frame could be read; `files` are the result files in it.

    The counts include the `resumed` images and frames, which an interrupted run had searched. Not searched
    were the files `passed_over`, which are no images or videos, and images' `extra_pictures`.
    The pictures `without_id` are not in the `image_ids` file, and so not in the COCO results.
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
    passed_over: list[Path] = field(default_factory=list)
    extra_pictures: int = 0
    without_id: list[str] = field(default_factory=list)


class RunFolder(ExitStack):
    """A run's open outputs, which no other run can open meanwhile. One that reads nothing leaves nothing."""

    def __init__(self, job: Job, summary: Summary) -> None:
        super().__init__()
        options = job.options
        self._job, self._options, self._summary = job, options, summary
        self._ids: CocoIds | None = None
        self._begun: dict[
            str, Path
        ] = {}  # the stem and any drawing of each unfinished source that gave a frame
        summary.files = job.file_names()
        out = Path(options.out) if options.out else last_run_folder(job.name) if options.resume else None
        resuming = out is not None and options.resume and (out / JOURNAL).exists()
        outermost = out or Path("runs")
        new_folders = [] if outermost.exists() else [outermost]
        self.path = out if out and resuming else new_run_folder(options.out, job.name, summary.files)
        journal = JournalWriter(self.path, keep=resuming)
        if not resuming:
            new_folders = new_folders if options.out else [self.path, *new_folders]
            self.push(lambda error, *_: self._remove_if_unused(new_folders, was_stopped=error is not None))
        self._journal = self.enter_context(closing(journal))
        self.callback(lambda: [*map(self._note_drawing, self._begun.values())])

    def plan(self, sources: Sequence[Source]) -> list[Task]:
        """The tasks that are left. An interrupted run's result files are first brought up to its journal."""
        earlier = Journal(self.path)
        if drawings := earlier.drawings():
            sources = [source for source in sources if Path(source.location).resolve() not in drawings]
        if labels := self._options.image_ids:
            files = [Path(source.location) for source in sources if source.kind == "file"]
            self._ids = read_coco_ids(Path(labels), files)
        settings = self._job.settings()
        if earlier.settings:
            self._check_resumable(earlier, settings, sources)
        tasks, taken = [], {stem.casefold() for stem in earlier.stems.values()}
        for source in sources:
            stem = earlier.stems.get(source.name) or unused_stem(source.stem, taken, self._would_draw_over)
            task = Task(source, stem)
            tasks.append(task._replace(known=earlier.unfinished.get(source.name, task.known)))
        self._job.check(tasks)
        self._journal.start(
            settings, {task.source.name: task.stem for task in tasks if task.source.name not in earlier.stems}
        )
        self.callback(self._seal)
        self._replay(earlier, tasks)
        left = (task for task in tasks if task.source.name not in earlier.done)
        return sorted(left, key=lambda task: not task.known)  # a source's rows stay together

    def record(self, task: Task, observation: Observation) -> None:
        """The sink of the result files."""
        if observation.frame.number not in task.known:
            if task.source.kind == "file":  # no other can be resumed, and a live one would never end
                self._journal.add(_entry(observation))
            self._write(task, observation)

    def finish(self, task: Task, outcome: Outcome) -> None:
        """A source that gave no frame is left open, for a resumed run to try again."""
        self._count(outcome)
        if task.stem in self._begun:
            self._journal.finish(task.source.name, vars(outcome))
            self._end(task, outcome)

    def _end(self, task: Task, outcome: Outcome) -> None:
        self._note_drawing(self._begun.pop(task.stem))
        for writer in self._writers:
            if outcome.problems:
                writer.note_fault(task.stem)
            writer.finish(task.stem)

    def _count(self, outcome: Outcome) -> None:
        self._summary.problems += outcome.problems
        self._summary.extra_pictures += outcome.extra_pictures

    def _write(self, task: Task, observation: Observation) -> None:
        summary, is_video, is_first = self._summary, observation.is_video, task.stem not in self._begun
        if is_first:
            self._begun[task.stem] = drawing_path(self.path, task.stem, is_video)
        for writer in self._writers:
            writer.write(observation, task.stem)
        summary.videos += is_video and is_first
        summary.frames += is_video
        summary.images += not is_video
        summary.detections += len(observation.people)

    @cached_property
    def _writers(self) -> list[Writer]:
        self._summary.folder = self.path
        makers = self._job.writers()
        if "coco" in makers:
            makers["coco"] = partial(CocoWriter, ids=self._ids, without_id=self._summary.without_id)
        return [self.enter_context(make(self.path)) for make in makers.values()]

    def _note_drawing(self, path: Path) -> None:
        """A live source in which nobody came has none."""
        if self._options.draw and not self._summary.first_drawing and path.exists():
            self._summary.first_drawing = path

    def _check_resumable(self, earlier: Journal, settings: dict[str, Any], sources: Sequence[Source]) -> None:
        refusal = f"cannot resume: the run in {self.path}"
        if (command := earlier.settings.get("command", Job.name)) != self._job.name:
            raise InputError(f"{refusal} is one of `detector {command}`; give a new `out`")
        for name, value in settings.items():
            if earlier.settings.get(name) != value:
                raise InputError(f"{refusal} had another `{name}`; repeat its options, or give a new `out`")
        names = {source.name for source in sources}
        for name in itertools.chain(earlier.done, earlier.unfinished, list(earlier.stems)[:1]):
            if name not in names:
                raise InputError(f"{refusal} searched {name}; give the same sources, spelt the same way")
        # Writers change nothing that is there, but would put back rows that someone has cut from the end.
        for name, sealed in earlier.digests.items():
            if (self.path / name).exists() and digest(self.path / name) != sealed:
                raise WouldOverwrite(self.path / name)

    def _replay(self, earlier: Journal, tasks: Sequence[Task]) -> None:
        named = {task.source.name: task for task in tasks}
        for name, entries in itertools.groupby(earlier.frames(), lambda entry: entry.source):
            for entry in entries:
                with noting_failure(named[name].source, []):  # the journal has any problem already
                    self._write(named[name], _observation(entry))
                self._summary.resumed += 1
            if name in earlier.done:
                self._end(named[name], Outcome(**earlier.done[name]))
        for outcome in earlier.done.values():
            self._count(Outcome(**outcome))

    def _seal(self) -> None:
        """Record what the result files hold, once they are closed."""
        files = (file for writer in vars(self).get("_writers", ()) for file in writer.files if file.exists())
        with suppress(OSError):  # after a full disk, the folder is as a crash leaves it
            self._journal.seal({file.relative_to(self.path).as_posix(): digest(file) for file in files})

    def _would_draw_over(self, stem: str) -> bool:
        paths = (drawing_path(self.path, stem, is_video) for is_video in (False, True))
        return self._options.draw and any(map(os.path.lexists, paths))

    def _remove_if_unused(self, new_folders: list[Path], was_stopped: bool) -> None:
        if self._summary.folder:
            return
        has_files = any(path.name not in (JOURNAL, RUN_MARKER) for path in self.path.iterdir())
        if was_stopped and has_files:  # perhaps drawings, which a resumed run must know for its own
            return
        (self.path / JOURNAL).unlink(missing_ok=True)
        if not has_files:
            (self.path / RUN_MARKER).unlink(missing_ok=True)
            with suppress(OSError):
                for folder in new_folders:
                    folder.rmdir()


def _entry(observation: Observation) -> Entry:
    frame, people = observation.frame, observation.people
    return Entry(
        frame.source,
        observation.is_video,
        frame.number,
        frame.time,
        observation.size,
        people.xyxy.tolist(),
        people.confidence.tolist(),
        None if people.id is None else people.id.tolist(),
    )


def _observation(entry: Entry) -> Observation:
    frame = Frame(no_pixels(*entry.size), entry.number, entry.time, entry.source)
    return Observation(frame, people_of(entry), entry.is_video)
