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


def test_a_fault_in_the_jobs_follows_the_results_before_it():
    def cut_short():
        yield from range(9)
        raise InputError("cut short")

    results = []
    with pytest.raises(InputError):
        results.extend(overlapped(square, cut_short(), 3))
    assert results == [number**2 for number in range(9)]
