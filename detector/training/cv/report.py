"""A study of frames as results.json and report.html."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from detector.evaluation.cv.comparisons import QUESTIONS, Record
from detector.evaluation.cv.report import REPORT_FILES, write_results
from detector.evaluation.matching import FALSE_ALARM, HIT, has_height
from detector.reports.cv_frames import FALSE_ALARM_RATES, Boxes, Shown, write_frames_page
from detector.training.cv.study import FrameStudy, Trial
from detector.training.cv.summary import Pooled, file_names, summarise

_FRAMES_SHOWN = 5


def write_report(
    study: FrameStudy,
    trials: dict[str, list[Trial]],
    source: Path,
    folder: Path,
    label_options: Sequence[str] = (),
) -> Record:
    """Write both files into `folder`, and return the results.

    `source` is where the frames came from, and `label_options` any that the command needs to read them.
    """
    pooled = {name: Pooled.of(study, its_trials) for name, its_trials in trials.items()}
    results = summarise(study, pooled)
    results["command"] = shlex.join(
        ["detector", "cv", str(source), *label_options, *study.settings.as_options()]
    )
    write_results(results, folder)
    curves = [
        {name: pooled[name].miss_rates(FALSE_ALARM_RATES) for name in names}
        for names in _charted(list(pooled))
    ]
    write_frames_page(folder / REPORT_FILES[0], results, source, curves, _shown(study, pooled))
    return results


def _charted(names: list[str]) -> list[Sequence[str]]:
    """Many bands would hide each other, so each paper's pair has a chart, and the others share one."""
    pairs = [pair for pair in QUESTIONS if set(pair) <= set(names)]
    others = [name for name in names if not any(name in pair for pair in pairs)]
    return [*pairs, others] if others else [*pairs]


def _shown(study: FrameStudy, pooled: dict[str, Pooled]) -> list[Shown]:
    """The fullest frame of evenly spaced folds. The labels alone choose them, so they flatter no learner."""
    people = np.array([len(frame.people) for frame in next(iter(pooled.values())).matches])
    folds, files = np.unique(study.folds.of_frame[people > 0]), file_names(study)
    tests = (study.folds.test(part[0]) for part in np.array_split(folds, min(len(folds), _FRAMES_SHOWN)))
    shown = []
    for i in (int(test[people[test].argmax()]) for test in tests):
        frame, boxes = study.frames[i], {name: _boxes(one, i) for name, one in pooled.items()}
        is_counted = has_height(frame.people, study.settings.min_height, np.inf)
        ignored = np.vstack([frame.ignored, frame.people[~is_counted]])
        shown.append(Shown(files[i], frame.path, frame.people[is_counted], ignored, boxes))
    return shown


def _boxes(pooled: Pooled, frame: int) -> Boxes:
    matches, outcomes = pooled.matches[frame], pooled.reported(frame)
    boxes = matches.boxes[pooled.is_reported[frame]]
    return Boxes(boxes, outcomes == FALSE_ALARM, int(np.sum(outcomes == HIT)))
