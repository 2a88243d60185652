"""Sharing work out: whole jobs through joblib, here or on a cluster, and a video's frames among threads."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

import numpy as np
from joblib import Parallel, ParallelBackendBase, delayed

from detector.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

# Set within `detector.cluster.connected`. joblib's own setting would also send out the learners' inner loops.
CLUSTER: ContextVar[ParallelBackendBase | None] = ContextVar("cluster", default=None)


class _Enough(Exception):
    """Ends joblib's generator, which warns if it is merely closed."""


def _reuse_freed_memory() -> None:
    """glibc hands back each image's memory and faults it in again, until it has freed a larger block."""
    np.empty(30 * 2**20, np.uint8)  # it learns from blocks of up to 32 MiB


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result, None, None]:
    """Each job's result, from the cluster if there is one, and otherwise from `threads` threads.

    Results wait in memory until they are taken. Once the generator has ended, no thread is still at work.
    """
    _reuse_freed_memory()
    caller, workers = threading.current_thread(), set()

    def do(job: Job) -> Result:
        workers.add(threading.current_thread())
        return work(job)

    cluster = CLUSTER.get()
    call = delayed(work if cluster else do)
    results = Parallel(threads, cluster or "threading", return_as="generator")(map(call, jobs))
    try:
        for result in results:  # noqa: UP028
            yield result
    finally:
        with suppress(_Enough):
            results.throw(_Enough)
        for worker in workers - {caller}:
            worker.join()


def overlapped(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result, None, None]:
    """Each job's result, while the caller goes on making jobs and using results. Only a few are in hand.

    If making a job raises InputError, the earlier jobs' results come first.
    """
    _reuse_freed_memory()
    if threads == 1:
        yield from map(work, jobs)
        return
    pending: deque[Future[Result]] = deque()
    fault = None
    with ThreadPoolExecutor(threads, "detector") as pool:
        remaining = iter(jobs)
        while True:
            try:
                pending.append(pool.submit(work, next(remaining)))
            except StopIteration:
                break
            except InputError as error:
                fault = error
                break
            if len(pending) > threads + 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    if fault:
        raise fault
