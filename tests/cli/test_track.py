"""The track and count commands, with the real tracker."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

COMMAND = [sys.executable, "-m", "detector"]
# By PETS 2009's labels, three people cross this each way in the sample clip.
ROAD = "road=560,100,520,420"


def detector(folder, *arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], cwd=folder, capture_output=True, text=True)


def test_events_alone_go_to_standard_output_and_a_recount_agrees(tmp_path, sample_clip):
    done = detector(tmp_path, "track", sample_clip, "--line", ROAD, "--no-draw", "--events", "-")
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0 and "road: 6 crossings (3 leftward, 3 rightward)." in done.stderr
    assert [event["event"] for event in events] == pd.read_csv(
        tmp_path / "runs/track-1/events.csv"
    ).event.tolist()
    again = detector(tmp_path, "count", "runs/track-1", "--line", "520,420,560,100")
    assert "line-1: 6 crossings (3 leftward, 3 rightward)." in again.stdout


def test_a_reader_that_goes_away_ends_the_run_cleanly(tmp_path, sample_clip):
    command = [*COMMAND, "track", sample_clip, "--no-draw", "--events", "-"]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        process.stdout.close()
        assert "Stopped." in (said := process.stderr.read()) and "rror" not in said
    assert (tmp_path / "runs/track-1/report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("track a.jpg", "a.jpg: a still image has nobody to follow"),
        ("track a.mp4 --line door=900,0,900,500", "the line 'door' lies outside this 768 × 576 px video"),
        ("track a.mp4 --zone 1,2,3", "the zone 'zone-1' needs 3 to"),
        ("track a.mp4 --events a.mp4", "--events takes - or a .jsonl file"),
        ("count .", "no tracks.csv here"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, sample_clip, arguments, cause):
    shutil.copy(sample_clip, tmp_path / "a.mp4")
    (tmp_path / "a.jpg").touch()
    done = detector(tmp_path, *arguments.split())
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and cause in done.stderr
    assert len(list(tmp_path.iterdir())) == 2
