"""What blurring did."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Blurred(NamedTuple):
    """A finished file. `frames` is 0 for an image. `left_out` are the parts of `source` that it lacks.

    It `is_untouched` if nothing in it was hidden.
    """

    source: Path
    path: Path
    frames: int
    is_untouched: bool
    left_out: list[str]


@dataclass
class BlurSummary:
    """`folder` is None if nothing was written. The files `passed_over` are no images or videos by name."""

    folder: Path | None = None
    files: list[Blurred] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    interrupted: bool = False
