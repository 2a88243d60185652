"""Where people went: a heat map and a sample of their paths, in memory that does not grow."""

import math
from collections.abc import Sequence

import numpy as np

from detector.counting.counter import Sighting

_INTERVAL = 0.19  # seconds between looks
_CELLS = 128  # along the frame's longer side
_MOST_PATHS, _MOST_POINTS = 300, 200


class Traces:
    """`heat` is in proportion to the time that feet spent in each cell. `paths` are by id."""

    def __init__(self, size: tuple[int, int]) -> None:
        columns, rows = (max(round(side * _CELLS / max(size)), 1) for side in size)
        self.heat = np.zeros((rows, columns))
        self.paths: dict[int, list[complex]] = {}
        self._size, self._last_time, self._id_step = size, -math.inf, 1

    def update(self, time: float, seen: Sequence[Sighting]) -> None:
        if not seen or time - self._last_time < _INTERVAL:
            return
        self._last_time = time
        (rows, columns), (width, height) = self.heat.shape, self._size
        for number, feet, stature in seen:
            if 0 <= feet.real < width and 0 <= feet.imag < height:
                self.heat[int(feet.imag * rows / height), int(feet.real * columns / width)] += 1
            if number % self._id_step == 0:
                path = self.paths.setdefault(number, [feet])
                if abs(feet - path[-1]) > stature / 10:
                    path.append(feet)
                    if len(path) > _MOST_POINTS:
                        del path[1:-1:2]
        if len(self.paths) > _MOST_PATHS:
            self._id_step *= 2
            self.paths = {number: path for number, path in self.paths.items() if number % self._id_step == 0}
