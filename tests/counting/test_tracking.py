import json
import shutil
import time
from contextlib import contextmanager
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import pytest

from detector import Detector, InputError
from detector.counting import Line, Zone, count, recounting, results, writer
from detector.detection import runs
from detector.io.frames import Frame
from detector.io.sources import Footage

SHAPES = {"lines": [Line("door", [155, 0, 155, 240])], "zones": [Zone("+hall", [105, 150, 205, 240])]}


def pictures(path):
    with av.open(path) as file:
        return [frame.to_ndarray(format="bgr24") for frame in file.decode()]


def shown_numbers(path):
    return [int(np.median(picture)) for picture in pictures(path)]


def contents(folder):
    """The summary and the report name their folder."""
    return {
        str(path.relative_to(folder)): path.read_bytes()
        .replace(bytes(folder) + b"/tracks", b"")
        .replace(b"count " + bytes(folder), b"")
        for path in folder.rglob("[!.]*")
        if path.is_file()
    }


def test_the_files_of_a_run(stage):
    heard = []
    summary = stage.track(**SHAPES, formats=["mot", "jsonl", "coco", "yolo"], on_event=heard.append)
    folder = summary.folder
    tracks, events = pd.read_csv(folder / "tracks.csv"), pd.read_csv(folder / "events.csv")
    assert folder == Path("runs/track-1") and not (folder / "detections.csv").exists()
    assert ",".join(tracks.columns) == "source,frame,time,id,x1,y1,x2,y2,confidence"
    assert tracks.iloc[0].tolist() == ["walk.mp4", 20, 4, 1, -5, 100, 25, 180, 0.9]
    assert np.loadtxt(folder / "mot/walk.txt", delimiter=",")[:, 1].tolist() == tracks.id.tolist()
    assert [
        each["track_id"] for each in json.loads((folder / "detections.json").read_text())
    ] == tracks.id.tolist()
    assert pd.read_json(folder / "detections.jsonl", lines=True).people[100][0]["id"] == 3
    assert np.loadtxt(folder / "labels/walk_000020.txt")[[1, 3]] * 320 == pytest.approx([12.5, 25], abs=0.01)

    crossings = events[events.event == "crossed"][["time", "id", "direction"]].values.tolist()
    assert crossings == [[6.9, 1, "rightward"], [9.1, 2, "leftward"], [22.9, 3, "rightward"]]
    assert events[events.event == "left"][["name", "seconds"]].values.tolist() == [["'+hall", 2]] * 3
    assert [(event["event"], event["time"]) for event in heard] == list(
        zip(events.event, events.time, strict=True)
    )
    assert summary.counts == json.loads((folder / "summary.json").read_text())
    assert summary.counts["people"] == 3 and summary.counts["zones"] == {
        "+hall": {"visits": 3, "mean_seconds": 2}
    }


def test_the_drawn_video_has_boxes_trails_and_lines(stage):
    drawn = pictures(stage.track(**SHAPES).first_drawing)
    assert len(drawn) == 150
    picture = drawn[45].astype(
        int
    )  # the first person's feet are at 260, 180, and were at 110 three seconds ago
    is_marked = np.abs(picture - 45).max(axis=2) > 60
    assert is_marked[180, 130:240].all() and not is_marked[180, 10:95].any()
    assert picture[140, 275] == pytest.approx((233, 180, 86), abs=45)
    assert picture[70, 155] == pytest.approx((66, 228, 240), abs=45)


@pytest.mark.parametrize("stops", [[1], [33], [42], [90], [112], [25, 47, 105]])
def test_resuming_keeps_the_ids_and_tracks_only_a_few_seconds_again(stage, stops):
    options = SHAPES | {"clips": True, "formats": ["mot"]}
    all_events, heard = [], []
    whole = stage.track(**options, out="whole", on_event=all_events.append)
    for stage.stop_at in [*stops, None]:
        stage.tracked.clear()
        summary = stage.track(**options, out="out", resume=True, on_event=heard.append)
        assert summary.interrupted == (stage.stop_at is not None)
    assert stage.tracked[0] == pytest.approx(max(stops[-1] - 26, 0), abs=1)
    assert contents(summary.folder) == contents(whole.folder) and heard == all_events


