"""Training a refining stage on what the stages before it propose."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from detector.detection.model import Model
from detector.detection.stage import Stage, moves_between
from detector.detection.suppression import suppress
from detector.ensemble.real_adaboost import RealAdaBoostClassifier
from detector.ensemble.regression import boost_regression
from detector.features.octaves import Octaves
from detector.training.augment import jittered
from detector.training.cascade import best_traces, set_floors
from detector.training.labelling import is_background, nearest_people
from detector.training.recipe import MIN_HEIGHT, StageRecipe
from detector.training.run import Run
from detector.training.scenes import Kind, Scene, of_kind
from detector.training.store import Examples, Store
from detector.trees import flat
from detector.trees.differences import Search

_MAX_PASSES = 60  # over a small set
_LENIENCE = 0.7
_MOVABLE_IOU = 0.45
_ROWS_A_TREE = 20_000


@dataclass(frozen=True)
class StageTrainer:
    run: Run
    recipe: StageRecipe
    earlier: Model

    def train(self) -> Stage:
        to_score, to_move = self._collect()
        scorer, mover = self._fit_scorer(to_score), self._fit_mover(to_move)
        no_floors = np.full(len(scorer.roots), -np.inf, np.float32)
        stage = Stage(self.recipe.patches, scorer, no_floors, mover, self.recipe.carry, self.recipe.max_iou)
        return replace(
            stage, floors=stage_floors(stage, self.earlier, self.run, self.recipe.keep, self.recipe.name)
        )

    def _collect(self) -> tuple[Examples, Examples]:
        """Examples for the scorer (is it a person?) and for the mover (where are they?)."""
        run, recipe = self.run, self.recipe
        scenes = run.draw(of_kind(run.data.fitted, Kind.FRAME, Kind.BACKGROUND), recipe.images, _MAX_PASSES)
        most = 3 * recipe.per_image * len(scenes)
        stores = [
            Store(min(rows, most), recipe.patches.n_features) for rows in (recipe.rows, recipe.mover_rows)
        ]
        for found in run.visit(f"{recipe.name}: sampling", scenes, self._sample):
            for store, examples in zip(stores, found, strict=True):
                store.add(examples)
            if not stores[0].room:
                break
        return stores[0].close(), stores[1].close()

    @cached_property
    def _lenient(self) -> Model:
        """The earlier stages, letting more through: they know the training scenes too well to err in them."""
        stages = tuple(replace(stage, floors=stage.floors - _LENIENCE) for stage in self.earlier.stages)
        return replace(self.earlier, stages=stages)

    def _sample(self, scene: Scene, octaves: Octaves, rng: np.random.Generator) -> tuple[Examples, Examples]:
        recipe = self.recipe
        proposed, _ = _inputs(self._lenient, octaves, recipe.max_iou)
        # People whom the earlier stages miss, and near misses, still have something to teach.
        boxes = np.vstack([jittered(scene.people, 0.04, 0.12, rng), proposed])
        person, overlap = nearest_people(boxes, scene)
        people = rng.permutation(np.flatnonzero(overlap >= recipe.positive_iou))[: 2 * len(scene.people)]
        others = np.flatnonzero(is_background(boxes, scene, recipe.negative_iou))
        hardest, rest = np.split(others, [recipe.per_image // 2])
        others = np.r_[hardest, rng.permutation(rest)][: recipe.per_image]
        movable = rng.permutation(np.flatnonzero(overlap >= _MOVABLE_IOU))[: 2 * len(scene.people)]
        scored = np.r_[people, others]
        features = recipe.patches.cut(octaves, boxes[np.r_[scored, movable]])
        return (
            Examples(features[: len(scored)], overlap[scored] >= recipe.positive_iou),
            Examples(features[len(scored) :], moves_between(boxes[movable], scene.people[person[movable]])),
        )

    def _fit_scorer(self, examples: Examples) -> flat.Trees:
        run, recipe = self.run, self.recipe
        with run.bar(f"{recipe.name}: learning to score", recipe.trees, "trees") as bar:
            learner = RealAdaBoostClassifier(
                recipe.trees,
                criterion="gini",
                max_depth=recipe.depth,
                learning_rate=recipe.learning_rate,
                n_tests=recipe.n_tests,
                max_rows=_ROWS_A_TREE,
                families=recipe.patches.families,
                n_jobs=run.threads,
                random_state=run.seed(),
                on_progress=bar.update,
            )
            return learner.fit(*examples).trees_

    def _fit_mover(self, examples: Examples) -> flat.Trees:
        run, recipe = self.run, self.recipe
        with run.bar(f"{recipe.name}: learning to move", recipe.mover_trees, "trees") as bar:
            return boost_regression(
                *examples,
                Search(recipe.mover_depth, recipe.n_tests, _ROWS_A_TREE, recipe.patches.families),
                n_trees=recipe.mover_trees,
                learning_rate=recipe.mover_learning_rate,
                rng=run.rng.spawn(1)[0],
                threads=run.threads,
                on_progress=bar.update,
            )


def _inputs(earlier: Model, octaves: Octaves, max_iou: float) -> tuple[np.ndarray, np.ndarray]:
    boxes, scores = earlier.propose(octaves, MIN_HEIGHT)
    distinct = suppress(boxes, scores, max_iou)
    return boxes[distinct], scores[distinct]


def stage_floors(stage: Stage, earlier: Model, run: Run, keep: float, title: str) -> np.ndarray:
    """Floors that let through the share `keep` of the held-back people who reach the stage."""

    def traces(scene: Scene, octaves: Octaves, rng: np.random.Generator) -> np.ndarray:
        boxes, scores = _inputs(earlier, octaves, stage.max_iou)
        person, overlap = nearest_people(boxes, scene)
        hits = overlap >= 0.5
        features = stage.patches.cut(octaves, boxes[hits])
        return best_traces(stage.scorer, features, person[hits], stage.carry * scores[hits])

    with_people = [scene for scene in of_kind(run.data.held_back, Kind.FRAME) if len(scene.people)]
    found = run.visit(f"{title}: setting the cascade", run.draw(with_people, 800, 8), traces)
    return set_floors(found, keep, len(stage.scorer.roots))
