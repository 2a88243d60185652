"""How unlikely it is that two things are one person, as log-odds against. A match needs a cost under 0.

Distances are in the person's heights, and times in seconds.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from detector.boxes import centres, heights, widths
from detector.tracking.paths import CENTRE, VELOCITY


class Drift(NamedTuple):
    """The usual error of a prediction: at once, and for each second ahead."""

    jitter: float
    speed: float

    def variance(self, seconds: np.ndarray) -> np.ndarray:
        return self.jitter**2 + (self.speed * seconds) ** 2


_ACROSS, _DOWN, _LOG_HEIGHT, _LOG_WIDTH = (
    Drift(0.095, 0.24),
    Drift(0.12, 0.09),
    Drift(0.15, 0.11),
    Drift(0.3, 0),
)
_NEW_SPEED, _SETTLING = 1.0, 0.25  # a new track's velocity is unknown, for about so long
_FLATNESS = 7.0  # people cross the picture faster than they climb it; in variance
_FREEDOM = 4.5  # of Student's t, whose heavy tails allow for half-hidden people
_COLOUR, _COLOUR_FLOOR, _EVEN_COLOUR = 3.3, 0.02, 0.1
_DOUBT, _UNCONFIRMED, _GATE = 2.0, 0.85, 3.7
_JOIN_ACROSS, _JOIN_DOWN, _JOIN_COLOUR, _JOIN_GATE = Drift(0.16, 0.3), Drift(0.14, 0.1), 3.2, 1.4
_STEADY_JOIN_GATE = 3.0  # before a fixed camera, few people vanish in the middle of the picture
_EXIT = 2.0  # for each second out of the picture


def _surprise(error: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return (_FREEDOM + 1) / 2 * np.log1p(error**2 / (variance * _FREEDOM))


def _colour(unlike: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(unlike), 0, np.log((unlike + _COLOUR_FLOOR) / (_EVEN_COLOUR + _COLOUR_FLOOR)))


def sighting_costs(
    expected: np.ndarray,
    of_tracks: np.ndarray,
    boxes: np.ndarray,
    confidence: np.ndarray,
    unlike: np.ndarray,
    pace: float,
) -> np.ndarray:
    """(tracks, boxes). `of_tracks` has each one's whole height, time unseen, age, and 1 if confirmed."""
    height, unseen, age, is_confirmed = of_tracks.T[..., None]
    unsettled = (_NEW_SPEED * unseen) ** 2 / (1 + (age / (_SETTLING * pace)) ** 2)
    across, down = _ACROSS.variance(unseen) + unsettled, _DOWN.variance(unseen) + unsettled / _FLATNESS
    return (
        _surprise((centres(boxes)[:, 0] - centres(expected)[:, :1]) / height, across)
        + _surprise((boxes[:, 1] - expected[:, 1:2]) / height, down)  # heads are hidden less often than feet
        + _surprise(np.log(heights(boxes) / heights(expected)[:, None]), _LOG_HEIGHT.variance(unseen))
        + _surprise(np.log(widths(boxes) / widths(expected)[:, None]), _LOG_WIDTH.variance(unseen))
        + np.log(np.sqrt(across * down) / (_ACROSS.jitter * _DOWN.jitter))
        + _COLOUR * _colour(unlike)
        - _DOUBT * np.log(confidence)
        + _UNCONFIRMED * (1 - is_confirmed)
        - _GATE
        - 2 * np.log(pace)  # a slow camera makes every prediction vague, but no newcomer likelier
    )


def joining_costs(
    ends: np.ndarray,
    starts: np.ndarray,
    gaps: np.ndarray,
    unlike: np.ndarray,
    exits: np.ndarray,
    is_steady: bool,
) -> np.ndarray:
    """(ends, starts): for the last states of lost tracks, and the first states of new ones.

    `exits` counts whether the one was leaving the picture, and whether the other was coming in.
    """
    ends, starts = ends[:, None], starts[None]
    walked = (ends[..., VELOCITY] + starts[..., VELOCITY]) / 2 * gaps[..., None]
    miss = (starts[..., CENTRE] - ends[..., CENTRE] - walked) / ((ends[..., 3:4] + starts[..., 3:4]) / 2)
    across = _JOIN_ACROSS.variance(gaps)
    costs = (
        _surprise(miss[..., 0], across)
        + _surprise(miss[..., 1], _JOIN_DOWN.variance(gaps))
        + _surprise(np.log(starts[..., 3] / ends[..., 3]), _LOG_HEIGHT.variance(gaps))
        + np.log(np.sqrt(across) / _JOIN_ACROSS.jitter)
        + _JOIN_COLOUR * _colour(unlike)
        + _EXIT * exits * gaps
        - (_STEADY_JOIN_GATE if is_steady else _JOIN_GATE)
    )
    return np.where(gaps > 0, costs, 0)


def matches(costs: np.ndarray) -> list[tuple[int, int]]:
    """The rows and columns whose costs add up to the least."""
    rows, columns = linear_sum_assignment(np.minimum(costs, 0))
    is_worth_it = costs[rows, columns] < 0
    return list(zip(rows[is_worth_it].tolist(), columns[is_worth_it].tolist(), strict=True))
