"""A model: any search, and the meaning of its scores."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from detector.features.octaves import Octaves
from detector.planes import Searchable
from detector.search.calibration import Calibration


class Search(Protocol):
    """A way of finding people. Any number of threads may use one at once, and it pickles."""

    def find(
        self,
        image: Searchable,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """One box within the image for each person, and its score, best first.

        Given a `mask` (see masks.py), only those whose box has its centre there. `threads` change no result.
        """

    def summary(self) -> dict[str, str]:
        """Its parts by name, each in a few words."""

    def settings(self) -> dict[str, Any]:
        """What its file holds as JSON, with the `version` of the file's format."""

    def arrays(self) -> dict[str, np.ndarray]:
        """The rest of its file."""


class Glance(NamedTuple):
    """A video's frame at `time`, `step` seconds after the last glance.

    `changed` is a mask of what is new since then. Unless `is_sweep`, some of that may be left for later.
    """

    image: Searchable
    octaves: Octaves
    changed: np.ndarray
    is_sweep: bool
    time: float
    step: float
    is_in_motion: bool = False  # the camera has moved, and a search may cut corners


@dataclass(frozen=True, eq=False)
class Model:
    search: Search
    calibration: Calibration = field(default_factory=Calibration)
    notes: dict[str, Any] = field(default_factory=dict)  # the data and settings that made it

    @property
    def threshold(self) -> float:
        return self.calibration.threshold
