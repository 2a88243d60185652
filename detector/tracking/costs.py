"""How unlikely it is that two things are one person, as log-odds against. A match needs a cost under 0.

Distances are in the person's heights, and times in seconds.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from detector.kernels.jit import inline, kernel
from detector.tracking.paths import HEIGHT, SPEED, WIDTH


class Drift(NamedTuple):
    """The usual error of a prediction: at once, and for each second ahead."""

    jitter: float
    speed: float


_ACROSS, _DOWN = Drift(0.095, 0.24), Drift(0.12, 0.09)
_LOG_HEIGHT, _LOG_WIDTH = Drift(0.15, 0.11), Drift(0.3, 0.0)
_NEW_SPEED, _SETTLING = 1.0, 0.25  # a new track's velocity is unknown, for about so long
_FLATNESS = 7.0  # people cross the picture faster than they climb it; in variance
_FREEDOM = 4.5  # of Student's t, whose heavy tails allow for half-hidden people
_COLOUR, _COLOUR_FLOOR, _EVEN_COLOUR = 3.3, 0.02, 0.1
_DOUBT, _UNCONFIRMED, _GATE = 2.0, 0.85, 3.7
_JOIN_ACROSS, _JOIN_DOWN, _JOIN_COLOUR, _JOIN_GATE = Drift(0.16, 0.3), Drift(0.14, 0.1), 3.2, 1.4
_STEADY_JOIN_GATE = 3.0  # before a fixed camera, few people vanish in the middle of the picture
_EXIT = 2.0  # for each second out of the picture
_NEAR_EXIT = 1.15  # seconds' walk from the picture's edge, within which someone is leaving or has just come


@inline
def _variance(drift: Drift, seconds: float) -> float:
    return drift.jitter**2 + (drift.speed * seconds) ** 2


@inline
def _surprise(error: float, variance: float) -> float:
    return (_FREEDOM + 1) / 2 * math.log1p(error**2 / (variance * _FREEDOM))


@inline
def _colour(unlike: float) -> float:
    return 0.0 if math.isnan(unlike) else math.log((unlike + _COLOUR_FLOOR) / (_EVEN_COLOUR + _COLOUR_FLOOR))


@inline
def _place(state: np.ndarray, axis: int, seconds: float, shift: np.ndarray) -> float:
    """Of their centre in the picture, so much later."""
    return state[axis] + state[SPEED + axis] * seconds + shift[axis]


@inline
def _expected_span(
    state: np.ndarray, axis: int, seconds: float, shift: np.ndarray, size: tuple[int, int]
) -> tuple[float, float]:
    """The start and the length of what the picture will show of them."""
    middle, half = _place(state, axis, seconds, shift), state[WIDTH + axis] / 2
    start = min(max(middle - half, 0.0), size[axis])
    return start, max(min(middle + half, size[axis]) - start, 0.05 * state[HEIGHT])


@kernel
def sighting_costs(
    states: np.ndarray,
    histories: np.ndarray,
    boxes: np.ndarray,
    confidence: np.ndarray,
    unlike: np.ndarray,
    shift: np.ndarray,
    size: tuple[int, int],
    pace: float,
) -> np.ndarray:
    """(tracks, boxes). A track's history is its time unseen, its age, and 1 if it is confirmed."""
    costs = np.empty(unlike.shape)
    for i, (unseen, age, is_confirmed) in enumerate(histories):
        left, width = _expected_span(states[i], 0, unseen, shift, size)
        top, height = _expected_span(states[i], 1, unseen, shift, size)
        unsettled = (_NEW_SPEED * unseen) ** 2 / (1 + (age / (_SETTLING * pace)) ** 2)
        across, down = (
            _variance(_ACROSS, unseen) + unsettled,
            _variance(_DOWN, unseen) + unsettled / _FLATNESS,
        )
        own = (
            math.log(math.sqrt(across * down) / (_ACROSS.jitter * _DOWN.jitter))
            + _UNCONFIRMED * (1 - is_confirmed)
            - _GATE
            - 2 * math.log(pace)  # a slow camera makes every prediction vague, but no newcomer likelier
        )
        for j, (x1, y1, x2, y2) in enumerate(boxes):
            costs[i, j] = (
                own
                + _surprise(((x1 + x2 - width) / 2 - left) / states[i, HEIGHT], across)
                + _surprise((y1 - top) / states[i, HEIGHT], down)  # heads are hidden less often than feet
                + _surprise(math.log((y2 - y1) / height), _variance(_LOG_HEIGHT, unseen))
                + _surprise(math.log((x2 - x1) / width), _variance(_LOG_WIDTH, unseen))
                + _COLOUR * _colour(unlike[i, j])
                - _DOUBT * math.log(confidence[j])
            )
    return costs


@kernel
def _is_outside(state: np.ndarray, seconds: float, shift: np.ndarray, size: tuple[int, int]) -> int:
    x, y = _place(state, 0, seconds, shift), _place(state, 1, seconds, shift)
    return 0 if 0 <= x <= size[0] and 0 <= y <= size[1] else 1


@kernel
def joining_costs(
    ends: np.ndarray,
    starts: np.ndarray,
    gaps: np.ndarray,
    unlike: np.ndarray,
    shift: np.ndarray,
    size: tuple[int, int],
    is_steady: bool,
) -> np.ndarray:
    """(ends, starts): for the last states of lost tracks, and the first states of new ones."""
    costs = np.zeros(gaps.shape)
    for i, j in np.ndindex(len(ends), len(starts)):
        end, start, gap = ends[i], starts[j], float(gaps[i, j])
        if gap <= 0:
            continue
        exits = _is_outside(end, _NEAR_EXIT, shift, size) + _is_outside(start, -_NEAR_EXIT, shift, size)
        costs[i, j] = (
            _surprise(math.log(start[HEIGHT] / end[HEIGHT]), _variance(_LOG_HEIGHT, gap))
            + math.log(math.sqrt(_variance(_JOIN_ACROSS, gap)) / _JOIN_ACROSS.jitter)
            + _JOIN_COLOUR * _colour(float(unlike[i, j]))
            + _EXIT * exits * gap
            - (_STEADY_JOIN_GATE if is_steady else _JOIN_GATE)
        )
        for axis, drift in enumerate((_JOIN_ACROSS, _JOIN_DOWN)):
            miss = _place(start, axis, -gap / 2, shift) - _place(end, axis, gap / 2, shift)
            costs[i, j] += _surprise(2 * miss / (end[HEIGHT] + start[HEIGHT]), _variance(drift, gap))
    return costs


def matches(costs: np.ndarray) -> list[tuple[int, int]]:
    """The rows and columns whose costs add up to the least."""
    rows, columns = linear_sum_assignment(np.minimum(costs, 0))
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if costs.item(pair) < 0]
