"""A video's sound track, on the clock of its frames and ready for an MP4."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from av.container import OutputContainer

type _Timed = tuple[av.Packet, float]  # with its time in seconds

# FFmpeg would put these in an MP4, where few players expect them.
_NOT_STANDARD = frozenset({"vorbis", "evrc", "qcelp"})
_LAYOUTS = frozendict({1: "mono", 6: "5.1"})
_AAC_RATE = 48_000
_JITTER = 0.2  # seconds by which a packet may miss the end of the one before
# A decoder needs this much from before the start. Any more was trimmed off, and must not be passed on.
_RUN_UP = 0.08
_LEAST_STEP = 1 / 8000  # a sample, at the lowest rate


class Clock(NamedTuple):
    """From the frame at `since` seconds on, a frame's time is its timestamp less `origin`."""

    since: float
    origin: float


class Track:
    """One sound stream of `source`, added to `target`: copied if it may be, and otherwise as AAC."""

    def __init__(self, source: Path, stream: av.AudioStream, target: OutputContainer, may_copy: bool) -> None:
        self._source, self._index, codec = source, stream.index, stream.codec_context
        self._rate = codec.rate
        self._is_copied = may_copy and codec.name in target.supported_codecs - _NOT_STANDARD
        if self._is_copied:
            self._stream = target.add_stream_from_template(stream)
        else:
            self._stream = target.add_stream("aac", _AAC_RATE, layout=_LAYOUTS.get(codec.channels, "stereo"))
        self._stream.disposition = stream.disposition & av.stream.Disposition.default
        if stream.language:
            self._stream.metadata["language"] = stream.language  # an MP4 has room for three letters

    def packets(self, clocks: Sequence[Clock]) -> Iterator[av.Packet]:
        with av.open(self._source.absolute()) as container:
            for stream in container.streams:
                if stream.index != self._index:
                    stream.discard = av.stream.Discard.all
            timed = _without_overlaps(_timed(_readable(container.demux(self._index)), clocks))
            for packet in _stamped(timed, self._rate) if self._is_copied else self._encoded(_decoded(timed)):
                packet.stream = self._stream
                yield packet

    def _encoded(self, frames: Iterable[av.AudioFrame]) -> Iterator[av.Packet]:
        layout = self._stream.codec_context.layout
        # Television changes between stereo and surround, and a resampler takes one kind of frame.
        for _, alike in itertools.groupby(
            frames, lambda frame: (frame.format.name, frame.layout.name, frame.rate)
        ):
            resampler = av.AudioResampler("fltp", layout, _AAC_RATE, options={"async": "1"})  # fills gaps
            for frame in itertools.chain(alike, [None]):
                for resampled in resampler.resample(frame):
                    yield from self._stream.encode(resampled)
        yield from self._stream.encode()


def _readable(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    with suppress(av.FFmpegError):  # reading the frames has reported any damage
        yield from (packet for packet in packets if packet.size)


def _seconds(ticks: int | None, packet: av.Packet) -> float:
    return float((ticks or 0) * packet.time_base)


def _timed(packets: Iterator[av.Packet], clocks: Sequence[Clock]) -> Iterator[_Timed]:
    """Each packet with its time. Where the sound's clock starts again, it takes the picture's next one."""
    (_, origin), *later = clocks
    end: float | None = None
    for packet, following in itertools.pairwise(itertools.chain(packets, [None])):
        assert packet is not None
        duration, time = _seconds(packet.duration, packet), _seconds(packet.pts, packet) - origin
        if packet.pts is None:
            time = end or 0
        elif end is not None and abs(time - end) > _JITTER:
            if following and abs(_seconds(following.pts, packet) - origin - end - duration) < _JITTER:
                time = end  # one stray timestamp
            elif time < end:
                stamp, origin = time + origin, time + origin - end
                if later:
                    distances = [abs(clock.since - end) for clock in later]
                    (_, origin), *later = later[distances.index(min(distances)) :]
                time = stamp - origin
        end = time + duration
        yield packet, time


def _without_overlaps(timed: Iterable[_Timed]) -> Iterator[_Timed]:
    """Those that an MP4 can hold in order."""
    free_from = -math.inf
    for packet, time in timed:
        duration = _seconds(packet.duration, packet)
        if time > free_from and time + duration > -_RUN_UP:
            free_from = time + max(duration / 2, _LEAST_STEP)
            yield packet, time


def _stamped(timed: Iterable[_Timed], rate: int) -> Iterator[av.Packet]:
    """In samples, since an AVI's clock ticks only once for each packet."""
    for packet, time in timed:
        packet.duration = round(_seconds(packet.duration, packet) * rate)
        packet.time_base = Fraction(1, rate)
        packet.pts = packet.dts = round(time * rate)
        yield packet


def _decoded(timed: Iterable[_Timed]) -> Iterator[av.AudioFrame]:
    for packet, time in timed:
        with suppress(av.FFmpegError):  # a damaged packet leaves a silence
            for frame in packet.decode():
                is_stamped = frame.pts is not None and packet.pts is not None
                start = time + is_stamped * (_seconds(frame.pts, packet) - _seconds(packet.pts, packet))
                frame.time_base = Fraction(1, frame.rate)
                frame.pts = round(start * frame.rate)
                yield frame
