"""Boosted trees that correct the candidates' scores and boxes, perhaps after a second look at each."""

import math
from dataclasses import dataclass

import numpy as np

from detector.boxes import centres, clipped, heights, widths
from detector.features.octaves import Octaves
from detector.search.cascade.rescoring import as_bytes
from detector.search.cascade.stage import Stage, deltas_between
from detector.search.dense.candidates import Candidates
from detector.trees import flat

EVERY_SCORE = -100.0, 100.0
LEAST_SCORE = -5.0  # a candidate is dropped under these log-odds
_LOOK_RANGES = np.array([(-12.0, 12.0), *4 * [(-4.0, 4.0)]])  # of a stage's score, and its deltas
N_LOOK_FEATURES = len(_LOOK_RANGES)
_WIDEST = 0.9  # width over height of a box worth a second look, since the stages know upright people alone
_SHIFT_UNIT, _LARGEST_SHIFT = 0.1, 4


@dataclass(frozen=True, eq=False)
class Rescorer:
    """It works on the candidates whose score is within `band`, and on none other."""

    scorer: flat.Trees
    regressor: flat.Trees | None = None
    look: Stage | None = None
    band: tuple[float, float] = EVERY_SCORE

    def __call__(self, octaves: Octaves, found: Candidates, threads: int) -> Candidates:
        found, rows = looked_at(octaves, found, self.look, self.band, threads)
        if not len(rows):
            return found
        features, boxes, scores = found.features(octaves.size)[rows], found.boxes, found.scores.copy()
        scores[rows] += flat.predict(self.scorer, features)[:, 0]
        if self.regressor is not None:
            boxes = boxes.copy()
            boxes[rows] = clipped(shifted(boxes[rows], flat.predict(self.regressor, features)), *octaves.size)
            scores[np.minimum(widths(boxes), heights(boxes)) < 1] = -math.inf
        return Candidates(boxes, scores, found.evidence).best_first(LEAST_SCORE)


def looked_at(
    octaves: Octaves, found: Candidates, look: Stage | None, band: tuple[float, float], threads: int = 1
) -> tuple[Candidates, np.ndarray]:
    """With what the stage, if any, sees in those within `band`; and their rows. The others get zeros."""
    is_wanted = (found.scores >= band[0]) & (found.scores <= band[1])
    if look is None:
        return found, np.flatnonzero(is_wanted)
    rows = np.flatnonzero(is_wanted & is_upright(found.boxes))
    seen = np.zeros((len(found.boxes), N_LOOK_FEATURES), np.uint8)
    if len(rows):
        boxes = found.boxes[rows]
        kept, fitted, scores = look.look(octaves, boxes, np.zeros(len(rows)), threads)
        seen[rows[kept]] = as_bytes(
            np.column_stack([scores, deltas_between(boxes[kept], fitted)]), _LOOK_RANGES
        )
    return found._replace(evidence=np.concatenate([found.evidence, seen], axis=1)), rows


def is_upright(boxes: np.ndarray) -> np.ndarray:
    return widths(boxes) <= _WIDEST * heights(boxes)


def shifts_between(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(n, 4): from each box's centre to its target's, in its own sides; and the logs of the sides' ratios."""
    sides = boxes[:, 2:] - boxes[:, :2]
    growth = np.log((targets[:, 2:] - targets[:, :2]) / sides)
    return np.hstack([(centres(targets) - centres(boxes)) / sides, growth]) / _SHIFT_UNIT


def shifted(boxes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    sides, shifts = boxes[:, 2:] - boxes[:, :2], shifts.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT) * _SHIFT_UNIT
    middles, halves = centres(boxes) + shifts[:, :2] * sides, sides * np.exp(shifts[:, 2:]) / 2
    return np.hstack([middles - halves, middles + halves])
