"""A short way for small JPEGs, on which Pillow spends twice as long as the decoding takes."""

import re

import cv2
import numpy as np

MAX_BYTES = 2**16
_MAX_SIDE = 512
# JFIF, tables, restart interval and comment: nothing that turns the picture or changes its colours.
_HARMLESS = frozenset({b"\xff\xe0", b"\xff\xdb", b"\xff\xc4", b"\xff\xdd", b"\xff\xfe"})
_FRAME = re.compile(rb"\xff[\xc0\xc2]..\x08(..)(..)\x03", re.DOTALL)  # 8-bit colour, by height and width
_SCAN = b"\xff\xda"


def plain_jpeg(data: bytes) -> np.ndarray | None:
    """What `read_image` would give. None for any other kind of file, and for one that is cut short."""
    if not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
        return None
    place, width, height = 2, 0, 0
    while (marker := data[place : place + 2]) != _SCAN:
        if marker not in _HARMLESS:
            if width or not (frame := _FRAME.match(data, place)):
                return None
            height, width = int.from_bytes(frame[1]), int.from_bytes(frame[2])
        place += 2 + int.from_bytes(data[place + 2 : place + 4])
    if not (0 < width <= _MAX_SIDE and 0 < height <= _MAX_SIDE):
        return None
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
