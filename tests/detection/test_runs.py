import json
import os
import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import cv2
import globox
import numpy as np
import pandas as pd
import pytest
from pycocotools.coco import COCO

from detector.detection import runs
from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.runs import RunOptions, run
from detector.errors import InputError
from detector.features.colours import bgr_samples
from detector.io.frames import Frame
from detector.io.labels import read_labels
from detector.io.movie import MovieWriter
from detector.io.sources import Footage
from detector.planes import Planes

NEARLY_ONE = 1 - 3e-15
BOX = [40, 20, 70, 100]


def find_white(image):
    """A stand-in for the detector: the box around all that is white."""
    x, y, width, height = cv2.boundingRect((image[..., 1] > 200).astype(np.uint8))
    boxes = np.array([[x, y, x + width, y + height]] if width else [], float).reshape(-1, 4)
    return Detections(boxes, np.full(len(boxes), NEARLY_ONE))


def picture(left=40):
    image = np.zeros((120, 160, 3), np.uint8)
    image[20:100, left : left + 30] = 255
    return image


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    cv2.imwrite("in/a.png", picture())
    cv2.imwrite("in/nobody.png", picture() * 0)
    with MovieWriter(tmp_path / "v.mp4", Fraction(10)) as movie:
        for number in range(10):
            movie.write(picture(10 * number), number / 10)


def detect(*sources, detector=find_white, threads=2, **options):
    class StandIn(Detector):
        def __call__(self, image, region):
            image = bgr_samples(image, 1, 1) if isinstance(image, Planes) else image
            return detector(image)

    return run(StandIn.load(threads=threads), sources, RunOptions(**options))


def table(summary):
    return pd.read_csv(summary.folder / "detections.csv", converters={"confidence": float})


def times(path):
    with av.open(path) as file:
        return [frame.time for frame in file.decode()]


def test_images_and_video_give_rows_and_drawings():
    summary = detect("in", "v.mp4", every=4)
    assert table(summary).values.tolist() == [
        ["in/a.png", 0, 0, *BOX, NEARLY_ONE],
        *(["v.mp4", n, n / 10, 10 * n, 20, 10 * n + 30, 100, NEARLY_ONE] for n in (0, 4, 8)),
    ]
    assert (summary.images, summary.videos, summary.frames, summary.detections) == (2, 1, 3, 4)
    assert times(summary.folder / "v.mp4") == pytest.approx([0, 0.4, 0.8])
    blue, green, red = cv2.imread(summary.folder / "a.jpg")[60, 40].astype(int)
    assert green > max(blue, red) + 30


def test_no_drawings_if_unwanted():
    assert [path.name for path in detect("in", "v.mp4", draw=False).folder.glob("[!.]*")] == [
        "detections.csv"
    ]


def test_every_region_is_searched_and_drawn(clip_frames):
    cv2.imwrite("street.png", clip_frames[0])
    real, regions = Detector.load(), [(500, 200, 560, 300), (555, 120, 615, 200)]
    summary = run(real, "street.png", RunOptions(region=regions))
    assert sorted(table(summary).x1) == pytest.approx([511, 561, 586], abs=5)
    drawing = cv2.imread(summary.folder / "street.jpg").astype(int)
    assert all(
        drawing[y + 3, x, 2] > drawing[y + 3, x, 0] + 80 for x, _, _, y in np.subtract(regions, (0, 0, 0, 6))
    )
    assert (
        "in/a.png: `region` lies outside"
        in run(real, "in/a.png", RunOptions(region=(200, 0, 300, 50))).problems[0]
    )


