import json
import re
import shlex
import shutil
import threading
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from detector.cli.main import app
from detector.cli.messages import with_options
from detector.detection.detections import Detections
from detector.ensemble import BoundaryAdaBoostClassifier
from detector.errors import InputError
from detector.evaluation.matching import Curve
from detector.evaluation.resampling import resample
from detector.io.labels import read_labels
from detector.training import train
from detector.training.cv import study as study_module
from detector.training.cv.report import write_report
from detector.training.cv.settings import FrameSettings
from detector.training.cv.study import FrameStudy, Trial
from detector.training.cv.summary import Pooled, summarise

QUICK = FrameSettings(("adaboost",), rounds=10, folds=2)


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def labelled(figures):
    return read_labels(figures / "frames")


def trials_of(study, finds):
    """A detector that is sure of the people whom `finds(frame number)` picks, and half sure of a corner."""
    found = []
    for number, frame in enumerate(study.frames):
        boxes = np.vstack([frame.people[finds(number)], [0, 0, 2, 45]])
        found.append(Detections(boxes, np.r_[np.full(len(boxes) - 1, 0.9), 0.5]))
    return [
        Trial([found[i] for i in study.folds.test(fold)], 0.4 if fold == 0 else 0.6, 1.0 + fold, 0.08)
        for fold in range(study.settings.folds)
    ]


def test_the_command_finds_the_figures_and_its_report_repeats_it(figures, tmp_path):
    frames = shutil.copytree(figures / "frames", tmp_path / "<i>frames")
    labels = shutil.move(frames / "annotations.json", tmp_path / "labels.json")
    (frames / "5.png").write_bytes((frames / "5.png").read_bytes()[:200])
    options = ["--folds=2", "--rounds=20", "--learner=adaboost", "--features=channels", "--labels", labels]
    printed = run("cv", frames, "--out", tmp_path / "first", "--threads=2", *options)
    results = json.loads((tmp_path / "first" / "results.json").read_text())
    assert (results["data"]["frames"], results["data"]["people"]) == (31, 62)
    assert "5.png" in results["data"]["problems"][0]
    assert results["learners"]["adaboost"]["miss_rate_at"]["1"]["value"] < 0.3
    assert results["conclusion"][0] in printed
    page = (tmp_path / "first" / "report.html").read_text(encoding="utf-8")
    assert {source[:11] for source in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}
    assert "&lt;i&gt;frames" in page and "<i>" not in page

    run(*shlex.split(results["command"])[1:], "--out", tmp_path / "again", "--threads=1")
    again = json.loads((tmp_path / "again" / "results.json").read_text())
    for key in ("thresholds", "log_average_miss_rate"):
        assert again["learners"]["adaboost"][key] == results["learners"]["adaboost"][key]


def test_no_detector_meets_its_fold_and_each_gets_its_settings(labelled, monkeypatch):
    seen, models, bands, fit = [], [], set(), BoundaryAdaBoostClassifier.fit

    def spy(data, **options):
        seen.append({id(scene.people) for scene in data.fitted + data.held_back})
        models.append(train(data, **options))
        return models[-1]

    monkeypatch.setattr(study_module, "train", spy)
    monkeypatch.setattr(
        BoundaryAdaBoostClassifier, "fit", lambda self, *rows: bands.add(self.band) or fit(self, *rows)
    )
    images = labelled.images[:12]
    images[11] = replace(images[11], path=images[0].path)  # a copy, in the other fold
    settings = replace(QUICK, learners=("boundary-adaboost",), grid=(6, 3), band=0.01)
    FrameStudy.prepare(replace(labelled, images=images), settings).run(threads=1)
    assert seen == [{id(images[i].people) for i in part} for part in (range(7, 11), range(1, 5))]
    assert bands == {0.01}
    assert [(one.search.scan.features.grid, len(one.search.scan.trees.roots)) for one in models] == [
        ((6, 3), 10)
    ] * 2


@pytest.mark.parametrize("failure", [KeyboardInterrupt, MemoryError])
def test_one_failure_ends_the_other_threads_detector(labelled, monkeypatch, failure):
    both_started, reads = threading.Barrier(2, timeout=30), []

    def long_training(data, **options):
        both_started.wait()
        if threading.current_thread() is threading.main_thread():
            raise failure
        for _ in range(1000):
            reads.append(data.fitted[0].read())
            threading.Event().wait(0.01)

    monkeypatch.setattr(study_module, "train", long_training)
    with pytest.raises(failure):
        FrameStudy.prepare(labelled, QUICK).run(threads=2)
    assert len(reads) < 1000


