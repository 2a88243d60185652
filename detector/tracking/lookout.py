"""Which frames of a video are searched."""

import math
from collections.abc import Callable

import numpy as np

from detector.features.octaves import build_octaves
from detector.planes import Searchable
from detector.search.model import Model
from detector.tracking.appearance import looks_of
from detector.tracking.tracker import Sighted

_WEAKEST = 0.05  # confidence
_STEP = 0.19  # seconds


class Lookout:
    def __init__(self, model: Model, heights: tuple[float, float], threads: int, whole: bool) -> None:
        self._model, self._heights, self._threads, self._whole = model, heights, threads, whole
        self._time = -math.inf
        self.shift = np.zeros(2)

    def __call__(
        self, time: float, picture: Callable[[], Searchable], mask: np.ndarray | None
    ) -> Sighted | None:
        if not self._whole and time - self._time < _STEP:
            return None
        self._time, image = time, picture()
        boxes, scores = self._model.search.find(image, *self._heights, mask, self._threads)
        confidence = self._model.calibration.confidence(scores)
        boxes, confidence = boxes[confidence >= _WEAKEST], confidence[confidence >= _WEAKEST]
        return Sighted(boxes, confidence, looks_of(build_octaves(image), boxes))