def test_counts_that_are_incomplete_say_so(stage):
    def is_said(run):
        page = (run.folder / "report.html").read_text(encoding="utf-8")
        assert ("counts are incomplete" in page) != run.counts["sources"][0]["whole"]
        return "counts are incomplete" in page

    stage.stop_at = 70
    assert is_said(stage.track(out="out", draw=False)) and is_said(count("out"))
    stage.stop_at = None
    assert not is_said(stage.track(out="out", draw=False, resume=True))
    stage.stop_at, stage.stop_with = 70, InputError("damaged")
    assert is_said(damaged := stage.track(draw=False)) and damaged.problems


def test_ctrl_c_between_two_events_of_a_frame_loses_neither(stage):
    options, all_events, heard = SHAPES | {"draw": False}, [], []

    def hear(event):
        heard.append(event)
        if (event["event"], event["id"]) == ("appeared", 3):
            raise KeyboardInterrupt

    options["zones"] = [Zone("all", [-100, 0, 400, 400])]  # entered in the frame in which one appears
    stage.track(**options, on_event=all_events.append)
    assert stage.track(**options, out="out", on_event=hear).interrupted
    stage.track(**options, out="out", resume=True, on_event=hear)
    assert heard == all_events


def test_resuming_after_a_finished_video_repeats_no_event(stage):
    shutil.copy("walk.mp4", "more.mp4")
    stage.track(**SHAPES, out="out", draw=False)
    heard = []
    resumed = stage.track(
        "walk.mp4", "more.mp4", **SHAPES, out="out", draw=False, resume=True, on_event=heard.append
    )
    assert {event["source"] for event in heard} == {"more.mp4"}
    assert contents(resumed.folder) == contents(
        stage.track("walk.mp4", "more.mp4", **SHAPES, draw=False).folder
    )
    with pytest.raises(InputError, match="another `lines`"):
        stage.track("walk.mp4", "more.mp4", out="out", draw=False, resume=True)
    with pytest.raises(InputError, match="one of `detector track`"):
        runs.run(Detector.load(), "walk.mp4", runs.RunOptions(out=Path("out"), resume=True))


@pytest.mark.parametrize(
    ("zones", "spans"),
    [
        (
            [],
            {"00h00m04s_person-1": (5, 60), "00h00m06s_person-2": (15, 70), "00h00m20s_person-3": (85, 140)},
        ),
        ([Zone("a/b", [5, 150, 55, 185])], {"00h00m04s_person-1_a%2Fb": (7, 36)}),
    ],
)
def test_each_visit_has_a_clip_with_a_lead_and_a_snapshot(stage, zones, spans):
    folder = stage.track(clips=True, zones=zones, draw=False).folder / "clips" / "walk"
    assert sorted(path.name for path in folder.iterdir()) == [
        f"{name}.{kind}" for name in spans for kind in ("jpg", "mp4")
    ]
    for name, (first, last) in spans.items():
        numbers = shown_numbers(folder / f"{name}.mp4")
        assert first - 9 <= numbers[0] <= first + 2 and numbers[-1] == pytest.approx(last, abs=5)
        assert len(numbers) == pytest.approx(numbers[-1] - numbers[0] + 1, abs=3)
    snapshot = cv2.imread(folder / f"{next(iter(spans))}.jpg")
    assert snapshot.shape[0] == 121 and snapshot.shape[1] >= 55


def test_an_empty_scene_gets_no_clips_and_a_report_all_the_same(stage):
    stage.stop_at = 15
    summary = stage.track(**SHAPES, clips=True)
    assert (
        not (summary.folder / "clips").exists() and "Nobody" in (summary.folder / "report.html").read_text()
    )
    assert count(summary.folder).counts["sources"] == summary.counts["sources"]


