"""The numbers and times of a video's frames, from timestamps that may be missing, wrong or have gaps."""

import itertools
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

# So many wrong timestamps in a row are told from a clock that was reset. Their frames wait in memory.
LOOKAHEAD = 4
# A first or last frame has one neighbour. It is out of line if it is this many steps and seconds away.
_LONE_STEPS, _LONE_SECONDS = 4, 1


class Stamped[T](NamedTuple):
    """A decoded frame and its timestamp in seconds.

    `follows_damage` if the file was damaged just before it. Then `undecoded` are the timestamps of the
    packets since the last frame that gave no picture.
    """

    frame: T
    stamp: Fraction | None
    follows_damage: bool = False
    undecoded: Sequence[Fraction] = ()


class Gap(NamedTuple):
    """The numbers of frames that were lost, and the time of the next one."""

    numbers: range
    until: float


class Timeline:
    """A pause between timestamps is a gap only beside damage: recorders also pause while nothing moves.

    With `has_every_packet`, lost frames are counted, not estimated. A `broadcast` clock may jump anywhere.
    """

    def __init__(
        self,
        rate: Fraction,
        lookahead: int = LOOKAHEAD,
        has_every_packet: bool = False,
        broadcast: bool = False,
    ) -> None:
        self.gaps: list[Gap] = []
        self.origin: float | None = None  # the last frame's timestamp, as it should be, less its time
        self._period, self._lookahead = 1 / rate, lookahead
        self._has_every_packet, self._broadcast = has_every_packet, broadcast
        self._steps: deque[Fraction] = deque(maxlen=15)

    def place[T](self, frames: Iterator[Stamped[T]]) -> Iterator[tuple[T, int, float]]:
        """Each frame with its number and its seconds from the first, which always increase."""
        waiting: deque[Stamped[T]] = deque()

        def later_stamps() -> list[Fraction]:
            waiting.extend(itertools.islice(frames, self._lookahead - len(waiting)))
            return [each.stamp for each in waiting if each.stamp is not None]

        number, time, origin = -1, Fraction(0), None
        # On time within a tenth, which allows for containers that count milliseconds.
        shortest, longest = 0.9 * self._period, 1.1 * self._period
        while each := waiting.popleft() if waiting else next(frames, None):
            stamp = each.stamp
            lost = len(each.undecoded) if number < 0 or self._has_every_packet else 0
            if number < 0:
                if stamp is not None and not (self._broadcast and self._starts_alone(stamp, later_stamps())):
                    origin = min(each.undecoded, default=stamp)
                    time = stamp - origin
            elif stamp is None or origin is None:
                time += self._usual_step()
                origin = origin if stamp is None else stamp - time
            else:
                step = stamp - origin - time
                if not shortest < float(step) < longest:
                    last = origin + time
                    mended = self._mended(step, [later - last for later in later_stamps()])
                    if mended is None:  # the clock was reset
                        mended = self._usual_step()
                        origin = stamp - time - mended
                    step = mended
                    if each.follows_damage and not self._has_every_packet:
                        lost = max(round(step / self._usual_step()) - 1, 0)
                time += step
                self._steps.append(step)
            number += 1 + lost
            if lost:
                self.gaps.append(Gap(range(number - lost, number), float(time)))
            self.origin = None if origin is None else float(origin)
            yield each.frame, number, float(time)

    def _usual_step(self) -> Fraction:
        """The stated rate is the more exact, but may be that of the fields, or of the clock."""
        recent = statistics.median_low(self._steps) if len(self._steps) > 2 else self._period
        return self._period if _is_near(recent, self._period) else recent

    def _mended(self, step: Fraction, later: list[Fraction]) -> Fraction | None:
        """The step to this frame, judged by the `later` ones. All count from the frame before."""
        usual = self._usual_step()
        for place, other in enumerate(later, 2):
            if step > 0:  # two are out of order: is this the one that is further from its place?
                goes_on = 0 < other <= step and abs(other - place * usual) < abs(step - usual)
            else:
                goes_on = other > (0 if place == 2 else (place - 1) * usual)
            if goes_on:
                return min(usual, other / place)
        if self._lookahead and not later and self._is_alone(step, self._steps):
            return usual
        return step if step > 0 else None

    def _starts_alone(self, stamp: Fraction, later: list[Fraction]) -> bool:
        return bool(later) and self._is_alone(later[0] - stamp, [b - a for a, b in itertools.pairwise(later)])

    def _is_alone(self, step: Fraction, others: Sequence[Fraction]) -> bool:
        is_steady = len(others) > 2 and all(_is_near(other, others[0]) for other in others)
        return self._broadcast and is_steady and step > _LONE_STEPS * others[0] and step > _LONE_SECONDS


def _is_near(step: Fraction, other: Fraction) -> bool:
    return abs(step - other) < other / 10