def test_other_tools_read_every_format():
    folder = detect("in", "v.mp4", every=5, formats=["jsonl", "coco", "yolo", "mot"]).folder
    lines = pd.read_json(folder / "detections.jsonl", lines=True, precise_float=True)
    assert lines.people[:2].tolist() == [[{"xyxy": BOX, "confidence": NEARLY_ONE}], []]

    dataset = COCO(folder / "dataset.json")
    for coco in (dataset, dataset.loadRes(str(folder / "detections.json"))):
        found = [
            (dataset.imgs[a["image_id"]]["file_name"], a["bbox"][0], a["score"]) for a in coco.anns.values()
        ]
        names = ["in/a.png", "v_000000.jpg", "v_000005.jpg"]
        assert found == list(zip(names, [40, 0, 50], [NEARLY_ONE] * 3, strict=True))

    yolo = {
        f.stem: globox.Annotation.from_yolo_v5(f, image_size=(160, 120)).boxes
        for f in folder.glob("labels/*.txt")
    }
    assert yolo["a"][0].ltrb == pytest.approx(BOX, abs=0.01) and not yolo["nobody"] and len(yolo) == 4

    assert np.loadtxt(folder / "mot/v.txt", delimiter=",")[1].tolist() == [
        6,
        -1,
        51,
        21,
        30,
        80,
        NEARLY_ONE,
        -1,
        -1,
        -1,
    ]
    assert np.loadtxt(folder / "mot.txt", delimiter=",")[:6].tolist() == [1, -1, 41, 21, 30, 80]


@pytest.mark.parametrize("name", ["detections.csv", "dataset.json", "labels", "mot.txt"])
def test_results_serve_as_labels(tmp_path, name):
    folder = detect("in", formats=["coco", "yolo", "mot"]).folder
    image = read_labels(tmp_path / "in", folder / name).images[0]
    assert image.path.name == "a.png" and image.people.round(2).tolist() == [BOX]


def test_a_name_stays_text_in_a_spreadsheet_and_is_read_back(tmp_path):
    name = '=SUM(1,"2").png'
    cv2.imwrite(name, picture())
    summary = detect(name)
    assert table(summary).source[0] == f"'{name}"
    assert read_labels(tmp_path, summary.folder / "detections.csv").images[0].path.name == name


def test_inputs_of_one_name_keep_separate_outputs_and_none_is_overwritten(tmp_path):
    cv2.imwrite("a.jpg", picture(90))
    cv2.imwrite("in/A.bmp", picture(10))
    before = (tmp_path / "a.jpg").read_bytes()
    detect("in/a.png", "a.jpg", "in/A.bmp", out=tmp_path, formats=["yolo"])
    assert (tmp_path / "a.jpg").read_bytes() == before
    assert len(list(tmp_path.glob("*.jpg"))) == 4
    assert len({file.read_text() for file in tmp_path.glob("labels/*.txt")}) == 3


def test_an_earlier_run_is_neither_overwritten_nor_searched(tmp_path):
    first = detect(".", out=tmp_path / "out")
    with pytest.raises(InputError, match="already holds detections"):
        detect(".", out=tmp_path / "out")
    assert table(detect(".")).equals(table(first))


def test_a_bad_file_is_reported_and_the_rest_are_done(tmp_path):
    (tmp_path / "in" / "0.jpg").write_text("no picture")
    assert detect("in/0.jpg").folder is None and not (tmp_path / "runs").exists()
    summary = detect("gone.jpg", "in")
    assert [problem.split(":")[0] for problem in summary.problems] == ["gone.jpg", "in/0.jpg"]
    assert summary.images == 2


def test_after_ctrl_c_the_rows_are_whole_and_the_video_plays():
    def interrupted(image):
        if find_white(image).xyxy[0, 0] == 60:
            raise KeyboardInterrupt
        return find_white(image)

    summary = detect("v.mp4", "in", detector=interrupted, formats=["coco"])
    assert summary.interrupted and table(summary).frame.tolist() == list(range(6))
    assert len(json.loads((summary.folder / "dataset.json").read_text())["annotations"]) == 6
    assert len(times(summary.folder / "v.mp4")) == 6


def contents(folder):
    """Each file's bytes. A video's depend on the encoder's threads, so it gives its times."""
    return {
        str(path.relative_to(folder)): times(path) if path.suffix == ".mp4" else path.read_bytes()
        for path in folder.rglob("[!.]*")
        if path.is_file()
    }


