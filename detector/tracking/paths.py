"""A path through one person's sightings: for predicting where they go, and for smoothing where they went.

A sighting is a row: its time; its box, in coordinates that do not move with the camera; its confidence; and
for each side of the box, 1 if the picture's edge cuts it there.
"""

import math
from typing import NamedTuple

import numpy as np

from detector.kernels.jit import kernel

TIME, BOX, CONFIDENCE, CUT, SIGHTING = 0, 1, 5, 6, 10  # columns, and their number
CENTRE, SIZE, VELOCITY, STATE = slice(0, 2), slice(2, 4), slice(4, 6), 6
REACH = 3  # in spreads; sightings further away in time have no weight


class Smoothing(NamedTuple):
    """The spreads, in seconds, of the Gaussian weights of a line through each coordinate."""

    across: float
    down: float
    size: float
    stiffness: float  # sightings that span less than this share of a spread give little slope
    cut_weight: float = 0.06  # of a size that had to be guessed
    tallness: float = 2.55  # height over width of someone whose head or feet are out of view
    narrowness: float = 0.36  # width over height of someone half out at the side
    most_growth: float = 2.0
    sink: float = 0.4  # a box that is too short lacks its feet (1) or both ends (0)


@kernel
def _line(path: np.ndarray, time: float, spread: float, stiffness: float, values: np.ndarray) -> tuple:
    """The value at `time` and the slope. `values` has a row of values and one of weights."""
    total = lags = squares = sums = products = 0.0
    for i in range(len(path)):
        lag = path[i, TIME] - time
        if abs(lag) < REACH * spread:
            weight = values[1, i] * path[i, CONFIDENCE] ** 2 * math.exp(-0.5 * (lag / spread) ** 2)
            total, lags, squares = total + weight, lags + weight * lag, squares + weight * lag**2
            sums, products = sums + weight * values[0, i], products + weight * lag * values[0, i]
    lag, mean = lags / total, sums / total
    slope = (products / total - lag * mean) / (squares / total - lag**2 + (stiffness * spread) ** 2)
    return mean - slope * lag, slope


@kernel
def state_at(path: np.ndarray, number: int, smoothing: Smoothing) -> np.ndarray:
    """The whole person's centre, size and velocity at one of the sightings."""
    time, state, values = path[number, TIME], np.empty(STATE), np.empty((2, len(path)))
    for axis in (1, 0):
        for i, sighting in enumerate(path):
            size, weight = sighting[BOX + 2 + axis] - sighting[BOX + axis], 1.0
            if sighting[CUT + axis] + sighting[CUT + 2 + axis] > 0:
                whole = smoothing.tallness * (sighting[BOX + 2] - sighting[BOX])
                if axis == 0:
                    whole = smoothing.narrowness * state[3]
                size, weight = max(size, min(whole, smoothing.most_growth * size)), smoothing.cut_weight
            values[0, i], values[1, i] = math.log(size), weight
        state[2 + axis] = math.exp(_line(path, time, smoothing.size, 2 * smoothing.stiffness, values)[0])
        for i, sighting in enumerate(path):
            low, high = sighting[BOX + axis], sighting[BOX + 2 + axis]
            hidden = state[2 + axis] - (high - low)
            shift = max(hidden, 0.0) * (sighting[CUT + 2 + axis] - sighting[CUT + axis])
            if shift == 0:
                shift = axis * smoothing.sink * hidden
            values[0, i], values[1, i] = (low + high + shift) / 2, 1.0
        spread = (smoothing.across, smoothing.down)[axis]
        state[axis], state[4 + axis] = _line(path, time, spread, smoothing.stiffness, values)
    return state


def boxes_of(states: np.ndarray) -> np.ndarray:
    return np.hstack([states[:, CENTRE] - states[:, SIZE] / 2, states[:, CENTRE] + states[:, SIZE] / 2])
