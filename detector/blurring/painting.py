"""Painting over boxes."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from detector.boxes import clipped, heights, widths

type Patch = tuple[slice, slice]

GREY = 128
_CELL = 8  # pixels, in the finest map of a smudge's colours
_BLOCKS = 6  # along the longer side of a mosaic


def painted(image: np.ndarray, boxes: np.ndarray, style: str) -> np.ndarray:
    """A copy of the image, in which every pixel that a box touches is painted over."""
    whole = np.c_[np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]
    whole = clipped(whole, image.shape[1], image.shape[0]).astype(int)
    whole = whole[(widths(whole) > 0) & (heights(whole) > 0)]
    result = image.copy()
    if len(whole):
        STYLES[style](result, [np.s_[top:bottom, left:right] for left, top, right, bottom in whole.tolist()])
    return result


def _solid(image: np.ndarray, patches: Sequence[Patch]) -> None:
    for patch in patches:
        image[patch] = GREY


def _smudge(image: np.ndarray, patches: Sequence[Patch]) -> None:
    """The colours around the patches run into them. They are wiped first, so nothing of theirs can show."""
    is_kept = np.full(image.shape[:2], 255, np.uint8)
    for patch in patches:
        image[patch] = is_kept[patch] = 0
    height, width = is_kept.shape
    cells = max(width // _CELL, 1), max(height // _CELL, 1)
    in_whole_cells = np.s_[: cells[1] * _CELL, : cells[0] * _CELL]  # which OpenCV averages much faster
    sums, weights = (
        cv2.resize(each[in_whole_cells], cells, interpolation=cv2.INTER_AREA).astype(np.float32)
        for each in (image, is_kept)
    )
    colours = cv2.convertScaleAbs(_filled(sums, weights / 255))
    cv2.copyTo(cv2.resize(colours, (width, height)), ~is_kept, image)


def _filled(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Pull-push (Gortler et al. 1996): what a cell lacks of its weight of 1 comes from a coarser map."""
    coarser: np.ndarray | int = GREY
    if weights.size > 1:
        coarse_weights = cv2.pyrDown(weights)
        gain = 1 / np.maximum(coarse_weights, 0.25)  # a quarter of a cell says enough about its colour
        coarser = cv2.pyrUp(
            _filled(cv2.pyrDown(sums) * gain[..., None], coarse_weights * gain), dstsize=weights.shape[::-1]
        )
    return sums + (1 - weights)[..., None] * coarser


def _mosaic(image: np.ndarray, patches: Sequence[Patch]) -> None:
    for patch in patches:
        size = image[patch].shape[1::-1]
        blocks = [max(round(_BLOCKS * side / max(size)), 1) for side in size]
        means = cv2.resize(image[patch], blocks, interpolation=cv2.INTER_AREA)
        image[patch] = cv2.resize(means, size, interpolation=cv2.INTER_NEAREST)


STYLES: frozendict[str, Callable[[np.ndarray, Sequence[Patch]], None]] = frozendict(
    smudge=_smudge, solid=_solid, mosaic=_mosaic
)