class Counting:
    """`find_white`, with Ctrl-C after `limit` pictures."""

    def __init__(self, limit=None):
        self.limit, self.count = limit, 0

    def __call__(self, image):
        if self.count == self.limit:
            raise KeyboardInterrupt
        self.count += 1
        return find_white(image)


ALL = {"formats": ["jsonl", "coco", "yolo", "mot"], "threads": 1}


@pytest.fixture
def batch(tmp_path):
    """Stills, a video and more stills: 20 pictures, and a bad file."""
    for number in range(8):
        cv2.imwrite(f"in/z{number}.png", picture(10 * number))
    (tmp_path / "v.mp4").rename("in/v.mp4")
    (tmp_path / "in/bad.jpg").write_text("no picture")
    return "in"


def test_threads_change_no_file(batch):
    one, three = (detect(batch, **ALL | {"threads": threads}) for threads in (1, 3))
    assert contents(one.folder) == contents(three.folder) and one.problems == three.problems


@pytest.mark.parametrize("source", ["in/z*", "in/v.mp4"])
def test_pictures_are_searched_side_by_side(batch, source):
    meeting = threading.Barrier(2, timeout=10)

    def in_pairs(image):
        meeting.wait()
        return find_white(image)

    assert detect(source, detector=in_pairs).detections >= 8


@pytest.mark.parametrize("stops", [[0], [1], [5], [12], [19], [3, 2, 9]])
def test_resuming_gives_the_files_of_one_run_and_searches_nothing_twice(batch, stops):
    whole = detect(batch, out="whole", **ALL)
    for stop in stops:
        assert detect(batch, detector=Counting(stop), out="out", resume=True, **ALL).interrupted
    rest = Counting()
    resumed = detect(batch, detector=rest, out="out", resume=True, **ALL)
    assert rest.count == 20 - sum(stops) == 20 - resumed.resumed
    assert contents(resumed.folder) == contents(whole.folder)
    assert (resumed.images, resumed.videos, resumed.frames, resumed.problems) == (10, 1, 10, whole.problems)


def test_resuming_mends_a_crash_s_torn_files_and_takes_new_ones(batch):
    folder = detect(batch, detector=Counting(15), **ALL).folder
    for name in (".detector-journal", "detections.csv", "detections.json"):
        os.truncate(folder / name, (folder / name).stat().st_size - 70)
    cv2.imwrite("in/zz.png", picture())
    for _ in range(2):
        assert detect(batch, resume=True, **ALL).folder == folder
        assert contents(folder) == contents(detect(batch, out=f"whole{_}", **ALL).folder)


def test_resuming_among_the_inputs_neither_searches_drawings_nor_overwrites_inputs(tmp_path):
    for name in "abc":
        cv2.imwrite(f"in/{name}.jpg", picture())
    before = contents(tmp_path / "in")
    detect("in", detector=Counting(2), out="in", threads=1)
    assert detect("in", out="in", resume=True).images == 5
    assert before.items() <= contents(tmp_path / "in").items()


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [("in", {"every": 2}, "another `every`"), ("in/z*", {}, "same sources"), ("7", {}, "take files")],
)
def test_another_job_is_not_resumed(batch, source, options, cause):
    folder = detect(batch, detector=Counting(5), threads=1).folder
    before = contents(folder)
    with pytest.raises(InputError, match=cause):
        detect(source, resume=True, **options)
    assert contents(folder) == before


def as_after_a_crash(folder):
    """The journal without the line that a run writes as it closes."""
    journal = folder / ".detector-journal"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(True)[:-1]))


def without_its_last_row(text):
    return "".join(text.splitlines(True)[:-1])


