"""Tracking the rest of a video that an interrupted run began, under that run's ids."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np

from detector.boxes import iou
from detector.detection.detections import Detections
from detector.detection.job import people_of
from detector.detection.pipeline import Observation
from detector.io.journal import Entry
from detector.io.sources import Footage

_RUN_UP_SECONDS = 5.0  # tracked again before the cut, to learn who is who
_HALF_LIFE_SECONDS = 0.5  # of a frame's say in that: where two tracks differ, the one at the cut counts
_SAME_PERSON_IOU = 0.5


def resumed(
    follow: Callable[[Footage], Generator[Observation]], footage: Footage, known: Mapping[int, Entry]
) -> Generator[Observation]:
    """The `known` frames with their people, and then the rest as `follow` tracks them."""
    frames, cut, highest_id = iter(footage.frames), known[max(known)], 0

    def remembered(number: int) -> Detections:
        nonlocal highest_id
        people = people_of(entry := known[number])
        highest_id = max([highest_id, *(entry.id or ())])
        return people

    for frame in frames:
        if frame.time >= cut.time - _RUN_UP_SECONDS or frame.number not in known:
            break
        yield Observation(frame, remembered(frame.number), True)
    else:
        return
    votes = defaultdict[tuple[int, int], float](float)
    old_ids: dict[int, int] | None = None
    with closing(follow(replace(footage, frames=itertools.chain([frame], frames)))) as observations:
        for seen in observations:
            assert seen.people.id is not None
            if seen.frame.number in known:
                before = remembered(seen.frame.number)
                assert before.id is not None
                overlaps = iou(seen.people.xyxy, before.xyxy)
                weight = 0.5 ** ((cut.time - seen.frame.time) / _HALF_LIFE_SECONDS)
                for new, old in np.argwhere(overlaps >= _SAME_PERSON_IOU):
                    votes[int(seen.people.id[new]), int(before.id[old])] += weight * overlaps[new, old]
                yield replace(seen, people=before)
                continue
            old_ids = _matched(votes) if old_ids is None else old_ids
            for number in seen.people.id.tolist():
                if number not in old_ids:
                    highest_id = old_ids[number] = highest_id + 1
            ids = np.array([old_ids[number] for number in seen.people.id.tolist()], int)
            yield replace(seen, people=replace(seen.people, id=ids))


def _matched(votes: dict[tuple[int, int], float]) -> dict[int, int]:
    old_ids: dict[int, int] = {}
    for new, old in sorted(votes, key=votes.__getitem__, reverse=True):
        if new not in old_ids and old not in old_ids.values():
            old_ids[new] = old
    return old_ids
