"""The train and info commands, on a set that the shipped model labels in the sample clip."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import partial

import cv2
import pytest
from typer.testing import CliRunner

from detector import Detector, training
from detector.boxes import iou
from detector.cli.main import app
from detector.training.recipe import ADAPT, ADAPT_PRUNE, RescorerRecipe


def detector(*arguments, fails=False):
    command = [sys.executable, "-m", "detector", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def labelled(tmp_path_factory, sample_clip):
    folder = tmp_path_factory.mktemp("labelled")
    detector("detect", sample_clip, "--every", 8, "--no-draw", "--out", folder / "labels")
    detector(
        "data",
        "crops",
        sample_clip,
        "--labels",
        folder / "labels" / "detections.csv",
        "--out",
        folder / "crops",
    )
    return folder


def test_crops_make_a_model_that_detects_and_describes_itself(labelled, clip_frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = detector("train", labelled / "crops", "--learner", "AdaBoost", "--seed", 7)
    assert "--backgrounds" in said and "model-1.npz" in said
    assert "%|" not in said  # no progress bar, since this is no terminal
    settings = json.loads(detector("info", "models/model-1.npz", "--json"))
    assert (settings["notes"]["learner"], settings["notes"]["seed"]) == ("adaboost", 7)
    assert settings["notes"]["trained on"] == {"complete": False, "hashes": 0}
    walkers = Detector.load()(clip_frames[1]).xyxy
    found, unfiltered = (Detector.load("models/model-1.npz", threshold=t)(clip_frames[1]) for t in (None, 0))
    assert (iou(walkers, found[:10].xyxy).max(axis=1) > 0.5).sum() >= 4
    assert len(found) <= len(walkers) + 1 < len(unfiltered) / 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out taken.npz", "exists"),
        ("--out new/", "new/model.npz"),
        ("--learner svm", "choose from real-adaboost"),
        ("--features sift", "choose from channels"),
        ("--from shipped", "labelled frames"),
        ("--map-steps 9 --features hog", "trees of their own"),
        ("--map-steps 9 --resume", "model-1.npz.checkpoint"),
        ("--from taken.npz", "no detector model"),
        ("--from shipped --features hog", "keeps the model's own search"),
    ],
)
def test_a_mistake_is_caught_before_training(labelled, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.npz").write_text("mine")
    said = detector("train", labelled / "crops", *options.split(), fails=True)
    assert cause in said and len(said.splitlines()) == 1
    assert (tmp_path / "taken.npz").read_text() == "mine"


def test_info_describes_the_shipped_model():
    assert "stage 2" in detector("info", "upright") and "feature maps: 13 layers" in detector("info")


def test_a_model_of_misplaced_boxes_gets_a_warning(clip_frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # On the grass. One patch of it can be learned, so the frame that is held back has others.
    for number, frame in enumerate(clip_frames[:10]):
        cv2.imwrite(f"{number}.png", frame[420:, :300])
        places = (0.1, 0.3) if number < 9 else (0.7, 0.9)
        (tmp_path / f"{number}.txt").write_text("".join(f"0 {x} 0.5 0.1 0.5\n" for x in places))
    first, last = (replace(stage, images=8, trees=8, mover_trees=2) for stage in (ADAPT_PRUNE, ADAPT))
    quick = training.Recipe(adapting=last, adapting_first_stage=first)
    monkeypatch.setattr(training, "adapt", partial(training.adapt, recipe=quick))
    done = CliRunner().invoke(app, ["train", ".", "--from", "upright"], catch_exceptions=False)
    assert "does badly on held-back frames" in done.stderr


def test_learning_maps_resumes_only_when_asked_and_clears_up(labelled, sample_clip, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    quick = training.Recipe(last_rescorer=RescorerRecipe(images=8, trees=8))
    monkeypatch.setattr(training, "adapt", partial(training.adapt, recipe=quick))
    labels = labelled / "labels" / "detections.csv"
    command = [
        *map(str, ("train", sample_clip, "--labels", labels)),
        "--from=any-pose",
        "--map-steps=2",
        "--out=m.npz",
    ]
    with monkeypatch.context() as patch:
        patch.setattr(training, "save_model", lambda *_: 1 / 0)
        assert CliRunner().invoke(app, command).exit_code
    assert "add --resume" in detector(*command, fails=True)
    monkeypatch.setattr("detector.training.maps.learner.Learner.step", None)  # every step has been taken
    done = CliRunner().invoke(app, [*command, "--resume"], catch_exceptions=False)
    assert "held back, before: average precision" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["m.npz"]
