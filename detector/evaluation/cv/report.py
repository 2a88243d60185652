"""A study as results.json and report.html."""

import json
import shlex
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_curve

from detector.ensemble.stumps import StumpBooster
from detector.evaluation.cv.comparisons import Record
from detector.evaluation.cv.settings import BASELINE
from detector.evaluation.cv.study import Study, Trial, errors_by_fold
from detector.evaluation.cv.summary import summarise
from detector.io.outputs import written_atomically
from detector.reports.cv import Band, write_cv_page

REPORT_FILES = ("report.html", "results.json")


def write_report(study: Study, trials: dict[str, list[Trial]], source: Path, folder: Path) -> Record:
    """Write both files into `folder`, and return the results. `source` is where the crops came from."""
    crops, scores = study.crops, {name: study.scores(its_trials) for name, its_trials in trials.items()}
    files = [path.relative_to(source).as_posix() for path in crops.paths]
    results = summarise(study, trials)
    results["command"] = shlex.join(["detector", "cv", str(source), *study.settings.as_options()])
    results["crops"] = {
        "file": files,
        "is_person": crops.labels.tolist(),
        "fold": study.folds.tolist(),
        "scores": {name: its_scores.tolist() for name, its_scores in scores.items()},
    }
    write_results(results, folder)
    write_cv_page(
        folder / REPORT_FILES[0],
        results,
        crops,
        source=source,
        groups=study.groups,
        extractor=study.settings.extractor(),
        errors=_error_curves(trials),
        rocs={name: roc_curve(crops.labels, its_scores)[:2] for name, its_scores in scores.items()},
        band=_first_band(trials),
    )
    return results


def write_results(results: Record, folder: Path) -> None:
    with written_atomically(folder / REPORT_FILES[1]) as file:
        file.write(json.dumps(results, indent=1).encode() + b"\n")


def _error_curves(trials: dict[str, list[Trial]]) -> dict[str, dict[str, np.ndarray]]:
    """Mean test errors in %, by what the learners grow in. The baseline stands beside each kind."""
    errors = {name: 100 * errors_by_fold(its_trials).mean(axis=0) for name, its_trials in trials.items()}
    baseline = {BASELINE: errors.pop(BASELINE)} if BASELINE in errors else {}
    by_unit: dict[str, dict[str, np.ndarray]] = {}
    for name, curve in errors.items():
        unit = "rounds" if isinstance(trials[name][0].model, StumpBooster) else "trees"
        by_unit.setdefault(unit, {})[name] = curve
    return {unit: curves | baseline for unit, curves in by_unit.items()}


def _first_band(trials: dict[str, list[Trial]]) -> Band | None:
    if "boundary-adaboost" not in trials:
        return None
    model = trials["boundary-adaboost"][0].model
    return Band(model.band_widths_, model.fuzzy_table_)
