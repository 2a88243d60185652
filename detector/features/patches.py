"""Richer features for the few boxes that survive a scan: channels of several views around each."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from detector.features import cells, derived
from detector.features.octaves import GREY, Octaves
from detector.kernels import RUN, kernel, scratch

_PARTS = (0.1, 0.33, 0.65)  # head, chest and legs, from a box's top
_LIKENESS = cells.GRADIENT_CHANNELS + cells.COLOUR_CHANNELS  # the first likeness channel

Filter = tuple[tuple[int, ...], ...]  # four taps, as `derived.pooled_features` takes them
FILTER_LIMITS = derived.FILTER_INPUTS, derived.FILTER_SIDE, derived.FILTER_SIDE


def random_filters(count: int, seed: int) -> tuple[Filter, ...]:
    """Filters drawn at random. On held-back scenes they beat filters fitted to tell people from the rest."""
    return as_filters(np.random.default_rng(seed).integers(FILTER_LIMITS, size=(count, 4, 3)))


def as_filters(taps: np.ndarray) -> tuple[Filter, ...]:
    return tuple(tuple(map(tuple, one)) for one in taps.tolist())


@dataclass(frozen=True)
class View:
    """One look at a box. It always gives gradient channels; `colour` adds colour and its likeness."""

    person_height: float  # pixels that the box spans in the patch
    centre: float = 0.5  # the point in the middle of the patch, from 0 at the box's top to 1 at its bottom
    plane: int = GREY
    colour: bool = False
    filters: tuple[Filter, ...] = ()

    @property
    def n_channels(self) -> int:
        return cells.GRADIENT_CHANNELS + self.colour * (cells.COLOUR_CHANNELS + derived.LIKENESS_CHANNELS)


@dataclass(frozen=True)
class Patches:
    """Views on one grid of cells. The features are each view's `derived.pooled_features`, in turn."""

    rows: int
    columns: int
    views: tuple[View, ...]

    @property
    def n_features(self) -> int:
        return len(self.families)

    @cached_property
    def families(self) -> np.ndarray:
        """For each feature, the number of the pooled map that it comes from."""
        sides = []
        for view in self.views:
            sides += [2, 4] * view.n_channels + [3 + derived.FILTER_SIDE] * len(view.filters)
        sizes = [((self.rows - side) // 2 + 1) * ((self.columns - side) // 2 + 1) for side in sides]
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def _plans(self) -> list[tuple[float, float, int, int, np.ndarray]]:
        """Each view as `_describe_view` takes it."""
        taps = (np.array(view.filters, np.int64).reshape(-1, 4, 3) for view in self.views)
        return [(float(v.person_height), v.centre, v.plane, v.n_channels, next(taps)) for v in self.views]

    def describe(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """(n_features, RUN) uint8, a column for each of at most RUN boxes. It lasts until the next call."""
        size = cells.sheet_size(len(boxes), self.rows, self.columns)
        features = scratch("patch features", (self.n_features, RUN), np.uint8)
        channels = scratch("patch channels", (_LIKENESS + derived.LIKENESS_CHANNELS, size), np.uint8)
        first, work = 0, cells.workspace()
        for plan in self._plans:
            first = _describe_view(
                octaves, boxes, self.rows, self.columns, plan, work, channels, features, first
            )
        return features

    def cut(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """(n, n_features) uint8."""
        features = np.empty((len(boxes), self.n_features), np.uint8)
        for first in range(0, len(boxes), RUN):
            batch = boxes[first : first + RUN]
            cv2.transpose(self.describe(octaves, batch)[:, : len(batch)], features[first : first + RUN])
        return features


@kernel
def _describe_view(
    octaves: Octaves,
    boxes: np.ndarray,
    rows: int,
    columns: int,
    plan: tuple[float, float, int, int, np.ndarray],
    work: np.ndarray,
    channels: np.ndarray,
    features: np.ndarray,
    first: int,
) -> int:
    """Fill `features[first:]` from one view, and return the next feature."""
    person_height, centre, plane, n_channels, taps = plan
    corners, channels = np.empty((len(boxes), 3)), channels[:n_channels]
    for i in range(len(boxes)):
        height = boxes[i, 3] - boxes[i, 1]
        scale = corners[i, 2] = height / person_height
        corners[i, 0] = (boxes[i, 0] + boxes[i, 2] - scale * cells.CELL * columns) / 2
        corners[i, 1] = boxes[i, 1] + centre * height - scale * cells.CELL * rows / 2
    cells.fill_channels(octaves, plane, corners, rows, columns, work, channels)
    if n_channels > _LIKENESS:
        part_rows = np.empty(len(_PARTS), np.int64)
        for k, part in enumerate(_PARTS):
            middle = rows / 2 + (part - centre) * person_height / cells.CELL
            part_rows[k] = min(max(np.rint(middle - 1), 0), rows - 2)
        colours = channels[cells.GRADIENT_CHANNELS - 1 :]
        derived.likeness_channels(colours, len(boxes), rows, columns, part_rows, channels[_LIKENESS:])
    return derived.pooled_features(channels, taps, len(boxes), rows, columns, features, first)
