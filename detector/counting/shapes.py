"""Lines and zones. A point is the complex number x + iy, in pixels, which keeps the geometry short."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from detector.errors import InputError

type Edge = tuple[complex, complex]  # its start, and the step to its end

_LONGEST_NAME = 40  # it becomes part of a clip's file name
_MOST_CORNERS, _FARTHEST = 200, 1e6


class Shape:
    """`points` are x, y, x, y... or pairs. A `source`, by the name of its outputs, limits it to that."""

    kind: ClassVar[str]
    _form: ClassVar[str]

    def __init__(self, name: str, points: Sequence[Any] | np.ndarray, source: str | None = None) -> None:
        self.name, self.source = name, source
        if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()) or re.search("[=@]", name):
            raise InputError(
                f"a {self.kind}'s name is 1 to {_LONGEST_NAME} characters without = or @, not {name!r}"
            )
        try:
            numbers = np.array(points, float).reshape(-1, 2)
        except TypeError, ValueError:
            raise self._refusal(f"needs {self._form}") from None
        if not (np.abs(numbers) < _FARTHEST).all():
            raise self._refusal(f"needs {self._form}")
        if len(numbers) > 1 and 0 < np.abs(numbers).max() <= 1:
            raise self._refusal("must be in pixels, not in shares of the frame")
        self.points = self._checked([complex(x, y) for x, y in numbers.tolist()])
        self._edges = _edges(self.points)

    @classmethod
    def parse(cls, text: str, default_name: str) -> Self:
        """From NAME=X1,Y1,X2,Y2..., or NAME@SOURCE=..., or the numbers alone."""
        has_colon_for_sign = "=" not in text and text.lstrip()[:1].isalpha()
        title, _, numbers = text.rpartition(":" if has_colon_for_sign else "=")
        numbers = re.sub(r"\)\s*->?\s*\(", ",", numbers)  # (1,2)-(30,40)
        name, _, source = title.partition("@")
        return cls(
            name.strip() or default_name, re.findall(r"[^\s,;()\[\]]+", numbers), source.strip() or None
        )

    @property
    def pairs(self) -> list[list[float]]:
        return [[point.real, point.imag] for point in self.points]

    def distance(self, point: complex) -> float:
        """To the nearest edge."""
        nearest = _FARTHEST
        for start, along in self._edges:
            share = min(max(((point - start) / along).real, 0), 1)
            nearest = min(nearest, abs(point - start - share * along))
        return nearest

    def check_within(self, width: int, height: int) -> None:
        frame = Zone("frame", [-0.5, -0.5, width + 0.5, height + 0.5])
        meets = any(_meeting(edge, side) for edge in self._edges for side in frame._edges)
        if not (meets or frame.contains(self.points[0]) or self.contains(0j)):
            raise self._refusal(f"lies outside this {width} × {height} px video")

    def contains(self, point: complex) -> bool:
        return False

    def _checked(self, points: list[complex]) -> list[complex]:
        raise NotImplementedError

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"the {self.kind} {self.name!r} {fault}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, {self.pairs}, {self.source!r})"


class Line(Shape):
    """Its `directions` are named as they look in the picture, whichever end is given first."""

    kind, _form = "line", "two different points, as X1,Y1,X2,Y2 in pixels"

    def __init__(self, name: str, points: Sequence[Any] | np.ndarray, source: str | None = None) -> None:
        super().__init__(name, points, source)
        start, along = self._edges[0]
        is_upright = abs(along.imag) >= abs(along.real)
        self.directions = ("leftward", "rightward") if is_upright else ("upward", "downward")
        # Turned so that the second direction leads to its positive side.
        self._edges = [
            (start, along) if (-along.imag if is_upright else along.real) > 0 else (start + along, -along)
        ]

    def passage(self, before: complex, after: complex) -> tuple[int, float] | None:
        """If this step crosses it: -1 or 1 for the first or second direction, and the share of the step."""
        return _passage(*self._edges[0], before, after)

    def _checked(self, points: list[complex]) -> list[complex]:
        if len(points) != 2 or points[0] == points[1]:
            raise self._refusal(f"needs {self._form}")
        return points


class Zone(Shape):
    """A polygon, or a rectangle by two opposite corners."""

    kind, _form = (
        "zone",
        f"3 to {_MOST_CORNERS} corners, as X1,Y1,X2,Y2,X3,Y3... in pixels, or 2 for a rectangle",
    )

    def contains(self, point: complex) -> bool:
        """By whether a ray to the right meets an odd number of edges."""
        is_inside, x, y = False, point.real, point.imag
        for start, end in zip(self.points, self.points[1:] + self.points[:1], strict=True):
            if (start.imag > y) != (end.imag > y):
                is_inside ^= x < start.real + (y - start.imag) / (end - start).imag * (end - start).real
        return is_inside

    def _checked(self, points: list[complex]) -> list[complex]:
        if len(points) == 2:
            first, last = points
            points = [first, complex(last.real, first.imag), last, complex(first.real, last.imag)]
        points = [point for place, point in enumerate(points) if point != points[place - 1]]
        if not 3 <= len(points) <= _MOST_CORNERS:
            raise self._refusal(f"needs {self._form}")
        if any(_cross_midway(*pair) for pair in itertools.combinations(_edges(points), 2)):
            raise self._refusal("crosses itself; give its corners in order around it")
        if abs(sum((start.conjugate() * along).imag for start, along in _edges(points))) < 1:
            raise self._refusal("has no area")
        return points


def check_names(shapes: Sequence[Shape]) -> None:
    for one, other in itertools.combinations(shapes, 2):
        share_a_source = one.source == other.source or None in (one.source, other.source)
        if share_a_source and one.name.casefold() == other.name.casefold():
            raise InputError(f"two lines or zones are called {other.name!r}; give each its own name")


def check_sources(shapes: Sequence[Shape], stems: Sequence[str]) -> None:
    for shape in shapes:
        if shape.source is not None and shape.source not in stems:
            known = ", ".join(stems[:5]) + "..." * (len(stems) > 5)
            raise InputError(
                f"the {shape.kind} {shape.name!r} is for {shape.source!r}; the sources are {known}"
            )


def shapes_for(shapes: Sequence[Shape], stem: str) -> list[Shape]:
    return [shape for shape in shapes if shape.source in (None, stem)]


def _edges(points: list[complex]) -> list[Edge]:
    corners = points if len(points) == 2 else [*points, points[0]]
    return [(start, end - start) for start, end in itertools.pairwise(corners)]


def _passage(start: complex, along: complex, before: complex, after: complex) -> tuple[int, float] | None:
    # Along the edge from 0 to 1, and across it. Multiplying first keeps a point on the edge exactly on it.
    here, there = ((point - start) * along.conjugate() / abs(along) ** 2 for point in (before, after))
    if (here.imag > 0) == (there.imag > 0):
        return None
    share = here.imag / (here.imag - there.imag)
    return (1 if there.imag > 0 else -1, share) if 0 <= (here + share * (there - here)).real <= 1 else None


def _meeting(edge: Edge, other: Edge) -> tuple[int, float] | None:
    return _passage(*edge, other[0], other[0] + other[1])


def _cross_midway(edge: Edge, other: Edge) -> bool:
    passages = _meeting(edge, other), _meeting(other, edge)
    return all(passage and 1e-9 < passage[1] < 1 - 1e-9 for passage in passages)
