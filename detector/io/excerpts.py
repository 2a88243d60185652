"""Stretches of one video, each in a file of its own. Where they overlap, the frames are encoded once."""

import math
import os
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from detector.io.movie import Encoder, make_way, new_movie
from detector.planes import Planes

_KEY_SECONDS = 1.0  # between key frames, at which alone a file can start


class Excerpt:
    """Set `end` once it is known. The file is closed when the encoder has come that far."""

    def __init__(self, path: Path, start: float) -> None:
        self.path, self.start, self.end = path, start, math.inf
        self._movie: av.container.OutputContainer | None = None
        self._first_tick = 0

    @property
    def has_begun(self) -> bool:
        return self._movie is not None

    def add(self, packet: av.Packet, template: av.VideoStream) -> None:
        assert packet.pts is not None
        if self._movie is None:
            make_way(self.path)
            self._movie, self._first_tick = new_movie(self.path), packet.pts
            self._movie.add_stream_from_template(template).time_base = packet.time_base
        own = av.Packet(bytes(packet))
        own.stream, own.time_base = self._movie.streams[0], packet.time_base
        own.pts = own.dts = packet.pts - self._first_tick
        own.duration, own.is_keyframe = packet.duration, packet.is_keyframe
        self._movie.mux(own)

    def close(self) -> None:
        if self._movie is not None:
            self._movie.close()


class Excerpts:
    """An excerpt may start up to `lead` seconds before the next frame, and does so at a key frame."""

    def __init__(self, rate: Fraction, pixel_aspect: Fraction, threads: int, lead: float) -> None:
        # An MP4's encoder keeps its headers apart, as the real files need them. Nothing is written here.
        self._nowhere = av.open(os.devnull, "w", format="mp4")
        self._encoder = Encoder(self._nowhere, rate, pixel_aspect, threads, key_interval=1000)
        self._lead, self._last_key = lead, -math.inf
        self._groups: deque[list[av.Packet]] = (
            deque()
        )  # the latest packets; each list starts with a key frame
        self._open: list[Excerpt] = []

    def begin(self, path: Path, start: float) -> Excerpt:
        self._open.append(excerpt := Excerpt(path, start))
        return excerpt

    def write(self, image: np.ndarray | Planes, time: float) -> None:
        if is_key := time - self._last_key >= _KEY_SECONDS:
            self._last_key = time
        packets = self._encoder.encode(image, time, is_key)
        self._nowhere.start_encoding()  # which tells the stream what its encoder has settled on
        self._share(packets)

    def close(self) -> None:
        with self._nowhere, ExitStack() as stack:
            for excerpt in self._open:
                stack.callback(excerpt.close)
            self._share(self._encoder.flush())

    def _share(self, packets: Iterable[av.Packet]) -> None:
        for packet in packets:
            time = _time(packet)
            if packet.is_keyframe:
                self._groups.append([])
            self._groups[-1].append(packet)
            for excerpt in self._open[:]:
                if time > excerpt.end and excerpt.has_begun:
                    excerpt.close()
                    self._open.remove(excerpt)
                elif time >= excerpt.start:
                    for each in [packet] if excerpt.has_begun else self._since(excerpt.start):
                        excerpt.add(each, self._encoder.stream)
            while len(self._groups) > 1 and _time(self._groups[1][0]) <= time - self._lead:
                self._groups.popleft()

    def _since(self, start: float) -> list[av.Packet]:
        first = max(sum(_time(group[0]) <= start for group in self._groups) - 1, 0)
        return [packet for group in list(self._groups)[first:] for packet in group]


def _time(packet: av.Packet) -> float:
    assert packet.pts is not None
    return float(packet.pts * packet.time_base)
