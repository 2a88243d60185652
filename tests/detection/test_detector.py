import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from detector import Detector, InputError
from detector.boxes import centres, iou
from detector.io.movie import MovieWriter
from detector.io.video import Video
from detector.search.calibration import Calibration
from detector.search.model import Model


@pytest.fixture(scope="module")
def detect():
    return Detector.load(threads=2)


@pytest.fixture(scope="module")
def images(sample_clip):
    """Of several sizes, so that threads which shared a buffer would spoil it."""
    with Video(sample_clip) as video:
        return [frame.image[:, 3 * frame.number :] for frame in video.frames(lambda n: n % 10 == 0)]


@pytest.fixture(scope="module")
def expected(images):
    found = list(map(Detector.load(threads=1), images))
    assert all(found)
    return found


def test_a_path_and_a_pil_image_give_the_array_s_people(detect, images, expected, tmp_path):
    cv2.imwrite(tmp_path / "a.png", images[0])
    with Image.open(tmp_path / "a.png") as picture:
        assert detect(picture) == detect(tmp_path / "a.png") == detect(str(tmp_path / "a.png")) == expected[0]


@pytest.mark.parametrize("shape", [(1, 1), (30, 500), (300, 300, 3)])
def test_nobody_has_the_usual_shapes(detect, shape):
    people = detect(np.zeros(shape, np.uint8))
    assert (people.xyxy.shape, people.confidence.shape) == ((0, 4), (0,))


def test_the_threshold_only_filters(detect, images, expected):
    everyone = Detector.load(threshold=0)(images[0])
    assert everyone[everyone.confidence >= detect.threshold] == expected[0]
    assert (np.diff(everyone.confidence) < 0).all()


@pytest.mark.parametrize(
    "options",
    [{"min_height": 0}, {"min_height": np.nan}, {"max_height": 9}, {"threshold": 50}, {"threads": 0}],
)
def test_a_wrong_setting_is_refused(options):
    with pytest.raises(InputError, match="must be"):
        Detector.load(**options)


def test_a_search_past_the_limit_is_refused(images):
    with pytest.raises(InputError, match="minimum height of"):
        Detector.load(min_height=1)(images[0])


def test_many_threads_may_share_one(detect, images, expected):
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(detect, images * 4)) == expected * 4


@pytest.mark.parametrize(("model", "caller"), [("upright", "_scan"), ("any-pose", "fill")])
def test_it_releases_the_gil(images, model, caller):
    """With forced switches put off, another thread runs only when a kernel lets it."""
    detect, image, ticks, stop = (
        Detector.load(model, threads=1),
        np.tile(images[0], (3, 3, 1)),
        [],
        threading.Event(),
    )

    def watch(thread):
        while not stop.wait(0.0002):
            ticks.append(sys._current_frames()[thread].f_code.co_name)

    detect(image)
    watcher, interval = threading.Thread(target=watch, args=[threading.get_ident()]), sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        watcher.start()
        for _ in range(5):
            detect(image)
    finally:
        stop.set()
        watcher.join()
        sys.setswitchinterval(interval)
    assert caller in ticks  # the function that calls the main kernel


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX timer")
def test_ctrl_c_at_any_moment_is_a_keyboard_interrupt_and_spoils_nothing(images, expected):
    detect, before = Detector.load(threads=1), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for delay in np.linspace(0.0001, 0.006, 60):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delay)
                for _ in range(1000):
                    detect(images[0])
    finally:
        signal.signal(signal.SIGALRM, before)
    assert detect(images[0]) == expected[0]


def test_it_pickles(detect, images, expected):
    assert pickle.loads(pickle.dumps(detect))(images[0]) == expected[0]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_it_works_in_a_child_process(detect, images, expected, method):
    detect(images[0])  # starts the threads that a forked child lacks
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map_async(detect, images).get(120) == expected


def test_a_stream_gives_each_frame_with_its_people(detect, sample_clip):
    seen = list(detect.stream(sample_clip, every=7))
    assert [frame.number for frame, _ in seen] == list(range(0, 7 * len(seen), 7)) and len(seen) > 8
    assert all(people == detect(frame.image) for frame, people in seen)


