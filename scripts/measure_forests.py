"""The figures of docs/forests.md and docs/audit.md: python scripts/measure_forests.py DATA [--only JOB]"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from sklearn import ensemble, manifold, mixture, semi_supervised
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from train_upright import SETS

from detector import ensemble as ours
from detector.boxes import iou, standardised
from detector.ensemble.regression import boost_regression
from detector.evaluation.audit import audit_crops
from detector.evaluation.cv.intervals import estimate
from detector.evaluation.cv.settings import SEMI_SUPERVISED, Settings
from detector.evaluation.cv.study import Study, errors_by_fold
from detector.features.octaves import build_octaves
from detector.features.patches import View
from detector.io.crops import Crops, read_crops
from detector.search.cascade.stage import apply_deltas, deltas_between
from detector.training import gather
from detector.training.augment import jittered
from detector.trees import flat
from detector.trees.differences import Search

FOREST = partial(ours.RandomForestClassifier, random_state=0)
VIEW = View(20, 12, 64)


@cache
def crops_of(data: Path) -> Crops:
    return read_crops(data / "crops")


def print_errors(errors: dict[str, np.ndarray]) -> None:
    """Each row's mean over the folds, and its difference from the first row with a 95 % interval."""
    first = next(iter(errors.values()))
    for name, by_fold in errors.items():
        mean, low, high, _ = estimate(100 * (by_fold - first))
        print(
            f"| {name} | {100 * by_fold.mean():.1f} | {mean:+.1f} ({low:+.1f} to {high:+.1f}) |", flush=True
        )


def errors_of(study: Study, estimators: dict | None = None) -> dict[str, np.ndarray]:
    return {name: errors_by_fold(trials)[:, -1] for name, trials in study.run(estimators, threads=1).items()}


def parts(data: Path) -> None:
    choices = [
        {},
        {"criterion": "entropy"},
        {"split": "pair"},
        {"split": "oblique"},
        {"two_thresholds": True},
    ]
    choices += [
        {"n_tests": 1},
        {"n_tests": 12},
        {"n_tests": 100},
        {"combine": "mean"},
        {"combine": "product"},
    ]
    study = Study.prepare(crops_of(data), Settings())
    print_errors(errors_of(study, {str(choice): FOREST(**choice) for choice in choices}))


def online(data: Path) -> None:
    for features in ("hog", "channels"):
        study = Study.prepare(crops_of(data), Settings(features=features))
        X, y, errors = study.features, study.crops.labels, errors_of(study, {f"{features}: batch": FOREST()})
        for memory in (1000, 250):
            errors[f"online, {memory}"] = by_fold = np.empty(10)
            for fold in range(10):
                forest, is_test = (
                    ours.OnlineForestClassifier(memory=memory, random_state=0),
                    study.folds == fold,
                )
                for batch in np.array_split(
                    np.random.default_rng(0).permutation(np.flatnonzero(~is_test)), 17
                ):
                    forest.partial_fit(X[batch], y[batch])
                by_fold[fold] = 1 - forest.score(X[is_test], y[is_test])
        print_errors(errors)


def few_labels(data: Path) -> None:
    for features in ("hog", "channels"):
        print(features)
        settings = Settings(("random-forest", SEMI_SUPERVISED), features=features, labelled=0.02)
        print_errors(errors_of(Study.prepare(crops_of(data), settings)))


