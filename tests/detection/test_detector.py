import multiprocessing
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from detector import Detector, InputError
from detector.io.video import Video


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


def test_it_releases_the_gil(images):
    """With forced switches put off, another thread runs only when a kernel lets it."""
    detect, image, ticks, stop = (
        Detector.load(threads=1),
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
    assert "_scan" in ticks  # the method that calls the scan's kernel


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


def test_a_stream_of_a_folder_names_each_file_and_the_bad_one(detect, images, expected, tmp_path):
    cv2.imwrite(tmp_path / "a.png", images[0])
    (tmp_path / "b.jpg").write_text("no picture")
    stream = detect.stream(tmp_path)
    frame, people = next(stream)
    assert (frame.source, people) == (str(tmp_path / "a.png"), expected[0])
    with pytest.raises(InputError, match=r"b\.jpg"):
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
