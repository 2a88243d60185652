"""Cameras and live streams: always the newest frame, and a new connection when the old one drops."""

import threading
import time
import zlib
from array import array
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress

import cv2

from detector.errors import InputError
from detector.io.frames import Frame
lazy from detector.io.video import Video

Connection = Generator[Frame]
_RETRY_SECONDS = 0.5
_MOMENT_SECONDS = 0.2  # on Windows, Ctrl-C cannot break an endless wait


class _StreamOverError(Exception):
    """What seemed live is a slow file, or has become a file, so there is nothing to reconnect for."""


def open_camera(index: int) -> cv2.VideoCapture:
    camera = cv2.VideoCapture(index)
    if not camera.isOpened():
        camera.release()
        raise InputError(f"camera {index} cannot be opened; check that it is plugged in, free and allowed")
    return camera


def camera_frames(connect: Callable[[], cv2.VideoCapture]) -> Connection:
    camera = connect()
    try:
        while (shot := camera.read())[0]:
            yield Frame(shot[1], 0, 0.0, "")
    finally:
        camera.release()


class Responses:
    """A stream's connections, one after another. A response that opens as the last did may be a file.

    The frames that it repeats are not given twice, and if it repeats them all and ends, it was one.
    """

    def __init__(self) -> None:
        self._opening, self._checksums, self._was_whole = b"", array("I"), False

    def frames(self, connect: Callable[[], Video]) -> Connection:
        with connect() as video:
            is_repeat = bool(video.opening) and video.opening == self._opening
            # A broadcast that is over gives way to its recording, which has a length.
            if video.seconds or (is_repeat and self._was_whole):
                raise _StreamOverError
            if not video.opening:
                yield from video.frames()
                return
            given, checksums = self._checksums if is_repeat else array("I"), array("I")
            with suppress(InputError):  # a server may end a file by hanging up
                for place, frame in enumerate(video.frames()):
                    checksums.append(zlib.crc32(frame.image[::8].tobytes()))
                    if given[place : place + 1] != checksums[-1:]:
                        yield frame
            if is_repeat and checksums == given:
                raise _StreamOverError
            self._opening, self._checksums, self._was_whole = video.opening, checksums, video.is_at_end


def newest_frames(
    name: str, first: Connection, reconnect: Callable[[], Connection], every: int, patience: float
) -> NewestFrames:
    """One frame in `every`. After `patience` seconds without any, an InputError ends them."""
    stop = threading.Event()
    return NewestFrames(name, _reconnecting(name, first, reconnect, patience, stop), every, stop)


class NewestFrames(Iterator[Frame]):
    """The newest frame each time that one is asked for.

    A thread keeps reading, so a slow consumer misses frames and never lags. Numbers count the frames received
    and times are those of arrival.
    """

    def __init__(self, name: str, received: Iterator[Frame], every: int, stop: threading.Event) -> None:
        self._newest: deque[Frame | Exception] = deque(maxlen=1)
        self._changed, self._stop = threading.Condition(), stop
        self._receiver = threading.Thread(target=self._receive, args=(name, received, every), daemon=True)

    def wait(self) -> bool:
        """Whether the next frame, or the end, is at hand. It gives up after a moment."""
        if self._receiver.ident is None:
            self._receiver.start()
        with self._changed:
            return self._changed.wait_for(lambda: bool(self._newest) or self._stop.is_set(), _MOMENT_SECONDS)

    def __next__(self) -> Frame:
        while not self.wait():
            pass
        if self._stop.is_set():
            raise StopIteration
        with self._changed:
            item = self._newest.pop()
            self._changed.notify()
        if isinstance(item, Exception):
            self.close()
            raise StopIteration if isinstance(item, _StreamOverError) else item
        return item

    def close(self) -> None:
        self._stop.set()
        with self._changed:
            self._changed.notify()
        if self._receiver.is_alive():
            self._receiver.join(1)

    def _receive(self, name: str, frames: Iterator[Frame], every: int) -> None:
        try:
            start = None
            for number, frame in enumerate(frames):
                now = time.perf_counter()
                start = now if start is None else start
                if number % every == 0:
                    with self._changed:
                        self._newest.append(frame._replace(number=number, time=now - start, source=name))
                        self._changed.notify()
        except Exception as error:
            with self._changed:
                self._changed.wait_for(
                    lambda: not self._newest or self._stop.is_set()
                )  # a frame is still due
                self._newest.append(error)
                self._changed.notify()


def _reconnecting(
    name: str, frames: Connection, reconnect: Callable[[], Connection], patience: float, stop: threading.Event
) -> Iterator[Frame]:
    frame = next(frames, None)  # a source that never worked is an error at once
    if frame is None:
        raise InputError(f"{name}: gives no frames")
    last_seen = time.monotonic()
    yield frame
    while True:
        with suppress(InputError), closing(frames):
            for frame in frames:
                if stop.is_set():
                    return
                last_seen = time.monotonic()
                yield frame
        if stop.wait(_RETRY_SECONDS):
            return
        if time.monotonic() - last_seen > patience:
            raise InputError(f"{name}: no frame for {patience:g} s; `reconnect` sets how long to try")
        frames = reconnect()
