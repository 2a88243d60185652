"""What the shipped models must find, on scenes made from the sample clip's first frame."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from detector import Detector
from detector.boxes import clipped, iou
from detector.detection.model_file import UPRIGHT
from detector.evaluation.matching import log_average_miss_rate, match
from detector.io.labels import read_labels
from detector.training import Recipe

WALKER = np.array([[511.0, 211, 543, 297]])  # model-labelled
PAIR = np.array([[561.0, 129, 583, 193], [586, 133, 609, 197]])


@pytest.fixture(scope="module", params=["upright", "any-pose"])
def detect(request):
    return Detector.load(request.param)


def finds_exactly(detect, image, people, min_iou=0.65):
    found = detect(image).xyxy
    return len(found) == len(people) and (iou(people, found).max(axis=1) > min_iou).all()


@pytest.mark.parametrize("height", [50, 64, 100, 180, 400, 1000])
def test_one_person_of_any_height_gets_one_box(detect, clip_frames, height):
    scale = height / 86
    image = cv2.resize(
        clip_frames[0][190:320, 470:590], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    assert finds_exactly(detect, image, (WALKER - (470, 190, 470, 190)) * scale)


@pytest.mark.parametrize(
    "view",
    [
        (505, 211, 549, 297),
        (515, 190, 620, 330),
        (460, 190, 538, 330),
        (470, 190, 590, 284),
        (470, 215, 590, 330),
    ],
    ids=["fills the frame", "cut on the left", "on the right", "at the feet", "at the head"],
)
def test_someone_at_the_frames_edge_is_found(detect, clip_frames, view):
    left, top, right, bottom = view
    visible = clipped(WALKER - (left, top, left, top), right - left, bottom - top)
    assert finds_exactly(detect, clip_frames[0][top:bottom, left:right], visible, 0.6)


def test_two_people_side_by_side_get_two_boxes(detect, clip_frames):
    assert finds_exactly(detect, clip_frames[0][100:205, 530:635], PAIR - (530, 100, 530, 100))


def test_a_mosaic_of_200_loses_nobody(detect, clip_frames):
    mosaic = np.tile(clip_frames[0][200:308, 480:576], (10, 20, 1))
    shifts = np.indices((20, 10)).reshape(2, -1).T * (96, 108) - (480, 200)
    assert finds_exactly(detect, mosaic, WALKER + np.tile(shifts, 2))


def test_grass_and_road_hold_nobody(detect, clip_frames):
    assert not len(detect(clip_frames[0][320:, :400]))


def test_upright_was_made_with_the_default_recipe():
    detect = Detector.load("upright")
    recipe, noted = Recipe(), detect.model.notes["recipe"]
    parts = {"scan": recipe.scan, "judge": recipe.judge} | {stage.name: stage for stage in recipe.stages}
    unnoted = "name", "views", "collages", "crops", "deep_cost", "effort"  # the last four are for bare scans
    for name, part in parts.items():
        settings = {key: value for key, value in vars(part).items() if key not in unnoted}
        assert noted[name] == json.loads(json.dumps(settings))
    assert [stage.patches.views for stage in detect.model.search.stages] == [
        stage.views for stage in recipe.stages
    ]


def test_upright_is_small():
    assert UPRIGHT.stat().st_size < 5e6


@pytest.mark.parametrize(
    ("model", "name", "min_height", "ignore_below", "most"),
    [
        ("upright", "inria-test", 100, 0, 0.059),
        ("upright", "iitd-test", 50, 50, 0.193),
        ("any-pose", "inria-test", 100, 0, 0.053),
        ("any-pose", "iitd-test", 50, 50, 0.217),
    ],
)
def test_miss_rates_on_the_public_sets(public_data, tmp_path, model, name, min_height, ignore_below, most):
    labels = public_data / "frames" / name / "annotations.json"
    detect, matches, results = Detector.load(model, min_height=min_height, threshold=0), [], []
    for image in read_labels(labels.parent, labels).images:
        people = detect(image.path)
        matches.append(match(people.xyxy, people.confidence, image.people, image.ignored, ignore_below))
        for (x1, y1, x2, y2), score in zip(people.xyxy.tolist(), people.confidence.tolist(), strict=True):
            results.append({"file_name": image.path.name, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score})
    assert log_average_miss_rate(matches) <= most
    if referee := os.environ.get("DETECTOR_REFEREE"):
        (tmp_path / "results.json").write_text(json.dumps(results))
        command = [sys.executable, referee, labels, tmp_path / "results.json", f"--min-height={ignore_below}"]
        verdict = float(subprocess.check_output(command).split()[-1])
        assert 100 * log_average_miss_rate(matches) == pytest.approx(verdict, abs=0.1)


@pytest.mark.parametrize(("gain", "offset"), [(0.15, 0), (0.25, 150)])
def test_dim_and_hazy_frames_give_the_same_people(detect, clip_frames, gain, offset):
    people = detect(clip_frames[0])
    sure = people.xyxy[people.height >= 50]
    assert len(sure) >= 5
    assert (
        iou(sure, detect(cv2.convertScaleAbs(clip_frames[0], alpha=gain, beta=offset)).xyxy).max(axis=1) > 0.7
    ).all()
