"""Richer features for the few boxes that survive a scan: channels of several views around each."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from detector.features import cells, derived
from detector.features.channels import sheet_size, workspace
from detector.features.octaves import GREY, Octaves
from detector.kernels import kernel, scratch
from detector.trees.vectors import RUN

_PARTS = np.array([0.1, 0.33, 0.65])  # head, chest and legs, from a box's top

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
    def _plans(self) -> list[tuple[View, tuple[int, int, int], np.ndarray]]:
        """Each view, with the rows of its person's parts and its filters' taps."""
        plans = []
        for view in self.views:
            middles = self.rows / 2 + (_PARTS - view.centre) * view.person_height / cells.CELL
            head, chest, legs = np.rint(middles - 1).clip(0, self.rows - 2).astype(int).tolist()
            plans.append((view, (head, chest, legs), np.array(view.filters, np.int64).reshape(-1, 4, 3)))
        return plans

    def describe(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """(n_features, RUN) uint8 with a column for each of at most RUN boxes, until this thread's next call."""
        grid, count, feature = (self.rows, self.columns), len(boxes), 0
        size = sheet_size(count, *grid)
        features = scratch("patch features", (self.n_features, RUN), np.uint8)
        channels = scratch("patch channels", (View(0, colour=True).n_channels, size), np.uint8)
        sheet, sums, floats = workspace()
        gradient, colour = cells.GRADIENT_CHANNELS, cells.GRADIENT_CHANNELS + cells.COLOUR_CHANNELS
        for view, part_rows, taps in self._plans:
            corners = _corners(boxes, float(view.person_height), view.centre, *grid)
            cells.fill_sheet(octaves, view.plane, corners, *grid, sheet)
            cells.gradient_channels(sheet, *grid, sums, floats, channels[:gradient])
            if view.colour:
                cells.colour_channels(octaves, corners, *grid, channels[gradient:colour])
                derived.likeness_channels(
                    channels[gradient - 1 :], count, *grid, part_rows, channels[colour:]
                )
            feature = derived.pooled_features(
                channels[: view.n_channels], taps, count, *grid, features, feature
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
def _corners(boxes: np.ndarray, person_height: float, centre: float, rows: int, columns: int) -> np.ndarray:
    corners = np.empty((len(boxes), 3))
    for i in range(len(boxes)):
        height = boxes[i, 3] - boxes[i, 1]
        scale = corners[i, 2] = height / person_height
        corners[i, 0] = (boxes[i, 0] + boxes[i, 2] - scale * cells.CELL * columns) / 2
        corners[i, 1] = boxes[i, 1] + centre * height - scale * cells.CELL * rows / 2
    return corners
