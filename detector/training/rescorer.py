"""Training a rescorer on the candidates that a dense search gives so far."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from detector.boxes import iou
from detector.ensemble.logistic import boost_log_odds
from detector.ensemble.regression import boost_regression
from detector.evaluation.learnable import SMALLEST_PERSON
from detector.evaluation.matching import HIT, NOT_COUNTED, match
from detector.features.octaves import Octaves
from detector.search.cascade.stage import Stage
from detector.search.dense.candidates import N_PLACE_FEATURES
from detector.search.dense.look import Look
from detector.search.dense.rescorer import Rescorer, looked_at, shifts_between
from detector.search.dense.search import DenseSearch
from detector.training.recipe import MIN_HEIGHT, RescorerRecipe
from detector.training.run import Run
from detector.training.scenes import Kind, Scene, of_kind
from detector.trees import flat
from detector.trees.differences import Search

_MAX_PASSES = 40  # over a small set
_USUAL_PIXELS = 600_000
_ENOUGH = 20  # hits, and false alarms
_ROWS_A_TREE = 10_000
_FEW = 4  # people in a scene; of a crowd's candidates only some are taken, or they would drown out the rest
_NEAR = 0.4  # IoU with a person, from which a box is moved to them


class Rows(NamedTuple):
    features: np.ndarray
    scores: np.ndarray
    outcomes: np.ndarray
    shifts: np.ndarray  # to the person whom each overlaps most; NaN if nobody is near


def with_rescorer(
    search: DenseSearch, run: Run, recipe: RescorerRecipe, look: Look | Stage | None
) -> DenseSearch:
    """With one more, if the run's scenes give it enough right and wrong boxes to learn from."""

    def sample(scene: Scene, octaves: Octaves, rng: np.random.Generator) -> Rows | None:
        found = search.rescored(octaves, search.propose(octaves, MIN_HEIGHT))
        found, rows = looked_at(octaves, found, look, recipe.band)
        rows = rows[rng.random(len(rows)) ** 2 * len(scene.people) < (np.inf if run.same_camera else _FEW)]
        if not len(rows):
            return None
        outcomes = match(
            *found[:2], scene.people, scene.ignored, SMALLEST_PERSON, standard_width=False
        ).outcomes
        features = found.features(octaves.size)[rows]
        return Rows(features, found.scores[rows], outcomes[rows], _shifts(found.boxes[rows], scene.people))

    scenes, count = of_kind(run.data.fitted, Kind.FRAME, Kind.BACKGROUND), recipe.images
    if run.same_camera:  # frames are then searched whole, so large ones get fewer copies
        count = min(max(round(count * _USUAL_PIXELS / scenes[0].read()[..., 0].size), len(scenes)), count)
    scenes = run.draw(scenes, count, _MAX_PASSES)
    sampled = list(filter(None, run.visit(f"rescorer {len(search.rescorers) + 1}: sampling", scenes, sample)))
    rescorer = sampled and fitted(Rows(*map(np.concatenate, zip(*sampled, strict=True))), search, run, recipe)
    if not rescorer:
        return search
    return replace(search, rescorers=(*search.rescorers, replace(rescorer, look=look, band=recipe.band)))


def _shifts(boxes: np.ndarray, people: np.ndarray) -> np.ndarray:
    shifts, overlaps = np.full((len(boxes), 4), np.nan), iou(boxes, people)
    if (near := overlaps.max(axis=1, initial=0) >= _NEAR).any():
        shifts[near] = shifts_between(boxes[near], people[overlaps[near].argmax(axis=1)])
    return shifts


def fitted(rows: Rows, search: DenseSearch, run: Run, recipe: RescorerRecipe) -> Rescorer | None:
    counted, is_hit = rows.outcomes != NOT_COUNTED, rows.outcomes == HIT
    if min(is_hit.sum(), (counted & ~is_hit).sum()) < _ENOUGH:
        return None
    columns = np.arange(0 if run.same_camera else N_PLACE_FEATURES, rows.features.shape[1], dtype=np.uint32)
    if not recipe.reads_maps:
        columns = columns[~np.isin(columns, search.map_columns)]
    X, grower = rows.features[:, columns], Search(recipe.depth, recipe.n_tests, _ROWS_A_TREE)
    settings: dict[str, Any] = {"learning_rate": recipe.learning_rate, "rng": run.rng.spawn(1)[0]}

    def reading_all(trees: flat.Trees) -> flat.Trees:
        return trees._replace(feature=columns[trees.feature], minus=columns[trees.minus])

    scorer = boost_log_odds(
        X[counted], is_hit[counted], rows.scores[counted], grower, n_trees=recipe.trees, **settings
    )
    if not recipe.regressor_trees:
        return Rescorer(reading_all(scorer))
    near = ~np.isnan(rows.shifts[:, 0])
    regressor = boost_regression(
        X[near], rows.shifts[near], grower, n_trees=recipe.regressor_trees, threads=run.threads, **settings
    )
    return Rescorer(reading_all(scorer), reading_all(regressor))
