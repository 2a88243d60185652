from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from detector import InputError
from detector.blurring import BlurOptions, blur, blur_image, videos
from detector.cli.main import app


@pytest.fixture(autouse=True)
def holiday(tmp_path, monkeypatch, street, film):
    monkeypatch.chdir(tmp_path)
    Path("holiday/day 2").mkdir(parents=True)
    cv2.imwrite("holiday/a.png", street[0])
    cv2.imwrite("holiday/day 2/wall.jpg", np.full((64, 64), 90, np.uint8))
    film(Path("holiday/a.avi"), street[:3], codec="mpeg4")
    Path("holiday/route.gpx").touch()


def command(*arguments):
    return CliRunner().invoke(app, ["blur", *arguments])


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_folder_is_blurred_as_python_would_and_the_user_is_told_to_check(street):
    done = command("holiday")
    assert done.exit_code == 0, done.output
    assert files("runs/blur-1") == [".detector-run", "a-2.png", "a.mp4", "day 2/wall.jpg"]
    assert np.array_equal(cv2.imread("runs/blur-1/a-2.png"), blur_image(street[0]))
    assert "Blurred 2 images and 3 frames of 1 video" in done.output
    assert "Nobody was found or hidden in 1 file" in done.output and "wall.jpg" in done.output
    assert "route.gpx" in done.output and "Someone must still check" in done.output


def test_the_commands_defaults_are_pythons(monkeypatch):
    given = []
    monkeypatch.setattr("detector.blurring.blur", lambda sources, options: given.append(options))
    command("holiday")
    assert given == [BlurOptions(also=[], progress=True)]


def test_numbers_stand_in_for_names():
    done = command("holiday", "--numbered", "--out", "public")
    assert files("public") == [".detector-run", "1.mp4", "2.png", "3.jpg"]
    assert f"{Path('public/2.png')} is {Path('holiday/a.png')}" in done.output


@pytest.mark.parametrize("source", ["holiday", "holiday/a.png", "holiday/a.avi", "holiday/.b.jpg"])
def test_nothing_is_written_over_or_beside_its_source(source):
    Path("holiday/.b.jpg").write_bytes(Path("holiday/day 2/wall.jpg").read_bytes())
    before = {name: Path("holiday", name).read_bytes() for name in files("holiday")}
    with pytest.raises(InputError, match="already holds"):
        blur(source, BlurOptions(out="holiday"))
    assert {name: Path("holiday", name).read_bytes() for name in files("holiday")} == before


def test_a_bad_file_is_named_and_never_copied():
    Path("holiday/bad.jpg").write_bytes(cv2.imencode(".jpg", cv2.imread("holiday/a.png"))[1][:4000])
    Path("holiday/bad.mp4").write_text("no video")
    done = command("holiday", "--out", "public")
    assert done.exit_code == 1 and "bad.jpg" in done.stderr and "bad.mp4" in done.stderr
    assert files("public") == [".detector-run", "a-2.png", "a.mp4", "day 2/wall.jpg"]
    assert blur("holiday/bad.jpg", BlurOptions(out="nothing")).folder is None and not Path("nothing").exists()


@pytest.mark.parametrize("step", ["painted", "remux"])
def test_ctrl_c_leaves_only_finished_files(monkeypatch, step):
    real = getattr(videos, step)

    def stopped(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(videos, step, stopped)
    done = command("holiday/a.png", "holiday/a.avi", "--out", "public")
    assert done.exit_code == 130 and "Stopped" in done.output
    assert files("public") == [".detector-run", "a.png"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["0"], "camera 0: only files are blurred"),
        (["holiday", "--style", "gauss"], "takes smudge, solid, mosaic"),
        (["holiday", "--padding", "20"], "from 0 to 1"),
        (["holiday", "--also", "1,2,3"], "--also takes left,top,right,bottom"),
        (["holiday", "--also", "9,9,3,3"], "`also` is left,top,right,bottom"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(arguments, message):
    error = command(*arguments).exception
    assert isinstance(error, InputError) and message in str(error) and not Path("runs").exists()
