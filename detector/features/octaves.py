"""A chain of halved copies of an image, from which any rectangle is resampled at any scale."""

import math
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from detector.features.lanes import add, multiply, shift_right, subtract
from detector.kernels import index, inline, kernel, map_on_threads, scratch

GREY, RED, BLUE = range(3)  # the planes Y, Cr and Cb
_BATCH = 32  # rows are read in whole vectors, so a little past their ends
_BAND_OCTAVES = 7  # halvings that a band of 2 ** this rows can do without its neighbours
_WORTH_SHARING = 1_000_000  # pixels

Corner = tuple[float, float, float]  # a rectangle's left and top, and image pixels for each of its own


class Octaves(NamedTuple):
    pixels: np.ndarray  # (planes, all octaves end to end) uint8
    layout: np.ndarray  # (octaves, 3): first pixel, height, width


def build_octaves(image: np.ndarray, threads: int = 1) -> Octaves:
    """Octaves of a C-contiguous BGR image. They last until this thread builds the next."""
    height, width = image.shape[:2]
    octaves = Octaves(
        scratch("octaves", (3, height * width * 4 // 3 + 2 * _BATCH), np.uint8), _layout(height, width)
    )
    fill = partial(_fill_band, image.reshape(-1), octaves)
    if threads == 1 or height * width < _WORTH_SHARING or len(octaves.layout) <= _BAND_OCTAVES:
        fill(0, len(octaves.layout), 0, height)
    else:
        band = 2**_BAND_OCTAVES
        map_on_threads(
            lambda top: fill(0, _BAND_OCTAVES + 1, top, top + band), range(0, height, band), threads
        )
        fill(_BAND_OCTAVES + 1, len(octaves.layout), 0, height)
    return octaves


@lru_cache(32)
def _layout(height: int, width: int) -> np.ndarray:
    sides = np.array([height, width]) >> np.arange(min(height, width).bit_length())[:, None]
    return np.c_[sides.prod(axis=1).cumsum() - sides.prod(axis=1), sides]


@kernel
def _fill_band(bgr: np.ndarray, octaves: Octaves, start: int, stop: int, top: int, bottom: int) -> None:
    """Fill the octaves from number `start` to `stop`, where they show the image's rows `top` to `bottom`."""
    pixels, layout = octaves
    for octave in range(start, stop):
        first, height, width = layout[octave, 0], layout[octave, 1], layout[octave, 2]
        row, rows = top >> octave, min(bottom >> octave, height) - (top >> octave)
        first += row * width
        if octave == 0:
            part = bgr[3 * first : 3 * (first + rows * width)]
            _split_colours(part, pixels[GREY, first:], pixels[RED, first:], pixels[BLUE, first:])
            continue
        wider = layout[octave - 1, 2]
        for plane in range(3):
            _halve(
                pixels[plane, layout[octave - 1, 0] + 2 * row * wider :],
                2 * rows,
                wider,
                pixels[plane, first:],
            )


@kernel
def _split_colours(bgr: np.ndarray, grey: np.ndarray, red: np.ndarray, blue: np.ndarray) -> None:
    """Grey is exactly OpenCV's. Red and blue are half their difference from it, about 128."""
    for i in range(index(len(bgr) // 3)):
        b, g, r = bgr[index(3) * i], bgr[index(3) * i + index(1)], bgr[index(3) * i + index(2)]
        mixed = add(
            add(multiply(np.int32(3735), b), multiply(np.int32(19235), g)), multiply(np.int32(9798), r)
        )
        y = shift_right(add(mixed, 16384), 15)
        grey[i] = y
        red[i] = shift_right(subtract(add(np.int16(256), r), y), 1)
        blue[i] = shift_right(subtract(add(np.int16(256), b), y), 1)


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


@inline
def _position(start: float, scale: float, i: int, size: int) -> int:
    """Where output pixel i falls among the source's pixel centres, in 256ths. Edges are replicated."""
    return int(min(max(start + (i + 0.5) * scale - 0.5, 0.0), size - 1.0) * 256 + 0.5)


@inline
def _row_pair(first: int, height: int, width: int, position: int) -> tuple[int, int, np.uint16]:
    row = position >> 8
    upper, lower = first + row * width, first + min(row + 1, height - 1) * width
    return index(upper), index(lower), np.uint16(position & 255)


@inline
def _blend(source: np.ndarray, pair: tuple[int, int, np.uint16], x: int) -> np.uint16:
    upper, lower, weight = source[pair[0] + x], source[pair[1] + x], pair[2]
    return shift_right(add(add(multiply(np.uint16(256 - weight), upper), multiply(weight, lower)), 128), 8)


@kernel
def resample(
    source: np.ndarray,
    layout: np.ndarray,
    corner: Corner,
    out: np.ndarray,
    row_places: np.ndarray,
    column_places: np.ndarray,
) -> None:
    """Resample a rectangle of one plane bilinearly, from the smallest octave that is not smaller than it.

    Pixel (y, x) goes to `out[row_places[y] + column_places[x]]`, so that the caller chooses the layout.

    Blending along a row cannot use vector instructions. So four rows are blended at once, as the four
    16-bit lanes of a 64-bit number.
    """
    rows, columns = len(row_places), len(column_places)
    octave = min(max(int(math.log2(corner[2]) + 1e-6), 0), len(layout) - 1)
    first, height, width, shrink = layout[octave, 0], layout[octave, 1], layout[octave, 2], 1 / (1 << octave)
    left, top, scale = corner[0] * shrink, corner[1] * shrink, corner[2] * shrink
    leftmost = _position(left, scale, 0, width) >> 8
    sources, weights = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    for x in range(columns):
        position = _position(left, scale, x, width)
        sources[x], weights[x] = (position >> 8) - leftmost, position & 255
    span = (np.int64(sources[columns - 1]) + 1 + _BATCH) // _BATCH * _BATCH
    lanes = np.empty(4 * span, np.uint16)
    quads = lanes.view(np.uint64)
    first += leftmost
    for y0 in range(0, rows, 4):
        y1, y2, y3 = min(y0 + 1, rows - 1), min(y0 + 2, rows - 1), min(y0 + 3, rows - 1)
        pair0 = _row_pair(first, height, width, _position(top, scale, y0, height))
        pair1 = _row_pair(first, height, width, _position(top, scale, y1, height))
        pair2 = _row_pair(first, height, width, _position(top, scale, y2, height))
        pair3 = _row_pair(first, height, width, _position(top, scale, y3, height))
        for x in range(index(span)):
            lanes[index(4) * x] = _blend(source, pair0, x)
            lanes[index(4) * x + index(1)] = _blend(source, pair1, x)
            lanes[index(4) * x + index(2)] = _blend(source, pair2, x)
            lanes[index(4) * x + index(3)] = _blend(source, pair3, x)
        out0, out1, out2, out3 = row_places[y0], row_places[y1], row_places[y2], row_places[y3]
        for x in range(index(columns)):
            a, b = quads[sources[x]], quads[index(sources[x]) + index(1)]
            blended = (a << index(8)) + (b - a) * index(weights[x]) + index(0x0080008000800080)
            place = column_places[x]
            out[out0 + place] = blended >> index(8)
            out[out1 + place] = blended >> index(24)
            out[out2 + place] = blended >> index(40)
            out[out3 + place] = blended >> index(56)


@kernel
def resample_rows(
    octaves: Octaves, plane: int, corner: Corner, out: np.ndarray, rows: int, columns: int
) -> None:
    """`resample`, with the rectangle stored row after row."""
    row_places, column_places = np.empty(rows, index), np.empty(columns, index)
    for y in range(rows):
        row_places[y] = y * columns
    for x in range(columns):
        column_places[x] = x
    resample(octaves.pixels[plane], octaves.layout, corner, out, row_places, column_places)
