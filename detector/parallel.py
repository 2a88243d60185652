"""Sharing work out: one scheduler, be the jobs a frame's tiles, a video's frames or whole files."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
lazy import cv2

from detector.errors import InputError

MAX_THREADS = 1024
_AHEAD = 8  # jobs in hand for each thread, so that one slow job leaves none idle

# What takes the place of `in_order` for whole jobs, within `detector.cluster.connected`.
CLUSTER: ContextVar[Callable[[Callable, Iterable], Generator] | None] = ContextVar("cluster", default=None)


def thread_count(threads: int | None) -> int:
    """`threads`, or by default one for each core that this process may use."""
    if threads is None:
        return cv2.getNumberOfCPUs()  # heeds affinity and a container's quota
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, not {threads}")
    return threads


def in_order[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int, ahead: int | None = None
) -> Generator[Result]:
    """Each job's result, from `threads` threads, with at most `ahead` jobs in hand.

    The caller is one of them: it makes the jobs, and does some while it waits. So calls may be nested. Any
    exception, be it from a job or from making one, follows the results before it. Once the generator has
    ended, no thread is still at its work.
    """
    _keep_freed_memory()
    if threads == 1:
        yield from map(work, jobs)
        return
    queue, remaining, fault = _Queue(work, threads), iter(jobs), None
    try:
        while True:
            try:
                for job in islice(remaining, (ahead or _AHEAD * threads) - len(queue)):
                    queue.put(job)
            except Exception as error:
                remaining, fault = iter(()), error
            if not queue:
                break
            yield queue.get()
    finally:
        queue.close()
    if fault:
        raise fault


def map_on_threads[Job, Result](
    work: Callable[[Job], Result], jobs: Sequence[Job], threads: int
) -> list[Result]:
    """All of `in_order`'s results."""
    return list(in_order(work, jobs, threads if len(jobs) > 1 else 1, len(jobs)))


def read_ahead[Item](items: Iterator[Item], threads: int) -> Generator[Item]:
    """Given a second thread, each item is made while the caller works on the one before."""
    if threads == 1:
        yield from items
        return
    with ThreadPoolExecutor(1, "detector-reader") as reader:
        coming = reader.submit(lambda: list(islice(items, 1)))
        while taken := coming.result():
            coming = reader.submit(lambda: list(islice(items, 1)))
            yield taken[0]


def distribute[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result]:
    """As `in_order`, but on the cluster if there is one."""
    cluster = CLUSTER.get()
    return cluster(work, jobs) if cluster else in_order(work, jobs, threads)


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C during a kernel comes out of Numba at the end of a chain of SystemErrors. This unwraps it."""
    try:
        yield
    except SystemError as error:
        cause: BaseException = error
        while isinstance(cause, SystemError) and cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, Exception):
            raise
        raise cause from None


class _Ticket:
    """A job, and then its outcome. A Future would cost as much as a small job does."""

    __slots__ = "error", "job", "result", "unfinished"
    result: Any

    def __init__(self, job: Any) -> None:
        self.job, self.unfinished = job, threading.Lock()
        self.error: BaseException | None = None
        self.unfinished.acquire()


class _Queue:
    """One caller's jobs. Helpers take them in turn while there are any, without waking the caller."""

    def __init__(self, work: Callable[[Any], Any], threads: int) -> None:
        self._work, self._pool = work, _pool(threads - 1, os.getpid())
        self._tickets: deque[_Ticket] = deque()  # whose results have not been taken
        self._waiting: deque[_Ticket] = deque()  # of those, the ones not begun
        self._lock = threading.Lock()
        self._helper_left = threading.Condition(self._lock)
        self._vacancies, self._busy_helpers, self._has_failed = threads - 1, 0, False

    def __len__(self) -> int:
        return len(self._tickets)

    def put(self, job: Any) -> None:
        self._tickets.append(ticket := _Ticket(job))
        with self._lock:
            self._waiting.append(ticket)
            if self._vacancies:
                self._vacancies -= 1
                with suppress(RuntimeError):  # no thread can start, so the caller does it all
                    self._pool.submit(self._help)

    def get(self) -> Any:
        first = self._tickets.popleft()
        while first.unfinished.locked() and self._do_next():
            pass
        first.unfinished.acquire()
        if first.error:
            raise first.error
        return first.result

    def close(self) -> None:
        with self._lock:
            self._waiting.clear()
            self._helper_left.wait_for(lambda: not self._busy_helpers)

    def _help(self) -> None:
        with self._lock:
            self._busy_helpers += 1
        while True:
            if not self._do_next():
                with self._lock:
                    if self._has_failed or not self._waiting:
                        self._busy_helpers -= 1
                        self._vacancies += 1
                        self._helper_left.notify()
                        return

    def _do_next(self) -> bool:
        if self._has_failed:  # no later result will be asked for
            return False
        try:
            ticket = self._waiting.popleft()
        except IndexError:
            return False
        try:
            ticket.result = self._work(ticket.job)
        except BaseException as error:  # Ctrl-C too, so that the results before it are not lost
            ticket.error, self._has_failed = error, True
        ticket.unfinished.release()
        return True


@cache
def _pool(helpers: int, process: int) -> ThreadPoolExecutor:
    """Its threads last, and keep their scratch memory. A forked child would inherit it without them."""
    return ThreadPoolExecutor(helpers, "detector")


@cache
def _keep_freed_memory() -> None:
    """glibc hands back each image's memory and faults it in again, until it has freed a larger block."""
    np.empty(30 * 2**20, np.uint8)  # it learns from blocks of up to 32 MiB
