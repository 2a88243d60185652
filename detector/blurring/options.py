"""The settings of blurring."""

import os
from dataclasses import dataclass, replace
from functools import cached_property

from detector.blurring.painting import STYLES
from detector.detection.detector import Detector
from detector.detection.regions import Regions, as_regions
from detector.errors import InputError
from detector.search.dense.search import DenseSearch
from detector.search.model import Model

_DOUBTFUL = -2.25, 0.0  # log-odds


@dataclass(frozen=True, kw_only=True)
class BlurOptions:
    """Each default errs towards hiding.

    `padding` is added around each person, as a share of their height. `also` is a box, or several, to hide
    in every picture. With `numbered`, the files are called 1, 2, 3 and so on, whatever their sources were.
    """

    out: str | os.PathLike[str] | None = None
    style: str = "smudge"
    padding: float = 0.12
    also: Regions | None = None
    mute: bool = False
    numbered: bool = False
    model: str | os.PathLike[str] | Model | None = None
    min_height: float = 25
    threshold: float = 0.3
    threads: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        if self.style not in STYLES:
            raise InputError(f"`style` takes {', '.join(STYLES)}, not {self.style}")
        if not 0 <= self.padding <= 1:
            raise InputError(f"`padding` is a share of a person's height, from 0 to 1, not {self.padding:g}")
        as_regions(self.also, "also")

    @cached_property
    def detector(self) -> Detector:
        detect = Detector.load(
            self.model, min_height=self.min_height, threshold=self.threshold, threads=self.threads
        )
        return replace(detect, model=_wary(detect.model))


def _wary(model: Model) -> Model:
    """A second look may rule out someone who is mostly hidden. So here no likely box gets one."""
    if not isinstance(search := model.search, DenseSearch):
        return model
    return replace(model, search=search.with_looks(band=_DOUBTFUL))
