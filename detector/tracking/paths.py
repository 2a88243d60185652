"""A path through one person's sightings: for predicting where they go, and for smoothing where they went.

A sighting is a row: its time; its box, in coordinates that do not move with the camera; its confidence; and
for each side of the box, 1 if the picture's edge cuts it there.
"""

import math
from typing import NamedTuple

import numpy as np

from detector.kernels.jit import kernel

TIME, BOX, CONFIDENCE, CUT, SIGHTING = 0, 1, 5, 6, 10  # columns, and their number
WIDTH, HEIGHT, SPEED, STATE = 2, 3, 4, 6  # likewise of a state, after its centre; a speed is across and down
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


PREDICTING, _SMOOTHING = Smoothing(0.5, 0.5, 0.65, 0.12), Smoothing(0.23, 0.3, 0.55, 0.2)
_BEARING = REACH * max(*PREDICTING[:3], *_SMOOTHING[:3])  # seconds over which a sighting bears on a state
_LONGEST_GAP = 3.0  # seconds that are filled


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
                    whole = smoothing.narrowness * state[HEIGHT]
                size, weight = max(size, min(whole, smoothing.most_growth * size)), smoothing.cut_weight
            values[0, i], values[1, i] = math.log(size), weight
        state[WIDTH + axis] = math.exp(_line(path, time, smoothing.size, 2 * smoothing.stiffness, values)[0])
        for i, sighting in enumerate(path):
            low, high = sighting[BOX + axis], sighting[BOX + 2 + axis]
            hidden = state[WIDTH + axis] - (high - low)
            shift = max(hidden, 0.0) * (sighting[CUT + 2 + axis] - sighting[CUT + axis])
            if shift == 0:
                shift = axis * smoothing.sink * hidden
            values[0, i], values[1, i] = (low + high + shift) / 2, 1.0
        spread = (smoothing.across, smoothing.down)[axis]
        state[axis], state[SPEED + axis] = _line(path, time, spread, smoothing.stiffness, values)
    return state


@kernel
def extended(
    path: np.ndarray, sighting: np.ndarray, wanted_from: float, pace: float
) -> tuple[np.ndarray, np.ndarray]:
    """With the sighting, and without what bears on no time from `wanted_from`; and the state there.

    `pace` stretches the prediction's spreads.
    """
    longer = np.empty((len(path) + 1, SIGHTING))
    for i, column in np.ndindex(longer.shape):
        longer[i, column] = path[i, column] if i < len(path) else sighting[column]
    needed = longer[max(int(np.searchsorted(longer[:, TIME], wanted_from)) - 1, 0), TIME]
    longer = longer[np.searchsorted(longer[:, TIME], needed - pace * _BEARING) :]
    smoothing = Smoothing(pace * PREDICTING.across, pace * PREDICTING.down, *PREDICTING[2:])
    return longer, state_at(longer, len(longer) - 1, smoothing)


@kernel
def smooth(path: np.ndarray, time: float, shift: np.ndarray, ends: np.ndarray, out: np.ndarray) -> bool:
    """Set `out` to the box in the picture and the confidence, unless the gap there is too long to fill.

    `ends` keeps the state, confidence and time of the sightings on either side, from call to call.
    """
    first, last = ends[0], ends[1]
    if not first[-1] < time <= last[-1]:
        after = int(np.searchsorted(path[:, TIME], time))
        for end, number in (first, max(after - 1, 0)), (last, min(after, len(path) - 1)):
            for column, value in enumerate(state_at(path, number, _SMOOTHING)):
                end[column] = value
            end[STATE], end[-1] = path[number, CONFIDENCE], path[number, TIME]
    start, stop = first[-1], last[-1]
    is_beyond = start == stop  # just before the first sighting, or just after the last
    share = 0.0 if is_beyond else (time - start) / (stop - start)
    for axis in range(2):
        walked = first[SPEED + axis] * (time - start) if is_beyond else share * (last[axis] - first[axis])
        middle = first[axis] + walked + shift[axis]
        half = (first[WIDTH + axis] + share * (last[WIDTH + axis] - first[WIDTH + axis])) / 2
        out[axis], out[2 + axis] = middle - half, middle + half
    out[4] = first[STATE] + share * (last[STATE] - first[STATE])
    return stop - start <= _LONGEST_GAP or time >= stop
