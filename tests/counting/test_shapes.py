import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.counting.shapes import Line, Zone, check_names
from detector.errors import InputError

NOTCHED = [[10, 10], [90, 20], [80, 90], [50, 40], [20, 80]]


@given(st.integers(0, 100), st.integers(0, 100))
def test_a_zone_s_geometry_is_opencv_s(x, y):
    zone, point = Zone("a", NOTCHED), complex(x + 0.25, y + 0.125)
    expected = cv2.pointPolygonTest(np.float32(NOTCHED), (point.real, point.imag), True)
    assert zone.distance(point) * (1 if zone.contains(point) else -1) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "door=1,2,30,40",
        " door = 1, 2, 30, 40 ",
        "door=(1,2),(30,40)",
        "door=1 2;30.0 40",
        "1,2,30,40",
        "door: 1,2,30,40",
        "door=(1,2)-(30,40)",
        "(1,2) -> (30,40)",
    ],
)
def test_a_line_as_people_type_it(text):
    line = Line.parse(text, "door")
    assert (line.name, line.pairs, line.source) == ("door", [[1, 2], [30, 40]], None)


def test_two_corners_make_a_rectangle_and_a_closing_corner_is_dropped():
    assert Zone.parse("a@cam=0,0,4,2", "").pairs == [[0, 0], [4, 0], [4, 2], [0, 2]]
    assert len(Zone("a", [*NOTCHED, NOTCHED[0]]).points) == 5


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        (Line, "a=1,2,3", "two different points"),
        (Line, "a=5,5,5,5", "two different points"),
        (Line, "a=1,2,x,4", "two different points"),
        (Line, "a=1,2,nan,4", "two different points"),
        (Line, "a=", "two different points"),
        (Line, "a=0.5,0,0.5,1", "in pixels, not in shares"),
        (Line, "a\nb=1,2,3,4", "name"),
        (Zone, "a=0,0,10,0,0,10,10,10", "crosses itself"),
        (Zone, "a=0,0,5,5,10,10", "no area"),
        (Zone, "a=0,0,0,9", "corners"),
    ],
)
def test_a_bad_shape_is_named(kind, text, cause):
    with pytest.raises(InputError, match=cause):
        kind.parse(text, "")


def test_a_shape_must_meet_the_frame():
    for shape in (Line("a", [-50, 50, 500, 60]), Line("a", [0, 0, 0, 100]), Zone("a", [-9, -9, 999, 999])):
        shape.check_within(160, 120)
    for shape in (Line("a", [170, 0, 170, 100]), Line("a", [-50, 20, 20, -50]), Zone("a", [0, 130, 90, 200])):
        with pytest.raises(InputError, match="outside this 160 × 120"):
            shape.check_within(160, 120)


def test_only_different_sources_may_share_a_name():
    check_names([Line("a", [0, 0, 5, 5], "one"), Line("a", [0, 0, 5, 5], "two")])
    with pytest.raises(InputError, match="own name"):
        check_names([Line("a", [0, 0, 5, 5], "one"), Zone("A", [0, 0, 5, 5])])
