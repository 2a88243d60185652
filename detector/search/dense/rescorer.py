"""Boosted trees that correct the candidates' scores and boxes, perhaps after a second look at each."""

import math
from dataclasses import dataclass

import numpy as np

from detector.boxes import centres, clipped, heights, widths
from detector.features.octaves import Octaves
from detector.kernels.jit import kernel
from detector.search.cascade.rescoring import as_bytes
from detector.search.cascade.stage import Stage, deltas_between
from detector.search.dense.candidates import Candidates
from detector.search.dense.look import Look
from detector.trees import flat

EVERY_SCORE = -100.0, 100.0
LEAST_SCORE = -5.0  # a candidate is dropped under these log-odds
# Of what a look adds for the trees: the score before it, its two log-odds, and the box's growth each way.
_LOOK_RANGES = np.array([*3 * [(-8.0, 8.0)], *2 * [(-0.8, 0.8)]])
N_LOOK_FEATURES = len(_LOOK_RANGES)
_CARRY, _TRUST = 0.6, 0.6  # the weights of the score, and of the look's second log-odds, in the new score
# So that a crowd costs little more than an empty scene, only the most doubtful boxes get a look.
_MOST_LOOKS, _PIXELS_A_LOOK, _MOST_DOUBTFUL = 24, 85_000, 0.0
_STAGE_RANGES = np.array([(-12.0, 12.0), *4 * [(-4.0, 4.0)]])  # of a stage's score, and its deltas
_WIDEST = 0.9  # width over height of a box worth a stage's look, since those know upright people alone
_SHIFT_UNIT, _LARGEST_SHIFT = 0.1, 4


@dataclass(frozen=True, eq=False)
class Rescorer:
    """It works on the candidates whose score is within `band`, and on none other.

    A large image may get more than `most_looks`, which is not saved.
    """

    scorer: flat.Trees
    regressor: flat.Trees | None = None
    look: Look | Stage | None = None
    band: tuple[float, float] = EVERY_SCORE
    most_looks: int = _MOST_LOOKS

    def __call__(self, octaves: Octaves, found: Candidates, threads: int) -> Candidates:
        found, rows = looked_at(octaves, found, self.look, self.band, threads, self.most_looks)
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
    octaves: Octaves,
    found: Candidates,
    look: Look | Stage | None,
    band: tuple[float, float],
    threads: int = 1,
    most_looks: int = _MOST_LOOKS,
) -> tuple[Candidates, np.ndarray]:
    """With what the look, if any, sees in those within `band`; and their rows. The others get zeros."""
    is_wanted = (found.scores >= band[0]) & (found.scores <= band[1])
    if look is None:
        return found, is_wanted.nonzero()[0]
    seen = np.zeros((len(found.boxes), N_LOOK_FEATURES), np.uint8)
    if isinstance(look, Stage):
        rows = np.flatnonzero(is_wanted & (widths(found.boxes) <= _WIDEST * heights(found.boxes)))
        if len(rows):
            kept, fitted, scores = look.look(octaves, found.boxes[rows], np.zeros(len(rows)), threads)
            deltas = deltas_between(found.boxes[rows[kept]], fitted)
            seen[rows[kept]] = as_bytes(np.column_stack([scores, deltas]), _STAGE_RANGES)
        return found._replace(evidence=np.hstack([found.evidence, seen])), rows
    rows = (is_wanted & found.is_well_shown()).nonzero()[0]
    if len(rows) > (most := max(most_looks, math.prod(octaves.size) // _PIXELS_A_LOOK)):
        rows = rows[abs(found.scores[rows] - _MOST_DOUBTFUL).argsort(kind="stable")[:most]]
    boxes, scores, is_seen = found.boxes.copy(), found.scores.copy(), np.zeros(len(seen), bool)
    seen[rows], is_seen[rows] = _heed(*look(octaves, boxes[rows], threads), rows, boxes, scores), True
    order = (-scores).argsort(kind="stable")
    evidence = np.concatenate([found.evidence, seen], axis=1)
    return Candidates(boxes[order], scores[order], evidence[order]), is_seen[order].nonzero()[0]


@kernel
def _heed(
    fitted: np.ndarray, log_odds: np.ndarray, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Change these rows of `boxes` and `scores` by what a look saw. Returns that as the trees' bytes."""
    seen = np.empty((len(rows), N_LOOK_FEATURES))
    for i, row in enumerate(rows):
        seen[i, 0], seen[i, 1], seen[i, 2] = scores[row], log_odds[i, 0], log_odds[i, 1]
        scores[row] = _CARRY * scores[row] + _TRUST * log_odds[i, 1]
        for low, high in (0, 2), (1, 3):
            seen[i, 3 + low] = math.log(
                (fitted[i, high] - fitted[i, low]) / (boxes[row, high] - boxes[row, low])
            )
            boxes[row, low], boxes[row, high] = fitted[i, low], fitted[i, high]
    return as_bytes(seen, _LOOK_RANGES)


def shifts_between(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(n, 4): from each box's centre to its target's, in its own sides; and the logs of the sides' ratios."""
    sides = boxes[:, 2:] - boxes[:, :2]
    growth = np.log((targets[:, 2:] - targets[:, :2]) / sides)
    return np.hstack([(centres(targets) - centres(boxes)) / sides, growth]) / _SHIFT_UNIT


def shifted(boxes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    sides, shifts = boxes[:, 2:] - boxes[:, :2], shifts.clip(-_LARGEST_SHIFT, _LARGEST_SHIFT) * _SHIFT_UNIT
    middles, halves = centres(boxes) + shifts[:, :2] * sides, sides * np.exp(shifts[:, 2:]) / 2
    return np.hstack([middles - halves, middles + halves])
