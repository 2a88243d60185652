"""Writing H.264 MP4 that plays in a browser."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np

from detector.errors import InputError
from detector.io.outputs import WouldOverwrite
from detector.planes import Planes, colour_matrix

_SIGNATURE = "Drawn by detector"
_STUB_BYTES = 128  # until its second key frame, the file holds only its type
_TICK = Fraction(1, 90_000)
_MAX_SIDE = 16_384
_MAX_THREADS = 16  # each holds a frame
_BT601 = 6  # FFmpeg's number for the colour matrix that the frames are converted with
# FFmpeg's numbers for the matrix and the range of each kind of planes.
_COLOUR_TAGS = frozendict(
    {
        colour_matrix(*shares, is_full_range): (number, 1 + is_full_range)
        for number, shares in ((1, (0.2126, 0.0722)), (_BT601, (0.299, 0.114)))
        for is_full_range in (False, True)
    }
)


def is_our_movie(path: Path) -> bool:
    """Whether a MovieWriter wrote this file, or had only just made it."""
    try:
        with av.open(path.absolute()) as container:
            return container.metadata.get("comment") == _SIGNATURE
    except av.FFmpegError:
        size = path.stat().st_size
        return not size or (size < _STUB_BYTES and path.read_bytes()[4:8] == b"ftyp")


def make_way(path: Path) -> None:
    """Remove an interrupted run's movie, to which a worker may still be writing. Any other is an error."""
    if path.exists() and not is_our_movie(path):
        raise WouldOverwrite(path)
    path.unlink(missing_ok=True)


def new_movie(path: Path) -> av.container.OutputContainer:
    """It plays up to its last key frame even if it is never closed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    flags = {"movflags": "hybrid_fragmented+frag_keyframe", "flush_packets": "1"}
    container = av.open(path.absolute(), "w", format="mp4", options=flags)
    container.metadata["comment"] = _SIGNATURE
    return container


class Encoder:
    """A new H.264 `stream` of the container. Its packets have their times in its `time_base`."""

    def __init__(
        self,
        container: av.container.OutputContainer,
        rate: Fraction,
        pixel_aspect: Fraction,
        threads: int,
        key_interval: int = 60,
    ) -> None:
        rate = max(rate, Fraction(1))  # only a hint, as frames carry their times; a tiny one overflows
        # Without B-frames, every player shows uneven times as they were written.
        options = {"preset": "veryfast", "crf": "22", "bf": "0", "g": str(key_interval)}
        self.stream = container.add_stream("libx264", rate.limit_denominator(1001), options)
        self._codec = self.stream.codec_context
        self.stream.time_base = self._codec.time_base = _TICK
        self._codec.sample_aspect_ratio = pixel_aspect
        self._codec.colorspace = _BT601
        self._codec.thread_count = min(threads, _MAX_THREADS)
        self._codec.thread_type = "FRAME"  # the encoder then works while the caller goes on
        self._converter = av.video.reformatter.VideoReformatter()
        self._last_tick = -1
        self._frame_ticks = round(1 / (rate * _TICK))

    def encode(self, image: np.ndarray | Planes, time: float, is_key: bool = False) -> Iterator[av.Packet]:
        """An odd side gains a pixel, as H.264 needs; a frame of another size is scaled to the first one's."""
        height, width = image.shape[:2]
        if max(height, width) > _MAX_SIDE:
            raise InputError(f"{width} × {height} px is more than H.264 can hold; use `draw=False`")
        frame, codec = _from_planes(image) if isinstance(image, Planes) else _from_bgr(image), self._codec
        if self._last_tick < 0:
            codec.height, codec.width = frame.height, frame.width
            if isinstance(image, Planes):
                codec.colorspace, codec.color_range = _COLOUR_TAGS[image.matrix]
        tags = (
            {"dst_colorspace": codec.colorspace, "dst_color_range": codec.color_range}
            if codec.color_range
            else {}
        )
        frame = self._converter.reformat(frame, codec.width, codec.height, "yuv420p", threads=1, **tags)
        frame.pts = self._last_tick = max(round(time / _TICK), self._last_tick + 1)
        frame.time_base = _TICK
        if is_key:
            frame.pict_type = av.video.frame.PictureType.I
        return self._packets(frame)

    def flush(self) -> Iterator[av.Packet]:
        if self._last_tick >= 0:
            yield from self._packets(None)

    def _packets(self, frame: av.VideoFrame | None) -> Iterator[av.Packet]:
        packets = self.stream.encode(frame)
        for packet in packets:
            packet.duration = self._frame_ticks  # only the last frame's is used
        return iter(packets)


def _from_bgr(image: np.ndarray) -> av.VideoFrame:
    height, width = image.shape[:2]
    if height % 2 or width % 2:
        image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return av.VideoFrame.from_ndarray(image, format="bgr24")


def _from_planes(planes: Planes) -> av.VideoFrame:
    frame = av.VideoFrame(planes.width, len(planes.luma), "yuv420p")
    frame.colorspace, frame.color_range = _COLOUR_TAGS[planes.matrix]
    for plane, array in zip(frame.planes, planes[:3], strict=True):
        np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] = array[:, : plane.width]
    return frame


class MovieWriter:
    """Frames go in with their times, as BGR images or as a decoder's planes."""

    def __init__(
        self, path: Path, rate: Fraction, pixel_aspect: Fraction = Fraction(1), threads: int = 1
    ) -> None:
        self._container = new_movie(path)
        self._encoder = Encoder(self._container, rate, pixel_aspect, threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._container:
            for packet in self._encoder.flush():
                self._container.mux(packet)

    def write(self, image: np.ndarray | Planes, time: float) -> None:
        for packet in self._encoder.encode(image, time):
            self._container.mux(packet)
