import itertools
import pkgutil
import threading
import time
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from detector import Detector
from detector.detection.runs import RunOptions, run
from detector.errors import InputError
from detector.io.frames import Frame
from detector.io.live import newest_frames
from detector.io.movie import MovieWriter
from detector.io.sources import Source, find_sources, opened


def flat(shade):
    return np.full((48, 64, 3), shade, np.uint8)


def test_files_folders_and_globs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["a/x10.jpg", "a/x9.JPG", "a/b/v.mp4", "a/._x.jpg", "a/n.txt", "c/[1].png", "empty/n.txt"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    sources, problems = find_sources(["a", "./a/x9.JPG", "c/[1].png", "empty", "gone.jpg", "*.bmp", "2"])
    assert [source.stem for source in sources] == ["b/v", "x9", "x10", "[1]", "camera-2"]
    assert [problem.split(":")[0] for problem in problems] == ["empty", "gone.jpg", "*.bmp"]
    assert [source.stem for source in find_sources(["a/**/*"])[0]] == ["b/v", "x9", "x10"]


def test_a_glob_s_suffix_has_any_letter_case(tmp_path):
    for name in ("a.jpg", "b.JPG", "c.png"):
        (tmp_path / name).touch()
    assert [source.stem for source in find_sources([tmp_path / "*.Jpg"])[0]] == ["a", "b"]


def test_a_password_stays_out_of_names():
    source = Source("url", "rtsp://admin:p@ss@127.0.0.1/live?channel=2&password=abc", "stream")
    assert source.name == "rtsp://127.0.0.1/live?channel=2&password=***"


def test_a_slow_consumer_gets_the_newest_frame():
    taken, all_sent = threading.Event(), threading.Event()

    def camera():
        yield Frame(flat(0), 0, 0.0, "")
        taken.wait(5)
        yield from (Frame(flat(shade), 0, 0.0, "") for shade in range(1, 50))
        all_sent.set()

    frames = newest_frames("test", camera(), camera, every=1, patience=0)
    assert next(frames).number == 0
    taken.set()
    all_sent.wait(5)
    last = next(frames)
    assert (last.number, last.image.max()) == (49, 49)
    with pytest.raises(InputError, match="no frame for"):
        next(frames)


def test_a_camera_is_read_and_released(monkeypatch):
    released = []

    class Camera:
        def __init__(self, index):
            self.isOpened, self.release = lambda: index == 1, lambda: released.append(index)

        def read(self):
            time.sleep(0.002)
            return True, flat(7)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    with opened(Source("camera", "1", "camera"), every=3) as footage:
        frames = list(itertools.islice(footage.frames, 3))
    assert all(frame.number % 3 == 0 and frame.image.max() == 7 for frame in frames) and released == [1]
    with (
        pytest.raises(InputError, match="camera 0 cannot"),
        opened(Source("camera", "0", "camera")) as footage,
    ):
        list(footage.frames)


def test_a_camera_is_first_opened_on_the_main_thread(monkeypatch, tmp_path):
    """macOS can ask for permission nowhere else."""
    threads = []

    class Camera:
        def __init__(self, index):
            threads.append(threading.current_thread())
            shots = iter([(True, flat(7))])
            self.read = lambda: next(shots, (False, None))
            self.isOpened, self.release = lambda: True, lambda: None

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    summary = run(Detector.load(threads=2), "0", RunOptions(out=tmp_path, reconnect=0))
    assert summary.frames == 1 and threads == [threading.main_thread()]


def test_what_a_folder_holds_is_searched_or_passed_over(tmp_path):
    videos = ["a.265", "b.H265", "c.hevc", "d.264", "e.dav", "f.m2v", "g.mjpeg"]
    for name in [*videos, "h.cr2", "i.txt", ".hidden"]:
        (tmp_path / name).touch()
    passed_over = []
    sources, problems = find_sources([tmp_path, tmp_path / "*", tmp_path / "i.txt"], passed_over)
    assert [Path(source.location).name for source in sources] == [*videos, "i.txt"]
    assert (passed_over, problems) == ([tmp_path / "h.cr2"], [])


@pytest.mark.parametrize("name", ["a.tiff", "a.webp", "a.png", "a.avif"])
def test_an_image_s_further_pages_are_counted(tmp_path, clip_images, name):
    first, *others = map(Image.fromarray, clip_images[:4])
    first.save(tmp_path / name, save_all=True, append_images=others)
    with opened(Source("file", str(tmp_path / name), "a")) as footage:
        assert (len(list(footage.frames)), footage.extra_pictures) == (1, 3)


def test_a_tiff_s_thumbnail_is_no_further_page(tmp_path, scene):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(scene)
        file.write(scene[::4, ::4], subfiletype=1)
    with opened(Source("file", str(tmp_path / "a.tif"), "a")) as footage:
        assert footage.extra_pictures == 0


@pytest.mark.parametrize("reader", ["video.Decoder", "video.Decoded", "sources.read_still"])
def test_a_reader_s_unforeseen_failure_costs_one_source(tmp_path, scene, monkeypatch, reader):
    for stem in "ab":
        cv2.imwrite(tmp_path / f"{stem}.png", scene)
        with MovieWriter(tmp_path / f"{stem}.mp4", Fraction(10)) as movie:
            movie.write(scene, 0)
    original, calls = pkgutil.resolve_name(f"detector.io.{reader}"), itertools.count()
    monkeypatch.setattr(f"detector.io.{reader}", lambda *given: original(*given) if next(calls) else 1 / 0)
    summary = run(Detector.load(threads=1), tmp_path, RunOptions(out=tmp_path / "out"))
    failed = tmp_path / ("a.png" if reader == "sources.read_still" else "a.mp4")
    assert summary.problems == [f"{failed}: could not be done (ZeroDivisionError: division by zero)"]
    assert summary.images + summary.videos == 3
