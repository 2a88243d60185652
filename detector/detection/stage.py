"""A refining stage: cut patches around each box, score it, drop the weak, and move the rest."""

from dataclasses import dataclass

import numpy as np

from detector.boxes import STANDARD_ASPECT, around, centres, heights, widths
from detector.detection.suppression import suppress
from detector.features.octaves import Octaves
from detector.features.patches import BATCH, Patches
from detector.kernels import map_on_threads
from detector.trees.flat import Trees, run_cascade, sum_leaves

# A move is (Δx / h, Δy / h, Δ log h, log of the aspect over the standard one), in these units.
MOVE_UNITS = np.array([0.05, 0.05, 0.1, 0.4])
_LONGEST_MOVE = 6


def moves_between(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(n, 4) moves that take each box to its target."""
    shift = (centres(targets) - centres(boxes)) / heights(boxes)[:, None]
    growth, aspect = heights(targets) / heights(boxes), widths(targets) / heights(targets)
    return np.column_stack([shift, np.log(growth), np.log(aspect / STANDARD_ASPECT)]) / MOVE_UNITS


def moved(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    moves, height = np.minimum(np.maximum(moves, -_LONGEST_MOVE), _LONGEST_MOVE) * MOVE_UNITS, heights(boxes)
    centre = centres(boxes) + moves[:, :2] * height[:, None]
    return around(centre, height * np.exp(moves[:, 2]), STANDARD_ASPECT * np.exp(moves[:, 3]))


@dataclass(frozen=True, eq=False)
class Stage:
    """A box's new score is `carry` times its old one, plus the scorer's sum."""

    patches: Patches
    scorer: Trees
    floors: np.ndarray  # as in a scan, on the new score so far
    mover: Trees
    carry: float
    max_iou: float  # boxes that overlap a better one by more are not looked at

    def __call__(
        self, octaves: Octaves, boxes: np.ndarray, scores: np.ndarray, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        distinct = suppress(boxes, scores, self.max_iou)
        if not len(distinct):
            return boxes, scores
        boxes, carried = boxes[distinct], (self.carry * scores[distinct]).astype(np.float32)

        def refine(first: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            values, offsets, starts = self.patches.maps(octaves, boxes[first : first + BATCH])
            sums = carried[first : first + BATCH]
            alive = run_cascade(self.scorer, self.floors, 0, values, offsets, starts, sums)
            survivors = first + starts[:alive] // self.patches.spacing
            return survivors, sums[:alive], sum_leaves(self.mover, values, offsets, starts[:alive])

        batches = map_on_threads(refine, range(0, len(boxes), BATCH), threads)
        survivors, sums, moves = map(np.concatenate, zip(*batches, strict=True))
        return moved(boxes[survivors], moves), sums.astype(np.float64)
