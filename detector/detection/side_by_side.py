"""Many live sources in one process: a thread for each, and fair turns at the cores."""

import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from dataclasses import replace

from detector.detection.job import Outcome, Task
from detector.detection.pipeline import Observation, Sink
from detector.errors import InputError
from detector.io.frames import Frame
from detector.io.live import NewestFrames, open_camera
from detector.io.sources import Footage, Source
from detector.io.urls import is_web

# How long a web address may take to show whether it is live, before the sources after it go ahead.
_OPENING_SECONDS = 3.0
# A source that has been idle may use so much more time than the others, but not save up more.
_CREDIT_SECONDS = 0.2
# A longer turn counts as this: it may have gone on compiling, and paying that back would take minutes.
_LONGEST_TURN_SECONDS = 0.1
_MOMENT_SECONDS = 0.2

# Given an open source, the footage to read and close in its place, and on how many threads.
type Pace = Callable[[Footage], tuple[Footage, int]]
type Process = Callable[[Task, Sink, Pace], Outcome]
type Report = tuple[Task, Observation | Outcome]


class Turns:
    """Lets so many threads work at once. Of those that wait, the one that has had the least time goes next.

    A crowded camera thus never starves a quiet one, and the threads that decode always find a core.
    """

    def __init__(self, at_once: int) -> None:
        self._free, self._lock = at_once, threading.Lock()
        self._waiting: dict[threading.Event, float] = {}
        self._front = 0.0  # the time used by the latest to be let in

    def take(self, used: float) -> float:
        """Wait for a turn, having used so many seconds. Returns the seconds that this counts as."""
        called = threading.Event()
        with self._lock:
            used = self._waiting[called] = max(used, self._front - _CREDIT_SECONDS)
            self._call_next()
        called.wait()
        return used

    def give_back(self) -> None:
        with self._lock:
            self._free += 1
            self._call_next()

    def _call_next(self) -> None:
        if self._free and self._waiting:
            called = min(self._waiting, key=self._waiting.__getitem__)
            self._free, self._front = self._free - 1, max(self._front, self._waiting.pop(called))
            called.set()


def is_surely_live(source: Source) -> bool:
    return source.kind == "camera" or (source.kind == "url" and not is_web(source.location))


class SideBySide:
    """Does the tasks in order, but waits for no live one. Their results are all handed to one thread."""

    def __init__(self, tasks: Sequence[Task], process: Process, threads: int) -> None:
        self._pending = deque(sorted(tasks, key=lambda task: not is_surely_live(task.source)))
        self._count, self._process, self._threads = len(tasks), process, threads
        self._threads_each = max(threads // sum(task.source.kind != "file" for task in tasks), 1)
        self._turns, self._stop = Turns(threads), threading.Event()
        self._reports: queue.Queue[Report | BaseException] = queue.Queue(2 * min(len(tasks), 32))
        self._reading: set[threading.Thread] = set()  # those with an open source, and so with open files

    def run(self, receive: Callable[[Task, Observation | Outcome], None]) -> None:
        """At Ctrl-C, each source first gives the frames that it was holding back."""
        if sys.platform == "darwin":  # it asks for permission to use a camera only on the main thread
            for task in [task for task in self._pending if task.source.kind == "camera"]:
                with suppress(InputError):
                    open_camera(int(task.source.location)).release()
        try:
            self._start_lane()
            while self._count:
                self._pass_on(receive)
        except KeyboardInterrupt:
            self._stop.set()
            while self._reading or not self._reports.empty():
                self._pass_on(receive)
            raise
        finally:
            self._stop.set()
            while self._reading:
                with suppress(queue.Empty):
                    self._reports.get(timeout=_MOMENT_SECONDS)

    def _pass_on(self, receive: Callable[[Task, Observation | Outcome], None]) -> None:
        try:
            report = self._reports.get(
                timeout=_MOMENT_SECONDS
            )  # on Windows, Ctrl-C cannot break an endless wait
        except queue.Empty:
            return
        if isinstance(report, BaseException):
            raise report
        self._count -= isinstance(report[1], Outcome)
        receive(*report)

    def _start_lane(self) -> None:
        # A daemon, so that one which is still connecting cannot delay the end of the process.
        threading.Thread(target=self._lane, daemon=True).start()

    def _lane(self) -> None:
        """Takes one task after another, until one is live and a new lane takes over."""
        try:
            while self._pending and not self._stop.is_set() and self._do(self._pending.popleft()):
                pass
        except _Stopped:
            pass
        except BaseException as error:
            self._reports.put(error)
        finally:
            self._reading.discard(threading.current_thread())

    def _do(self, task: Task) -> bool:
        """Whether this lane is to go on."""
        keeps_lane = threading.Lock()

        def hand_over() -> None:
            if keeps_lane.acquire(blocking=False):
                self._start_lane()

        def pace(footage: Footage) -> tuple[Footage, int]:
            self._reading.add(threading.current_thread())
            if self._stop.is_set():
                raise _Stopped
            timer.cancel()
            if not footage.is_live:
                return replace(footage, frames=self._until_stopped(footage)), self._threads
            hand_over()
            assert isinstance(footage.frames, NewestFrames)
            return replace(footage, frames=self._in_turn(footage.frames)), self._threads_each

        timer = threading.Timer(_OPENING_SECONDS, hand_over)
        timer.daemon = True
        if is_surely_live(task.source):
            hand_over()
        elif task.source.kind == "url":
            timer.start()
        outcome = self._process(task, lambda observation: self._reports.put((task, observation)), pace)
        timer.cancel()
        self._reports.put((task, outcome))
        self._reading.discard(threading.current_thread())
        return keeps_lane.acquire(blocking=False)

    def _until_stopped(self, footage: Footage) -> Generator[Frame]:
        for frame in footage.frames:
            if self._stop.is_set():
                raise _Stopped
            yield frame

    def _in_turn(self, frames: NewestFrames) -> Generator[Frame]:
        """A turn lasts until the next frame is asked for. A source that stalls holds none."""
        used = 0.0
        while not self._stop.is_set():
            if frames.wait():
                used, start = self._turns.take(used), time.perf_counter()
                try:
                    if (frame := next(frames, None)) is None:
                        return
                    yield frame
                finally:
                    used += min(time.perf_counter() - start, _LONGEST_TURN_SECONDS)
                    self._turns.give_back()


class _Stopped(KeyboardInterrupt):
    """Ends a file's thread as Ctrl-C would, so that the file is not taken for finished."""
