"""The parts of a picture in which people are wanted."""

from collections.abc import Sequence

import numpy as np

from detector.boxes import clipped
from detector.errors import InputError
from detector.search.masks import mask_of

# Left, top, right and bottom in pixels, or several such.
type Regions = Sequence[float] | Sequence[Sequence[float]] | np.ndarray


def as_regions(region: Regions | None, setting: str = "region") -> np.ndarray:
    """As (n, 4) boxes. None at all stands for the whole picture."""
    try:
        boxes = np.array(() if region is None else region, float, ndmin=2)
    except TypeError, ValueError:
        boxes = np.zeros((1, 4))
    if boxes.size and not (
        boxes.shape[1:] == (4,) and ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:])).all()
    ):
        raise InputError(
            f"`{setting}` is left,top,right,bottom in pixels, with left < right and top < bottom"
        )
    return boxes.reshape(-1, 4)


def region_mask(regions: np.ndarray, height: int, width: int) -> np.ndarray | None:
    """Where a search of a picture of this size must look; None for everywhere."""
    if not len(regions):
        return None
    if not (regions[:, :2] < (width, height)).all(axis=1).any():
        raise InputError(f"`region` lies outside this {width} × {height} px picture")
    return mask_of(clipped(regions, width, height), height, width)


def within(points: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Which of the (n, 2) points lie in any region."""
    return ((points[:, None] >= regions[:, :2]) & (points[:, None] < regions[:, 2:])).all(axis=2).any(axis=1)