@pytest.mark.parametrize("crashed", [False, True])
@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("labels/a.txt", lambda text: text.replace("0.34", "0.35")),
        ("labels/a.txt", without_its_last_row),
        ("labels/obj.names", str.upper),
        ("detections.csv", lambda text: text.replace("40.0", "41.0")),
        ("detections.csv", lambda text: text + "in/b.png,0,0,1,2,3,4,1\n"),
        ("detections.json", lambda text: text.replace("40.0", "41.0")),
        ("dataset.json", lambda text: text.replace("40.0", "41.0")),
        ("mot/v.txt", lambda text: text.replace("-1", "7", 1)),
    ],
)
def test_resuming_a_copy_loses_no_edit(batch, name, edit, crashed):
    folder = shutil.copytree(detect(batch, detector=Counting(5), **ALL).folder, Path("copy"))
    (folder / name).write_text(edited := edit((folder / name).read_text()))
    os.utime(folder / name, (0, 0))
    if crashed:
        as_after_a_crash(folder)
    with pytest.raises(InputError, match=f"changes to copy.{Path(name).parts[0]}"):
        detect(batch, out=folder, resume=True, **ALL)
    assert (folder / name).read_text() == edited

    (folder / name).unlink()
    detect(batch, out=folder, resume=True, **ALL)
    assert contents(folder) == contents(detect(batch, **ALL).folder)


def test_a_row_cut_from_the_end_is_an_edit(batch):
    rows = detect(batch, detector=Counting(5), **ALL).folder / "detections.csv"
    rows.write_text(without_its_last_row(rows.read_text()))
    with pytest.raises(InputError, match=r"changes to .*detections\.csv"):
        detect(batch, resume=True, **ALL)


def test_resuming_needs_no_file_times_and_leaves_a_user_s_own_files(batch):
    folder = detect(batch, detector=Counting(5), **ALL).folder
    own = dict.fromkeys(("labels/notes.txt", "mot/gt.txt", "notes.txt"), b"mine")
    for name, content in own.items():
        (folder / name).write_bytes(content)
    os.utime(folder / ".detector-journal", (0, 0))
    detect(batch, resume=True, **ALL)
    assert contents(folder) == contents(detect(batch, **ALL).folder) | {
        str(Path(name)): b"mine" for name in own
    }


@pytest.mark.parametrize("name", ["labels/z3.txt", "z3.jpg", "v.mp4"])
@pytest.mark.parametrize("threads", [1, 2])
def test_resuming_writes_over_no_file_that_has_since_taken_one_of_its_names(batch, name, threads):
    folder = detect(batch, detector=Counting(5), **ALL).folder
    (folder / name).write_text("mine")
    with pytest.raises(InputError, match=f"changes to .*{Path(name).name}"):
        detect(batch, resume=True, **ALL | {"threads": threads})
    assert (folder / name).read_text() == "mine"


def test_files_that_are_ahead_of_the_journal_are_no_edits(batch):
    folder = detect(batch, detector=Counting(15), **ALL).folder
    for _ in range(6):
        as_after_a_crash(folder)
    detect(batch, resume=True, **ALL)
    assert contents(folder) == contents(detect(batch, **ALL).folder)


@pytest.mark.parametrize(("resume", "after"), [(True, 5), (True, 0), (False, 0)])
def test_a_run_that_is_still_going_keeps_others_out(batch, resume, after):
    searched = Counting()

    def with_an_intruder(image):
        if searched.count == after:
            with pytest.raises(InputError, match="still writing to out"):
                detect(batch, out="out", resume=resume, **ALL)
        return searched(image)

    folder = detect(batch, detector=with_an_intruder, out="out", **ALL).folder
    assert contents(folder) == contents(detect(batch, **ALL).folder)


@pytest.mark.parametrize(
    "error", [ZeroDivisionError("odd"), OSError(95, "odd"), MemoryError(), cv2.error("odd")]
)
@pytest.mark.parametrize("threads", [1, 2])
def test_any_failure_names_its_source_and_the_rest_are_done(batch, error, threads):
    def failing(image):
        people = find_white(image)
        if people and people.xyxy[0, 0] == 30:
            raise error
        return people

    summary = detect(batch, detector=failing, threads=threads)
    assert [problem.split(": ")[0] for problem in summary.problems] == ["in/bad.jpg", "in/v.mp4", "in/z3.png"]
    assert (summary.images, summary.frames) == (9, 3)


