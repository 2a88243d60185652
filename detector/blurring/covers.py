"""From people's boxes to the covers that are painted."""

import numpy as np

from detector.blurring.options import BlurOptions
from detector.boxes import heights, longer_sides
from detector.detection.regions import as_regions
from detector.errors import InputError
from detector.io.frames import Frame, display_stretch

_BELOW = 1 / 3  # of the padding: feet give little away


def covers_of(people: np.ndarray, frame: Frame, options: BlurOptions) -> np.ndarray:
    """The people's boxes with their padding, and the regions that are always hidden."""
    regions, (width, height) = as_regions(options.also), frame.size
    if not (regions[:, :2] < (width, height)).all():
        raise InputError(f"`also` lies outside this {width} × {height} px picture")
    stretch = display_stretch(frame)
    shown = people * stretch
    across, above = longer_sides(shown), heights(shown)  # someone who lies down has their head at one side
    margins = options.padding * np.c_[-across, -above, across, _BELOW * above] / stretch
    return np.concatenate([people + margins, regions])
