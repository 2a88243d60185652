"""COCO results under a label file's ids, as pycocotools scores them."""

import json
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.runs import RunOptions, run
from detector.errors import InputError
from detector.features.colours import bgr_samples
from detector.io.movie import MovieWriter
from detector.planes import Planes

LEFTS = {"day/1.png": 10, "day/2.png": 40, "night/1.png": 70, "v_000001.jpg": 100}


class StandIn(Detector):
    def __call__(self, image, region=None):
        image = bgr_samples(image, 1, 1) if isinstance(image, Planes) else image
        x, y, width, height = cv2.boundingRect((image[..., 1] > 200).astype(np.uint8))
        return Detections(np.array([[x, y, x + width, y + height]], float), np.ones(1))


def picture(left):
    return cv2.rectangle(np.zeros((120, 160, 3), np.uint8), (left, 20, 30, 80), (255, 255, 255), -1)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(LEFTS)[:3]:
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"in/{name}", picture(LEFTS[name]))
    with MovieWriter(Path("in/v.mp4"), Fraction(10)) as movie:
        movie.write(picture(0), 0)
        movie.write(picture(100), 0.1)


def label(ids, categories=("people", "car", "person")):
    """The last category has the boxes."""
    common = {"category_id": len(categories) - 1, "area": 2400, "iscrowd": 0}
    labels = {
        "info": {},
        "images": [{"id": key, "file_name": name} for name, key in ids.items()],
        "categories": [{"id": key, "name": name} for key, name in enumerate(categories)],
        "annotations": [
            {"id": number, "image_id": key, "bbox": [LEFTS.get(name, 0), 20, 30, 80], **common}
            for number, (name, key) in enumerate(ids.items(), 1)
        ],
    }
    Path("labels.json").write_text(json.dumps(labels))


def detect(source="in", **options):
    options = {"out": Path("out"), "image_ids": Path("labels.json"), "draw": False} | options
    return run(StandIn.load(threads=1), source, RunOptions(**options))


def average_precision():
    truth = COCO("labels.json")
    coco = COCOeval(truth, truth.loadRes("out/detections.json"), "bbox")
    coco.evaluate(), coco.accumulate(), coco.summarize()
    return coco.stats[0]


@pytest.mark.parametrize("ids", [[3, 1, 0, 2], ["07", "b", "7", "a"]])
def test_perfect_boxes_score_1_in_any_order(ids):
    label(dict(zip(LEFTS, ids, strict=True)))
    summary = detect()
    assert average_precision() == pytest.approx(1)
    assert summary.without_id == ["v_000000.jpg"] and not summary.problems
    dataset = COCO("out/dataset.json")
    assert list(dataset.imgs) == ids and list(dataset.cats) == [2]


def test_a_picture_that_the_file_lacks_is_still_in_the_table():
    label({"night/1.png": 5})
    assert len(detect().without_id) == 4 and average_precision() == pytest.approx(1)
    assert len(Path("out/detections.csv").read_text().splitlines()) == 1 + 5


def test_resuming_needs_the_same_ids():
    label({"day/2.png": 1, "night/1.png": 2})
    detect("in/day")
    assert len(detect(["in/day", "in/night"], resume=True).without_id) == 1
    assert average_precision() == pytest.approx(1)
    label({"day/2.png": 2, "night/1.png": 1})
    for options in ({}, {"image_ids": None, "formats": ["coco"]}):
        with pytest.raises(InputError, match="another `image_ids`"):
            detect(resume=True, **options)


@pytest.mark.parametrize(
    ("ids", "categories", "cause"),
    [
        ({"other.png": 1}, ["person"], "lists none of these pictures"),
        ({"1.png": 1}, ["person"], "could be"),
        ({"a/2.png": 1, "b/2.png": 2}, ["person"], "could be a/2.png or b/2.png"),
        ({"2.png": 1}, ["car", "bus"], "car, bus"),
    ],
)
def test_ids_that_cannot_be_told_leave_no_run(ids, categories, cause):
    label(ids, categories)
    with pytest.raises(InputError, match=cause):
        detect()
    assert not Path("out").exists()


@pytest.mark.parametrize(("text", "cause"), [(None, "no such file"), ("[]", "lists no"), ("{", "not valid")])
def test_a_file_that_is_no_coco_labels(text, cause):
    if text:
        Path("labels.json").write_text(text)
    with pytest.raises(InputError, match=f"labels.json: {cause}"):
        detect()
