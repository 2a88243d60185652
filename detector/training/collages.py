"""Scenes put together from crops, for data that has no labelled frames.

A scan's commonest false alarms are a pair of legs, and clutter of a size or at a place that no crop shows. A
collage has both, and is searched like any labelled frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from detector.features.window import CROP_PERSON, CROP_SHAPE
from detector.training.augment import log_uniform
from detector.training.scenes import Kind, Scene, of_kind

SIZE = 640, 480
_PIECES = 120  # of clutter
_SCALES = 0.5, 3.0  # of a crop
_TURNED = 0.25  # share of the clutter that lies on its side
_FEATHER = 8  # pixels at a crop's edge over which a person's fades in, so that no seam gives them away
# A person's crop often shows their companions too, without a label.
_BESIDE = np.array([[-24.0, 0, 18, 128], [46, 0, 88, 128]])


class Piece(NamedTuple):
    crop: np.ndarray
    left: int
    top: int
    width: int
    height: int
    turned: bool = False  # on its side
    fades: bool = False


@dataclass(frozen=True, eq=False)
class Collage(Scene):
    """Its pieces are pasted in order on its `source` when it is read, so it takes little memory till then."""

    pieces: tuple[Piece, ...] = ()

    def read(self) -> np.ndarray:
        image = _resized(super().read(), SIZE)
        for crop, left, top, width, height, turned, fades in self.pieces:
            under = image[max(top, 0) : top + height, max(left, 0) : left + width]
            shown = np.s_[max(-top, 0) : SIZE[1] - top, max(-left, 0) : SIZE[0] - left]
            over = _resized(cv2.transpose(crop) if turned else crop, (width, height))[shown]
            if fades:
                opacity = _resized(_OPACITY, (width, height))[shown]
                over = cv2.blendLinear(over, under, opacity, 1 - opacity)
            under[:] = over
        return image


def _ramp(length: int) -> np.ndarray:
    return (np.minimum(np.arange(length), np.arange(length)[::-1]) / _FEATHER).clip(max=1).astype(np.float32)


_OPACITY = np.outer(*map(_ramp, CROP_SHAPE))


def _resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def collages(scenes: Sequence[Scene], count: int, rng: np.random.Generator) -> list[Scene]:
    """That many, from the crops and backgrounds among `scenes`. None if there are labelled frames."""
    crops = of_kind(scenes, Kind.CROP)
    people, clutter = ([crop for crop in crops if len(crop.people) == n] for n in (1, 0))
    backdrops = clutter or of_kind(scenes, Kind.BACKGROUND)
    if not people or not backdrops or any(len(frame.people) for frame in of_kind(scenes, Kind.FRAME)):
        return []

    def collage() -> Collage:
        figures = _in_a_row(people, rng)
        pieces = *(_scattered(clutter, rng) if clutter else ()), *figures
        backdrop = backdrops[rng.integers(len(backdrops))].source
        return Collage(Kind.FRAME, backdrop, _placed(CROP_PERSON, figures), _placed(_BESIDE, figures), pieces)

    return [collage() for _ in range(count)]


def _scattered(crops: Sequence[Scene], rng: np.random.Generator) -> list[Piece]:
    """Small pieces lie on large ones. Each octave of sizes covers as much as any other, as in real scenes."""
    low, high = _SCALES
    scales = np.sort(rng.uniform(high**-2, low**-2, _PIECES)) ** -0.5
    turned = rng.random(_PIECES) < _TURNED
    sizes = np.rint(scales[:, None] * np.where(turned[:, None], CROP_SHAPE, CROP_SHAPE[::-1])).astype(int)
    places = np.c_[rng.integers(SIZE, size=sizes.shape) - sizes // 2, sizes, turned].tolist()
    chosen = rng.integers(len(crops), size=_PIECES)
    return [Piece(crops[i].read(), *place) for i, place in zip(chosen, places, strict=True)]


def _in_a_row(crops: Sequence[Scene], rng: np.random.Generator) -> list[Piece]:
    pieces, left = list[Piece](), 0
    while True:
        height, width = np.rint(np.multiply(CROP_SHAPE, log_uniform(*_SCALES, rng))).astype(int).tolist()
        left += int(rng.integers(CROP_SHAPE[1]))
        if left + width > SIZE[0]:
            return pieces
        crop, top = crops[int(rng.integers(len(crops)))].read(), int(rng.integers(SIZE[1] - height))
        pieces.append(Piece(crop, left, top, width, height, fades=True))
        left += width


def _placed(boxes: np.ndarray, pieces: Sequence[Piece]) -> np.ndarray:
    """Where these boxes in a crop lie, in each of the pieces."""
    return np.vstack([boxes * piece.height / CROP_SHAPE[0] + (piece.left, piece.top) * 2 for piece in pieces])
