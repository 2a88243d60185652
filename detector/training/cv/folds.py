"""Folds of neighbouring frames, which show the same people and so must be tested together."""

import math
from typing import NamedTuple, Self

import numpy as np

from detector.errors import InputError

_GAP = 0.1  # of a fold's length, by default


class Folds(NamedTuple):
    of_frame: np.ndarray  # from 0
    pictures: np.ndarray  # for each frame; equal for its exact copies
    gap: int  # frames on each side of a fold

    @classmethod
    def cut(cls, pictures: np.ndarray, n_folds: int, gap: int | None = None) -> Self:
        """Stretches of equal length, in the frames' order."""
        count = len(pictures)
        if count < n_folds:
            raise InputError(
                f"{n_folds} folds need {n_folds} frames, not {count}; add some, or lower `folds`"
            )
        gap = math.ceil(_GAP * (count // n_folds)) if gap is None else gap
        return cls(np.arange(count) * n_folds // count, pictures, gap)

    def test(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.of_frame == fold)

    def training(self, fold: int) -> np.ndarray:
        """The frames that are not in the fold, not within the gap of it, and no copy of one in it."""
        test = self.test(fold)
        is_unseen = ~np.isin(self.pictures, self.pictures[test])
        is_unseen[max(int(test[0]) - self.gap, 0) : int(test[-1]) + 1 + self.gap] = False
        return np.flatnonzero(is_unseen)
