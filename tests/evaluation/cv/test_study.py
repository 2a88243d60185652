from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit, cross_validate

from detector.ensemble import TreeClassifier
from detector.evaluation.cv.settings import Settings
from detector.evaluation.cv.study import Study
from detector.evaluation.cv.summary import summarise
from detector.io.crops import read_crops

SMALL = Settings(rounds=8, trees=9, folds=3)


@pytest.fixture(scope="module")
def study(crop_folder):
    return Study.prepare(read_crops(crop_folder), SMALL)


def test_mirror_images_share_a_fold(study):
    np.testing.assert_array_equal(study.folds[:30], study.folds[30:60])


def test_the_figures_are_scikit_learns(study):
    learners = summarise(study, study.run(threads=2))["learners"]
    metrics = {"accuracy": "accuracy", "precision": "precision", "recall": "recall", "auc": "roc_auc"}
    for name, estimator in SMALL.estimators().items():
        folds = PredefinedSplit(study.folds)
        expected = cross_validate(estimator, study.features, study.crops.labels, cv=folds, scoring=metrics)
        for metric in metrics:
            assert learners[name][metric]["by_fold"] == pytest.approx(expected[f"test_{metric}"])
        assert learners[name]["error_by_stage"][-1] == pytest.approx(1 - expected["test_accuracy"].mean())


def test_nothing_fitted_depends_on_the_test_fold(study):
    is_test = study.folds == 0
    changed = np.flatnonzero(is_test)[1:]
    features = study.features.copy()
    features[changed] *= 50
    spoiled = replace(study, features=features, training_labels=study.training_labels ^ is_test)
    for before, after in zip(study.run().values(), spoiled.run().values(), strict=True):
        assert before[0].scores[0] == after[0].scores[0]


def test_noise_flips_only_training_labels(study):
    noisy = Study.prepare(study.crops, replace(SMALL, noise=0.2))
    assert (noisy.training_labels != noisy.crops.labels).sum() == 18
    assert noisy.crops.labels.tolist() == [True] * 60 + [False] * 30


def test_the_conclusion_tells_a_real_lead_from_chance(study):
    study = Study.prepare(study.crops, replace(SMALL, folds=6))
    trials = study.run({"svm": SMALL.estimators()["linear-svm"]})["svm"]

    def with_mistakes(counts):
        scores = [np.where(study.crops.labels[study.folds == fold], 1.0, -1.0) for fold in range(6)]
        for fold_scores, count in zip(scores, counts, strict=True):
            fold_scores[:count] *= -1
        return [trial._replace(scores=its) for trial, its in zip(trials, scores, strict=True)]

    mistakes = {"poor": [6, 7, 6, 7, 6, 7], "best": [0] * 6, "close": [1, 0, 0, 0, 0, 0]}
    best, real, chance = summarise(study, {name: with_mistakes(n) for name, n in mistakes.items()})[
        "conclusion"
    ]
    assert best.startswith("best has the highest accuracy: 100.0 %")
    assert real == "The lead over poor (43.3 points) is more than chance."
    assert chance == "The lead over close (1.1 points) could be chance."


def test_hidden_labels_and_unlabelled_crops_reach_only_the_semi_supervised_forest(study, monkeypatch):
    images, taught = study.crops.images, []
    fresh = np.random.default_rng(1).integers(256, size=(2, 128, 64, 3), dtype=np.uint8)
    further = np.concatenate([fresh, images[study.folds == 0][:1, :, ::-1]])
    settings = replace(SMALL, learners=("random-forest", "semi-supervised-forest"), labelled=0.2)
    fit = TreeClassifier.fit

    def watched_fit(model, X, y):
        if model.n_estimators == SMALL.trees:
            taught.append([(y == label).sum() for label in (1, 0, -1)])
        return fit(model, X, y)

    monkeypatch.setattr(TreeClassifier, "fit", watched_fit)
    Study.prepare(study.crops, settings, further).run(threads=1)
    # The third unlabelled crop is a copy of one that the first fold tests.
    assert taught == [[8, 4, 0]] * 3 + [[8, 4, 48 + 2], [8, 4, 48 + 3], [8, 4, 48 + 3]]
