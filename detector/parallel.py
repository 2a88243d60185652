"""Sharing work out: whole jobs through joblib, here or on a cluster, and a video's frames among threads."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import numpy as np

from detector.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

# A joblib backend, set within `detector.cluster.connected`.
# joblib's own setting would also send out the learners' inner loops.
CLUSTER: ContextVar[Any] = ContextVar("cluster", default=None)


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


class _Enough(Exception):
    """Ends joblib's generator, which warns if it is merely closed."""


class _Crew:
    """Threads that take jobs in turn. The caller is one of them: it works while it waits for a result.

    A caller that only slept and woke would be a thread too many, pushing the others off their cores.
    """

    def __init__(self, threads: int) -> None:
        # glibc hands back each image's memory and faults it in again, until it has freed a larger block.
        np.empty(30 * 2**20, np.uint8)  # it learns from blocks of up to 32 MiB
        self._waiting: deque[tuple[Callable[[], Any], Future]] = deque()
        self._is_open = True
        self._helpers = ThreadPoolExecutor(threads - 1, "detector") if threads > 1 else None

    def submit(self, job: Callable[[], Result], callback: Callable[[Future], None] | None = None) -> Future:
        future: Future[Result] = Future()
        if callback:
            future.add_done_callback(callback)
        if self._is_open:
            self._waiting.append((job, future))
        if self._helpers:
            with suppress(RuntimeError):  # closed meanwhile
                self._helpers.submit(self._do_next)
        return future

    def retrieve_result(self, future: Future[Result], timeout: float | None = None) -> Result:
        while self._waiting and not future.done():
            self._do_next()
        return future.result(timeout)

    def close(self) -> None:
        if self._helpers:
            self._helpers.shutdown(cancel_futures=True)

    def _do_next(self) -> None:
        try:
            job, future = self._waiting.popleft()
        except IndexError:  # another thread took it
            return
        try:
            result = job()
        except BaseException as error:  # Ctrl-C too: earlier jobs' results come first, and later ones never
            self._is_open = False
            self._waiting.clear()
            future.set_exception(error)
        else:
            future.set_result(result)


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result, None, None]:
    """Each job's result, from the cluster if there is one, and otherwise from `threads` threads.

    Results wait in memory until they are taken. Once the generator has ended, no thread is still at work.
    """
    from joblib import Parallel, ParallelBackendBase, delayed  # only now: a single image need not wait for it

    crew = _Crew(threads)

    class Here(ParallelBackendBase):
        supports_return_generator = True
        submit, retrieve_result = crew.submit, crew.retrieve_result

        def effective_n_jobs(self, n_jobs: int) -> int:
            return n_jobs

    with closing(crew):
        share = Parallel(threads, CLUSTER.get() or Here(nesting_level=0), return_as="generator")
        results = share(map(delayed(work), jobs))
        try:
            for result in results:  # noqa: UP028
                yield result
        finally:
            with suppress(_Enough):
                results.throw(_Enough)


def overlapped(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Generator[Result, None, None]:
    """Each job's result, while the caller goes on making jobs and using results. Only a few are in hand.

    If making a job raises InputError, the earlier jobs' results come first.
    """
    ahead = 2 * threads + 2 if threads > 1 else 0  # enough for the helpers while the caller does a job
    pending: deque[Future[Result]] = deque()
    fault, remaining = None, iter(jobs)
    with closing(_Crew(threads)) as crew:
        while True:
            try:
                pending.append(crew.submit(partial(work, next(remaining))))
            except StopIteration:
                break
            except InputError as error:
                fault = error
                break
            if len(pending) > ahead:
                yield crew.retrieve_result(pending.popleft())
        while pending:
            yield crew.retrieve_result(pending.popleft())
    if fault:
        raise fault
