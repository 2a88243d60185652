"""A decoded video frame as a player shows it: in BGR, and turned or mirrored as its display matrix asks."""

import math
import threading
from fractions import Fraction
from functools import cached_property
from typing import Any

import av
import cv2
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, VideoReformatter

from detector.errors import InputError
from detector.io.images import upright
from detector.planes import Planes, colour_matrix

# Colour matrices by their numbers in H.273. swscale refuses all but these.
_CONVERTIBLE = frozenset({0, 1, 2, 4, 5, 6, 7, 9})
_UNSPECIFIED, _BT2020 = 2, 9
_LIKE_BT2020 = frozenset({10, 12, 13, 14})
# The shares of red and blue in Y, for the usual ones.
_SHARES = frozendict({1: (0.2126, 0.0722), **dict.fromkeys((_UNSPECIFIED, 5, 6), (0.299, 0.114))})
# EXIF's orientation by whether the axes are swapped, then x is mirrored, then y.
_ORIENTATIONS = (((1, 4), (2, 3)), ((5, 8), (6, 7)))


class _Converters(threading.local):
    def __init__(self) -> None:
        self.converter = VideoReformatter()


_converters = _Converters()


class Decoded:
    """Nothing is converted until it is asked for. `shape` and `pixel_aspect` are the upright picture's."""

    def __init__(self, frame: av.VideoFrame, pixel_aspect: Fraction, name: str) -> None:
        if frame.colorspace not in _CONVERTIBLE:  # another matrix shifts the hues, and keeps the brightness
            frame.colorspace = _BT2020 if frame.colorspace in _LIKE_BT2020 else _UNSPECIFIED
        if frame.color_range > ColorRange.JPEG:
            frame.color_range = ColorRange.UNSPECIFIED
        self._frame, self._name = frame, name
        self._orientation, self._tilt = _turn(frame)
        is_sideways = self._orientation > 4
        self.shape = (frame.width, frame.height, 3) if is_sideways else (frame.height, frame.width, 3)
        self.pixel_aspect = 1 / pixel_aspect if is_sideways else pixel_aspect

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.image,)

    @cached_property
    def image(self) -> np.ndarray:
        return self._converted("bgr24")

    def alpha(self) -> np.ndarray | None:
        form = self._frame.format
        may_have_one = form.has_palette or any(part.is_alpha for part in form.components)
        return self._converted("bgra")[..., 3] if may_have_one else None

    def _converted(self, form: str) -> np.ndarray:
        try:
            converted = _converters.converter.reformat(self._frame, format=form, threads=1)
        except av.FFmpegError:
            fault = f"its {self._frame.format.name} pixels cannot be converted"
            raise InputError(f"{self._name}: {fault}; encode it as H.264") from None
        image = upright(np.ascontiguousarray(converted.to_ndarray()), self._orientation)
        return image if self._tilt is None else _tilted(image, self._tilt, self.pixel_aspect)

    @cached_property
    def planes(self) -> Planes | None:
        """Upright too. None for the rarer kinds of frame."""
        frame, form = self._frame, self._frame.format.name
        is_usual = form in ("yuv420p", "yuvj420p") and frame.colorspace in _SHARES and self._tilt is None
        if not is_usual or frame.width % 2 or frame.height % 2 or frame.planes[0].line_size < 0:
            return None
        arrays = [np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in frame.planes]
        if self._orientation != 1:
            pairs = zip(arrays, frame.planes, strict=True)
            arrays = [upright(array[:, : plane.width], self._orientation) for array, plane in pairs]
        for array in arrays:
            array.flags.writeable = False  # the decoder may still need them
        is_full_range = form == "yuvj420p" or frame.color_range == ColorRange.JPEG
        luma, blue, red = arrays
        return Planes(
            luma, blue, red, self.shape[1], colour_matrix(*_SHARES[frame.colorspace], is_full_range)
        )


def _turn(frame: av.VideoFrame) -> tuple[int, np.ndarray | None]:
    """The orientation, as in EXIF; or, for an angle that is not right, a matrix."""
    # `frame.side_data` makes a reference cycle, which would keep frames until the next garbage collection.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return 1, None
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()  # x, y is shown at ax + cy, bx + dy
    if a * d == b * c:  # some writers leave it all zeros
        return 1, None
    if min(abs(a), abs(b)) > math.sin(math.radians(1)) * math.hypot(a, b):
        return 1, np.array([[a, c], [b, d]])
    return _ORIENTATIONS[True][c < 0][b < 0] if abs(b) > abs(a) else _ORIENTATIONS[False][a < 0][d < 0], None


def _tilted(image: np.ndarray, matrix: np.ndarray, pixel_aspect: Fraction) -> np.ndarray:
    """Turned about its centre within its own outline, as FFmpeg does for angles that are not right."""
    height, width = image.shape[:2]
    stretch = np.array([float(pixel_aspect), 1])
    turn = matrix / np.linalg.norm(matrix, axis=1, keepdims=True) * stretch / stretch[:, None]
    centre = np.array([width - 1, height - 1]) / 2
    return cv2.warpAffine(image, np.column_stack([turn, centre - turn @ centre]), (width, height))
