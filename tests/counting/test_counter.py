import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.counting.counter import Counter, sightings
from detector.counting.shapes import Line, Zone
from detector.counting.tally import Scene, Tally

DOOR, ROOM = Line("door", [200, 0, 200, 300]), Zone("room", [200, 0, 400, 300])


def walk(*stops, speed=10):
    """Feet along a path through these points, so many pixels a frame."""
    path = [complex(stops[0])]
    for stop in stops[1:]:
        path += np.linspace(path[-1], stop, max(int(abs(stop - path[-1]) / speed), 1) + 1)[1:].tolist()
    return [feet + 100j for feet in path]


def events_of(path, shapes, kinds=("crossed",), height=100.0):
    counter = Counter(shapes, 2)
    events = [e for n, feet in enumerate(path) for e in counter.update(n, n / 10, [(1, feet, height)])]
    return [event for event in events + counter.finish() if event.event in kinds]


@pytest.mark.parametrize(
    ("stops", "directions"),
    [
        ([100, 300], ["rightward"]),
        ([100, 300, 100], ["rightward", "leftward"]),
        ([100, *[215, 185] * 20, 300], ["rightward"]),  # dithers, and goes on
        ([100, *[215, 185] * 20, 100], []),  # and goes back
        ([100, *[215, 185] * 20, 210], ["rightward"]),  # and is lost just beyond it
        ([190, *[215, 185] * 20, 210], []),  # never leaves it
        ([100, 100 + 250j, 300 + 250j, 300], []),  # around its end
        ([100, 100 + 250j, 300 + 250j, 300, 100], ["leftward"]),
    ],
)
@pytest.mark.parametrize("line", [DOOR, Line("door", [200, 300, 200, 0])])
def test_crossings(stops, directions, line):
    assert [event.direction for event in events_of(walk(*stops), [line])] == directions


@pytest.mark.parametrize("points", [[0, 150, 300, 160], [300, 160, 0, 150]])
def test_a_flat_line_is_crossed_up_and_down(points):
    events = events_of(walk(100, 100 + 150j, 100), [Line("a", points)])
    assert [event.direction for event in events] == ["downward", "upward"]


@given(st.lists(st.integers(1, 399), min_size=2, max_size=30), st.sampled_from([3, 10, 400]))
def test_without_a_margin_every_change_of_side_is_an_event(stops, speed):
    path = [feet + 0.123 for feet in walk(*stops, speed=speed)]
    is_right = np.real(path) > 200
    changes = (np.flatnonzero(np.diff(is_right)) + 1).tolist()
    assert [event.frame for event in events_of(path, [DOOR], height=0)] == changes
    visits = events_of(path, [ROOM], ("entered", "left"), height=0)
    assert [event.frame for event in visits] == [0] * int(is_right[0]) + changes + [len(path) - 1] * int(
        is_right[-1]
    )


@given(st.lists(st.integers(150, 250), max_size=30), st.booleans())
def test_crossings_alternate_and_add_up_to_the_change_of_side(stops, ends_beyond):
    directions = [
        event.direction for event in events_of(walk(100, *stops, 300 if ends_beyond else 100), [DOOR])
    ]
    assert directions == (["rightward", "leftward"] * 30)[: len(directions)]
    assert len(directions) % 2 == ends_beyond


@pytest.mark.parametrize("speed", [2, 10, 70])
def test_a_visit_s_length_does_not_depend_on_the_frame_rate(speed):
    entered, left = events_of(walk(90, 510, speed=speed), [ROOM], ("entered", "left"))
    assert [entered.time, left.seconds] == pytest.approx([11 / speed, 20 / speed], abs=2e-3)


def test_dithering_on_a_zone_s_edge_is_one_visit_and_standing_just_inside_is_one_too():
    assert len(events_of(walk(100, 300, *[185, 215] * 20, 100), [ROOM], ("left",))) == 1
    [left] = events_of(walk(100, *[205] * 601, 100), [ROOM], ("left",))
    assert left.seconds == pytest.approx(60, abs=0.2)
    assert not events_of(walk(100, 203, 100), [ROOM], ("entered",))


def test_someone_hidden_for_a_moment_stays_and_someone_lost_leaves_when_last_seen():
    counter, inside = Counter([ROOM], 2), [(1, 300 + 100j, 100.0)]
    timeline = [(0, inside), (1, []), (1.9, inside), (3, [(2, 310 + 100j, 100.0)]), (4, [])]
    events = [(time, *e[1:4], e.occupancy) for time, seen in timeline for e in counter.update(0, time, seen)]
    assert [event for event in events if event[-1] is not None] == [
        (0, 0, 1, "entered", 1),
        (3, 3, 2, "entered", 1),
        (4, 1.9, 1, "left", 0),
    ]


def test_feet_below_the_frame_are_in_a_zone_that_reaches_its_edge():
    [(_, feet, height)] = sightings(np.array([1]), np.array([[280.0, 200, 320, 350]]), (400, 300))
    assert Zone("a", [200, 0, 399, 299]).contains(feet) and height == 150


def test_the_summary_agrees_with_counting_each_frame():
    rng, tally = np.random.default_rng(0), Tally(Scene("a", "a", (600, 300)), [DOOR, ROOM])
    starts, speeds = rng.integers(0, 500, 25), rng.uniform(4, 9, 25)
    in_view, in_room = [], []
    for frame in range(700):
        seen = [(n, complex(x, 100), 100.0) for n, x in enumerate((frame - starts) * speeds) if 0 <= x < 600]
        tally.update(frame, frame / 10, seen)
        in_view.append(len(seen))
        in_room.append(sum(200 < feet.real < 400 for _, feet, _ in seen))
        if frame == 350:
            tally.summary()  # which must not disturb it
    summary = tally.summary()
    room, door = summary["zones"]["room"], summary["lines"]["door"]
    assert (summary["people"], summary["most_at_once"], summary["step"]) == (25, max(in_view), 0.5)
    assert room["most_at_once"] == max(in_room)
    assert room["occupancy"] == pytest.approx(np.reshape(in_room, (-1, 5)).mean(axis=1), abs=0.45)
    assert room["each_visit"]["seconds"] == pytest.approx(20 / speeds[room["each_visit"]["id"]], abs=2e-3)
    assert door["directions"] == {"leftward": 0, "rightward": 25}
    times = (starts + 200 / speeds) / 10
    assert door["over_time"]["rightward"] == np.bincount((times * 2).astype(int), minlength=140).tolist()


def test_memory_grows_only_by_a_few_numbers_for_each_person():
    tally, held = Tally(Scene("a", "a", (600, 300)), [DOOR, ROOM]), []
    for frame in range(12_000):
        if frame == 6000:
            tracemalloc.start()
        tally.update(frame, frame, [(frame // 3, complex(100 + 200 * (frame % 3), 100), 100.0)])
        if frame in (9000, 11_999):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 200 * 1000
