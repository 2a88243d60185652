"""A step that keeps people hidden for a moment before they are found, and after they are lost."""

from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from detector.boxes import iou
from detector.io.frames import Frame

# In seconds.
CARRY = 0.5  # a track goes on at its speed, before its start and after its end
HOLD = 0.2  # a box that belongs to no track stays where it is
REACH = 1.5  # a faint box counts if it lies where a track starts or ends
_SPEED_SPAN = 0.4
_SLACK = 0.001  # for rounded times

_SAME_PLACE = 0.3  # IoU
_MAX_HELD = 128  # frames in memory, which a wrong or very high rate could fill


class Found(NamedTuple):
    """A frame's `tracks` by id, and its detections: `followed` by one of those, `strays`, and `faint`."""

    frame: Frame
    tracks: dict[int, np.ndarray]
    followed: np.ndarray
    strays: np.ndarray
    faint: np.ndarray


class _Place(NamedTuple):
    time: float
    box: np.ndarray


def carried(frames: Iterator[Found]) -> Generator[tuple[Frame, np.ndarray]]:
    """Each frame with its own boxes and those carried from its neighbours.

    They are carried over cuts too: a cut that was only imagined would leave someone bare.
    """
    waiting: deque[Found] = deque()
    paths: dict[int, deque[_Place]] = defaultdict(deque)
    strays: deque[_Place] = deque()

    def first() -> tuple[Frame, np.ndarray]:
        frame, tracks, followed, _, faint = waiting.popleft()
        boxes, ends = [followed, *tracks.values()], []
        boxes += [box for time, box in strays if abs(time - frame.time) <= HOLD + _SLACK]
        for number, path in list(paths.items()):
            if number not in tracks:
                later = [place for place in path if place.time > frame.time]
                earlier = [place for place in reversed(path) if place.time < frame.time]
                for places in filter(None, (later, earlier)):
                    boxes += _swept(places, frame.time)
                    if abs(places[0].time - frame.time) <= REACH + _SLACK:
                        ends.append(places[0].box)
            _forget(path, frame.time)
            if not path:
                del paths[number]
        _forget(strays, frame.time)
        is_at_an_end = iou(faint, np.reshape(ends, (-1, 4))).max(axis=1, initial=0) > _SAME_PLACE
        return frame, np.vstack([*boxes, faint[is_at_an_end]])

    for found in frames:
        waiting.append(found)
        strays.append(_Place(found.frame.time, found.strays))
        for number, box in found.tracks.items():
            paths[number].append(_Place(found.frame.time, box))
        while found.frame.time - waiting[0].frame.time > REACH or len(waiting) > _MAX_HELD:
            yield first()
    while waiting:
        yield first()


def _forget(places: deque[_Place], now: float) -> None:
    while places and places[0].time < now - REACH:
        places.popleft()


def _swept(places: Sequence[_Place], time: float) -> list[np.ndarray]:
    """One box around the nearest place, which is the first, and where its speed leads by `time`."""
    if abs(places[0].time - time) > CARRY + _SLACK:
        return []
    near = places[0]
    *_, far = (place for place in places if abs(place.time - near.time) <= _SPEED_SPAN + _SLACK)
    # Over a frame or two, a box's jitter would pass for speed.
    share = abs(time - near.time) / max(abs(near.time - far.time), _SPEED_SPAN / 2)
    moved = near.box + share * (near.box - far.box)
    return [np.r_[np.minimum(near.box, moved)[:2], np.maximum(near.box, moved)[2:]]]