def boxes(data: Path) -> None:
    frames, rng = gather([data / "frames" / name for name in SETS]), np.random.default_rng(0)

    def examples(scenes: list) -> list[np.ndarray]:
        """Features, boxes and true boxes: four boxes of the standard shape near each person."""
        found = []
        for scene in (scene for scene in scenes if len(scene.people)):
            people = scene.people.repeat(4, axis=0)
            near = standardised(jittered(people, 0.08, 0.3, rng))
            blocks = VIEW.cut(build_octaves(scene.read()), near).reshape(len(near), 10, 2, 6, 2, -1)
            maxima = blocks.max(axis=(2, 4)).transpose(0, 3, 1, 2)
            found.append((maxima.reshape(len(near), -1), near, people))
        return list(map(np.concatenate, zip(*found, strict=True)))

    (X, near, people), (X_test, near_test, people_test) = examples(frames.fitted), examples(frames.held_back)
    deltas = deltas_between(near, people)
    print(f"{X.shape} to learn from, {len(X_test)} held back")

    def overlaps(name: str, found: np.ndarray) -> np.ndarray:
        overlap = iou(found, people_test).diagonal()
        print(f"| {name} | {overlap.mean():.3f} | {100 * np.mean(overlap >= 0.7):.0f} |", flush=True)
        return overlap

    overlaps("before", near_test)
    for choice in ({}, {"criterion": "log_det", "n_tests": 64, "min_samples_leaf": 10}):
        forest = ours.RandomForestRegressor(100, max_features="sqrt", random_state=0, **choice).fit(X, deltas)
        means, spreads = forest.predict(X_test, return_std=True)
        overlap = overlaps(f"forest {choice}", apply_deltas(near_test, means))
        by_sureness = [f"{part.mean():.3f}" for part in np.array_split(overlap[spreads.prod(1).argsort()], 4)]
        is_inside = np.abs(deltas_between(near_test, people_test) - means) < 1.96 * spreads
        print(f"  by quarter, surest first: {by_sureness}; inside the 95 % interval: {is_inside.mean():.3f}")
    trees = boost_regression(
        X,
        deltas,
        Search(5, 256, 10_000, np.arange(X.shape[1]) // 60),
        n_trees=192,
        learning_rate=0.2,
        rng=rng,
    )
    overlaps("boosted", apply_deltas(near_test, flat.predict(trees, X_test)))


def odd_images(rng: np.random.Generator) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Ways to spoil a crop."""

    def text(image: np.ndarray) -> np.ndarray:
        page = np.full_like(image, 245)
        for y in range(10, 128, 13):
            cv2.putText(page, "".join(rng.choice(list("abcdefghk "), 9)), (1, y), 0, 0.4, (0, 0, 0))
        return page

    return {
        "blank": lambda image: np.full_like(image, rng.integers(256)),
        "text": text,
        "cut off": lambda image: np.where(np.arange(128)[:, None, None] < rng.integers(30, 70), image, 128),
        "noise": lambda image: rng.integers(256, size=image.shape),
        "dark": lambda image: image // 12,
        "negative": lambda image: 255 - image,
        "upside down": lambda image: image[::-1],
    }


def audit(data: Path) -> None:
    crops, found = crops_of(data), {}
    clean = audit_crops(crops, threads=1)
    print(f"clean: {(clean.doubt >= 0.8).sum()} likely wrong, {(clean.doubt > 0.5).sum()} over half")
    for seed in (1, 2, 3):
        rng, images = np.random.default_rng(seed), crops.images.copy()
        sets = rng.permutation(clean.copy_sets.max() + 1)
        is_flipped = np.isin(clean.copy_sets, sets[: round(0.03 * len(sets))])  # a mirror image errs alike
        spoilers = odd_images(rng)
        planted = dict(
            zip(spoilers, rng.permutation(np.flatnonzero(~is_flipped))[:56].reshape(7, 8), strict=True)
        )
        for kind, rows in planted.items():
            images[rows] = [spoilers[kind](image) for image in images[rows]]
        result = audit_crops(
            replace(crops, images=images, labels=crops.labels ^ is_flipped), seed=seed, threads=1
        )
        is_doubted, is_odd = result.doubt >= np.quantile(result.doubt, 0.95), result.oddness >= 0.95
        hits = {
            "flipped": is_doubted[is_flipped],
            "flipped, of those likely wrong": is_flipped[result.doubt >= 0.8],
        }
        hits |= {"flipped, called likely wrong": result.doubt[is_flipped] >= 0.8}
        for kind, rows in (planted | {"all odd": np.concatenate(list(planted.values()))}).items():
            hits |= {kind: is_odd[rows], f"{kind} in pos/": is_odd[rows[crops.labels[rows]]]}
        for name, hit in hits.items():
            found.setdefault(name, []).extend(hit)
    for name, hit in found.items():
        print(f"| {name} | {sum(hit)} of {len(hit)} | {100 * np.mean(hit):.0f} |")


def speed(data: Path) -> None:
    X, y = Settings().extractor().transform(crops_of(data).images), crops_of(data).labels.astype(int)
    few = np.where(np.arange(len(y)) % 50 == 0, y, -1)
    same = {"max_features": 1 / 3, "min_samples_leaf": 5}
    for own, theirs, rows, targets in (
        (ours.ExtraTreesClassifier(), ensemble.ExtraTreesClassifier(200), X, y),
        (
            ours.RandomFernsClassifier(),
            ensemble.ExtraTreesClassifier(200, max_features=1, max_depth=10),
            X,
            y,
        ),
        (ours.OnlineForestClassifier(), ensemble.RandomForestClassifier(200), X, y),
        (
            ours.RandomForestRegressor(50, **same),
            ensemble.RandomForestRegressor(50, **same),
            X[:, 4:],
            X[:, :4],
        ),
        (ours.SemiSupervisedForestClassifier(), semi_supervised.LabelSpreading("knn"), X, few),
        (ours.DensityForest(), mixture.GaussianMixture(10, random_state=0), X, None),
        (ours.ManifoldForest(), manifold.SpectralEmbedding(n_neighbors=10), X, None),
    ):
        seconds_for(clone(own).set_params(n_estimators=2), rows, targets)  # load the kernels
        pairs = zip(seconds_for(own, rows, targets), seconds_for(theirs, rows, targets), strict=True)
        names = " ".join(f"| {own} | {theirs} |".split())  # a long repr has line breaks
        print(names, *(f"{a:.3g} | {b:.3g} | {b / a:.1f}× |" for a, b in pairs), flush=True)


def seconds_for(model: object, X: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    """To fit and, where the model can, to predict the same rows."""
    times = [time.process_time()]
    model.fit(X, y)
    times.append(time.process_time())
    if predict := getattr(model, "score_samples", None) or getattr(model, "predict", None):
        predict(X)
        times.append(time.process_time())
    return np.diff(times)


def main() -> None:
    jobs = {job.__name__: job for job in (parts, online, few_labels, boxes, audit, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds crops/ and frames/")
    parser.add_argument("--only", choices=jobs, help="run this job alone")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in [arguments.only] if arguments.only else jobs:
            print(f"\n{name}")
            jobs[name](arguments.data)


if __name__ == "__main__":
    main()
