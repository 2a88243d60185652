"""A run's results, in each format, label the pictures that they came from."""

import json
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest

from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.runs import RunOptions, run
from detector.evaluation.judging import Contender, evaluate
from detector.features.colours import bgr_samples
from detector.io.images import read_image
from detector.io.labels import read_labels
from detector.io.labels.detections import read_results
from detector.io.movie import MovieWriter
from detector.planes import Planes

FORMATS = ["jsonl", "coco", "yolo", "mot"]
OUTPUTS = ["detections.csv", "detections.jsonl", "detections.json", "dataset.json", "labels", "mot", "."]
STILLS = {"stills/IMG_1.png": 10, "stills/IMG_3.bmp": 20, "stills/IMG_3.png": 30, "stills/IMG_4.png": 40}
VIDEOS = {"day/walk.mp4": [10, 20, 30], "night/walk.mp4": [60, 70, 80]}


def picture(left):
    image = np.zeros((120, 160, 3), np.uint8)
    image[20:100, left : left + 30] = 255
    return image


def white(image):
    x, y, width, height = cv2.boundingRect((image[..., 1] > 200).astype(np.uint8))
    return [[x, y, x + width, y + height]]


class StandIn(Detector):
    def __call__(self, image, region=None):
        image = bgr_samples(image, 1, 1) if isinstance(image, Planes) else image
        return Detections(np.array(white(image), float), np.ones(1))


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("stills", "day", "night"):
        Path(folder).mkdir()
    for name, left in STILLS.items():
        cv2.imwrite(name, picture(left))
    for name, lefts in VIDEOS.items():
        with MovieWriter(Path(name), Fraction(10)) as movie:
            for number, left in enumerate(lefts):
                movie.write(picture(left), number / 10)
    options = RunOptions(formats=FORMATS, draw=False)
    return run(StandIn.load(threads=1), ["stills", *VIDEOS], options).folder


@pytest.mark.parametrize("name", ["detections.csv", "dataset.json", "labels", "mot", "."])
def test_results_label_their_own_sources(results, name):
    for data, count in (("stills", 4), ("day/walk.mp4", 3), ("night/walk.mp4", 3), ("night", 3)):
        labels = results / ("mot.txt" if (data, name) == ("stills", "mot") else name)
        images = read_labels(Path(data), labels).images
        assert len(images) == count
        for image in images:
            assert image.people.round().tolist() == white(read_image(image.path))


@pytest.mark.parametrize("name", OUTPUTS)
def test_results_in_every_format_are_lined_up_with_the_labels(results, name):
    for data in ("stills", "day/walk.mp4", "night"):
        labelled = read_labels(Path(data), results / "detections.csv")
        rows = read_results(results / ("mot.txt" if (data, name) == ("stills", "mot") else name), labelled)
        for image in labelled.images:
            assert rows[image.path][:, :4].round().tolist() == white(read_image(image.path))
        assert not any("not searched" in problem for problem in labelled.problems)


@pytest.mark.parametrize("name", [".", "detections.csv", "mot/walk.txt"])
def test_a_run_knows_what_it_searched(results, name):
    detect = StandIn.load(min_height=60, max_height=90, threshold=0.25, threads=1)
    folder = run(detect, "day/walk.mp4", RunOptions(formats=["mot"], every=2, draw=False)).folder
    labelled = read_labels(Path("day/walk.mp4"), results / "detections.csv")
    evaluation = evaluate(labelled, [Contender.from_results(folder / name, labelled)])
    assert (evaluation.ignore_below, evaluation.ignore_above) == (60, 90)
    unsearched, cut_short = evaluation.problems[:2]
    assert "1 of the labelled images were not searched" in unsearched and "0.25" in cut_short


def test_another_detector_s_file_in_a_run_s_folder_is_not_the_run_s(results):
    labelled = read_labels(Path("stills"), results / "detections.csv")
    (results / "theirs.json").write_text("[]")
    assert Contender.from_results(results / "theirs.json", labelled).min_height == 0


def coco_at(width, box):
    image = {"id": 1, "file_name": "wide_000000.jpg", "width": width, "height": 120}
    return json.dumps({"images": [image], "annotations": [{"image_id": 1, "bbox": box}]})


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gt.txt", "1,1,101,21,30,80,1,1,1"),
        ("gt.txt", "1,1,201,21,60,80,1,1,1"),
        ("wide_000000.txt", "0 0.71875 0.5 0.1875 0.666667"),
        ("stored.json", coco_at(160, [100, 20, 30, 80])),
        ("shown.json", coco_at(320, [200, 20, 60, 80])),
    ],
)
def test_labels_and_results_meet_on_a_video_with_wide_pixels(tmp_path, name, text):
    video = tmp_path / "wide.mp4"
    with MovieWriter(video, Fraction(10), pixel_aspect=Fraction(2)) as movie:
        movie.write(picture(100), 0)
    (tmp_path / name).write_text(text)
    labelled = read_labels(video, tmp_path / name)
    (image,) = labelled.images
    assert image.people.round().tolist() == [[200, 20, 260, 100]]
    assert ["320 × 120" in problem for problem in labelled.problems] == [True] * text.startswith("1,1,201")
    assert read_image(image.path).shape == (120, 320, 3)
    assert white(read_image(image.path)) == pytest.approx(image.people, abs=1)
    folder = run(StandIn.load(threads=1), video, RunOptions(out=tmp_path / "out", formats=FORMATS)).folder
    for output in OUTPUTS:
        assert read_results(folder / output, labelled)[image.path][:, :4] == pytest.approx(
            image.people, abs=1.1
        )
