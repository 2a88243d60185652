import asyncio
import threading
from dataclasses import replace

from detector.server import workers


def test_a_lone_client_stays_on_one_thread_and_several_run_side_by_side(detect, monkeypatch):
    together = threading.Barrier(3, timeout=20)

    def find_people(detect, upload):
        if upload == b"several":
            together.wait()
        return threading.get_ident(), detect.threads

    async def ask():
        pool = workers.Workers(replace(detect, threads=3))
        lone = [await pool.find(None, b"lone", 0.5) for _ in range(6)]
        return lone, await asyncio.gather(*(pool.find(None, b"several", 0.5) for _ in range(3)))

    monkeypatch.setattr(workers, "find_people", find_people)
    lone, several = asyncio.run(ask())
    [(_, threads)] = set(lone)
    assert threads == 3 and len(set(several)) == 3 and several[-1][1] == 1
