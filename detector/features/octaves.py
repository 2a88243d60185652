"""A chain of halved copies of an image, from which any rectangle is resampled at any scale."""

import math
from typing import NamedTuple

import numpy as np

from detector.features.lanes import add, multiply, shift_right, subtract
from detector.kernels import index, inline, kernel, scratch

GREY, RED, BLUE = range(3)  # the planes Y, Cr and Cb
_BATCH = 32  # rows are read in whole vectors, so a little past their ends


class Octaves(NamedTuple):
    pixels: np.ndarray  # (planes, all octaves end to end) uint8
    layout: np.ndarray  # (octaves, 3): first pixel, height, width


def build_octaves(image: np.ndarray) -> Octaves:
    """Octaves of a C-contiguous BGR image. They last until this thread builds the next."""
    height, width = image.shape[:2]
    pixels = scratch("octaves", (3, height * width * 4 // 3 + 2 * _BATCH), np.uint8)
    return Octaves(pixels, _fill_octaves(image.reshape(-1), height, width, pixels))


@kernel
def _fill_octaves(bgr: np.ndarray, height: int, width: int, pixels: np.ndarray) -> np.ndarray:
    _split_colours(bgr, pixels[GREY], pixels[RED], pixels[BLUE])
    layout = np.empty((int(math.log2(min(height, width))) + 1, 3), np.int64)
    first = 0
    for octave in range(len(layout)):
        layout[octave, 0], layout[octave, 1], layout[octave, 2] = first, height, width
        following = first + height * width
        for plane in range(3):
            _halve(pixels[plane, first:], height, width, pixels[plane, following:])
        first, height, width = following, height // 2, width // 2
    return layout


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
    octaves: Octaves,
    plane: int,
    corners: np.ndarray,
    out: np.ndarray,
    spacing: int,
    row_places: np.ndarray,
    column_places: np.ndarray,
) -> None:
    """Resample rectangles bilinearly, each from the smallest octave that is not smaller than it.

    `corners` is (n, 3): left, top, and image pixels for each output pixel. Pixel (y, x) of rectangle k goes
    to `out[k * spacing + row_places[y] + column_places[x]]`, so that the caller chooses the layout.

    Blending along a row cannot use vector instructions. So four rows are blended at once, as the four
    16-bit lanes of a 64-bit number.
    """
    source, rows, columns = octaves.pixels[plane], len(row_places), len(column_places)
    sources, weights = np.empty(columns, np.uint32), np.empty(columns, np.uint32)
    lanes = np.empty(4 * (min(2 * columns, octaves.layout[0, 2]) + 2 * _BATCH), np.uint16)
    quads = lanes.view(np.uint64)
    for k in range(len(corners)):
        octave = min(max(int(math.log2(corners[k, 2]) + 1e-6), 0), len(octaves.layout) - 1)
        first, height, width = octaves.layout[octave, 0], octaves.layout[octave, 1], octaves.layout[octave, 2]
        shrink = 0.5**octave
        left, top, scale = corners[k, 0] * shrink, corners[k, 1] * shrink, corners[k, 2] * shrink
        leftmost = _position(left, scale, 0, width) >> 8
        for x in range(columns):
            position = _position(left, scale, x, width)
            sources[x], weights[x] = (position >> 8) - leftmost, position & 255
        span = (np.int64(sources[columns - 1]) + 1 + _BATCH) // _BATCH * _BATCH
        if 4 * span > len(lanes):  # past the last octave, an output pixel spans more than two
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
            base = index(k * spacing)
            out0, out1 = base + row_places[y0], base + row_places[y1]
            out2, out3 = base + row_places[y2], base + row_places[y3]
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
    octaves: Octaves, plane: int, corners: np.ndarray, out: np.ndarray, spacing: int, rows: int, columns: int
) -> None:
    """`resample`, with each rectangle stored row after row."""
    row_places, column_places = np.empty(rows, index), np.empty(columns, index)
    for y in range(rows):
        row_places[y] = y * columns
    for x in range(columns):
        column_places[x] = x
    resample(octaves, plane, corners, out, spacing, row_places, column_places)
