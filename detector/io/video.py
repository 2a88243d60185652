"""Reading video as upright frames, each with its time."""

import errno
import time
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.container import InputContainer

from detector.errors import InputError
from detector.io.decoding import Decoder, as_fraction
from detector.io.display import Decoded
from detector.io.frames import Frame, no_pixels, starts_a_step
from detector.io.timeline import LOOKAHEAD, Gap, Timeline
from detector.io.urls import escaped, is_web, public_name, url_suffix
lazy from detector.io.web import CERTIFICATE_REMEDY, TIMEOUT, Client, certificate_file

# After 64 kB of damage, the MPEG-TS reader would start afresh and forget that packets were lost.
_OPTIONS = frozendict({"resync_size": str(2**31 - 1)})
# Over UDP, lost packets smear the picture. A short look at the stream keeps a camera's first frames fresh.
_NETWORK_OPTIONS = frozendict({"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"})
# These come in many parts, so the length or the end of one response says nothing.
_IN_PARTS = frozenset({"hls", "dash"})
_STILL_BRANDS = frozenset({"avif", "heic", "heix", "mif1"})
# What arrives this many times faster than it plays is not being filmed.
_FILE_PACE = 4
_PACE_GRACE_SECONDS, _PACE_MAX_BYTES = 0.5, 32 * 2**20
_GAPS_NAMED = 3


class Video:
    """An open video file (a Path) or network stream (a URL). `name` stands for it in messages.

    With `insecure`, a server's certificate is not checked.
    """

    def __init__(self, location: Path | str, name: str | None = None, insecure: bool = False) -> None:
        self.name = name or (str(location) if isinstance(location, Path) else public_name(location))
        self._container = _open(location, self.name, insecure)
        stream, form = self._container.streams.best("video"), self._container.format.name
        # FFmpeg would play a text file as a film of a terminal.
        if not isinstance(stream, av.VideoStream) or not stream.codec_context or form == "tty":
            self._container.close()
            raise InputError(f"{self.name}: holds no picture that can be read; give an image or a video")
        self._stream = stream
        self.rate = as_fraction(stream.guessed_rate or stream.average_rate or 25)
        self.seconds = (self._container.duration or 0) / av.time_base
        self.frame_count = stream.frames or round(self.seconds * self.rate) or None
        brand = self._container.metadata.get("major_brand")
        self.is_still = form == "image2" or form.endswith("_pipe") or brand in _STILL_BRANDS
        self._has_size = (self._container.size or 0) > 0
        self._failure: str | None = None
        self.is_at_end = False  # a dropped connection is no end
        self._unread, self._ahead = self._demuxed(), deque[av.Packet]()
        self.is_live = isinstance(location, str) and not self.seconds and not self._is_finite(location)
        # The first picture's bytes, where a web server's pace had to be watched.
        self.opening = next((bytes(each) for each in self._ahead if each.stream_index == stream.index), b"")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def frames(self, wanted: Callable[[int], bool] | None = None, step: float = 0) -> Iterator[Frame]:
        """The frames whose numbers are `wanted`. A damaged file gives all that it can, then an InputError.

        If all are wanted, only the first in each `step` of seconds is sure to have pixels.
        """

        def need(number: int, time: float, before: float) -> bool:
            return wanted(number) if wanted else starts_a_step(time, before, step)

        form = self._container.format
        decoder = Decoder(
            self._container, self._stream, self.rate, need if (wanted or step) and not self.is_live else None
        )
        timeline = Timeline(
            self.rate,
            lookahead=0 if self.is_live else LOOKAHEAD,
            has_every_packet=form.name.startswith("mov") and bool(self._stream.frames),
            broadcast=bool(form.flags & av.format.Flags.ts_discont.value),
        )
        is_spoilt, gaps, size, last_aspect = False, 0, (0, 0), Fraction(1)
        for (frame, aspect), number, seconds in timeline.place(decoder.pictures(self._packets())):
            if frame is None:
                if not wanted:
                    yield Frame(no_pixels(*size), number, seconds, self.name, last_aspect, timeline.origin)
                continue
            is_spoilt = decoder.is_spoilt(frame) or (
                (is_spoilt or len(timeline.gaps) > gaps) and not frame.key_frame
            )
            gaps = len(timeline.gaps)
            if not wanted or wanted(number):
                picture = Decoded(frame, aspect, self.name)
                size, last_aspect = (picture.shape[1], picture.shape[0]), picture.pixel_aspect
                yield Frame(
                    picture, number, seconds, self.name, picture.pixel_aspect, timeline.origin, is_spoilt
                )
        # A server that gives no size may end a file by hanging up. Then the file's own length is the test.
        if self._failure and (self._has_size or not self.seconds):
            raise InputError(f"{self.name}: cut short ({self._failure})")
        if timeline.gaps or not decoder.is_whole():
            fault = f"cut short or damaged; only {decoder.count} frames could be read"
            raise InputError(f"{self.name}: {fault}{_described(timeline.gaps)}")

    def _demuxed(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in self._container.demux() if packet.size)
            self.is_at_end = True
        except av.FFmpegError as error:
            self._failure = error.strerror

    def _packets(self) -> Iterator[av.Packet]:
        while self._ahead:
            yield self._ahead.popleft()
        yield from self._unread

    def _is_finite(self, url: str) -> bool:
        """Whether a URL gives a file. If the server states no length, its pace tells."""
        form = self._container.format.name
        if form in _IN_PARTS or (form == "mpjpeg" and not self._has_size):
            return False
        if self._has_size and form != "mpjpeg":  # a saved stream has a size, but a camera may make one up
            return True
        if not is_web(url):
            return False
        start, played, size = time.monotonic(), 0.0, 0
        for packet in self._unread:
            self._ahead.append(packet)
            played += (packet.stream_index == self._stream.index) / self.rate
            size += packet.size
            if time.monotonic() - start > _PACE_GRACE_SECONDS + played / _FILE_PACE:
                return False
            if size > _PACE_MAX_BYTES:
                return True
        # An old server ends a file by hanging up, which FFmpeg reports as a failure.
        if self.is_at_end or len(self._ahead) == 1 or time.monotonic() - start < played / _FILE_PACE:
            self._failure = None
            return True
        return False


