"""What every format's reader gives: one sheet of boxes for each image, as the file has them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple


class Box(NamedTuple):
    """`corners` are x1, y1, x2, y2, with NaN for what is no number; `where` finds the box in its file."""

    name: str
    corners: tuple[float, ...]
    where: str
    ignore: bool = False


@dataclass
class Sheet:
    """One image's labels.

    `names` are what the image may be called, likeliest first. With `frame` (from 0) they name a video; with
    `frame` and no names, the sequence that lies beside the file. `size` is the (width, height) that the boxes
    were drawn on, if the file says. `relative` boxes are in shares of the image's size.
    """

    file: Path
    names: list[str]
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] = (math.nan, math.nan)
    frame: int | None = None
    relative: bool = False


def number(value: Any) -> float:
    """NaN if it is none. A decimal comma is read as a point."""
    try:
        return float(str(value).replace(",", "."))
    except ValueError:
        return math.nan


def is_set(flag: Any) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def from_corners(values: Iterable[Any]) -> tuple[float, ...]:
    corners = tuple(map(number, values))
    return corners if len(corners) == 4 else (math.nan,) * 4


def from_xywh(values: Iterable[Any]) -> tuple[float, ...]:
    x, y, width, height = from_corners(values)
    return x, y, x + width, y + height


def from_outline(coordinates: Iterable[Any]) -> tuple[float, ...]:
    """The box around the points x, y, x, y, …"""
    values = list(map(number, coordinates))
    if not values or len(values) % 2 or any(map(math.isnan, values)):
        return (math.nan,) * 4
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])
