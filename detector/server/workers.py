"""The threads that search uploads, and the queue for them."""

import asyncio
import threading
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue

from starlette.requests import ClientDisconnect, Request

from detector.detection.detector import Detector
from detector.server.pictures import Found, find_people
from detector.server.refusals import busy

type _Job = tuple[bytes, float, asyncio.Future[Found]]  # an upload, its threshold, and its answer

MAX_WAITING = 64


class Workers:
    """Only the event loop's thread calls it, so it needs no lock.

    The threads are bare ones: an executor's two futures would add a tenth of a millisecond to each request.
    """

    def __init__(self, detect: Detector) -> None:
        self._detect, self._in_hand = detect, 0
        self._turn = asyncio.Semaphore(detect.threads)
        # A stack, so that a light load stays on few threads: each one that is used keeps its scratch memory.
        self._idle = [SimpleQueue[_Job]() for _ in range(detect.threads)]
        for inbox in self._idle:
            threading.Thread(target=self._work, args=[inbox], daemon=True).start()

    async def find(self, request: Request, upload: bytes, threshold: float) -> Found:
        if self._in_hand >= self._detect.threads + MAX_WAITING:
            raise busy()
        must_wait = self._turn.locked()
        self._in_hand += 1
        try:
            async with self._turn:
                if must_wait and await request.is_disconnected():  # Frigate gives up after 0.1 s
                    raise ClientDisconnect
                return await self._on_idle_thread(upload, threshold)
        finally:
            self._in_hand -= 1

    async def _on_idle_thread(self, upload: bytes, threshold: float) -> Found:
        inbox, answer = self._idle.pop(), asyncio.get_running_loop().create_future()
        inbox.put((upload, threshold, answer))
        try:
            return await answer
        finally:
            self._idle.append(inbox)

    def _work(self, inbox: SimpleQueue[_Job]) -> None:
        while True:
            self._do(*inbox.get())

    def _do(self, upload: bytes, threshold: float, answer: asyncio.Future[Found]) -> None:
        # All threads share a lone image, for the least delay. Under load, an image each gets more done.
        threads = self._detect.threads if self._in_hand == 1 else 1
        outcome: Found | Exception
        try:
            outcome = find_people(replace(self._detect, threshold=threshold, threads=threads), upload)
        except Exception as error:
            outcome = error
        with suppress(RuntimeError):  # a second Ctrl-C has closed the loop
            answer.get_loop().call_soon_threadsafe(_settle, answer, outcome)


def _settle(answer: asyncio.Future[Found], outcome: Found | Exception) -> None:
    if answer.cancelled():
        return
    if isinstance(outcome, Exception):
        answer.set_exception(outcome)
    else:
        answer.set_result(outcome)
