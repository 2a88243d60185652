"""A real scheduler and two worker processes, on loopback."""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import cv2
import distributed
import numpy as np
import pytest

from detector import Detector, InputError, training
from detector.cluster import connected
from detector.counting import TrackOptions, Zone, track
from detector.detection.runs import RunOptions, run
from detector.io.labels import LabelledImage, LabelledSet
from detector.parallel import distribute
from detector.training.cv.settings import FrameSettings
from detector.training.cv.study import FrameStudy
from detector.training.recipe import PRUNE, JudgeRecipe, Recipe, RescorerRecipe, ScanRecipe

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
COMMAND = [sys.executable, "-m", "detector"]


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.workers = folder, []
        note = folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", note)
        self.client = self.enter_context(distributed.Client(scheduler_file=note, set_as_default=False))
        self.address = self.client.scheduler.address

    def start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        # Dask would otherwise give a task up only at the fourth worker that dies under it.
        settings = os.environ | {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1"}
        process = self.enter_context(
            subprocess.Popen(command, cwd=self.folder, env=settings, stderr=subprocess.DEVNULL)
        )
        self.callback(process.kill)
        return process

    def fill(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self.start("worker", self.address, "--nthreads", "1", "--no-nanny"))
        self.client.wait_for_workers(2, 60)

    def kill_a_worker_midway(self, is_running):
        """Once some tasks are done, and while it has one in hand."""

        def busy_pid(dask_worker):
            return (
                os.getpid()
                if dask_worker.state.executed_count > start[dask_worker.address]
                and dask_worker.state.executing
                else None
            )

        start = self.client.run(lambda dask_worker: dask_worker.state.executed_count)
        while is_running():
            busy = self.client.run(busy_pid).values()
            for worker in self.workers:
                if worker.pid in busy:
                    worker.kill()
                    worker.wait()
                    return
            time.sleep(0.005)
        pytest.fail("the job ended before a worker had been killed")


@pytest.fixture(scope="module")
def lasting_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(lasting_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere, and the tests give relative paths
    lasting_cluster.fill()
    return lasting_cluster


def with_a_death(cluster, job):
    def on_the_cluster():
        with connected(cluster.address):
            return job()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(on_the_cluster)
        cluster.kill_a_worker_midway(lambda: not outcome.done())
        return outcome.result()


@pytest.fixture
def footage(cluster, sample_clip):
    """Frames of the clip, with the shipped model's boxes as their labels; and the same people as crops."""
    for name in ("in", "crops/pos", "crops/neg"):
        Path(name).mkdir(parents=True)
    for frame, people in Detector.load().stream(sample_clip, every=2):
        cv2.imwrite(f"in/{frame.number}.jpg", frame.image)
        left, top, right, bottom = people.xyxy[0].astype(int)
        for side, crop in (
            ("pos", frame.image[top:bottom, left:right]),
            ("neg", frame.image[-99:, 9 * frame.number :][:, :50]),
        ):
            cv2.imwrite(f"crops/{side}/{frame.number}.png", cv2.resize(crop, (64, 128)))


def test_detection_outlives_a_worker(cluster, footage, sample_clip):
    Path("in/bad.jpg").write_text("no picture")
    sources, detect = ["in", sample_clip], Detector.load(min_height=40, threads=1)
    here = run(detect, sources, RunOptions(formats=["coco"]))
    there = with_a_death(cluster, lambda: run(detect, sources, RunOptions(formats=["coco"])))
    files = [{path.name: path.read_bytes() for path in done.folder.glob("[!.]*")} for done in (here, there)]
    assert files[0] == files[1] and len(files[0]) > 30
    assert len(there.problems) == 1 and "bad.jpg" in there.problems[0]


def test_tracking_gives_the_same_files_there(cluster, sample_clip):
    detect, heard = Detector.load(threads=1), []
    options = TrackOptions(zones=[Zone("a", [250, 130, 500, 330])], clips=True, on_event=heard.append)
    here = track(detect, sample_clip, options)
    with connected(cluster.address):
        there = track(detect, sample_clip, options)
    files = [
        {
            path.name: path.read_bytes()
            for path in done.folder.rglob("[!.]*.*")
            if path.suffix not in (".json", ".html")
        }
        for done in (here, there)
    ]
    assert files[0] == files[1] and len(files[0]) > 6 and heard[: len(heard) // 2] * 2 == heard


@pytest.mark.parametrize("features", ["channels", "learned"])
def test_mining_outlives_a_worker(features, cluster, footage):
    run(Detector.load(), "in", RunOptions(out=Path("labels"), draw=False))
    data = training.gather([Path("in")], labels=Path("labels/detections.csv"))
    stage = replace(PRUNE, images=40, epochs=1, trees=16, mover_trees=8)
    recipe = Recipe(
        ScanRecipe(trees=(8, 16), images=60),
        stages=(stage,),
        judge=JudgeRecipe(60),
        people_for_judge=0,
        rescorers=(RescorerRecipe(60, look=True),),
    )
    here = training.train(data, features=features, recipe=recipe)
    there = with_a_death(cluster, lambda: training.train(data, features=features, recipe=recipe))
    np.testing.assert_equal(here.search.arrays(), there.search.arrays())
    assert {"stage0.scorer.roots", "rescorer0.scorer.roots"} & here.search.arrays().keys()
    assert here.calibration == there.calibration


def test_cross_validation_outlives_a_worker(cluster, footage):
    command = [*COMMAND, "cv", "crops", "--learner", "random-forest,adaboost", "--folds", "5", "--out"]
    subprocess.run([*command, "here"], check=True)
    with subprocess.Popen([*command, "there", "--scheduler", cluster.address]) as process:
        cluster.kill_a_worker_midway(lambda: process.poll() is None)
    here, there = (json.loads(Path(out, "results.json").read_text())["learners"] for out in ("here", "there"))
    for learners in (here, there):
        for learner in learners.values():
            for timing in [key for key in learner if "seconds" in key]:
                del learner[timing]
    assert here == there


def test_detectors_are_cross_validated_as_they_are_here(cluster, sample_clip):
    Path("in").mkdir()
    images = []
    for frame, people in Detector.load().stream(sample_clip, every=10):
        cv2.imwrite(path := Path(f"in/{frame.number}.jpg"), frame.image[100:320, 440:680])
        images.append(LabelledImage(path, people.xyxy - (440, 100, 440, 100), np.empty((0, 4))))
    study = FrameStudy.prepare(
        LabelledSet(images, []), FrameSettings(("adaboost",), rounds=8, folds=2, gap=0)
    )
    with connected(cluster.address):
        there = study.run()["adaboost"]
    assert sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    for ours, theirs in zip(study.run()["adaboost"], there, strict=True):
        assert ours.threshold == theirs.threshold and len(ours.detections[0])
        np.testing.assert_equal(*([one.xyxy for one in trial.detections] for trial in (ours, theirs)))


def test_the_documented_example_runs(cluster, clip_frames):
    page = (Path(__file__).parents[1] / "docs" / "clusters.md").read_text(encoding="utf-8")
    Path("holiday").mkdir()
    cv2.imwrite("holiday/a.jpg", clip_frames[0])
    example = re.search(r"```python\n(.*?)```", page, re.S)[1]
    exec(example.replace("127.0.0.1:8786", cluster.address), names := {})
    assert names["summary"].detections


def test_a_job_that_kills_its_workers_is_an_error(cluster):
    with pytest.raises(InputError, match="more memory"), connected(cluster.address):
        list(distribute(os._exit, [1], 1))


def test_losing_the_scheduler_is_an_error(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.fill()
        with pytest.raises(InputError, match="lost the Dask scheduler"), connected(cluster.address):
            for _ in distribute(time.sleep, [0, 50, 50], 1):
                cluster.scheduler.kill()
