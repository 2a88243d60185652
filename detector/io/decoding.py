"""Decoding a video's packets, and noticing where the file is damaged or cut short."""

import bisect
import heapq
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import repeat
from typing import Any

import av
from av.container import InputContainer

from detector.io.skipping import Need, Skipper
from detector.io.timeline import Stamped

# A frame, or None if it was skipped, and the width over the height of its pixels.
type Picture = tuple[av.VideoFrame | None, Fraction]

# Containers round the length that they state.
_LENGTH_SLACK = 0.25
# B-frames put a gap in the pictures some way after the damage in the packets.
_DAMAGE_REACH = 8
# FFmpeg passes over what it cannot parse without a word. In these containers, that shows as more bytes
# between two packets than headers take. Others are padded freely.
_HEADER_BYTES = frozendict(
    {"matroska,webm": 128, "avi": 128, "nut": 1024, "flv": 1024, "asf": 128, "mxf": 2048, "mpeg": 8192}
)
# Where MPEG-TS files were joined, their packet counters jump, so many packets before a keyframe comes out.
_JOIN_REACH = 2
# These store when a frame appears, but not how long it stays.
_WITHOUT_DURATIONS = frozenset({"asf", "flv"})
# FFmpeg's own decoders pass over a WebM's alpha channel.
_WITH_ALPHA = frozendict(vp8="libvpx", vp9="libvpx-vp9")


def as_fraction(ratio: av.AVRational | Fraction | int) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


