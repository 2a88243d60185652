"""One person's recent sightings."""

import math

import numpy as np

from detector.tracking.appearance import LOOK
from detector.tracking.paths import (
    CENTRE,
    CONFIDENCE,
    REACH,
    SIGHTING,
    STATE,
    TIME,
    VELOCITY,
    Smoothing,
    state_at,
)

PREDICTING, SMOOTHING = Smoothing(0.5, 0.5, 0.65, 0.12), Smoothing(0.23, 0.3, 0.55, 0.2)
_BEARING = REACH * max(*PREDICTING[:3], *SMOOTHING[:3])  # seconds over which a sighting bears on a state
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
        self._between = math.inf, -math.inf, np.empty((2, 0))

    def add(
        self, sighting: np.ndarray, look: np.ndarray, step: float, pace: float, wanted_from: float
    ) -> None:
        """`step` is the time for which the sighting stands, and `pace` stretches a prediction's spreads.

        No box before `wanted_from` will be asked for.
        """
        self.path, self.seen = np.concatenate([self.path, sighting[None]]), sighting.item(TIME)
        times = self.path[:, TIME]
        needed = times[max(int(times.searchsorted(wanted_from)) - 1, 0)]
        self.path = self.path[times.searchsorted(needed - pace * _BEARING) :]
        across, down, size, *rest = PREDICTING
        self.state = state_at(
            self.path, len(self.path) - 1, Smoothing(pace * across, pace * down, size, *rest)
        )
        self.look = self.look * math.exp(-step / _LOOK_MEMORY) + step * look

    def carry_on(self, earlier: Track) -> None:
        """Take over from a track that was lost before this one began."""
        self.id, self.born, self.shown_from = (
            earlier.id,
            earlier.born,
            min(earlier.shown_from, self.shown_from),
        )
        self.path, self.look = np.vstack([earlier.path, self.path]), earlier.look + self.look

    def smoothed(self, time: float, longest_gap: float) -> np.ndarray | None:
        """Its state and then its confidence; None within a gap that is too long to fill."""
        if not self._between[0] < time <= self._between[1]:
            after = int(self.path[:, TIME].searchsorted(time))
            numbers = max(after - 1, 0), min(after, len(self.path) - 1)
            ends = [np.append(state_at(self.path, n, SMOOTHING), self.path[n, CONFIDENCE]) for n in numbers]
            self._between = self.path.item(numbers[0], TIME), self.path.item(numbers[1], TIME), np.array(ends)
        start, stop, (first, last) = self._between
        if start == stop:  # just before its first sighting, or just after its last
            first[CENTRE] += first[VELOCITY] * (time - start)
            return first
        if stop - start > longest_gap and time < stop:
            return None
        return first + (time - start) / (stop - start) * (last - first)
