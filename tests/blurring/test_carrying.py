import numpy as np
import pytest

from detector.blurring.carrying import Found, carried
from detector.boxes import share_inside
from detector.io.frames import Frame

NONE = np.empty((0, 4))


def walker(time):
    return np.array([100 + 60 * time, 50 - 10 * time, 130 + 60 * time, 130 - 10 * time])


def frames(times, tracked=lambda time: False, stray=lambda time: False, faint=NONE):
    for number, time in enumerate(times):
        frame = Frame(np.empty((0, 0, 3)), number, time, "")
        tracks = {7: walker(time)} if tracked(time) else {}
        yield Found(frame, tracks, NONE, walker(time)[None] if stray(time) else NONE, faint)


@pytest.mark.parametrize("rate", [5, 30, 120])
def test_a_walker_is_covered_before_and_after_the_track_at_any_rate(rate):
    times = (np.arange(5 * rate) / rate).tolist()
    results = list(carried(frames(times, tracked=lambda time: 2 <= time <= 3)))
    assert [frame.time for frame, _ in results] == times
    for frame, boxes in results:
        if 1.5 <= frame.time <= 3.5:
            assert share_inside(walker(frame.time)[None], boxes) > 0.999
        assert len(boxes) == (1.5 <= frame.time <= 3.5)


def test_faint_boxes_count_only_where_and_when_a_track_starts():
    here, elsewhere = walker(3) + 2, walker(3) + 200
    results = list(
        carried(frames(np.arange(30) / 10 + 0.5, lambda time: time >= 3, faint=np.array([here, elsewhere])))
    )
    assert [frame.number for frame, boxes in results if here.tolist() in boxes.tolist()] == list(
        range(10, 25)
    )
    assert not any(elsewhere.tolist() in boxes.tolist() for _, boxes in results)


def test_one_stray_box_is_held_either_side():
    results = carried(frames(np.arange(20) / 10, stray=lambda time: time == 1))
    assert [frame.number for frame, boxes in results if len(boxes)] == [8, 9, 10, 11, 12]


@pytest.mark.parametrize(("rate", "most"), [(25, 40), (10**6, 130)])
def test_few_frames_wait_in_memory(rate, most):
    source = frames(np.arange(1000) / rate, tracked=lambda time: True)
    next(carried(source))
    assert next(source).frame.number <= most
