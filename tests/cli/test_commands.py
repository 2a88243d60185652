"""The detect, evaluate and data commands, run as a user runs them."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from importlib.metadata import version

import av
import pytest
import typer.core
from PIL import Image

from detector.cli import main
from detector.io.video import Video

COMMAND = [sys.executable, "-m", "detector"]


@pytest.fixture
def detector(tmp_path):
    def run(*arguments):
        return subprocess.run([*COMMAND, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True)

    return run


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("detect .", "no images or videos"),
        ("detect a.jpg --speed 9", "--speed"),
        ("detect a.jpg --region 1,2", "left,top,right,bottom"),
        ("detect a.jpg --format xml", "jsonl"),
        ("detect a.jpg --region 0,0,9,9 --region 9,9,0,0", "--region is left"),
        ("detect a.jpg --every 0", "--every must"),
        ("detect 0 --out -", "give --out a folder"),
        ("train gone --out -", "give --out a file name"),
        ("data check gone", "no such file"),
        ("cv gone", "no such folder"),
        ("data audit .", "`detector data crops` cuts one"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(detector, tmp_path, arguments, cause):
    done = detector(*arguments.split())
    assert done.returncode != 0 and len(done.stderr.splitlines()) == 1 and cause in done.stderr
    assert not list(tmp_path.iterdir())


def imports(*arguments, cwd=None):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True)
    return {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.parametrize("arguments", ["--help", "detect --help"])
def test_help_loads_no_heavy_library(arguments):
    assert imports(*arguments.split()) & {"typer", "numpy", "numba", "sklearn", "av", "cv2"} == {"typer"}


def test_the_first_run_alone_compiles_and_needs_no_vector_instructions(tmp_path, sample_clip):
    def run(out, **settings):
        command = [*COMMAND, "detect", sample_clip, "--every", "20", "--out", tmp_path / out]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=True)
        return done.stderr, rows(tmp_path / out / "detections.csv")

    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    (first, people), (second, _) = run("first", **plain), run("second", **plain)
    assert first.count("Compiling") == 1 and second == ""
    assert people and people == run("native")[1]


def test_a_still_loads_no_library_that_it_does_not_need(tmp_path):
    Image.new("RGB", (200, 200)).save(tmp_path / "a.jpg")
    imports("detect", "a.jpg", cwd=tmp_path)  # may have to compile
    loaded = imports("detect", "a.jpg", cwd=tmp_path)
    needless = {"sklearn", "matplotlib", "skimage", "scipy.linalg", "distributed", "av", "joblib", "tqdm"}
    assert "numba" in loaded and not loaded & needless


def test_awkward_files_give_the_clean_people_and_a_bad_one_sets_the_status(detector, tmp_path, sample_clip):
    with Video(sample_clip) as video:
        clean = Image.fromarray(next(video.frames()).image[..., ::-1])
    exif = Image.Exif()
    exif[0x0112] = 6
    clean.save(tmp_path / "clean.bmp")
    clean.rotate(90, expand=True).convert("RGBA").save(tmp_path / "turned.PNG", exif=exif)
    clean.resize((9, 9)).save(tmp_path / "tiny.png")
    (tmp_path / "bad.jpg").write_text("no picture")
    done = detector("detect", ".", "--out", "out")
    assert done.returncode == 1 and "error: bad.jpg" in done.stderr and "3 images" in done.stdout
    found = {}
    for row in rows(tmp_path / "out" / "detections.csv"):
        found.setdefault(row.pop("source"), []).append(row)
    assert found.keys() == {"clean.bmp", "turned.PNG"} and found["clean.bmp"] == found["turned.PNG"]


def test_a_video_s_detections_can_be_checked_cut_and_evaluated(detector, tmp_path, sample_clip):
    assert detector("detect", sample_clip, "--every", 20, "--out", "out").returncode == 0
    people = len(rows(tmp_path / "out" / "detections.csv"))
    data = [sample_clip, "--labels", "out/detections.csv"]
    findings = json.loads(detector("data", "check", *data, "--json").stdout)
    assert (findings["images"], findings["people"], findings["ignored"]) == (4, people, 0)
    assert f"Cut {people} people" in detector("data", "crops", *data, "--min-height", 1).stdout
    (tmp_path / "nothing.json").write_text("[]")
    done = detector("evaluate", *data, "--model", "shipped", "--results", "nothing.json", "--out", "report")
    assert "nothing.json: log-average miss rate 100.0 %" in done.stdout
    shipped, _ = json.loads((tmp_path / "report" / "metrics.json").read_text())["detectors"]
    assert shipped["average_precision"] > 0.8


def test_the_people_whom_training_and_evaluation_leave_out_are_counted(detector, tmp_path):
    Image.new("RGB", (300, 200)).save(tmp_path / "a.png")
    sizes = [(10, 35), (30, 30), (15, 36), (70, 100), (40, 100)]
    (tmp_path / "a.csv").write_text("file,x,y,w,h\n" + "".join(f"a.png,5,5,{w},{h}\n" for w, h in sizes))
    said = detector("data", "check", ".").stdout
    assert "not learn from 3 of the people (under 36 px tall: 2, too wide for one upright person: 1)" in said
    assert "what `detector detect` writes" in detector("evaluate", ".", "--results", "a.png").stderr
    said = detector("evaluate", ".", "--out", "report").stdout
    assert "2 people of 50 px or more" in said and "Left out 3 people" in said
    assert "3 more, who are under 50 px tall" in (tmp_path / "report" / "report.html").read_text("utf-8")


def test_pictures_without_an_image_id_are_reported_once(detector, tmp_path):
    for name in "abc":
        Image.new("RGB", (64, 64)).save(tmp_path / f"{name}.png")
    (tmp_path / "ids.json").write_text('{"images": [{"id": 9, "file_name": "b.png"}]}')
    done = detector("detect", ".", "--image-ids", "ids.json")
    assert done.returncode == 0 and done.stdout.count("2 pictures not in --image-ids, such as a.png") == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_double_ctrl_c_leaves_whole_files(tmp_path, sample_clip):
    table = tmp_path / "out" / "detections.csv"
    with subprocess.Popen(
        [*COMMAND, "detect", sample_clip, "--min-height", "30", "--out", table.parent]
    ) as process:
        while process.poll() is None and not (table.exists() and len(rows(table)) > 20):
            time.sleep(0.005)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.005)
    assert process.returncode == 130
    with av.open(table.with_name("walkers.mp4")) as movie:
        assert abs(len(list(movie.decode())) - int(rows(table)[-1]["frame"]) - 1) <= 1
    assert all(0 < float(row["confidence"]) <= 1 for row in rows(table))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--version", f"detector {version('detector')}"),
        ("detect -h", "--min-height"),
        ("data", "audit"),
        ("", "train"),
    ],
)
def test_the_command_explains_itself(detector, arguments, said):
    done = detector(*arguments.split())
    assert done.returncode == 0 and said in done.stdout


def test_the_word_shipped_names_the_model_everywhere(detector, tmp_path):
    Image.new("RGB", (99, 99)).save(tmp_path / "a.jpg")
    assert "Found nobody" in detector("detect", "a.jpg", "--model", "shipped").stdout
    assert "any-pose.npz" in detector("info", "shipped").stdout
    assert "pedestrians.npz" in detector("info", "upright").stdout


def test_a_damaged_crop_sets_the_status(detector, tmp_path):
    (tmp_path / "pos").mkdir()
    Image.new("RGB", (64, 128)).save(tmp_path / "pos" / "a.png")
    (tmp_path / "pos" / "b.png").write_text("no picture")
    done = detector("data", "check", ".", "--json")
    assert done.returncode == 1 and json.loads(done.stdout)["unreadable"] == 1


def test_repeated_regions_add_up(detector, tmp_path, sample_clip):
    def people(*regions):
        out = tmp_path / str(regions)
        detector(
            "detect",
            sample_clip,
            "--every",
            40,
            "--out",
            out,
            "--model=upright",
            *(f"--region={each}" for each in regions),
        )
        return sorted(row["x1"] for row in rows(out / "detections.csv"))

    left, right = "0,0,500,576", "500,0,768,576"
    assert people(left) and people(right) and people(left, right) == sorted(people(left) + people(right))


def test_on_windows_detect_sees_a_glob_as_typed(tmp_path, monkeypatch, capsys):
    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    for name in ("a.jpg", "b.JPG"):
        Image.new("RGB", (99, 99)).save(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.core, "os", Windows())
    monkeypatch.setattr(sys, "argv", ["detector", "detect", "*.jpg"])
    monkeypatch.setattr(main, "stop_on_signals", lambda: None)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
    with pytest.raises(SystemExit):
        main.main()
    assert "in 2 images" in capsys.readouterr().out


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_being_told_to_end_leaves_no_temporary_frames(tmp_path, sample_clip, name):
    (tmp_path / "gt.txt").write_text("".join(f"{n},1,500,200,40,90,1,1,1\n" for n in range(1, 81)))
    (temporary := tmp_path / "temporary").mkdir()
    command = [*COMMAND, "train", sample_clip, "--labels", "gt.txt"]
    settings = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(temporary)}}
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL), **settings
    ) as process:
        while process.poll() is None and not any(temporary.rglob("*.png")):
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
    assert process.returncode == 130 and not any(temporary.iterdir())
