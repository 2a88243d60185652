import threading
import time

import pytest

from detector.errors import InputError
from detector.parallel import in_order, overlapped

pytestmark = pytest.mark.filterwarnings("error")


def square(number):
    time.sleep(0.002 * (number % 3))
    return number * number


@pytest.mark.parametrize("share", [in_order, overlapped])
@pytest.mark.parametrize("threads", [1, 3])
def test_results_keep_their_order(share, threads):
    assert list(share(square, range(20), threads)) == [number**2 for number in range(20)]
    assert list(share(square, [], threads)) == []


@pytest.mark.parametrize("share", [in_order, overlapped])
def test_stopping_early_leaves_no_work_running(share):
    started, finished = [], []

    def work(number):
        started.append(number)
        time.sleep(0.03)
        finished.append(number)

    results = share(work, range(1000), 3)
    next(results)
    results.close()
    assert len(started) == len(finished) < 100


@pytest.mark.parametrize("share", [in_order, overlapped])
def test_all_threads_work_at_once_and_the_caller_is_one(share):
    together = threading.Barrier(3, timeout=30)

    def work(_):
        together.wait()
        return threading.get_ident()

    workers = set(share(work, range(3), 3))
    assert len(workers) == 3 and threading.get_ident() in workers


@pytest.mark.parametrize("share", [in_order, overlapped])
@pytest.mark.parametrize("fault", [InputError, KeyboardInterrupt])
@pytest.mark.parametrize("bad", range(4))
def test_a_job_s_fault_follows_the_results_before_it(share, fault, bad):
    def work(number):
        if number == bad:
            raise fault
        return square(number)

    results = []
    with pytest.raises(fault):
        results.extend(share(work, range(20), 2))
    assert results == [number**2 for number in range(bad)]


def test_only_a_few_frames_are_in_hand():
    frames = iter(range(1000))
    next(overlapped(square, frames, 3))
    assert next(frames) < 12


def test_a_fault_in_the_jobs_follows_the_results_before_it():
    def cut_short():
        yield from range(9)
        raise InputError("cut short")

    results = []
    with pytest.raises(InputError):
        results.extend(overlapped(square, cut_short(), 3))
    assert results == [number**2 for number in range(9)]
