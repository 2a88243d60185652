"""What the any-pose model must do, besides what test_shipped_models.py asks of both models."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from detector import Detector
from detector.boxes import iou
from detector.detection.model_file import ANY_POSE
from detector.evaluation.judging import Contender, evaluate
from detector.io.labels import read_labels
from detector.training import Recipe

WALKER = np.array([[511.0, 211, 543, 297]])  # model-labelled


@pytest.fixture(scope="module")
def detect():
    return Detector.load("any-pose")


@pytest.mark.parametrize("size", [(20, 30), (99, 99), (128, 64), (240, 320), (480, 640), (1080, 1920)])
def test_a_blank_frame_holds_nobody(detect, size):
    noise = np.random.default_rng(0).integers(0, 8, (*size, 3), np.uint8)
    for colour in (0, 0, 0), (128, 128, 128), (247, 247, 247), (200, 0, 0), (0, 135, 0):
        blank = np.full((*size, 3), colour, np.uint8)
        assert not detect(blank) and not detect(blank + noise)


def test_it_was_made_with_the_default_recipe(detect):
    expected = {"rescorers": list(map(asdict, Recipe().rescorers))}
    assert detect.model.notes["recipe"] == json.loads(json.dumps(expected))


def test_it_is_small():
    assert ANY_POSE.stat().st_size < 5e6


def test_someone_cut_off_at_the_waist_gets_a_box_around_what_shows(clip_frames):
    people = Detector.load("any-pose", min_height=25)(clip_frames[0][190:256, 470:590])
    assert len(people) == 1 and iou(people.xyxy, np.array([[41.0, 21, 73, 66]])) > 0.6


def test_a_region_gives_the_whole_pictures_boxes(detect, clip_frames):
    people, there = detect(clip_frames[0]), detect(clip_frames[0], (500, 230, 560, 280))
    assert len(there) == 1 and iou(there.xyxy, WALKER) > 0.7 and iou(there.xyxy, people.xyxy).max() > 0.99


@pytest.mark.parametrize(("name", "least"), [("voc-test", 0.71), ("wider-test", 0.78), ("dark-test", 0.64)])
def test_average_precision_on_the_public_sets(public_data, name, least):
    [verdict] = evaluate(
        read_labels(public_data / "frames" / name), [Contender.from_model(ANY_POSE)]
    ).verdicts
    assert verdict.scores.average_precision >= least
