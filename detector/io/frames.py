"""Frames, and the files that they come from. Kept apart from FFmpeg, which is slow to load for a still."""

import re
from typing import NamedTuple

import numpy as np

from detector.io.images import IMAGE_SUFFIXES

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".3gp", ".ogv", ".gif"}
    | {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".h264", ".264", ".h265", ".hevc", ".mjpg", ".mjpeg", ".dav"}
)
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


class Frame(NamedTuple):
    """`number` counts from 0, and `time` is in seconds from the first frame. `source` names its origin."""

    image: np.ndarray
    number: int
    time: float
    source: str


def frame_name(video: str, number: int) -> str:
    return f"{video}_{number:06d}"


def split_frame_name(name: str) -> tuple[str, int] | None:
    """The video and the number in a name that `frame_name` gave, with or without an image's suffix."""
    parts = re.fullmatch(r"(.+)_([0-9]{6,7})(\.[A-Za-z]+)?", name)
    return (parts[1], int(parts[2])) if parts else None
