"""A model: a scan, any refining stages, and the meaning of the final score."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from detector.boxes import clipped, heights, widths
from detector.detection.merging import merge
from detector.detection.scan import Scan
from detector.detection.seeking import with_hidden
from detector.detection.stage import Stage
from detector.detection.suppression import suppress
from detector.features.octaves import Octaves
from detector.trees.flat import Trees

_WINDOW_IOU, _WINDOW_SHARE = 0.4, 0.65
_LOGIT_KNEE = 6.0


@dataclass(frozen=True, eq=False)
class Model:
    scan: Scan
    stages: tuple[Stage, ...] = ()
    judge: Trees | None = None  # adds to the score of each box after the stages, from those around it
    slope: float = 1.0  # with the intercept, turns a score into the log-odds of a person
    intercept: float = 0.0
    threshold: float = 0.5  # the least confidence reported by default
    notes: dict[str, Any] = field(default_factory=dict)  # the data and settings that made it
    seeker: Stage | None = None  # looks in each person's box for a second person

    def propose(
        self, octaves: Octaves, min_height: float, max_height: float = math.inf, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and scores after the last stage, still several to a person."""
        boxes, scores = self.scan(octaves, min_height, max_height, threads)
        for stage in self.stages:
            boxes, scores = stage(octaves, boxes, scores, threads)
        return boxes, scores

    def find(
        self, octaves: Octaves, min_height: float, max_height: float = math.inf, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """One box within the image for each person, and its score, best first."""
        boxes, scores = self.propose(octaves, min_height, max_height, threads)
        if self.stages:
            boxes, scores = merge(boxes, scores, self.judge)
        else:  # a bare scan's windows lie all around a person, and its scores may be any learner's
            kept = suppress(boxes, scores, _WINDOW_IOU, _WINDOW_SHARE)
            boxes, scores = boxes[kept], scores[kept]
        if self.seeker is not None:
            boxes, scores = with_hidden(self.seeker, octaves, boxes, scores, threads)
        boxes = clipped(boxes, octaves.layout[0, 2], octaves.layout[0, 1])
        visible = np.minimum(widths(boxes), heights(boxes)) >= 1
        return boxes[visible], scores[visible]

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        # Far from 0 the log-odds grow only logarithmically, so that high scores never round to the same 1.
        log_odds = _LOGIT_KNEE * np.arcsinh((self.slope * scores + self.intercept) / _LOGIT_KNEE)
        return 1 / (1 + np.exp(-log_odds))
