"""Training the scan: rounds of mining hard negatives, each followed by a larger ensemble."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from detector.boxes import around
from detector.ensemble import LEARNERS, RealAdaBoostClassifier, TreeClassifier
from detector.features import WindowFeatures
from detector.features.octaves import Octaves
from detector.features.window import CROP_PERSON
from detector.search.cascade.scan import SHALLOW, Scan
from detector.search.suppression import suppress
from detector.training.augment import jittered
from detector.training.labelling import is_background
from detector.training.recipe import MIN_HEIGHT, OWN_LEARNER, ScanRecipe
from detector.training.rejection import best_traces, rejection_thresholds_for
from detector.training.run import Run
from detector.training.scenes import Kind, Scene, count_people, of_kind
from detector.trees import flat

LEARNER_NAMES = (OWN_LEARNER, *LEARNERS)
_MAX_PASSES = 6  # over a small set, in one round
_MINING_KEEP = 0.8  # a round that only mines can afford a hasty cascade
_MAX_CROPS = 30_000  # in one round


@dataclass(frozen=True)
class ScanTrainer:
    run: Run
    recipe: ScanRecipe
    features: WindowFeatures
    learner: str
    learner_settings: frozendict[str, object] = frozendict()

    def train(self) -> Scan:
        run, recipe = self.run, self.recipe
        searched = of_kind(run.data.fitted, Kind.FRAME, Kind.BACKGROUND)
        crops = of_kind(run.data.fitted, Kind.CROP)
        sizes = recipe.trees if searched else recipe.trees[-1:]
        people: list[np.ndarray] = []
        others: list[np.ndarray] = []
        scan = None
        for number, n_trees in enumerate(sizes, 1):
            title = f"scan, round {number} of {len(sizes)}"
            scenes = run.draw(searched, recipe.images, _MAX_PASSES)
            quota = min(math.ceil(recipe.negatives / max(len(scenes), 1)), 100)
            scenes += run.draw(crops, _MAX_CROPS // len(sizes), _MAX_PASSES if len(sizes) == 1 else 1)
            copies = min(max(round(recipe.positives / max(count_people(scenes), 1)), 1), 4)
            for found in run.visit(f"{title}: sampling", scenes, partial(self._sample, scan, copies, quota)):
                people.append(found[0])
                others.append(found[1])
            trees = self._fit(np.concatenate(people), np.concatenate(others), n_trees, f"{title}: learning")
            scan = Scan(self.features, trees, np.empty(0), recipe.scales_per_octave)
            scan = replace(
                scan,
                rejection_thresholds=scan_rejection_thresholds(
                    scan, run, recipe.keep if number == len(sizes) else _MINING_KEEP, title
                ),
            )
        assert scan
        return scan

    def _sample(
        self,
        scan: Scan | None,
        copies: int,
        quota: int,
        scene: Scene,
        octaves: Octaves,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Features of a scene's people, and of the other windows that `scan` likes best."""
        near = partial(_windows_near, self.features, self.recipe.scales_per_octave, 0.5, rng)
        if scene.kind == Kind.CROP:
            others = near(CROP_PERSON.repeat(0 if len(scene.people) else copies, axis=0))
        else:
            boxes, scores = scan(octaves, MIN_HEIGHT) if scan else _random_windows(octaves, 2 * quota, rng)
            best = np.argsort(-scores, kind="stable")[: 100 * quota]
            best = best[is_background(boxes[best], scene, self.recipe.negative_iou)]
            others = boxes[best[suppress(boxes[best], scores[best], 0.4)[:quota]]]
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
            return trees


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


def _random_windows(octaves: Octaves, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    height, width = octaves.layout[0, 1:]
    person = MIN_HEIGHT * max(height / MIN_HEIGHT, 1) ** (rng.random(count) ** 2)
    return around(rng.random((count, 2)) * (width, height), person), rng.random(count)
