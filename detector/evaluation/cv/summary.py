"""The figures of a study as plain values, and what they amount to in words."""

from importlib.metadata import version
from itertools import combinations

import numpy as np
from sklearn.metrics import roc_auc_score

from detector.ensemble.fuzzy import SET_NAMES
from detector.evaluation.cv.comparisons import Record, compared, conclusion, questions
from detector.evaluation.cv.intervals import estimate, estimate_share
from detector.evaluation.cv.study import Study, Trial, errors_by_fold


def summarise(study: Study, trials: dict[str, list[Trial]]) -> Record:
    """The content of results.json. Learners come best first."""
    labels = study.crops.labels
    unsorted = {name: _learner(study, its_trials) for name, its_trials in trials.items()}
    learners = dict(sorted(unsorted.items(), key=lambda item: -item[1]["accuracy"]["mean"]))
    comparisons = _comparisons(learners)
    accuracies = {name: record["accuracy"]["mean"] for name, record in learners.items()}
    return {
        "questions": questions(accuracies, comparisons, "accuracy", study.settings),
        "conclusion": _conclusion(learners, comparisons),
        "settings": study.settings.as_dict(),
        "versions": versions(),
        "data": {
            "people": int(labels.sum()),
            "others": int((~labels).sum()),
            "unlabelled": len(study.unlabelled.folds),
            "groups": len(np.unique(study.groups)),
            "copies": study.n_copies,
            "features": study.features.shape[1],
            "problems": study.crops.problems,
        },
        "comparisons": comparisons,
        "learners": learners,
    }


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("detector", "numpy", "scikit-learn")}


def _learner(study: Study, trials: list[Trial]) -> Record:
    truths = [study.crops.labels[study.folds == fold] for fold in range(len(trials))]
    by_fold = list(zip(truths, (trial.scores for trial in trials), strict=True))
    counts = np.array([np.bincount(2 * truth + (scores > 0), minlength=4) for truth, scores in by_fold]).T
    rejected, false_alarms, missed, found = counts
    people, others = found + missed, rejected + false_alarms
    record = {
        "accuracy": _share((found + rejected) / (people + others), counts.sum()),
        "precision": _share(
            found / np.maximum(found + false_alarms, 1), max((found + false_alarms).sum(), 1)
        ),
        "recall": _share(found / people, people.sum()),
        "auc": _share(np.array([roc_auc_score(*fold) for fold in by_fold]), counts.sum()),
        "confusion": dict(
            zip(("rejected", "false_alarms", "missed", "found"), counts.sum(axis=1).tolist(), strict=True)
        ),
        "fit_seconds": float(np.mean([trial.fit_seconds for trial in trials])),
        "predict_seconds_per_crop": sum(trial.predict_seconds for trial in trials) / len(study.folds),
        "error_by_stage": errors_by_fold(trials).mean(axis=0).tolist(),
    }
    models = [trial.model for trial in trials]
    if hasattr(models[0], "feature_importances_"):
        record["importances"] = np.mean([model.feature_importances_ for model in models], axis=0).tolist()
    if hasattr(models[0], "oob_error_") and np.isfinite(
        oob := np.mean([model.oob_error_ for model in models])
    ):
        record["oob_error"] = float(oob)
    if table := getattr(models[0], "fuzzy_table_", None):
        record["first_fold_fuzzy"] = {
            "centres": dict(zip(("error", "in_band", "width"), table.centres.tolist(), strict=True)),
            "rules": np.array(SET_NAMES)[table.rules].tolist(),
            "is_learned": (table.degrees > 0).tolist(),
            "widths": models[0].band_widths_.tolist(),
        }
    return record


def _share(by_fold: np.ndarray, n_crops: int) -> Record:
    mean, low, high, _ = estimate_share(by_fold, int(n_crops))
    return {"mean": mean, "low": low, "high": high, "by_fold": by_fold.tolist()}


def _comparisons(learners: dict[str, Record]) -> list[Record]:
    """The lead in accuracy of each learner over each that ranks lower."""
    accuracy = {name: np.array(record["accuracy"]["by_fold"]) for name, record in learners.items()}
    return compared({(a, b): estimate(accuracy[a] - accuracy[b]) for a, b in combinations(learners, 2)})


def _conclusion(learners: dict[str, Record], comparisons: list[Record]) -> list[str]:
    best, record = next(iter(learners.items()))
    mean, low, high = (100 * record["accuracy"][key] for key in ("mean", "low", "high"))
    figure = f"the highest accuracy: {mean:.1f} % (95 % interval {low:.1f} to {high:.1f})"
    return conclusion(best, figure, comparisons)
