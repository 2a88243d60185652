"""The figures of a study of frames as plain values, and what they amount to in words."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from detector.detection.model_file import ANY_POSE, load_model
from detector.evaluation.cv.comparisons import Record, compared, conclusion, questions
from detector.evaluation.cv.intervals import Estimate, overlap_factor
from detector.evaluation.cv.summary import versions
from detector.evaluation.matching import FALSE_ALARM, HIT, Curve, Matches, curve, match
from detector.evaluation.resampling import LEAST_STRETCHES, Resampled, resample
from detector.evaluation.scores import QUOTED_RATES
from detector.evaluation.sketch import overlaps
from detector.training.cv.study import FrameStudy, Trial
from detector.training.trainer import LEARNED

_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class _Widened(Resampled):
    """Resampling the frames searched misses the luck in the training frames, which the folds share."""

    folds: int

    def _standard_error(self, deviations: np.ndarray) -> np.ndarray:
        return super()._standard_error(deviations) * math.sqrt(overlap_factor(self.folds))


@dataclass(frozen=True, eq=False)
class Pooled:
    """One learner's trials together. Their confidences are calibrated, so all folds make one curve."""

    trials: list[Trial]
    matches: list[Matches]  # for each frame
    is_reported: list[np.ndarray]  # for each frame, which detections reach their fold's threshold

    @classmethod
    def of(cls, study: FrameStudy, trials: list[Trial]) -> Self:
        found = [(seen, trial.threshold) for trial in trials for seen in trial.detections]
        matches = [
            match(seen.xyxy, seen.confidence, frame.people, frame.ignored, study.settings.min_height)
            for frame, (seen, _) in zip(study.frames, found, strict=True)
        ]
        return cls(trials, matches, [seen.confidence >= threshold for seen, threshold in found])

    def resampled(self, figure: Callable[[Curve], np.ndarray | float]) -> Resampled | None:
        plain = resample(self.matches, figure)
        return plain and _Widened(**vars(plain), folds=len(self.trials))

    def miss_rates(self, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At these false alarms per frame, with (2, rates) ends; NaN where the frames are too few."""
        resampled = self.resampled(lambda totals: totals.miss_rates(rates))
        ends = resampled.interval() if resampled else np.full((2, len(rates)), np.nan)
        return curve(self.matches).miss_rates(rates), np.where(rates * len(self.matches) >= 1, ends, np.nan)

    def reported(self, frame: int) -> np.ndarray:
        """The outcomes of a frame's detections at the default threshold."""
        return self.matches[frame].outcomes[self.is_reported[frame]]


def summarise(study: FrameStudy, pooled: dict[str, Pooled]) -> Record:
    """The content of results.json. Learners come best first."""
    missed = {name: curve(one.matches).log_average_miss_rate() for name, one in pooled.items()}
    resampled = {name: one.resampled(Curve.log_average_miss_rate) for name, one in pooled.items()}
    names = sorted(pooled, key=missed.__getitem__)
    learners = {name: _learner(pooled[name], missed[name], resampled[name]) for name in names}
    comparisons = compared(
        {
            (a, b): Estimate(*worse.minus(better))
            for a, b in combinations(names, 2)
            if (better := resampled[a]) and (worse := resampled[b])
        }
    )
    people = np.array([len(frame.people) for frame in pooled[names[0]].matches])
    return {
        "warnings": _warnings(study),
        "questions": _questions(missed, comparisons, study),
        "conclusion": _conclusion(names[0], learners[names[0]]["log_average_miss_rate"], comparisons),
        "settings": study.settings.as_dict(),
        "versions": versions(),
        "data": {
            "frames": len(study.frames),
            "people": int(people.sum()),
            "left_out": sum(len(frame.people) for frame in study.frames) - int(people.sum()),
            "gap": study.folds.gap,
            "features": study.settings.extractor().n_features,
            "problems": study.problems,
        },
        "comparisons": comparisons,
        "learners": learners,
        "folds": _folds(study, people),
    }


def file_names(study: FrameStudy) -> list[str]:
    """Each frame's path from the folder that holds them all."""
    paths = [frame.path.absolute() for frame in study.frames]
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]


def _learner(pooled: Pooled, missed: float, resampled: Resampled | None) -> Record:
    trials, n_frames = pooled.trials, len(pooled.matches)
    outcomes = np.concatenate([pooled.reported(frame) for frame in range(n_frames)])
    quoted, ends = pooled.miss_rates(np.array(QUOTED_RATES))
    return {
        "log_average_miss_rate": _share(missed, *(resampled.interval() if resampled else (np.nan, np.nan))),
        "miss_rate_at": {
            str(rate): _share(*values) for rate, *values in zip(QUOTED_RATES, quoted, *ends, strict=True)
        },
        "recall": float(np.sum(outcomes == HIT) / sum(len(frame.people) for frame in pooled.matches)),
        "false_alarms_per_frame": float(np.sum(outcomes == FALSE_ALARM) / n_frames),
        "thresholds": [trial.threshold for trial in trials],
        # Medians, since a process's first job also loads or compiles the kernels.
        "train_seconds": float(np.median([trial.train_seconds for trial in trials])),
        "scan_seconds_per_frame": float(
            np.median([one.scan_seconds / len(one.detections) for one in trials])
        ),
    }


def _share(value: float, low: float, high: float) -> Record:
    ends = {"low": low, "high": high}
    return {"value": float(value)} | {key: None if np.isnan(end) else float(end) for key, end in ends.items()}


def _folds(study: FrameStudy, people: np.ndarray) -> list[Record]:
    files = file_names(study)
    return [
        {
            "first": files[test[0]],
            "last": files[test[-1]],
            "frames": len(test),
            "people": int(people[test].sum()),
            "training_frames": len(study.folds.training(fold)),
        }
        for fold, test in enumerate(map(study.folds.test, range(study.settings.folds)))
    ]


def _questions(missed: dict[str, float], comparisons: list[Record], study: FrameStudy) -> list[Record]:
    """Near 100 %, two miss rates are bound to be close, which would pass for the learners' being alike."""
    merits = {name: -rate for name, rate in missed.items()}
    records = questions(merits, comparisons, "log-average miss rate", study.settings)
    for asked in records:
        if min(missed[asked["learner"]], missed[asked["against"]]) > _NEARLY_ALL:
            asked["reason"] += f" Both miss over {100 * _NEARLY_ALL:g} %, which leaves little room to differ."
    return records


def _conclusion(best: str, missed: Record, comparisons: list[Record]) -> list[str]:
    figure = f"the lowest log-average miss rate: {100 * missed['value']:.1f} %"
    if missed["low"] is None:
        return [
            *conclusion(best, figure, comparisons),
            f"There are no intervals: they take people in at least {LEAST_STRETCHES} stretches of frames.",
        ]
    ends = f"{100 * missed['low']:.1f} to {100 * missed['high']:.1f}"
    return conclusion(best, f"{figure} (95 % interval {ends})", comparisons)


def _warnings(study: FrameStudy) -> list[str]:
    """No fold can hide a frame from feature maps that were learned before."""
    if study.settings.features != LEARNED:
        return []
    [(seen, _)] = overlaps([load_model(ANY_POSE).notes], study.frames)
    return [
        f"The learned features have trained on at least {seen:,} of these {len(study.frames):,} frames, "
        "so expect every learner to do worse on new ones."
    ] * (seen > 0)