def _open(location: Path | str, name: str, insecure: bool) -> InputContainer:
    try:
        if isinstance(location, Path):
            return av.open(location.absolute(), options={**_OPTIONS})  # FFmpeg takes 12:30.mp4 for a URL
        url = escaped(location)
        options = {**_OPTIONS, **_NETWORK_OPTIONS}
        options |= {"ca_file": certificate_file(), "tls_verify": str(int(not insecure))}
        io_open = Client(name, insecure).open_part if url_suffix(url) == ".m3u8" else None
        if io_open:
            options["http_persistent"] = "0"
        return av.open(url, options=options, timeout=TIMEOUT, io_open=io_open)
    except av.FFmpegError as error:
        reason = error.strerror
        scheme = "" if isinstance(location, Path) else location.partition(":")[0].lower()
        if not scheme and not isinstance(error, OSError):
            reason = "not a readable image or video (an MP4 cut off before its index cannot be opened)"
        elif isinstance(error, av.error.ProtocolNotFoundError):
            reason = f"this build of FFmpeg cannot read {scheme}://; use RTSP, RTMP, HTTP, UDP or TCP"
        # FFmpeg has this one code for a bad certificate, an unknown host and a server that hangs up.
        elif error.errno == errno.EIO and scheme in ("https", "rtsps", "rtmps", "tls") and not insecure:
            reason = f"the server cannot be reached or is not trusted; {CERTIFICATE_REMEDY}"
        raise InputError(f"{name}: {reason}") from None


def _described(gaps: list[Gap]) -> str:
    spans = [
        f"{numbers[0]}{f' to {numbers[-1]}' * (len(numbers) > 1)} (before {until:.2f} s)"
        for numbers, until in gaps[:_GAPS_NAMED]
    ]
    more = sum(len(gap.numbers) for gap in gaps[_GAPS_NAMED:])
    return f"; missing frames: {', '.join(spans)}" * bool(gaps) + f" and {more} more" * bool(more)
