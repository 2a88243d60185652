"""Training examples stored by column, as the grower reads them, in memory that is never doubled."""

from typing import NamedTuple

import cv2
import numpy as np

_ROWS_A_WRITE = 512  # fewer would touch a page of memory for every few bytes


class Examples(NamedTuple):
    features: np.ndarray  # (n, features) uint8
    targets: np.ndarray


class Store:
    def __init__(self, capacity: int, n_features: int) -> None:
        self._columns = np.empty((n_features, capacity), np.uint8)
        self._waiting: list[np.ndarray] = []
        self._targets: list[np.ndarray] = []
        self._count = self._written = 0

    @property
    def room(self) -> int:
        return self._columns.shape[1] - self._count

    def add(self, examples: Examples) -> None:
        """Keep as many of the examples as there is room for."""
        self._targets.append(examples.targets[: self.room])
        if len(self._targets[-1]):
            self._waiting.append(examples.features[: self.room])
            self._count += len(self._targets[-1])
        if self._count - self._written >= _ROWS_A_WRITE:
            self._write()

    def close(self) -> Examples:
        self._write()
        n_features = len(self._columns)
        packed = self._columns.reshape(-1)[: n_features * self._count].reshape(n_features, self._count)
        if self.room:
            for column, place in zip(self._columns, packed, strict=True):
                place[:] = column[: self._count]
        return Examples(packed.T, np.concatenate(self._targets))

    def _write(self) -> None:
        if self._waiting:
            self._columns[:, self._written : self._count] = cv2.transpose(np.concatenate(self._waiting))
            self._waiting, self._written = [], self._count
