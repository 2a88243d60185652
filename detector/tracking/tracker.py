"""From each search's boxes to tracks, and from those to the people at any moment a little earlier."""

import math
from typing import NamedTuple

import numpy as np

from detector.kernels.jit import kernel
from detector.search.suppression import overlap
from detector.tracking import LONGEST_ABSENCE
from detector.tracking.appearance import unlikeness
from detector.tracking.costs import joining_costs, matches, sighting_costs
from detector.tracking.paths import BOX, CONFIDENCE, CUT, HEIGHT, PREDICTING, SIGHTING, TIME, WIDTH, state_at
from detector.tracking.track import Track

# Confidences, as shares of the threshold: of a box that may go on with a track; that may start one; above
# which it counts in its track's favour; and that may be the first or last to be shown.
_WEAKEST, _START, _BAR, _ENDS = 0.12, 0.35, 0.45, 0.5
_SMALLEST = 0.92  # of `min_height`; someone who never comes nearer than this is left out
_EVIDENCE = 0.3  # seconds at full confidence, that confirm a track
_PATIENCE, _PATIENCE_UNCONFIRMED = 1.8, 1.15  # seconds unseen; after that, only joining brings a track back
_JOINING_AGE = 0.55  # seconds
_TURN, _STEADY = 0.002, 3.0  # a camera is steady if no shift has been this share of its width for so long
_USUAL_STEP = 0.3  # seconds between searches, at most
_LONGEST_STEP = 0.5  # seconds for which one sighting can stand
_EDGE = 0.013  # a box this near the picture's edge, in its heights, is cut by it
_PART = 0.4  # a doubtful box that lies this far within a better one is a part of that person
_WRAP = 0.6  # a part, or a box that holds this much of a better one, may be a second box on one person


class Sighted(NamedTuple):
    """One search's boxes, their confidences, and their looks. If the scene `is_relit`, old looks are void."""

    boxes: np.ndarray
    confidence: np.ndarray
    looks: np.ndarray
    is_relit: bool = False

    def only(self, wanted: np.ndarray) -> Sighted:
        return Sighted(self.boxes[wanted], self.confidence[wanted], self.looks[wanted], self.is_relit)


