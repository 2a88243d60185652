"""One person's recent sightings."""

import math

import numpy as np

from detector.tracking.appearance import LOOK
from detector.tracking.paths import SIGHTING, STATE, TIME, extended, smooth

_LOOK_MEMORY = 1.0  # seconds


class Track:
    """It has an `id` once it has been given out, and is given from `shown_from` to `shown_until`.

    `evidence` is its confidence above a bar, added up over time.
    """

    def __init__(self, time: float) -> None:
        self.id, self.born, self.seen = 0, time, time
        self.evidence, self.peak, self.is_confirmed = 0.0, 0.0, False
        self.shown_from, self.shown_until = math.inf, -math.inf
        self.look, self.path = np.zeros(LOOK), np.empty((0, SIGHTING))
        self.state = np.empty(STATE)  # at its last sighting
        self._ends = np.zeros((2, 2 + STATE))

    def add(
        self, sighting: np.ndarray, look: np.ndarray, step: float, pace: float, wanted_from: float
    ) -> None:
        """`step` is the time for which the sighting stands, and `look` is weighted by it.

        `pace` stretches a prediction's spreads. No box before `wanted_from` will be asked for.
        """
        self.path, self.state = extended(self.path, sighting, wanted_from, pace)
        self.seen = sighting.item(TIME)
        self.look = self.look * math.exp(-step / _LOOK_MEMORY) + look

    def carry_on(self, earlier: Track) -> None:
        """Take over from a track that was lost before this one began."""
        self.id, self.born, self.shown_from = (
            earlier.id,
            earlier.born,
            min(earlier.shown_from, self.shown_from),
        )
        self.path, self.look = np.vstack([earlier.path, self.path]), earlier.look + self.look

    def place(self, time: float, shift: np.ndarray, out: np.ndarray) -> bool:
        """Whether it is to be shown then. If so, `out` has its box and its confidence."""
        is_due = self.is_confirmed and self.shown_from <= time <= self.shown_until
        return is_due and smooth(self.path, time, shift, self._ends, out)
