"""Train a detector without each fold, and search the fold with it."""

import hashlib
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.errors import InputError
from detector.evaluation.matching import has_height
from detector.io.images import read_image
from detector.io.labels import LabelledImage, LabelledSet
from detector.parallel import CLUSTER, distribute, thread_count
from detector.progress import progress_bar
from detector.training.cv.folds import Folds
from detector.training.cv.settings import FrameSettings
from detector.training.recipe import Recipe
from detector.training.scenes import Data, Kind, Scene, gather_frames
from detector.training.trainer import train

_KEPT_BYTES = 2**30  # of decoded frames; the rest are read again at each use


class Trial(NamedTuple):
    """One learner's detector on one fold. Times are those of the one thread that ran it."""

    detections: list[Detections]  # in each of the fold's frames, however unsure
    threshold: float  # the detector's default
    train_seconds: float
    scan_seconds: float


@dataclass(frozen=True, eq=False)
class FrameStudy:
    """Labelled frames and their folds.

    `FrameStudy.prepare(labelled, settings).run()` gives each learner's trials, for `report.write_report`.
    """

    frames: list[LabelledImage]
    settings: FrameSettings
    folds: Folds
    problems: list[str]
    decoded: dict[Path, np.ndarray] = field(repr=False)

    @classmethod
    def prepare(cls, labelled: LabelledSet, settings: FrameSettings) -> Self:
        """A frame that cannot be read joins the problems, and is in no fold."""
        frames, pictures, decoded, problems, room = [], [], {}, list(labelled.problems), _KEPT_BYTES
        for frame in labelled.images:
            try:
                pixels = Scene(Kind.FRAME, frame.path).read()
            except InputError as error:
                problems.append(str(error))
                continue
            frames.append(frame)
            pictures.append(hashlib.sha256(pixels.data).hexdigest())
            if (room := room - pixels.nbytes) >= 0:
                decoded[frame.path] = pixels
        if not frames:
            raise InputError(problems[-1])
        if not any(has_height(frame.people, settings.min_height, np.inf).any() for frame in frames):
            raise InputError(
                f"the labels hold no people of {settings.min_height:g} px or more (`min_height`)"
            )
        study = cls(
            frames, settings, Folds.cut(np.array(pictures), settings.folds, settings.gap), problems, decoded
        )
        study._training_data([])  # so that a fold without people to learn from is refused now
        return study

    def run(self, threads: int | None = None, progress: bool = False) -> dict[str, list[Trial]]:
        """A trial on each fold for each learner. A thread or a cluster's worker takes a whole detector."""
        settings, failures = self.settings, list[BaseException]()
        trials: dict[str, list[Trial]] = {name: [] for name in settings.learners}
        jobs = [
            _Job(
                data,
                name,
                settings.recipe(name, len(data.fitted)),
                settings.seed + fold,  # the same for each learner, so that all start from the same examples
                [self.frames[i].path.absolute() for i in self.folds.test(fold)],
                settings,
                failures,
            )
            for fold, data in enumerate(self._training_data(failures))
            for name in trials
        ]
        with progress_bar(None, "detector", progress, total=len(jobs), desc="training") as bar:
            for job, trial in zip(jobs, distribute(_Job.run, jobs, thread_count(threads)), strict=True):
                trials[job.learner].append(trial)
                bar.update()
        return trials

    def _training_data(self, failures: list[BaseException]) -> list[Data]:
        """For each fold. A cluster's workers read the files, or each job would carry all the pixels."""
        decoded = {} if CLUSTER.get() else self.decoded
        scenes: list[Scene] = [
            _Frame(Kind.FRAME, decoded.get(one.path, one.path.absolute()), one.people, one.ignored, failures)
            for one in self.frames
        ]
        return [
            gather_frames(
                [scenes[i] for i in self.folds.training(fold)],
                f"the frames left without fold {fold + 1}, its copies and the `gap` beside it",
            )
            for fold in range(self.settings.folds)
        ]


@dataclass(frozen=True, eq=False)
class _Frame(Scene):
    """Reading one ends a job if another has failed, so that Ctrl-C need not wait for whole detectors."""

    failures: list[BaseException] = field(default_factory=list)

    def read(self) -> np.ndarray:
        if self.failures:
            raise self.failures[0]
        return super().read()


class _Job(NamedTuple):
    data: Data
    learner: str
    recipe: Recipe
    seed: int
    test: list[Path]
    settings: FrameSettings
    failures: list[BaseException]

    def run(self) -> Trial:
        try:
            return self._trial()
        except BaseException as error:
            self.failures.append(error)
            raise

    def _trial(self) -> Trial:
        started = time.thread_time()
        model = train(
            self.data,
            learner=self.learner,
            features=self.settings.features,
            stages=False,
            seed=self.seed,
            threads=1,
            recipe=self.recipe,
        )
        train_seconds, scan_seconds, detections = time.thread_time() - started, 0.0, []
        detect = Detector.load(model, min_height=self.settings.min_height, threshold=0, threads=1)
        for image in map(read_image, self.test):
            started = time.thread_time()
            detections.append(detect(image))
            scan_seconds += time.thread_time() - started
        return Trial(detections, model.threshold, train_seconds, scan_seconds)