def test_a_live_source_has_clock_times_and_its_visits_end_at_ctrl_c(stage, monkeypatch):
    @contextmanager
    def camera(source, *_):
        image = np.zeros((240, 320, 3), np.uint8)
        yield Footage((Frame(image, n, n / 5, source.name) for n in range(99)), Fraction(25), is_live=True)

    monkeypatch.setattr(runs, "opened", camera)
    stage.stop_at, start = 36, time.time()
    folder = stage.track("0", **SHAPES, clips=True).folder
    events = pd.read_csv(folder / "events.csv")
    started = [datetime.fromisoformat(row.clock).timestamp() - row.time for row in events.itertuples()]
    assert start - 0.01 <= min(started) <= max(started) <= min(time.time(), min(started) + 0.01)
    assert events[events.event == "left"].seconds.tolist() == [1.1]
    assert len(list(folder.glob("clips/camera-0/20*_person-1_*"))) == 2
    assert pd.read_csv(count(folder).folder / "events.csv").equals(events)


def test_a_run_can_be_recounted_while_it_goes_on(stage, monkeypatch):
    monkeypatch.setattr(writer, "_REFRESH_SECONDS", 0)
    monkeypatch.setattr(results, "write_tracks_page", lambda *_: None)
    so_far = []
    stage.track(out="out", draw=False, on_event=lambda event: so_far.append(count("out").counts["people"]))
    assert so_far == [1, 2, 3, 3, 3, 3]  # all have appeared before the first is given up


def test_a_still_and_a_line_outside_the_frame_get_one_line_and_leave_nothing(stage):
    for name in ("a.jpg", "b.jpg"):
        cv2.imwrite(name, np.zeros((9, 9, 3), np.uint8))
    shutil.copy("a.jpg", "unnamed")
    for sources, cause in [
        (["a.jpg"], "a.jpg: a still"),
        (["*.jpg"], "a.jpg and 1 more: a still"),
        (["unnamed"], "unnamed: a still"),
    ]:
        [problem] = stage.track(*sources).problems
        assert problem.startswith(cause)
    assert stage.track(lines=[Line("a", [400, 0, 400, 99])]).problems == [
        "walk.mp4: the line 'a' lies outside this 320 × 240 px video"
    ]
    with pytest.raises(InputError, match="the sources are walk"):
        stage.track(lines=[Line("a", [40, 0, 40, 99], "run")])
    assert not Path("runs").exists() and not stage.tracked
    assert stage.track("a.jpg", "walk.mp4", draw=False).passed_over == [Path("a.jpg")]


def test_a_recount_is_what_the_run_would_have_given_and_needs_no_video(stage, monkeypatch):
    monkeypatch.setattr(recounting, "_CHUNK_ROWS", 7)
    sources = "walk.mp4", shutil.copy("walk.mp4", "=a,b.mp4")
    shapes = SHAPES | {"lines": [*SHAPES["lines"], Line("only", [55, 0, 55, 240], "walk")]}
    bare, direct = (stage.track(*sources, **each, draw=False) for each in ({}, shapes))
    Path("walk.mp4").unlink()
    before = contents(bare.folder)
    for recount in (count(bare.folder, **shapes), count(direct.folder / "tracks.csv")):
        tables = (pd.read_csv(each.folder / "events.csv") for each in (recount, direct))
        pd.testing.assert_frame_equal(
            *(table.sort_values("source", kind="stable", ignore_index=True) for table in tables)
        )
        assert recount.counts["sources"] == direct.counts["sources"]
        assert "data:image/jpeg" in (recount.folder / "report.html").read_text()
    assert [line["crossings"] for line in direct.counts["lines"].values()] == [6, 3]
    assert contents(bare.folder) == before


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: text.replace(",", ";"), "with commas"),
        (lambda text: text.replace("180.0", "x"), "damaged"),
        (lambda text: text.replace("180.0", "nan"), "damaged"),
        (lambda text: text + text.splitlines(True)[1], "out of order"),
        (lambda text: text.replace("walk", "ride"), "rows of ride"),
    ],
)
def test_a_recount_names_what_is_wrong(stage, edit, cause):
    folder = stage.track(draw=False).folder
    with pytest.raises(InputError, match="outside this 320"):
        count(folder, zones=[Zone("a", [400, 0, 500, 99])])
    with pytest.raises(InputError, match="already holds"):
        count(folder, out=folder)
    (folder / "tracks.csv").write_text(edit((folder / "tracks.csv").read_text()))
    with pytest.raises(InputError, match=cause):
        count(folder)
    assert not Path("runs/count-1").exists()
