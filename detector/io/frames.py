"""Frames, and the files that they come from. Kept apart from FFmpeg, which is slow to load for a still."""

import re
from fractions import Fraction
from typing import NamedTuple

import cv2
import numpy as np

from detector.io.images import IMAGE_SUFFIXES
from detector.planes import Searchable
lazy from detector.io.display import Decoded

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".3gpp", ".f4v", ".ismv", ".mj2", ".avi", ".divx", ".gif"}
    | {".mkv", ".webm", ".wmv", ".asf", ".wtv", ".dvr-ms", ".flv", ".ogv", ".ogm", ".rm", ".rmvb", ".nut"}
    | {".mpg", ".mpeg", ".mpe", ".vob", ".vro", ".ts", ".mts", ".m2ts", ".m2t", ".trp", ".mxf", ".dv"}
    # Camcorders and surveillance recorders. Then streams without a container.
    | {".mod", ".tod", ".dav", ".ifv", ".mxg"}
    | {".h264", ".264", ".avc", ".h26l", ".h265", ".265", ".hevc", ".h266", ".266", ".vvc", ".h263"}
    | {".m1v", ".m2v", ".mpv", ".mjpg", ".mjpeg", ".ivf", ".obu", ".y4m"}
)
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
# Anamorphic formats stay within 3 to 1. Far beyond that, the header is wrong.
_MAX_STRETCH = 5
_ROUNDING = 0.0017  # seconds; some containers count milliseconds

type Pixels = np.ndarray | Decoded


class Frame(NamedTuple):
    """`number` counts from 0, and `time` is in seconds from the first frame. `source` names its origin.

    `image` is upright BGR, in the pixels that were stored. `pixel_aspect` is their width over their height.
    `origin` is what a video's own clock read at time 0; it changes where that clock starts again.
    A frame `is_spoilt` from damage in the file until the next keyframe.
    """

    picture: Pixels
    number: int
    time: float
    source: str
    pixel_aspect: Fraction = Fraction(1)
    origin: float | None = None
    is_spoilt: bool = False

    @property
    def image(self) -> np.ndarray:
        """A video's is made when it is first asked for."""
        return self.picture if isinstance(self.picture, np.ndarray) else self.picture.image

    @property
    def size(self) -> tuple[int, int]:
        """The width and height."""
        return self.picture.shape[1], self.picture.shape[0]

    @property
    def has_pixels(self) -> bool:
        return self.picture.shape[2] > 0

    def without_pixels(self) -> Frame:
        return self._replace(picture=no_pixels(*self.size)) if self.has_pixels else self


def no_pixels(width: int, height: int) -> np.ndarray:
    """An image of that size with no channels."""
    return np.empty((height, width, 0), np.uint8)


def starts_a_step(time: float, before: float, step: float) -> bool:
    """Whether a multiple of `step` lies between two frames' times, or on the later, to a rounding error."""
    return not step or (time + _ROUNDING) // step != (before + _ROUNDING) // step


def display_size(frame: Frame) -> tuple[int, int]:
    """With square pixels, as a player shows it. One side is enlarged, so no detail is lost."""
    aspect, (width, height) = frame.pixel_aspect, frame.size
    if aspect == 1 or not 1 / _MAX_STRETCH <= aspect <= _MAX_STRETCH:
        return width, height
    return (round(width * aspect), height) if aspect > 1 else (width, round(height / aspect))


def in_display_shape(frame: Frame) -> np.ndarray:
    size = display_size(frame)
    return frame.image if size == frame.size else cv2.resize(frame.image, size, interpolation=cv2.INTER_CUBIC)


def searchable(frame: Frame) -> Searchable:
    """The picture in its display shape, as cheaply as it can be had."""
    if isinstance(frame.picture, np.ndarray) or display_size(frame) != frame.size:
        return in_display_shape(frame)
    return frame.picture.planes or frame.image


def display_stretch(frame: Frame) -> np.ndarray:
    """What a box is multiplied by in the display shape."""
    return np.array(display_size(frame) * 2) / (frame.size * 2)


def frame_name(video: str, number: int) -> str:
    return f"{video}_{number:06d}"


def split_frame_name(name: str) -> tuple[str, int] | None:
    """The video and the number in a name that `frame_name` gave, with or without an image's suffix."""
    parts = re.fullmatch(r"(.+)_([0-9]{6,7})(\.[A-Za-z]+)?", name)
    return (parts[1], int(parts[2])) if parts else None
