"""What the commands that run kernels do around their work."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def quick_imports() -> Iterator[None]:
    """Imports make many lasting objects and no garbage, so the collector is kept away from them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def skip_linear_algebra() -> None:
    """Detecting needs no BLAS. Numba would load SciPy's only to see if it is there, which is slow."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's and OpenCV's would start threads that spin
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]


@contextmanager
def computing(scheduler: str | None = None) -> Iterator[None]:
    """Say so, once, if a kernel has to be compiled. Given a scheduler, use its cluster."""
    from numba.core import event

    from detector.parallel import interruptible

    class Notice(event.Listener):
        is_given = False

        def on_start(self, _: Any) -> None:
            if not self.is_given:
                from tqdm import tqdm

                self.is_given = True
                tqdm.write("Compiling for this processor; later runs start at once.", sys.stderr)

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Notice()), interruptible(), ExitStack() as stack:
        if scheduler is not None:
            from detector.cluster import connected

            logging.disable(logging.ERROR)  # Dask's tracebacks; its failures reach the user as our errors
            stack.enter_context(connected(scheduler))
        yield
