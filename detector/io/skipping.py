"""Which packets of a video need not be decoded. That takes knowing their frames' places beforehand."""

import bisect
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

import av

# Whether a frame's pixels are needed, by its number, its time and that of the frame before.
type Need = Callable[[int, float, float], bool]

_REORDERING = 16  # frames by which H.264 may store one out of its turn
_MOST_WAITING = 1024  # packets of all streams


class Skipper:
    """It skips only while the timestamps have foretold every frame's place, and stops for good if not."""

    def __init__(self, stream: av.VideoStream, tick: Fraction, need: Need) -> None:
        self._index, self._tick, self._need = stream.index, float(tick), need
        self._stamps: list[int] = []  # in the order of showing, from that of frame number `_first`
        self._first = self._shown = self._origin = 0
        self._last_dts: int | None = None
        self._is_trusted = True

    def marked(self, packets: Iterable[av.Packet]) -> Iterator[tuple[av.Packet, bool]]:
        """Each packet, and whether its picture is needless."""
        waiting, pictures = deque[av.Packet](), 0
        for packet in packets:
            waiting.append(packet)
            if packet.stream_index == self._index:
                pictures += 1
                self._foresee(packet)
            while pictures > _REORDERING or len(waiting) > _MOST_WAITING:
                is_picture = (first := waiting.popleft()).stream_index == self._index
                yield first, is_picture and pictures > _REORDERING and self._is_needless(first)
                pictures -= is_picture
        yield from ((packet, False) for packet in waiting)

    def confirm(self, ticks: int | None) -> None:
        """With the timestamp of each frame in its turn, decoded or not."""
        place = self._shown - self._first
        if self._is_trusted and self._stamps[place : place + 1] == [ticks]:
            self._origin = self._origin if self._shown else self._stamps[0]
            del self._stamps[:place]
            self._first, self._shown = self._shown, self._shown + 1
        else:
            self._is_trusted = False

    def _foresee(self, packet: av.Packet) -> None:
        goes_back = self._last_dts is not None and (packet.dts is None or packet.dts <= self._last_dts)
        self._last_dts = packet.dts
        if packet.pts is None or packet.is_corrupt or goes_back:
            self._is_trusted = False
        elif self._is_trusted and not packet.is_discard:
            place = bisect.bisect(self._stamps, packet.pts)
            if (place and self._stamps[place - 1] == packet.pts) or place < len(self._stamps) - _REORDERING:
                self._is_trusted = False
            self._stamps.insert(place, packet.pts)

    def _is_needless(self, packet: av.Packet) -> bool:
        if not self._is_trusted or self._shown < _REORDERING or packet.is_discard or packet.pts is None:
            return False
        place = bisect.bisect_left(self._stamps, packet.pts)
        now, before = ((self._stamps[each] - self._origin) * self._tick for each in (place, place - 1))
        return not self._need(self._first + place, now, before)
