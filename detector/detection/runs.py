"""Running a detector over images, videos and live sources, and writing what it finds as it goes."""

import itertools
import os
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from detector.detection.detector import Detector
from detector.detection.failures import noting_failure
from detector.detection.job import Job, Outcome, Task
from detector.detection.options import RunOptions
from detector.detection.pipeline import Observation, Sink, deliver
from detector.detection.run_folder import RunFolder, Summary
from detector.detection.sinks.window import Dismissed, Window
from detector.errors import InputError
from detector.io.journal import JOURNAL
from detector.io.sources import find_sources, opened
from detector.parallel import CLUSTER, distribute
from detector.progress import notify, progress_bar
lazy from detector.detection.side_by_side import Pace, SideBySide, is_surely_live

type Sources = Sequence[str | os.PathLike] | str | os.PathLike

__all__ = ["RunOptions", "Summary", "run"]


def run(detect: Detector, sources: Sources, options: RunOptions | None = None) -> Summary:
    """What `detector detect` does. A bad source is noted and passed over; Ctrl-C leaves the files whole."""
    summary = Summary()
    run_job(Job(detect, options or RunOptions()), sources, summary)
    return summary


def run_job(job: Job, sources: Sources, summary: Summary) -> None:
    options = job.options
    arguments = [sources] if isinstance(sources, str | os.PathLike) else sources
    found, summary.problems = find_sources(arguments, summary.passed_over)
    if not (found := job.admitted(found, summary.problems, summary.passed_over)):
        return
    may_be_live = any(source.kind != "file" for source in found)
    if (options.resume or CLUSTER.get()) and may_be_live:
        raise InputError("`resume` and `scheduler` take files; give cameras and URLs a run of their own")
    if options.show and CLUSTER.get():
        raise InputError("`show` cannot follow the workers of a cluster; leave out `show` or `scheduler`")
    try:
        with suppress(Dismissed), ExitStack() as stack:
            windows = [stack.enter_context(closing(Window(job.paint)))] if options.show else []
            folder = stack.enter_context(RunFolder(job, summary))
            tasks = folder.plan(found)
            if may_be_live and len(tasks) > 1:
                _do_side_by_side(job, tasks, folder, windows)
                return
            outcomes = stack.enter_context(closing(_outcomes(job, tasks, folder, windows)))
            if options.progress and len(tasks) > 1:
                tasks = stack.enter_context(progress_bar(tasks, "file", True))
            for task in tasks:
                folder.finish(task, next(outcomes))
    except KeyboardInterrupt:
        summary.interrupted = True


def _do_side_by_side(job: Job, tasks: list[Task], folder: RunFolder, windows: Sequence[Window]) -> None:
    def receive(task: Task, report: Observation | Outcome) -> None:
        if isinstance(report, Observation):
            if names[task.source.name] > 1:  # URLs that differ only in what is kept secret
                report = replace(
                    report, frame=report.frame._replace(source=f"{task.source.name} ({task.stem})")
                )
            folder.record(task, report)
            bar.update()
            for window in windows:
                window(report, task.stem if task.source.kind != "file" and report.is_video else None)
        else:
            folder.finish(task, report)
            if report.problems and job.options.progress and is_surely_live(task.source):
                notify(f"Lost {task.source.name}.")  # its error comes at the end, which may be days away

    def process(task: Task, sink: Sink, pace: Pace) -> Outcome:
        return _process(quiet, Path(), folder.path, task, sink, pace=pace)

    quiet, names = job.apart(), Counter(task.source.name for task in tasks)
    with progress_bar(None, "frame", job.options.progress) as bar:
        SideBySide(tasks, process, job.detect.threads).run(receive)


def _outcomes(job: Job, tasks: list[Task], folder: RunFolder, windows: Sequence[Sink]) -> Generator[Outcome]:
    """Does each task. Stills, and all files on a cluster, are shared out; a video uses every thread."""
    is_remote = CLUSTER.get() is not None
    base = Path.cwd() if is_remote else Path()
    apart = partial(_process_apart, job.apart(), base, folder.path)
    for are_shared, alike in itertools.groupby(tasks, lambda task: is_remote or task.source.is_still):
        group = list(alike)
        if is_remote or (are_shared and len(group) > 1 and not windows):
            with closing(distribute(apart, group, job.detect.threads)) as results:
                for task, (observations, outcome) in zip(group, results, strict=True):
                    with noting_failure(task.source, outcome.problems):
                        deliver(observations, [partial(folder.record, task)])
                    yield outcome
        else:
            for task in group:
                yield _process(job, base, folder.path, task, partial(folder.record, task), windows)


def _process_apart(job: Job, base: Path, folder: Path, task: Task) -> tuple[list[Observation], Outcome]:
    """On another thread or machine, which leaves the result files to the run itself."""
    if job.saves_pictures and not (base / folder / JOURNAL).exists():
        raise InputError(
            f"a worker cannot see {base / folder}; give `out` a shared folder, or use `draw=False`"
        )
    kept: list[Observation] = []
    return kept, _process(job, base, folder, task, lambda seen: kept.append(seen.without_pixels()))


def _process(
    job: Job,
    base: Path,
    folder: Path,
    task: Task,
    record: Sink,
    windows: Sequence[Sink] = (),
    pace: Pace | None = None,
) -> Outcome:
    """One source through the pipeline, to `record`, its pictures and any window. Paths start at `base`."""
    options, threads, outcome = job.options, job.detect.threads, Outcome()
    with noting_failure(task.source, outcome.problems), ExitStack() as stack:
        footage = stack.enter_context(
            opened(task.source, options.every, options.reconnect, base, options.insecure, job.step)
        )
        if pace:
            footage, threads = pace(footage)
            assert isinstance(footage.frames, Generator)
            stack.callback(footage.frames.close)
        outcome.extra_pictures = footage.extra_pictures
        sinks = job.sinks(stack, base / folder, task, footage, threads)
        observations = stack.enter_context(closing(job.observations(task, footage, threads)))
        if options.progress and footage.rate:
            observations = stack.enter_context(
                progress_bar(observations, "frame", True, desc=Path(task.stem).name, total=footage.count)
            )
        deliver(observations, [record, *sinks, *windows])
    return outcome
