"""The dense search on video: feature maps are kept, and made anew only where the picture has changed."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from detector.boxes import heights
from detector.features.learned import CELL, Maps, Views
from detector.features.octaves import Octaves
from detector.kernels.jit import kernel
from detector.kernels.scratch import aligned
from detector.search import masks
from detector.search.dense.candidates import candidates
from detector.search.dense.look import Look
from detector.search.dense.search import DenseSearch
from detector.search.model import Glance

# In a view's pixels. Cells further from a change depend on it too, but little, and they keep their values.
_MARGIN = 12.0
_SIZES = 20.0, 100.0  # the longer sides of the people who are looked for again in a view
_SURROUNDINGS = 0.25  # around someone, in their longer side
_SMALL, _MOST_REFITTED, _REFIT = 88.0, 8, 0.9  # a height; people a sweep; the share of the way that they move
_LOOKS_IN_MOTION = 4  # a moving camera leaves no maps to keep, so on small frames it saves second looks
_LEAST_SCORE = -1.5  # of a box whose place is worth looking at again
_CREDIT, _MOST_CREDIT = 3.0, 300.0  # seconds of attention that a place earns in a second, and at most
_CREDIT_IN_MOTION = 0.3  # for the next search alone: after that, a moving camera shows something else there


@dataclass
class _Kept:
    """A batch of views. The last three have a value for each cell of its last maps."""

    views: Views
    maps: list[Maps]
    is_stale: np.ndarray = field(init=False)
    is_shut: np.ndarray = field(init=False)  # by the gate
    attended_until: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.is_stale = np.ones(len(self.maps[-1].values), bool)
        self.is_shut = np.zeros_like(self.is_stale)
        self.attended_until = np.full(len(self.is_stale), -math.inf)


class DenseWatch:
    """A `Watch`. Between sweeps it looks only where people have been, in the octaves that show their size."""

    def __init__(self, search: DenseSearch, batches: list[Views], max_height: float) -> None:
        self._search, self._max_height = search, max_height
        self._in_motion = search.with_looks(most_looks=_LOOKS_IN_MOTION)
        self._stride = CELL << search.network.halvings[-1]
        self._kept = [_Kept(views, search.network.maps(views, _lasting)) for views in batches]

    def __call__(self, glance: Glance, threads: int) -> tuple[np.ndarray, np.ndarray]:
        _, octaves, changed, is_sweep, time, step, is_in_motion = glance
        search = self._in_motion if is_in_motion else self._search
        sums, parts = cv2.integral(changed.view(np.uint8)), []
        for kept in self._kept:
            views, grids = kept.views, kept.maps[-1].grids
            _mark_changes(sums, views.corners, grids, self._stride, kept.is_stale)
            due = kept.is_stale.copy() if is_sweep else kept.is_stale & (kept.attended_until > time)
            np.copyto(kept.is_shut, ~search.fill(kept.maps, octaves, views, threads, due), where=due)
            kept.is_stale ^= due
            parts.append(search.windows(kept.maps, views, octaves.size, kept.is_stale | kept.is_shut))
        boxes, scores = search.decided(octaves, candidates(parts), self._max_height, threads)
        likely = boxes[scores >= _LEAST_SCORE]
        credit, most = (_CREDIT_IN_MOTION,) * 2 if is_in_motion else (_CREDIT * step, _MOST_CREDIT)
        for kept in self._kept:
            is_near = _cells_near(likely, kept.views.corners, kept.maps[-1], self._stride)
            _attend(kept.attended_until, is_near, time, credit, most)
        is_refitted = is_sweep and not is_in_motion
        return self._refitted(octaves, boxes, scores, threads) if is_refitted else boxes, scores

    def _refitted(self, octaves: Octaves, boxes: np.ndarray, scores: np.ndarray, threads: int) -> np.ndarray:
        """The maps are coarse for the smallest people, so a few of those get the second look anyway."""
        last = self._search.rescorers[-1] if self._search.rescorers else None
        # A later rescorer has learned how its user draws boxes.
        if not (last and isinstance(last.look, Look) and self._kept):
            return boxes
        tall, limit = heights(boxes), _SMALL * self._kept[0].views.corners[0, 2]
        rows = np.flatnonzero((scores > last.band[1]) & (tall < limit))
        if len(rows := rows[np.argsort(tall[rows], kind="stable")[:_MOST_REFITTED]]):
            fitted, _ = last.look(octaves, boxes[rows], threads)
            boxes[rows] += _REFIT * (fitted - boxes[rows])
        return boxes


def _lasting(_: str, shape: tuple[int, ...], kind: type) -> np.ndarray:
    return aligned(math.prod(shape), kind).reshape(shape)


@kernel
def _mark_changes(
    sums: np.ndarray, corners: np.ndarray, grids: np.ndarray, stride: int, is_stale: np.ndarray
) -> None:
    """`sums` is the integral image of a mask."""
    for view, (first, rows, columns) in enumerate(grids):
        left, top, scale = corners[view]
        across = _spans(left, scale, stride, columns, sums.shape[1] - 1)
        for row, (y1, y2) in enumerate(_spans(top, scale, stride, rows, sums.shape[0] - 1)):
            above, below, cells = sums[y1], sums[y2], is_stale[first + (row + 1) * (columns + 2) + 1 :]
            for column in range(columns):
                x1, x2 = across[column, 0], across[column, 1]
                cells[column] |= below[x2] + above[x1] > below[x1] + above[x2]


@kernel
def _spans(start: float, scale: float, stride: int, count: int, end: int) -> np.ndarray:
    """For each cell along one axis of a view, the mask's cells from and to which it is within the margin."""
    spans = np.empty((count, 2), np.uint64)
    for i in range(count):
        low, high = start + (i * stride - _MARGIN) * scale, start + ((i + 1) * stride + _MARGIN) * scale
        spans[i, 0] = min(max(int(low / masks.CELL), 0), end - 1)
        spans[i, 1] = min(math.ceil(high / masks.CELL), end)
    return spans


@kernel
def _attend(until: np.ndarray, is_near: np.ndarray, time: float, credit: float, most: float) -> None:
    for i in range(len(until)):
        if is_near[i]:
            until[i] = max(until[i], time + min(max(until[i] - time, 0.0) + credit, most))


@kernel
def _cells_near(boxes: np.ndarray, corners: np.ndarray, maps: Maps, stride: int) -> np.ndarray:
    is_near = np.zeros(len(maps.values), np.bool_)
    for view, (first, rows, columns) in enumerate(maps.grids):
        left, top, scale = corners[view]
        for x1, y1, x2, y2 in boxes:
            side, cell = max(x2 - x1, y2 - y1), stride * scale
            if side < _SIZES[0] * scale or (side > _SIZES[1] * scale and view < len(corners) - 1):
                continue
            reach = _SURROUNDINGS * side + cell
            start, stop = (
                max(int((x1 - reach - left) / cell), 0),
                min(int((x2 + reach - left) / cell) + 1, columns),
            )
            for row in range(max(int((y1 - top) / cell) - 1, 0), min(int((y2 - top) / cell) + 2, rows)):
                line = first + (row + 1) * (columns + 2) + 1
                is_near[line + start : line + max(stop, start)] = True
    return is_near
