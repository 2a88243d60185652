"""What all compiled kernels share: how they are compiled, and the memory and threads they run on."""

import math
import os
import re
import sys
import threading
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import DTypeLike

from detector.errors import InputError

MAX_THREADS = 1024
RUN = 32  # samples that a cascade works on side by side

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")

# Numba wraps negative indices, which stops loops from vectorising. Unsigned ones need no wrapping.
index: Any = np.uint64


@cache
def _fingerprint() -> str:
    """Of the package's files that hold kernels, and of those that they import constants from."""
    package = Path(__file__).parent
    sources = (file.read_bytes() for file in sorted(package.rglob("*.py"), key=str))
    kernels = b"".join(
        text for text in sources if b"@kernel" in text or b"@inline" in text or b"numba" in text
    )
    names = sorted(set(re.findall(rb"from detector\.(\S+) import", kernels)))
    imported = (package / f"{name.decode().replace('.', '/')}.py" for name in names)
    return str(zlib.crc32(kernels + b"".join(file.read_bytes() for file in imported if file.exists())))


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        """Numba watches a kernel's own file alone, so an upgrade could leave old callees compiled into it."""
        super().__init__(function)
        self._cache_file._version += _fingerprint()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba first readies its whole compiler, which is slow. Compiled code needs only the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the user's home can be written to
        compiled._cache = _Cache(function)  # as `cache=True` does
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A piece of a kernel, pasted into its callers so that their loops still vectorise."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def aligned(size: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros from the start of a cache line, where vectors load fastest."""
    memory = np.zeros(size * np.dtype(dtype).itemsize + 64, np.uint8)
    skipped = -memory.ctypes.data % 64
    return memory[skipped : skipped - 64].view(dtype)


_per_thread = threading.local()


def scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An uninitialised array, valid until this thread next asks for `name`."""
    size = math.prod(shape)
    buffers = _per_thread.__dict__
    buffer = buffers.get(name)
    if buffer is None or buffer.size < size or buffer.dtype != dtype:
        buffer = buffers[name] = aligned(size, dtype)
    return buffer[:size].reshape(shape)


def thread_count(threads: int | None) -> int:
    """`threads`, or by default one for each core that this process may use."""
    if threads is None:
        import cv2  # heeds affinity and a container's quota, and unlike joblib is loaded anyway

        return cv2.getNumberOfCPUs()
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, not {threads}")
    return threads


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool but not its threads."""
    cores = list(os.sched_getaffinity(0)) if sys.platform == "linux" else []

    def settle() -> None:
        # Linux may leave threads that wake for only a millisecond on one core, taking turns.
        with suppress(OSError):
            os.sched_setaffinity(0, [cores.pop()])

    return ThreadPoolExecutor(threads, "detector", settle if len(cores) == threads else None)


def lead_threads(work: Callable[[], Result], threads: int) -> Result:
    """Run `work` on one of the pool's threads, which takes part in its maps instead of sleeping."""
    if threads == 1:
        return work()
    given_up = threading.Event()

    def lead() -> Result:
        _per_thread.given_up = given_up
        try:
            return work()
        finally:
            del _per_thread.given_up

    try:
        return _pool(threads, os.getpid()).submit(lead).result()
    finally:
        given_up.set()  # after Ctrl-C


def map_on_threads(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Results in order, from a lasting pool: for jobs of a few milliseconds, where joblib is too slow."""
    if threads == 1 or len(jobs) < 2:
        return [work(job) for job in jobs]
    results: list[Any] = [None] * len(jobs)
    waiting = deque(enumerate(jobs))
    given_up = getattr(_per_thread, "given_up", None)  # only a leader has it

    def take_jobs() -> None:
        while True:
            if given_up and given_up.is_set():
                raise CancelledError
            try:
                number, job = waiting.popleft()
            except IndexError:
                return
            results[number] = work(job)

    # Each thread takes its next job itself: waking the caller for every result would cost as much as a job.
    pool = _pool(threads, os.getpid())
    workers = [pool.submit(take_jobs) for _ in range(min(threads, len(jobs)) - bool(given_up))]
    try:
        if given_up:
            take_jobs()
            # One that has not begun may be queued behind other leaders, each waiting as this one would.
            workers = [worker for worker in workers if not worker.cancel()]
        wait(workers)
    finally:
        waiting.clear()  # after Ctrl-C
    for worker in workers:
        worker.result()
    return results
