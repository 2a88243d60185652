"""Searching a video's frames, and only where it must."""

import math

import numpy as np

from detector.features.exposure import well_exposed
from detector.features.octaves import build_octaves
from detector.planes import Searchable
from detector.search.masks import mask_of
from detector.search.model import Glance, Model
from detector.search.watching import watch
from detector.tracking.appearance import LOOK, looks_of
from detector.tracking.changes import Changes, brightening, camera_shift, thumbnail
from detector.tracking.tracker import Sighted

# In seconds: between searches; at most between those of all that has changed; between those of everything.
STEP, _SWEEP, _RENEWAL = 0.2, 0.5, 10.0
_WEAKEST = 0.05  # confidence
_RELIT = 1.25  # a factor of brightness
_MUCH = 0.05  # of the picture; if less has changed, the camera and the light have not


class Lookout:
    """For frames of one size. `mask` is where people are wanted. With `whole`, it takes no shortcut."""

    def __init__(
        self,
        model: Model,
        heights: tuple[float, float],
        first: Searchable,
        mask: np.ndarray | None,
        threads: int,
        whole: bool,
    ) -> None:
        self._calibration, self._threads, self._whole = model.calibration, threads, whole
        self.shape = first.shape
        self._watch = watch(model.search, first, *heights, mask)
        self._thumb = thumbnail(first)
        self._changes = Changes(self._thumb)
        self._sighted = Sighted(np.empty((0, 4)), np.empty(0), np.empty((0, LOOK)))
        self._time = self._swept = self._renewed = -math.inf
        self._is_behind = False  # some change has not been searched

    def __call__(self, time: float, image: Searchable) -> tuple[Sighted, np.ndarray]:
        """Who is there, and how far the camera has moved the scene since the last call."""
        thumb, step = thumbnail(image), min(time - self._time, _SWEEP)
        changed = self._changes(thumb)
        turn, is_relit = np.zeros(2), False
        if np.count_nonzero(changed) > _MUCH * changed.size:
            people = mask_of(self._sighted.boxes[self._sighted.confidence > 0.5], *self.shape[:2])
            gain = brightening(self._thumb, thumb)
            turn = camera_shift(np.minimum(gain * self._thumb, 255), thumb, people)
            is_relit = not 1 / _RELIT < gain < _RELIT
        is_sweep = time + step - self._swept > _SWEEP  # the next search would come too late
        if self._whole or time - self._renewed >= _RENEWAL:
            changed[:], is_sweep, self._renewed = True, True, time
        if changed.any() or (is_sweep and self._is_behind):
            octaves = build_octaves(well_exposed(image), self._threads)
            glance = Glance(image, octaves, changed, is_sweep, time, step, not self._whole and any(turn))
            boxes, scores = self._watch(glance, self._threads)
            confidence = self._calibration.confidence(scores)
            boxes, confidence = boxes[confidence >= _WEAKEST], confidence[confidence >= _WEAKEST]
            self._sighted, self._is_behind = (
                Sighted(boxes, confidence, looks_of(octaves, boxes)),
                not is_sweep,
            )
        self._time, self._thumb, self._swept = time, thumb, time if is_sweep else self._swept
        return self._sighted._replace(is_relit=is_relit), turn