def test_the_figures_and_answers_of_detectors_whose_mistakes_are_known(labelled, tmp_path):
    study = FrameStudy.prepare(labelled, FrameSettings(folds=4))
    finders = {
        "adaboost": lambda number: [0],
        "boundary-adaboost": lambda number: [0, 1] if number % 8 else [0],
        "random-forest": lambda number: [0] if number != 3 else [0, 1],
        "weighted-random-forest": lambda number: [0],
    }
    trials = {name: trials_of(study, finds) for name, finds in finders.items()}
    results = write_report(study, trials, tmp_path, tmp_path)
    assert next(iter(results["learners"])) == "boundary-adaboost"
    best = results["learners"]["boundary-adaboost"]
    assert best["log_average_miss_rate"]["value"] == pytest.approx(4 / 64)
    assert best["log_average_miss_rate"]["low"] < 4 / 64 < best["log_average_miss_rate"]["high"]
    assert best["miss_rate_at"]["0.01"]["low"] is None  # 32 frames allow no false alarm at that rate
    assert (best["recall"], best["false_alarms_per_frame"]) == (60 / 64, 1 / 4)  # one fold's threshold is low
    assert (best["train_seconds"], best["scan_seconds_per_frame"]) == (2.5, 0.01)
    assert [(asked["answer"], asked["gain"]) for asked in results["questions"]] == [
        ("Yes.", pytest.approx(28 / 64)),
        ("Not measurably.", pytest.approx(-1 / 64)),
    ]
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("<b>Yes.</b>") < page.index("<b>Not measurably.</b>") < page.index("<h2>")
    assert page.count("<b>adaboost</b>: 1 of 2 found, 0 false alarms") == 3
    assert page.count("<b>adaboost</b>: 1 of 2 found, 1 false alarm<") == 1


@pytest.mark.parametrize(("found", "is_said"), [(6, True), (7, False)])
def test_an_answer_says_when_both_miss_nearly_everyone(labelled, found, is_said):
    study = FrameStudy.prepare(labelled, QUICK)
    finders = {"adaboost": lambda _: [], "boundary-adaboost": lambda number: [0] * (number < found)}
    pooled = {name: Pooled.of(study, trials_of(study, finds)) for name, finds in finders.items()}
    assert ("Both miss over 90 %" in summarise(study, pooled)["questions"][0]["reason"]) == is_said


def test_learned_features_own_up_to_the_frames_that_they_have_seen(public_data):
    labelled = read_labels(public_data / "frames" / "inria-train")
    labelled = replace(labelled, images=labelled.images[:24])
    for features, count in (("learned", 1), ("hog", 0)):
        study = FrameStudy.prepare(labelled, replace(QUICK, features=features))
        pooled = {"adaboost": Pooled.of(study, trials_of(study, lambda _: []))}
        assert len(summarise(study, pooled)["warnings"]) == count


def test_intervals_allow_for_the_overlap_of_training_folds(labelled):
    study = FrameStudy.prepare(labelled, FrameSettings(folds=10))
    pooled = Pooled.of(study, trials_of(study, lambda number: [0] if number < 16 else [0, 1]))
    figure = Curve.log_average_miss_rate
    widened, plain = (
        np.diff(np.arcsin(np.sqrt(one.interval())))
        for one in (pooled.resampled(figure), resample(pooled.matches, figure))
    )
    assert (widened / plain) ** 2 == pytest.approx((1 / 10 + 1 / 9) / (1 / 10))


def test_too_few_frames_get_no_verdict(labelled, tmp_path):
    study = FrameStudy.prepare(replace(labelled, images=labelled.images[:4]), FrameSettings(folds=4, gap=0))
    trials = {
        "adaboost": trials_of(study, lambda _: []),
        "boundary-adaboost": trials_of(study, lambda _: [0]),
    }
    results = write_report(study, trials, tmp_path, tmp_path)
    assert results["questions"][0]["answer"] == "There is too little data to tell."
    assert not results["comparisons"] and "NaN" not in (tmp_path / "results.json").read_text()


def test_only_people_of_the_heights_searched_count(labelled):
    study = FrameStudy.prepare(labelled, replace(QUICK, min_height=100))
    data = summarise(study, {"adaboost": Pooled.of(study, trials_of(study, lambda _: [0]))})["data"]
    tall = sum(y2 - y1 >= 100 for frame in labelled.images for _, y1, _, y2 in frame.people)
    assert 0 < tall == data["people"] == 64 - data["left_out"] < 64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--learner=linear-svm", "unknown learner 'linear-svm'; choose from real-adaboost, "),
        ("--noise=0.2", "--noise is for crops"),
        ("--min-height=nan", "--min-height must be at least 1"),
        ("--min-height=200", "the labels hold no people of 200 px or more"),
        ("--folds=33", "33 folds need 33 frames, not 32; .* lower --folds$"),
        ("--gap=40", "the frames left without fold 1, .* --gap beside it: too few people"),
    ],
)
def test_a_wrong_option_is_named_before_anything_is_written(options, message, figures, tmp_path):
    with pytest.raises(InputError) as error:
        run("cv", figures / "frames", "--out", tmp_path / "out", *options.split())
    assert re.match(message, with_options(str(error.value)))
    assert not (tmp_path / "out").exists()