class Tracker:
    """`people` are asked for some time behind `update`. The longer that is, the better they are.

    A `shift` is how far the scene has moved in the picture since the first frame, as the camera turned.
    """

    def __init__(self, threshold: float, min_height: float) -> None:
        self._threshold, self._least_size = threshold, _SMALLEST * min_height
        self._tracks: list[Track] = []
        self._time = self._before = self._asked = -math.inf  # of the last two updates, and the last `people`
        self._last_id, self._shift, self._turned = 0, np.zeros(2), -math.inf

    def update(self, time: float, sighted: Sighted, size: tuple[int, int], shift: np.ndarray) -> None:
        sighted = sighted.only(sighted.confidence >= _WEAKEST * self._threshold)
        step = 0.1 if self._time == -math.inf else min(time - self._time, _LONGEST_STEP)
        self._before, self._time, (boxes, confidence, looks, is_relit) = self._time, time, sighted
        if math.dist(shift, self._shift) > _TURN * size[0]:
            self._turned = time
        self._shift = shift
        self._tracks = [track for track in self._tracks if self._is_kept(track)]
        for track in self._tracks if is_relit else ():
            track.look[:] = 0
        if not len(boxes):
            return
        pairs = self._matched(sighted, size, shift)
        sightings = _as_sightings(time, boxes, confidence, size, shift)
        clearness, is_part, is_second = _overlaps(boxes, confidence)
        matched = {number for _, number in pairs}
        for number, value in enumerate(confidence.tolist()):
            if number not in matched and value >= self._threshold * (1 if is_part[number] else _START):
                self._tracks.append(Track(time))
                pairs.append((self._tracks[-1], number))
        weighted = looks * (step * clearness)[:, None]
        for track, number in pairs:
            track.add(sightings[number], weighted[number], step, self._pace, self._asked)
            self._weigh(track, confidence.item(number), step, is_second.item(number))
        self._join(size, shift)

    def people(self, time: float, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Whole people's boxes, their confidences and their ids, best first. Times must not go back."""
        self._asked, rows, ids = time, np.empty((len(self._tracks), 5)), list[int]()
        for track in self._tracks:
            if track.place(time, shift, rows[len(ids)]):
                if not track.id:
                    track.id = self._last_id = self._last_id + 1
                ids.append(track.id)
        order = (-rows[: len(ids), 4]).argsort(kind="stable")
        return rows[order, :4], rows[order, 4], np.array(ids, int)[order]

    @property
    def _pace(self) -> float:
        """How many times further apart than usual the frames are, and at least 1."""
        return max((self._time - self._before) / _USUAL_STEP, 1.0) if self._before > -math.inf else 1.0

    def _is_kept(self, track: Track) -> bool:
        if not track.is_confirmed:
            return self._before - track.seen <= _PATIENCE_UNCONFIRMED
        return self._time - track.shown_until < LONGEST_ABSENCE or self._asked < track.shown_until

    def _matched(self, sighted: Sighted, size: tuple[int, int], shift: np.ndarray) -> list[tuple[Track, int]]:
        tracks = [track for track in self._tracks if self._before - track.seen <= _PATIENCE]
        if not tracks:
            return []
        states = np.array([track.state for track in tracks])
        histories = np.array(
            [(self._time - each.seen, each.seen - each.born, each.is_confirmed) for each in tracks], float
        )
        boxes, confidence, looks, _ = sighted
        unlike = unlikeness(np.array([track.look for track in tracks]), looks)
        costs = sighting_costs(states, histories, boxes, confidence, unlike, shift, size, self._pace)
        return [(tracks[row], column) for row, column in matches(costs)]

    def _weigh(self, track: Track, confidence: float, step: float, is_second: bool) -> None:
        bar = self._threshold * (1 if is_second else _BAR)
        track.evidence = max(track.evidence + (confidence - bar) * step, 0)
        track.peak = max(track.peak, confidence)
        is_sure = track.evidence >= _EVIDENCE * self._threshold and track.peak >= self._threshold
        if is_sure and not track.is_confirmed:
            track.is_confirmed = max(track.state.item(WIDTH), track.state.item(HEIGHT)) >= self._least_size
        if confidence >= _ENDS * self._threshold:
            track.shown_from = min(track.shown_from, self._time - step / 2)
            track.shown_until = self._time + step / 2

    def _join(self, size: tuple[int, int], shift: np.ndarray) -> None:
        """A track that has not been given out yet may turn out to be a lost one's."""
        confirmed = [track for track in self._tracks if track.is_confirmed]
        new = [track for track in confirmed if not track.id and track.seen - track.born >= _JOINING_AGE]
        lost = [track for track in confirmed if self._time - track.seen > _JOINING_AGE]
        if not new or not lost:
            return
        costs = joining_costs(
            np.array([track.state for track in lost]),
            np.array([state_at(track.path, 0, PREDICTING) for track in new]),
            np.array([[later.born - earlier.seen for later in new] for earlier in lost], float),
            unlikeness(np.array([track.look for track in lost]), np.array([track.look for track in new])),
            shift,
            size,
            self._time - self._turned > _STEADY,
        )
        for row, column in matches(costs):
            if lost[row] in self._tracks and new[column] in self._tracks:
                new[column].carry_on(lost[row])
                self._tracks.remove(lost[row])


@kernel
def _as_sightings(
    time: float, boxes: np.ndarray, confidence: np.ndarray, size: tuple[int, int], shift: np.ndarray
) -> np.ndarray:
    sightings = np.empty((len(boxes), SIGHTING))
    for i, (box, row) in enumerate(zip(boxes, sightings)):  # noqa: B905 (Numba has no `strict`)
        row[TIME], row[CONFIDENCE], near = time, confidence[i], _EDGE * (box[3] - box[1]) + 1
        for side in range(4):
            row[BOX + side] = box[side] - shift[side % 2]
            row[CUT + side] = box[side] <= near if side < 2 else box[side] >= size[side % 2] - near
    return sightings


@kernel
def _overlaps(boxes: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each box: how clear a view it gives; whether it is a part; and whether it may be a second box."""
    count = len(boxes)
    clearness, is_part, is_second = np.empty(count), np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    for i in range(count):
        hidden = 0.0
        for j in range(count):
            _, inside, holds = overlap(boxes[i], boxes[j])
            if confidence[j] > confidence[i]:
                is_part[i] |= inside > _PART
                is_second[i] |= inside > _PART or holds > _WRAP
            if i != j and confidence[j] > 0.5:
                hidden = max(hidden, inside)
        clearness[i] = confidence[i] * (1.02 - hidden) ** 2
    return clearness, is_part, is_second
