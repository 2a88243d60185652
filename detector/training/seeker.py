"""Training the seeker: a stage that tells whether a person's box holds a second person, and where."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from detector.boxes import iou, standardised
from detector.detection.stage import Stage, moves_between
from detector.features.filters import Filters
from detector.features.octaves import Octaves
from detector.training.augment import jittered
from detector.training.examples import Examples, sampled
from detector.training.gradients import OUTPUTS
from detector.training.labelling import is_ignored
from detector.training.recipe import StageRecipe
from detector.training.run import Run
from detector.training.scenes import Kind, Scene, of_kind
from detector.training.stages import StageTrainer

_LOOKS = 2  # at each person


def train_seeker(run: Run, recipe: StageRecipe, start: Sequence[Filters]) -> Stage:
    """Real frames hold too few such pairs, so `run` must paste people."""
    scenes = of_kind(run.data.fitted, Kind.FRAME)
    return StageTrainer(run, recipe, start).fit(partial(sampled, run, recipe, scenes, partial(pairs, recipe)))


def pairs(recipe: StageRecipe, scene: Scene, octaves: Octaves, rng: np.random.Generator) -> Examples:
    """Patches around the scene's people. Their targets concern whoever overlaps each box second most."""
    boxes = jittered(scene.people.repeat(_LOOKS, axis=0), 0.04, 0.1, rng)
    targets = np.full((len(boxes), OUTPUTS), np.nan, np.float32)
    if len(scene.people) > 1:
        overlaps = iou(standardised(boxes), standardised(scene.people))
        second = np.argsort(-overlaps, axis=1)[:, 1]
        overlap = overlaps[np.arange(len(boxes)), second]
        is_near = overlap >= recipe.negative_iou
        targets[~is_near & ~is_ignored(boxes, scene), 0] = 0
        targets[overlap >= recipe.positive_iou, 0] = 1
        targets[is_near, 1:] = moves_between(boxes[is_near], scene.people[second[is_near]])
    useful = ~np.isnan(targets).all(axis=1)
    return Examples([view.cut(octaves, boxes[useful]) for view in recipe.views], targets[useful])
