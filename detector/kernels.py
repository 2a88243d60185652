"""What all compiled kernels share: how they are compiled, and the memory and threads they run on."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import Any, TypeVar, cast

import joblib
import numba
import numpy as np
from numpy.typing import DTypeLike

from detector.errors import InputError

MAX_THREADS = 1024

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")

# Numba wraps negative indices, which stops loops from vectorising. Unsigned ones need no wrapping.
index: Any = np.uint64


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    compiled = partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return cast(Function, compiled(cache=True)(function))
    except RuntimeError:  # neither the install nor the user's home can be written to
        return cast(Function, compiled()(function))


def inline(function: Function) -> Function:
    """A piece of a kernel, pasted into its callers so that their loops still vectorise."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


_per_thread = threading.local()


def scratch(name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """An uninitialised array, valid until this thread next asks for `name`."""
    size = math.prod(shape)
    buffers = _per_thread.__dict__
    buffer = buffers.get(name)
    if buffer is None or buffer.size < size or buffer.dtype != dtype:
        # Vectors load fastest from the start of a cache line.
        memory = np.empty(size * np.dtype(dtype).itemsize + 64, np.uint8)
        skipped = -memory.ctypes.data % 64
        buffer = buffers[name] = memory[skipped : skipped - 64].view(dtype)
    return buffer[:size].reshape(shape)


def thread_count(threads: int | None) -> int:
    """`threads`, or by default one for each core that this process may use."""
    if threads is None:
        return joblib.cpu_count()
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"the number of threads must be from 1 to {MAX_THREADS}, not {threads}")
    return threads


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, since a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(threads, thread_name_prefix="detector")


def map_on_threads(work: Callable[[Job], Result], jobs: Sequence[Job], threads: int) -> list[Result]:
    """Results in order, from a lasting pool: for jobs of a few milliseconds, where joblib is too slow."""
    if threads == 1 or len(jobs) < 2:
        return [work(job) for job in jobs]
    return list(_pool(threads, os.getpid()).map(work, jobs))
