"""Training the scan: rounds of mining hard negatives, each followed by a larger ensemble."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from detector.boxes import around, centres, heights
from detector.ensemble import LEARNERS, RealAdaBoostClassifier, TreeClassifier
from detector.ensemble.stumps import StumpBooster
from detector.features import WindowFeatures
from detector.features.octaves import Octaves
from detector.features.window import CROP_PERSON
from detector.search.cascade.scan import SHALLOW, Scan
from detector.search.dense.windows import Head
from detector.search.suppression import suppress
from detector.training.augment import jittered
from detector.training.collages import collages
from detector.training.labelling import is_background
from detector.training.recipe import MIN_HEIGHT, OWN_LEARNER, ScanRecipe
from detector.training.rejection import best_traces, rejection_thresholds_for
from detector.training.run import Run
from detector.training.scenes import NO_BOXES, Kind, Scene, count_people, of_kind
from detector.training.shortcut import budgeted_thresholds, screened
from detector.trees import flat

LEARNER_NAMES = (OWN_LEARNER, *LEARNERS)
_MAX_PASSES = 6  # over a small set, in one round
_MINING_KEEP, _MINING_EFFORT = 0.8, 0.25  # a round that only mines can afford a hasty cascade
_VOTING_GAP = 2.5  # between the mean scores of people and of the rest
_ENOUGH_ROWS = 1000  # for a mean
_LEAST_COLLAGES, _CROPS_A_COLLAGE = 30, 10


def is_boosted(learner: str) -> bool:
    return learner == OWN_LEARNER or issubclass(LEARNERS[learner], StumpBooster)


@dataclass(frozen=True)
class ScanTrainer:
    run: Run
    recipe: ScanRecipe
    features: WindowFeatures
    learner: str
    learner_settings: frozendict[str, object] = frozendict()
    head: Head | None = None  # for learned features

    def train(self) -> Scan:
        run, recipe = self.run, self.recipe
        people: list[np.ndarray] = []
        others: list[np.ndarray] = []
        scan = None
        for number, n_trees in enumerate(recipe.trees, 1):
            title = f"scan, round {number} of {len(recipe.trees)}"
            for found in self._examples(scan, f"{title}: sampling"):
                people.append(found[0])
                others.append(found[1])
            trees = self._fit(np.concatenate(people), np.concatenate(others), n_trees, f"{title}: learning")
            scan = Scan(self.features, trees, np.empty(0), recipe.scales_per_octave, self.head)
            keep, effort = recipe.keep, recipe.effort
            if number < len(recipe.trees):
                keep, effort = _MINING_KEEP, _MINING_EFFORT * effort
            thresholds = (
                budgeted_thresholds(scan, run, effort, recipe.deep_cost, title)
                if effort
                else scan_rejection_thresholds(scan, run, keep, title)
            )
            scan = replace(scan, rejection_thresholds=thresholds)
        assert scan
        return scan

    def _examples(self, scan: Scan | None, title: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """One round's, scene by scene."""
        run, recipe = self.run, self.recipe
        crops = of_kind(run.data.fitted, Kind.CROP)
        scenes = run.draw(of_kind(run.data.fitted, Kind.FRAME, Kind.BACKGROUND), recipe.images, _MAX_PASSES)
        count = min(_LEAST_COLLAGES + len(crops) // _CROPS_A_COLLAGE, recipe.collages)
        scenes += (made := collages(run.data.fitted, count, run.rng))
        quota = min(math.ceil(recipe.negatives / max(len(scenes), 1)), 100)
        scenes += run.draw(crops, recipe.crops, 1)
        copies = min(max(round(recipe.positives / max(count_people(scenes), 1)), 1), 4)
        return run.visit(title, scenes, partial(self._sample, scan, copies, quota, not made))

    def _sample(
        self,
        scan: Scan | None,
        copies: int,
        quota: int,
        with_frames: bool,
        scene: Scene,
        octaves: Octaves,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Features of a scene's people, and of the other windows that `scan` likes best."""
        near = partial(_windows_near, self.features, self.recipe.scales_per_octave, 0.5, rng)
        if scene.kind == Kind.CROP:
            if not len(scene.people):
                others = near(CROP_PERSON.repeat(copies, axis=0))
            else:  # frames show such windows themselves
                others = near(NO_BOXES if with_frames else _misplaced(scene.people, rng))
        else:
            boxes, scores, places = (
                scan.windows(octaves, MIN_HEIGHT) if scan else _random_windows(octaves, 2 * quota, rng)
            )
            best = np.argsort(-scores, kind="stable")[: 100 * quota]
            best = best[is_background(boxes[best], scene, self.recipe.negative_iou)]
            others = places[best[suppress(boxes[best], scores[best], 0.4)[:quota]]]
        people = near(scene.people.repeat(copies, axis=0))
        return self.features.cut(octaves, people), self.features.cut(octaves, others)

    def _fit(self, people: np.ndarray, others: np.ndarray, n_trees: int, title: str) -> flat.Trees:
        run, recipe = self.run, self.recipe
        X = np.empty((len(people) + len(others), people.shape[1]), people.dtype, order="F")
        np.concatenate([people, others], out=X)
        y = np.arange(len(X)) < len(people)
        with run.bar(title, n_trees, "trees") as bar:
            settings: dict[str, object] = {
                "n_estimators": n_trees,
                "n_jobs": run.threads,
                "random_state": run.seed(),
            }
            if self.learner == OWN_LEARNER:
                settings |= {
                    "max_depth": SHALLOW,
                    "families": self.features.families,
                    "on_progress": bar.update,
                }
                learner: TreeClassifier = RealAdaBoostClassifier(
                    criterion="gini", learning_rate=recipe.learning_rate, n_tests=recipe.n_tests
                )
            else:
                learner = LEARNERS[self.learner]()
            trees = learner.set_params(**settings, **self.learner_settings).fit(X, y).trees_
            bar.update(n_trees - bar.n)
        trees = screened(trees, X, y, self.features, run) if recipe.effort else trees
        return trees if self.head is None else _in_voting_units(trees, people, others)


def _in_voting_units(trees: flat.Trees, people: np.ndarray, others: np.ndarray) -> flat.Trees:
    """Windows vote by exp(score), but each learner's sums have a scale of their own."""
    high, low = (
        flat.predict(trees, rows[:: len(rows) // _ENOUGH_ROWS + 1]).mean() for rows in (people, others)
    )
    return trees._replace(value=trees.value * np.float32(_VOTING_GAP / max(high - low, _VOTING_GAP)))


def scan_rejection_thresholds(scan: Scan, run: Run, keep: float, title: str) -> np.ndarray:
    """Those that let through the share `keep` of the held-back people."""

    def traces(scene: Scene, octaves: Octaves, rng: np.random.Generator) -> np.ndarray:
        # About as many windows of a real scan lie this near to a person.
        steps = 1 if scene.kind == Kind.FRAME else 0.5
        windows = _windows_near(
            scan.features, scan.scales_per_octave, steps, rng, scene.people.repeat(8, axis=0)
        )
        owners = np.arange(len(windows)) // 8
        return best_traces(scan.trees, scan.features.cut(octaves, windows), owners, np.zeros(len(windows)))

    with_people = [scene for scene in run.data.held_back if len(scene.people)]
    scenes = run.draw(with_people, 300 if keep == _MINING_KEEP else 1000, _MAX_PASSES)
    return rejection_thresholds_for(
        run.visit(f"{title}: setting the cascade", scenes, traces), keep, len(scan.trees.roots)
    )


def _windows_near(
    features: WindowFeatures, per_octave: int, steps: float, rng: np.random.Generator, boxes: np.ndarray
) -> np.ndarray:
    """Windows that lie up to `steps` of a scan's steps, in place and scale, from each box."""
    return jittered(boxes, steps * features.step / features.person_height, steps / per_octave, rng)


def _misplaced(people: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Boxes that stand where these people do, but hold only their legs, or are far too tall."""
    height = heights(people) * (rng.uniform(0.45, 0.65) if rng.random() < 0.65 else rng.uniform(1.55, 2))
    return around(np.c_[centres(people)[:, 0], people[:, 3] - height / 2], height)


def _random_windows(octaves: Octaves, count: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    height, width = octaves.layout[0, 1:]
    person = MIN_HEIGHT * max(height / MIN_HEIGHT, 1) ** (rng.random(count) ** 2)
    boxes = around(rng.random((count, 2)) * (width, height), person)
    return boxes, rng.random(count), boxes
