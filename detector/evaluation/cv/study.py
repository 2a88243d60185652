"""Fit and test learners on the same folds."""

import time
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, clone
from tqdm import tqdm

from detector.ensemble import TreeClassifier
from detector.evaluation.cv.folds import assign_folds, find_copies, merged
from detector.evaluation.cv.settings import Settings
from detector.io.crops import Crops

_WARM_UP_ROWS = 32  # of each class


class Trial(NamedTuple):
    """One learner on one fold. Times are those of the one thread that ran it."""

    model: BaseEstimator  # without its trees, of which ten forests' worth would fill the memory
    scores: np.ndarray  # of the fold's crops; above 0 for a person
    errors: np.ndarray  # after each round or tree; just one for a learner that has none
    fit_seconds: float
    predict_seconds: float


@dataclass(frozen=True, eq=False)
class Study:
    """Crops with their features and folds.

    `Study.prepare(crops, settings).run()` gives each learner's trials, for `report.write_report`.
    """

    crops: Crops
    settings: Settings
    features: np.ndarray
    training_labels: np.ndarray  # with the noise; tests use the crops' own labels
    groups: np.ndarray
    folds: np.ndarray
    n_copies: int  # crops that have a duplicate or a mirror image

    @classmethod
    def prepare(cls, crops: Crops, settings: Settings) -> Self:
        copies = find_copies(crops.images)
        groups = merged(crops.groups, copies)
        folds = assign_folds(crops.labels, groups, settings.folds, settings.seed)
        n_crops = len(folds)
        is_flipped = np.random.default_rng(settings.seed).permutation(n_crops) < round(
            settings.noise * n_crops
        )
        features = settings.extractor().transform(crops.images)
        return cls(
            crops, settings, features, crops.labels ^ is_flipped, groups, folds, len(np.unique(copies))
        )

    def run(
        self,
        estimators: dict[str, BaseEstimator] | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> dict[str, list[Trial]]:
        """A trial on each fold for each of `estimators`, which default to those of the settings."""
        estimators = estimators or self.settings.estimators()
        jobs = [(name, fold) for name in estimators for fold in range(self.settings.folds)]
        trials: dict[str, list[Trial]] = {name: [] for name in estimators}
        with tqdm(
            total=len(jobs), desc="fitting", unit="fit", leave=False, disable=None if progress else True
        ) as bar:
            for estimator in estimators.values():
                self._warm_up(estimator)
            in_order = Parallel(threads or -1, require="sharedmem", return_as="generator")
            results = in_order(delayed(self._trial)(estimators[name], fold) for name, fold in jobs)
            for (name, _), trial in zip(jobs, results, strict=True):
                trials[name].append(trial)
                bar.update()
        return trials

    def scores(self, trials: list[Trial]) -> np.ndarray:
        """Each crop's score from the fold that tested it."""
        scores = np.empty(len(self.folds))
        for fold, trial in enumerate(trials):
            scores[self.folds == fold] = trial.scores
        return scores

    def _warm_up(self, estimator: BaseEstimator) -> None:
        """Compile the kernels on a throw-away model, so that the first fold's times are like the others'."""
        if isinstance(estimator, TreeClassifier):
            rows = self.features[np.arange(2 * _WARM_UP_ROWS) % len(self.features)]
            model = clone(estimator).set_params(n_estimators=2).fit(rows, np.arange(len(rows)) % 2)
            model.predict(rows), model.predict(rows[:1])

    def _trial(self, estimator: BaseEstimator, fold: int) -> Trial:
        is_test = self.folds == fold
        training, test, truth = self.features[~is_test], self.features[is_test], self.crops.labels[is_test]
        started = time.thread_time()
        model = clone(estimator).fit(training, self.training_labels[~is_test])
        fitted = time.thread_time()
        scores = model.decision_function(test)
        seconds = fitted - started, time.thread_time() - fitted
        if not isinstance(model, TreeClassifier):
            return Trial(model, scores, np.array([np.mean((scores > 0) != truth)]), *seconds)
        errors = [np.mean(labels != truth) for labels in model.staged_predict(test)]
        del model.trees_
        return Trial(model, scores, np.pad(errors, (0, model.n_estimators - len(errors)), "edge"), *seconds)


def errors_by_fold(trials: list[Trial]) -> np.ndarray:
    """(folds, rounds or trees) test errors."""
    return np.array([trial.errors for trial in trials])