def test_a_full_disk_ends_the_run_and_leaves_the_source_to_be_resumed(batch, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(MovieWriter, "write", full)
        detect(batch, out="out", **ALL)
    detect(batch, out="out", resume=True, **ALL)
    assert contents(Path("out")) == contents(detect(batch, **ALL).folder)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_step_sees_frames_in_order_and_its_ids_reach_the_files(threads):
    def numbering_a_frame_late(observations):
        held = []
        for count, seen in enumerate(observations, 100):
            yield from held
            held = [replace(seen, people=replace(seen.people, id=np.array([count])))]
        yield from held

    folder = detect("v.mp4", formats=["mot"], steps=[numbering_a_frame_late], threads=threads).folder
    rows = np.loadtxt(folder / "mot/v.txt", delimiter=",")
    assert rows[:, :3].tolist() == [[n + 1, 100 + n, 10 * n + 1] for n in range(10)]


def watching(monkeypatch, seconds_with_people):
    """An hour of a camera at a frame a second, in no time."""

    @contextmanager
    def camera(source, *_):
        pictures = picture() * 0, picture()
        frames = (Frame(pictures[n in seconds_with_people], n, float(n), source.name) for n in range(3600))
        yield Footage(frames, Fraction(25), is_live=True)

    monkeypatch.setattr(runs, "opened", camera)
    return detect("0")


def test_a_live_source_s_stretches_with_people_are_drawn_one_after_another(monkeypatch):
    summary = watching(monkeypatch, {100, 101, 3000})
    assert table(summary).time.tolist() == [100, 101, 3000]
    assert times(summary.first_drawing) == pytest.approx(range(7))


def test_an_empty_live_source_takes_no_room(monkeypatch):
    summary = watching(monkeypatch, ())
    assert summary.frames == 3600 and summary.first_drawing is None
    assert sum(file.stat().st_size for file in summary.folder.iterdir()) < 10_000


def test_what_a_folder_holds_besides_is_counted():
    Path("in/notes.pdf").touch()
    cv2.imwritemulti("in/pages.tif", [picture()] * 3)
    for summary in (detect("in"), detect("in", resume=True)):
        assert (summary.passed_over, summary.extra_pictures) == ([Path("in/notes.pdf")], 2)


def test_the_window_shows_frames_until_q(monkeypatch):
    shown, keys = [], iter([-1, -1, ord("q")])
    monkeypatch.setenv("DISPLAY", "none")
    for name in ("namedWindow", "resizeWindow", "destroyAllWindows", "getWindowProperty"):
        monkeypatch.setattr(cv2, name, lambda *_: 1)
    monkeypatch.setattr(cv2, "imshow", lambda _, image: shown.append(image))
    monkeypatch.setattr(cv2, "waitKey", lambda _: next(keys))
    assert detect("v.mp4", "in", show=True).frames == len(shown) == 3


def test_the_window_says_what_it_needs(monkeypatch):
    def headless(*_):
        raise cv2.error

    monkeypatch.setattr(cv2, "namedWindow", headless)
    monkeypatch.setenv("DISPLAY", "none")
    with pytest.raises(InputError, match="pip install"):
        detect("in", show=True)


@pytest.mark.parametrize("source", ["in", "v.mp4"])
def test_a_run_s_drawings_are_never_taken_for_its_labelled_images(source):
    folder = detect(source).folder
    for data in (folder, folder / "detections.csv"):
        with pytest.raises(InputError, match="give their folder"):
            read_labels(data)


def test_without_drawings_labels_beside_the_images_keep_their_names(tmp_path):
    folder = tmp_path / "mine"
    folder.mkdir()
    cv2.imwrite(folder / "a.jpg", picture())
    for resume in (False, True):
        assert detect(folder, out=folder, draw=False, formats=["yolo"], resume=resume).images == 1
    assert (folder / "labels" / "a.txt").exists()
    assert [image.path.name for image in read_labels(folder).images] == ["a.jpg"]
