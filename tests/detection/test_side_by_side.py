"""Several live sources in one run."""

import _thread
import itertools
import threading
import time
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import av
import cv2
import numpy as np
import pandas as pd
import pytest

from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.runs import RunOptions, run
from detector.detection.side_by_side import Turns

STALLS, DROPS, ABSENT = 7, 8, 9


@pytest.fixture(autouse=True)
def cameras(tmp_path, monkeypatch):
    """Each gives 100 frames a second, whose shade is its number."""
    monkeypatch.chdir(tmp_path)
    is_over, opened = threading.Event(), Counter()

    class Camera:
        def __init__(self, index):
            opened[index] += 1
            self.index, self.count = index, itertools.count()
            self.isOpened = lambda: index != ABSENT and opened[index] == 1

        def release(self):
            pass

        def read(self):
            number = next(self.count)
            is_over.wait(30 if self.index == STALLS and number >= 3 else 0.01)
            return self.index != DROPS or number < 3, np.full((48, 64, 3), self.index, np.uint8)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    yield
    is_over.set()


def watch(sources, cost, until, threads=1, **options):
    """Ctrl-C comes once `until` holds for the counts of searched frames."""
    searched, busy, most_at_once, once = Counter(), set(), [0], threading.Lock()

    class StandIn(Detector):
        def __call__(self, image, region):
            busy.add(camera := int(image[0, 0, 0]))
            most_at_once[0] = max(most_at_once[0], len(busy))
            time.sleep(cost(camera))
            busy.remove(camera)
            searched[camera] += 1
            if until(searched) and once.acquire(blocking=False):
                _thread.interrupt_main()
            return Detections(np.array([[5.0, 5, 20, 40]]), np.ones(1))

    return run(StandIn.load(threads=threads), sources, RunOptions(**options)), searched, most_at_once[0]


def test_one_that_stalls_drops_or_is_absent_holds_up_no_other_and_ctrl_c_leaves_whole_files():
    cv2.imwrite("a.png", np.full((48, 64, 3), 99, np.uint8))
    start = time.monotonic()
    summary, searched, _ = watch(
        ["7", "8", "9", "1", "a.png", "2"],
        lambda _: 0,
        lambda seen: min(seen[1], seen[2]) >= 100,
        formats=["mot"],
        reconnect=0,
    )
    assert summary.interrupted and time.monotonic() - start < 15
    assert sorted(problem[:8] for problem in summary.problems) == ["camera 8", "camera 9"]
    rows = pd.read_csv(summary.folder / "detections.csv").source.value_counts()
    assert rows["a.png"] == 1 and (summary.images, summary.videos) == (1, 4)
    for camera in (1, 2, STALLS, DROPS):
        lines = (summary.folder / f"mot/camera-{camera}.txt").read_text().splitlines()
        with av.open(summary.folder / f"camera-{camera}.mp4") as drawn:
            assert searched[camera] == rows[f"camera {camera}"] == len(lines) == len(list(drawn.decode()))


@pytest.mark.parametrize("threads", [1, 2])
def test_cameras_get_equal_time_on_so_many_threads(threads):
    costs = {1: 0.01, 2: 0.01, 3: 0.04, 4: 0.04}
    _, searched, at_once = watch(list("1234"), costs.get, lambda seen: seen[4] >= 12, threads, draw=False)
    assert at_once == threads and abs(searched[3] - searched[4]) <= 3
    assert min(searched[1], searched[2]) > 1.5 * searched[4]


def test_one_long_turn_does_not_shut_a_camera_out():
    first = iter([1.5])
    _, searched, _ = watch(
        ["1", "2"],
        lambda camera: next(first, 0.02) if camera == 1 else 0.02,
        lambda seen: seen[2] >= 30,
        draw=False,
    )
    assert searched[1] > 10


def test_the_least_served_goes_next_and_idling_saves_up_little():
    turns, order = Turns(1), []
    turns.take(100)

    def wait(used):
        order.append(turns.take(used))
        turns.give_back()

    waiting = [threading.Thread(target=wait, args=(used,)) for used in (102, 0, 101)]
    for thread in waiting:
        thread.start()
    time.sleep(0.3)
    turns.give_back()
    for thread in waiting:
        thread.join()
    assert order == pytest.approx([100, 101, 102], abs=0.5)


def test_files_on_a_web_server_keep_their_order_and_are_told_apart():
    cv2.imwrite("a.png", np.zeros((48, 64, 3), np.uint8))
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.png?token="
        summary, *_ = watch([f"{url}x", "a.png", f"{url}y"], lambda _: 0, lambda _: False)
        server.shutdown()
    sources = pd.read_csv(summary.folder / "detections.csv").source.tolist()
    assert sources == [f"{url}*** (stream)", "a.png", f"{url}*** (stream-2)"] and not summary.interrupted


def test_a_full_disk_ends_every_camera(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("detector.io.movie.MovieWriter.write", full)
    before = threading.active_count()
    with pytest.raises(OSError, match="No space"):
        watch(["1", "2"], lambda _: 0, lambda _: False)
    time.sleep(0.3)
    assert threading.active_count() <= before
