"""From BGR, or a video's planes, to grey and two colour differences."""

from typing import Any

import numpy as np

from detector.kernels.jit import index, inline, kernel
from detector.kernels.lanes import add, high_product, multiply, shift_right, subtract
from detector.planes import Planes


@inline
def _split(b: Any, g: Any, r: Any) -> tuple[Any, Any, Any]:
    """Grey is exactly OpenCV's. Red and blue are half their difference from it, about 128."""
    mixed = add(add(multiply(np.int32(3735), b), multiply(np.int32(19235), g)), multiply(np.int32(9798), r))
    y = shift_right(add(mixed, 16384), 15)
    middle = np.int16(256)
    return y, shift_right(subtract(add(middle, r), y), 1), shift_right(subtract(add(middle, b), y), 1)


@kernel
def split_bgr(bgr: np.ndarray, grey: np.ndarray, red: np.ndarray, blue: np.ndarray) -> None:
    """All four are flat."""
    for i in range(index(len(bgr) // 3)):
        b, g, r = bgr[index(3) * i], bgr[index(3) * i + index(1)], bgr[index(3) * i + index(2)]
        grey[i], red[i], blue[i] = _split(b, g, r)


@inline
def _scaled(value: Any, zero: int, gain: int) -> Any:
    return high_product(multiply(subtract(np.int16(value), zero), 8), gain)


@inline
def _byte(value: Any) -> Any:
    return np.uint8(min(max(value, np.int16(0)), np.int16(255)))


@inline
def _bgr(matrix: tuple[int, ...], y: Any, cb: Any, cr: Any) -> tuple[Any, Any, Any]:
    """Rounded as FFmpeg does on x86, so that the planes and its BGR image show the same people."""
    y = _scaled(y, matrix[0], matrix[1])
    green = add(_scaled(cb, 128, matrix[3]), _scaled(cr, 128, matrix[4]))
    b, g, r = add(y, _scaled(cb, 128, matrix[2])), add(y, green), add(y, _scaled(cr, 128, matrix[5]))
    return _byte(b), _byte(g), _byte(r)


@kernel
def split_planes(
    planes: Planes, top: int, bottom: int, grey: np.ndarray, red: np.ndarray, blue: np.ndarray
) -> None:
    """As `split_bgr` does, for the rows from `top`, which is even, to `bottom`."""
    width, matrix = index(planes.width), planes.matrix
    chroma, bgr = np.empty((2, planes.width), np.uint8), np.empty((3, planes.width), np.uint8)
    doubled, flat = chroma.view(np.uint16), bgr.reshape(-1)
    for row in range(top, bottom):
        if row % 2 == 0:
            for x in range(index(planes.width // 2)):
                doubled[0, x] = multiply(np.uint16(257), planes.blue[index(row // 2), x])
                doubled[1, x] = multiply(np.uint16(257), planes.red[index(row // 2), x])
        luma, first = planes.luma[row], index((row - top) * planes.width)
        for x in range(width):
            bgr[0, x], bgr[1, x], bgr[2, x] = _bgr(matrix, luma[x], chroma[0, x], chroma[1, x])
        if len(planes.levels):
            for i in range(index(len(flat))):
                flat[i] = planes.levels[flat[i]]
        for x in range(width):
            grey[first + x], red[first + x], blue[first + x] = _split(bgr[0, x], bgr[1, x], bgr[2, x])


@kernel
def bgr_samples(planes: Planes, down: int, across: int) -> np.ndarray:
    """The BGR image's `[::down, ::across]`."""
    samples = np.empty((-(-len(planes.luma) // down), -(-planes.width // across), 3), np.uint8)
    for row, y in enumerate(range(0, len(planes.luma), down)):
        for column, x in enumerate(range(0, planes.width, across)):
            cb, cr, sample = planes.blue[y // 2, x // 2], planes.red[y // 2, x // 2], samples[row, column]
            sample[0], sample[1], sample[2] = _bgr(planes.matrix, planes.luma[y, x], cb, cr)
    return samples
