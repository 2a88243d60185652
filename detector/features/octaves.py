"""A chain of halved copies of an image."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from detector.errors import InputError
from detector.features.colours import split_bgr, split_planes
from detector.kernels.jit import index, kernel
from detector.kernels.scratch import scratch
from detector.parallel import map_on_threads
from detector.planes import Planes, Searchable

GREY, RED, BLUE = range(3)  # the planes Y, Cr and Cb
_SLACK = 64  # rows are read in whole vectors, so a little past their ends
_BAND_OCTAVES = 7  # halvings that a band of 2 ** this rows can do without its neighbours
_MAX_SIDE = 1_000_000  # pixels, so that places in 256ths of one fit in 32 bits
_WORTH_SHARING = 1_000_000  # pixels


class Octaves(NamedTuple):
    pixels: np.ndarray  # (planes, all octaves end to end) uint8
    layout: np.ndarray  # (octaves, 3): first pixel, height, width

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.layout.item(0, 2), self.layout.item(0, 1)


def build_octaves(image: Searchable, threads: int = 1) -> Octaves:
    """They last until this thread builds the next."""
    height, width = image.shape[:2]
    octaves = Octaves(
        scratch("octaves", (3, height * width * 4 // 3 + _SLACK), np.uint8), _layout(height, width)
    )
    if threads == 1 or height * width < _WORTH_SHARING or len(octaves.layout) <= _BAND_OCTAVES:
        _fill_band(image, octaves, len(octaves.layout), 0, height)
    else:
        band, fill = 2**_BAND_OCTAVES, partial(_fill_band, image, octaves, _BAND_OCTAVES + 1)
        map_on_threads(lambda top: fill(top, top + band), range(0, height, band), threads)
        _halve_band(octaves, _BAND_OCTAVES + 1, len(octaves.layout), 0, height)
    return octaves


@lru_cache(32)
def _layout(height: int, width: int) -> np.ndarray:
    if max(height, width) > _MAX_SIDE:
        raise InputError(f"an image's sides can be at most {_MAX_SIDE:,} pixels long; cut it into parts")
    sides = np.array([height, width]) >> np.arange(min(height, width).bit_length())[:, None]
    return np.c_[sides.prod(axis=1).cumsum() - sides.prod(axis=1), sides]


def _fill_band(image: Searchable, octaves: Octaves, stop: int, top: int, bottom: int) -> None:
    """Fill the octaves before number `stop`, where they show the image's rows `top` to `bottom`."""
    bottom, width = min(bottom, image.shape[0]), image.shape[1]
    grey, red, blue = octaves.pixels[:, top * width :]
    if isinstance(image, Planes):
        split_planes(image, top, bottom, grey, red, blue)
    else:
        split_bgr(image[top:bottom].reshape(-1), grey, red, blue)
    _halve_band(octaves, 1, stop, top, bottom)


@kernel
def _halve_band(octaves: Octaves, start: int, stop: int, top: int, bottom: int) -> None:
    pixels, layout = octaves
    for octave in range(start, stop):
        first, height, width = layout[octave, 0], layout[octave, 1], layout[octave, 2]
        row, rows = top >> octave, min(bottom >> octave, height) - (top >> octave)
        wider = layout[octave - 1, 2]
        for plane in range(3):
            source = pixels[plane, layout[octave - 1, 0] + 2 * row * wider :]
            _halve(source, 2 * rows, wider, pixels[plane, first + row * width :])


@kernel
def _halve(source: np.ndarray, height: int, width: int, half: np.ndarray) -> None:
    for y in range(height // 2):
        upper, lower, out = index(2 * y * width), index((2 * y + 1) * width), index(y * (width // 2))
        for x in range(index(width // 2)):
            left, right = x + x, x + x + index(1)
            total = (
                source[upper + left] + source[upper + right] + source[lower + left] + source[lower + right]
            )
            half[out + x] = np.uint16(total + index(2)) >> np.uint16(2)
