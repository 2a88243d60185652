"""Making any learner's scan quick, without changing which windows it likes best.

Only the few windows that score highest are ever reported, so the others need not be scored in full.
"""

import math
from functools import partial

import numpy as np

from detector.boxes import around
from detector.ensemble import RealAdaBoostClassifier
from detector.features import WindowFeatures
from detector.features.octaves import Octaves
from detector.search.cascade.pyramid import plan_tiles
from detector.search.cascade.scan import SHALLOW, Scan
from detector.training.collages import collages
from detector.training.labelling import is_background
from detector.training.recipe import MIN_HEIGHT
from detector.training.run import Run
from detector.training.scenes import Kind, Scene, of_kind
from detector.trees import flat

SCREEN_TREES = 64
_SCREEN_WEIGHT = 2.0**-10  # of its values, so that it settles ties between votes and no more
_LEAST_WORK = 200  # by the end, so that a few trees too leave few enough windows to merge
_IMAGES, _WINDOWS_AN_IMAGE = 24, 1200
_CLEAR = 0.1  # IoU with anyone, under which a window is plain background


def screened(
    trees: flat.Trees, X: np.ndarray, y: np.ndarray, features: WindowFeatures, run: Run
) -> flat.Trees:
    """Deep trees behind a screen of shallow ones, which run on many windows at once, from the same rows."""
    if not _is_deep(trees).any():
        return trees
    learner = RealAdaBoostClassifier(
        SCREEN_TREES,
        criterion="gini",
        max_depth=SHALLOW,
        families=features.families,
        n_jobs=run.threads,
        random_state=run.seed(),
    )
    screen = learner.fit(X, y).trees_
    return flat.join([screen._replace(value=screen.value * np.float32(_SCREEN_WEIGHT)), trees])


def _is_deep(trees: flat.Trees) -> np.ndarray:
    return np.diff(trees.roots, append=len(trees.left)) >= 2 ** (SHALLOW + 1)


def budgeted_thresholds(scan: Scan, run: Run, effort: float, deep_cost: float, title: str) -> np.ndarray:
    """Rejection thresholds that share out the time, as measured on held-back background.

    For each megapixel, `effort` / t windows go on to a step that brings the work to t shallow trees'.
    A deep tree counts as `deep_cost` of those.
    """
    scenes = of_kind(run.data.held_back, Kind.FRAME, Kind.BACKGROUND)
    scenes = run.draw(scenes + collages(run.data.held_back, _IMAGES, run.rng), _IMAGES, _IMAGES)
    found = list(run.visit(f"{title}: setting the cascade", scenes, partial(_background_windows, scan)))
    trees, thresholds = scan.trees, np.full(len(scan.trees.roots), -np.inf, np.float32)
    if not found:
        return thresholds
    X, megapixels = np.concatenate([rows for rows, _ in found]), sum(area for _, area in found)
    work = np.where(_is_deep(trees), deep_cost, 1).cumsum()
    work[-1] = max(work[-1], _LEAST_WORK)
    sums = np.zeros(len(X), np.float32)
    for first in range(0, len(thresholds), flat.TREES_A_STEP):
        step = slice(first, first + flat.TREES_A_STEP)
        for values in trees.value[flat.apply(trees._replace(roots=trees.roots[step]), X), 0]:
            sums += values  # in the scan's own order, so that a tie with a threshold passes there too
        count = math.ceil(effort * megapixels / work[: step.stop + flat.TREES_A_STEP][-1])
        if len(sums) >= count:
            thresholds[step] = least = np.sort(sums)[-count]
            X, sums = X[sums >= least], sums[sums >= least]
    return thresholds


def _background_windows(
    scan: Scan, scene: Scene, octaves: Octaves, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The features of a random share of the scan's windows, and the megapixels that they stand for."""
    features, (width, height) = scan.features, octaves.size
    tiles = plan_tiles(features, (height, width), MIN_HEIGHT, np.inf, scan.scales_per_octave)
    total = max(tiles.grids.prod(axis=1).sum(), 1)
    rows: list[np.ndarray] = [np.empty((0, features.n_features), features.dtype)]
    for corner, grid in zip(*tiles, strict=True):
        count = rng.binomial(grid.prod(), min(_WINDOWS_AN_IMAGE / total, 1))
        places = rng.integers(grid[::-1], size=(count, 2))
        middles = corner[:2] + corner[2] * (places * features.step + features.window_middle)
        boxes = around(middles, np.full(count, corner[2] * features.person_height))
        maps = features.maps(octaves, corner, *grid.tolist())
        rows.append(maps.read(places[is_background(boxes, scene, _CLEAR)] @ (1, maps.stride)))
    return np.concatenate(rows), sum(map(len, rows)) / total * width * height / 1e6
