"""A study as results.json and report.html."""

import json
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from detector.ensemble.fuzzy import SET_NAMES
from detector.ensemble.stumps import StumpBooster
from detector.evaluation.cv import charts
from detector.evaluation.cv.settings import BASELINE
from detector.evaluation.cv.study import Study, Trial, errors_by_fold
from detector.evaluation.cv.summary import METRICS, Record, summarise
from detector.evaluation.pages import gallery, write_page
from detector.io.outputs import written_atomically

REPORT_FILES = ("report.html", "results.json")
_GALLERY_SIZE = 16


class _Mistake(NamedTuple):
    picture: np.ndarray
    file: str
    score: float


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
    with written_atomically(folder / REPORT_FILES[1]) as file:
        file.write(json.dumps(results, indent=1).encode() + b"\n")

    best = next(iter(results["learners"]))
    person = crops.images[crops.labels].mean(axis=(0, 3))
    write_page(
        folder / REPORT_FILES[0],
        "cv.html",
        **results,
        source=str(source),
        best=best,
        metrics=METRICS,
        set_names=SET_NAMES,
        lead_chart=charts.leads(results["comparisons"]) if results["comparisons"] else None,
        error_charts=_error_charts(trials),
        trade_offs=charts.trade_offs(crops.labels, scores),
        importance_maps={
            name: charts.importance_map(np.array(record["importances"]), study.settings.extractor(), person)
            for name, record in results["learners"].items()
            if "importances" in record
        },
        band_charts=_band_charts(trials),
        mistakes=[
            [_Mistake(crops.images[i], files[i], scores[best][i]) for i in _worst(study, scores[best], label)]
            for label in (True, False)
        ],
    )
    return results


def _error_charts(trials: dict[str, list[Trial]]) -> list[Figure]:
    errors = {name: 100 * errors_by_fold(its_trials).mean(axis=0) for name, its_trials in trials.items()}
    baseline = {BASELINE: errors.pop(BASELINE)} if BASELINE in errors else {}
    by_unit: dict[str, dict[str, np.ndarray]] = {}
    for name, curve in errors.items():
        unit = "rounds" if isinstance(trials[name][0].model, StumpBooster) else "trees"
        by_unit.setdefault(unit, {})[name] = curve
    return [charts.by_stage(curves | baseline, unit, "test error, %") for unit, curves in by_unit.items()]


def _band_charts(trials: dict[str, list[Trial]]) -> list[Figure]:
    """Of the first fold: s by round, and the fuzzy sets if there are any."""
    if "boundary-adaboost" not in trials:
        return []
    model = trials["boundary-adaboost"][0].model
    sets = [charts.fuzzy_sets(model.fuzzy_table_)] if model.fuzzy_table_ else []
    return [*sets, charts.band_widths(model)]


def _worst(study: Study, scores: np.ndarray, label: bool) -> np.ndarray:
    """The crops of one class that were taken for the other, surest first, and only one of a group."""
    is_wrong = (study.crops.labels == label) & ((scores > 0) != label)
    return gallery(np.abs(scores), is_wrong, study.groups, _GALLERY_SIZE)