def test_a_stream_of_a_folder_names_each_file_and_then_the_bad_ones(detect, images, expected, tmp_path):
    cv2.imwrite(tmp_path / "a.png", images[0])
    (tmp_path / "b.jpg").write_text("no picture")
    (tmp_path / "0.jpg").write_text("no picture")
    stream = detect.stream(tmp_path)
    frame, people = next(stream)
    assert (frame.source, people) == (str(tmp_path / "a.png"), expected[0])
    with pytest.raises(InputError, match=r"0\.jpg.*\n.*b\.jpg"):
        next(stream)
    with pytest.raises(InputError, match="no such file"):
        next(detect.stream(tmp_path / "gone.mp4"))


def test_it_prints_nothing_and_changes_no_global_setting(sample_clip, tmp_path):
    script = """
import gc, logging, os, signal, sys
import av, cv2, joblib, numba, numpy as np, PIL.Image

def settings():
    return (
        cv2.getNumThreads(), cv2.useOptimized(), cv2.utils.logging.getLogLevel(), av.logging.get_level(),
        np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist(), PIL.Image.MAX_IMAGE_PIXELS,
        logging.root.level, list(logging.root.handlers), dict(os.environ), signal.getsignal(2),
        gc.isenabled(),
    )

before = settings()
import detector.opencv
from detector.detection.runs import RunOptions, run
assert run(detector.Detector.load(), sys.argv[1], RunOptions(every=20)).detections
assert settings() == before
"""
    done = subprocess.run([sys.executable, "-c", script, sample_clip], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="reads each thread's cores as Linux gives them")
def test_no_thread_of_the_host_is_left_with_fewer_cores():
    script = """
import os
import numpy as np
from detector import Detector

Detector.load()(np.full((1500, 2000, 3), 30, np.uint8))  # so dim that OpenCV's workers must stretch it
for task in os.listdir("/proc/self/task"):
    assert os.sched_getaffinity(int(task)) == os.sched_getaffinity(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


corners = st.tuples(st.integers(0, 700), st.integers(0, 400), st.integers(1, 500), st.integers(1, 300))


@given(st.lists(corners, min_size=1, max_size=3), st.sampled_from([1, 0.3]))
def test_regions_give_the_boxes_that_the_whole_picture_has_there(detect, images, places, gain):
    image = cv2.convertScaleAbs(images[0], alpha=gain)
    regions = [(x, y, x + width, y + height) for x, y, width, height in places]
    everyone = detect(image).xyxy
    is_inside = [any(a <= x < c and b <= y < d for a, b, c, d in regions) for x, y in centres(everyone)]
    found = detect(image, regions).xyxy
    assert found[found[:, 0].argsort()] == pytest.approx(
        np.array(sorted(everyone[is_inside].tolist())).reshape(-1, 4), abs=1e-3
    )


@pytest.mark.parametrize(
    "region", [(1, 2, 3), (9, 0, 5, 5), [(0, 0, 5, 5), (1,)], "0,0,5,5", (0, 0, 9, np.nan), (900, 0, 999, 9)]
)
def test_a_wrong_region_is_refused(detect, images, region):
    with pytest.raises(InputError, match="`region`"):
        detect(images[0], region)


def test_any_search_can_be_a_model():
    class Diagonal:
        def find(self, image, min_height, max_height, mask, threads):
            assert np.argwhere(mask).tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
            return np.array([[0.0, 0, 9, 9], [4, 4, 9, 9], [9, 9, 15, 15]]), np.array([2.0, -2, 2])

    people = Detector.load(Model(Diagonal(), Calibration()))(np.zeros((50, 50), np.uint8), (0, 0, 11, 11))
    assert people.xyxy.tolist() == [[0, 0, 9, 9]] and people.confidence == pytest.approx([0.88], abs=0.01)


def test_wide_pixels_are_searched_as_shown_and_reported_as_stored(detect, images, expected, tmp_path):
    with MovieWriter(tmp_path / "wide.mp4", Fraction(10), pixel_aspect=Fraction(3, 2)) as movie:
        movie.write(cv2.resize(images[0], (512, 576), interpolation=cv2.INTER_AREA), 0)
    ((frame, people),) = detect.stream(tmp_path / "wide.mp4")
    sure = expected[0][expected[0].confidence > 0.95].xyxy
    assert frame.image.shape == (576, 512, 3) and len(sure) >= 5
    assert (iou(sure / (1.5, 1, 1.5, 1), people.xyxy).max(axis=1) > 0.7).all()