class Decoder:
    """One pass over a stream. Afterwards, `count` frames have come out.

    Frames without a `need` are skipped if no other depends on them. Only H.264 says so reliably: in HEVC, a
    higher temporal layer may.
    """

    def __init__(
        self, container: InputContainer, stream: av.VideoStream, rate: Fraction, need: Need | None = None
    ) -> None:
        self.count = 0
        self._container, self._stream, self._rate = container, stream, rate
        self._codec: Any = stream.codec_context
        if self._codec.name in _WITH_ALPHA and "alpha_mode" in map(str.lower, stream.metadata):
            self._codec = av.CodecContext.create(_WITH_ALPHA[self._codec.name], "r")
        if self._codec.name == "h264":  # with threads on its slices, it neither patches nor reports damage
            self._codec.thread_count = 1
        self._tick = as_fraction(stream.time_base or 0)
        self._form = container.format.name
        self._is_avi = self._form == "avi"
        self._is_damaged = False
        self._doubted_until = 0
        self._packet_count, self._reached = 0, 0.0
        self._last_dts: int | None = None
        self._longest_step = 0
        self._last_pos = self._next_byte = self._block_size = self._sound_ahead = 0
        self._first_key: int | None = None
        self._pending: list[int] = []
        self._flagged: list[int] = []  # the packets at which counters jumped, other than at a join
        self._lost_chunks, self._is_index_due = 0, False
        self._is_intra = self._codec.codec.intra_only
        can_skip = self._is_intra or (self._codec.name == "h264" and not self._is_avi)
        self._skipper = Skipper(stream, self._tick, need) if need and can_skip else None
        self._skipped: set[int] = set()  # timestamps
        self._cut: set[int | None] = set()  # those of pictures whose packets are not whole

    def pictures(self, packets: Iterable[av.Packet]) -> Iterator[Stamped[Picture]]:
        """`packets` are those of all streams."""
        codec = self._stream.codec_context
        stated = self._stream.sample_aspect_ratio
        # The container overrules the codec. If they agree, the codec may change its mind, as on television.
        fixed = stated if stated != codec.sample_aspect_ratio else None
        given_up: list[int] = []
        last_ticks = -math.inf
        for frame in self._frames(packets):
            if frame.is_corrupt:
                self._note_damage()
            # AVI has no times of showing, and FFmpeg's guesses come out shuffled with the B-frames.
            ticks = frame.dts if self._is_avi else frame.pts
            is_doubted = self.count < self._doubted_until
            if not is_doubted:
                given_up.clear()
            elif ticks in given_up:  # a B-frame's reference, held back by the damage until its turn had gone
                continue
            aspect, passed = as_fraction(fixed or codec.sample_aspect_ratio or 1), self._overtaken_by(ticks)
            if self._skipper:
                self._skipped -= {ticks}
                for earlier in sorted(each for each in self._skipped if ticks is None or each < ticks):
                    self._skipped.remove(earlier)
                    self._skipper.confirm(earlier)
                    self.count += 1
                    lost = [each for each in passed if each < earlier]
                    passed = [each for each in passed if each > earlier]
                    yield Stamped(
                        (None, aspect),
                        earlier * self._tick,
                        is_doubted,
                        [each * self._tick for each in lost if is_doubted],
                    )
                # A picture may take two packets if it is interlaced.
                self._skipper.confirm(None if frame.interlaced_frame else ticks)
            undecoded = [earlier * self._tick for earlier in passed] if is_doubted else []
            given_up += [earlier for earlier in passed if earlier > last_ticks]
            last_ticks = last_ticks if ticks is None else ticks
            self.count += 1
            yield Stamped(
                (frame, aspect), None if ticks is None else ticks * self._tick, is_doubted, undecoded
            )

    def is_spoilt(self, frame: av.VideoFrame) -> bool:
        """MJPEG's decoder does not flag a picture that it could not finish."""
        return frame.is_corrupt or frame.pts in self._cut

    def is_whole(self) -> bool:
        return bool(self.count) and not (self._is_damaged or self._flagged or self._ends_early())

    def _frames(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        marked = self._skipper.marked(packets) if self._skipper else zip(packets, repeat(False))
        for packet, is_needless in marked:
            self._measure(packet)
            if self._form in _HEADER_BYTES and self._skips_bytes(packet):
                self._note_skip()
            if packet.stream_index == self._stream.index:
                self._expect(packet)
                if self._is_damaged or self.count < self._doubted_until:
                    is_needless = False
                if is_needless and packet.pts is not None:
                    self._skipped.add(packet.pts)
                    if self._is_intra:
                        continue
                if self._skipper:
                    self._codec.skip_frame = "NONREF" if is_needless else "DEFAULT"
                yield from self._decode(packet)
            elif packet.is_corrupt:
                self._note_skip()
        yield from self._decode(None)

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            self._note_damage()
            self._skipped -= {packet and packet.pts}
            return []

    def _overtaken_by(self, ticks: int | None) -> list[int]:
        """The timestamps before this frame's, of packets that have given no picture."""
        passed = []
        while ticks is not None and self._pending and self._pending[0] <= ticks:
            if (earlier := heapq.heappop(self._pending)) < ticks:
                passed.append(earlier)
        return passed

    def _note_damage(self) -> None:
        self._is_damaged = True
        self._doubted_until = self.count + _DAMAGE_REACH

    def _measure(self, packet: av.Packet) -> None:
        """The sound counts too: it may outlast the picture, and is part of the stated length."""
        ticks = packet.dts if packet.pts is None else packet.pts
        if ticks is not None:
            duration = packet.duration or 0
            if packet.stream_index == self._stream.index and (
                not duration or self._form in _WITHOUT_DURATIONS
            ):
                if packet.dts is not None and self._last_dts is not None:
                    self._longest_step = max(self._longest_step, packet.dts - self._last_dts)
                self._last_dts = packet.dts
                duration = max(self._longest_step, round(1 / (self._rate * self._tick)))
            self._reached = max(self._reached, float((ticks + duration) * packet.time_base))

    def _skips_bytes(self, packet: av.Packet) -> bool:
        size = packet.size + sum(extra.buffer_size for extra in packet.iter_sidedata())
        # In a program stream, only some pictures have a place, and the sound within one comes out before it.
        if packet.pos is None or (self._form == "mpeg" and packet.stream_index != self._stream.index):
            self._next_byte += size * bool(self._next_byte)
            self._sound_ahead += size * (packet.stream_index != self._stream.index)
            return False
        slack = _HEADER_BYTES[self._form]
        if self._form == "asf" and self._last_pos:  # it comes in blocks of one size, each with a header
            self._block_size = math.gcd(self._block_size, packet.pos - self._last_pos)
            slack += 2 * self._block_size
        is_in_blocks = self._form in ("asf", "mpeg")
        if is_in_blocks:
            size, self._sound_ahead = size + size // 16 + self._sound_ahead, 0
        is_laced = packet.pos <= self._last_pos  # such packets share a position
        # Where bytes are missing, a packet swallows the start of the next.
        overlaps = not (is_in_blocks or is_laced) and packet.pos < self._next_byte - slack
        skips = bool(self._next_byte) and (packet.pos > self._next_byte + slack or overlaps)
        self._last_pos, self._next_byte = packet.pos, (self._next_byte if is_laced else packet.pos) + size
        return skips

    def _expect(self, packet: av.Packet) -> None:
        self._packet_count += 1
        if packet.is_keyframe:
            while self._flagged and self._packet_count - self._flagged[-1] <= _JOIN_REACH:
                self._flagged.pop()
        if packet.is_corrupt and self._form == "mpegts":
            self._flagged.append(self._packet_count)
            self._note_skip()
        elif packet.is_corrupt:
            self._note_damage()
            self._cut.add(packet.pts)
        if self._is_avi and packet.dts is not None:
            if self._is_index_due and packet.pos is not None:
                self._follow_index(packet.pos, packet.dts)
            packet.dts += self._lost_chunks
        elif packet.pts is not None and not packet.is_discard:
            if self._first_key is None and packet.is_keyframe:
                self._first_key = packet.pts
            # A recording may start anywhere: what comes before its first keyframe is no loss.
            if self._first_key is not None and packet.pts >= self._first_key:
                heapq.heappush(self._pending, packet.pts)

    def _note_skip(self) -> None:
        self._is_index_due = self._is_avi  # its empty chunks, which repeat a frame, are skipped too
        if not self._is_avi:
            self._doubted_until = self.count + _DAMAGE_REACH

    def _follow_index(self, pos: int, dts: int) -> None:
        """FFmpeg times an AVI by counting the chunks that it finds. The index knows of those it missed."""
        index = self._stream.index_entries
        place = bisect.bisect(index, pos, key=lambda entry: entry.pos) - 1
        if place >= 0 and pos - index[place].pos <= 8:  # the size of a chunk's header
            self._is_index_due = False
            if index[place].timestamp - dts > self._lost_chunks:
                self._lost_chunks = index[place].timestamp - dts
                self._note_damage()

    def _ends_early(self) -> bool:
        stated = self._stream.frames
        if stated and self._packet_count >= stated:
            return False
        if self._is_avi:  # its length is a guess from the file's size
            return self._reached < (stated - 0.5) / self._rate
        if self._container.duration_estimation_method != "stream":  # the file states no length
            return False
        if self._form in _WITHOUT_DURATIONS and self._packet_count == 1:
            return False
        seconds = (self._container.duration or 0) / av.time_base
        if self._form == "asf":  # each stream has the file's length, to which FFmpeg adds a late one's start
            seconds = min(seconds, float((self._stream.duration or 0) * self._tick))
        return self._reached < seconds - (0.5 / self._rate if stated else _LENGTH_SLACK)
