"""The manual is true: its examples give the right answers, and its names and links lead somewhere."""

import csv
import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from detector import Detector
from detector.boxes import iou, standardised
from detector.evaluation.cutting import cut_crops
from detector.io.labels import read_labels

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for pattern in ("README.md", "docs/*.md", "data/README.md", "models/README.md")
    for page in sorted(ROOT.glob(pattern))
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
EXAMPLES = {
    page: "\n".join(blocks)
    for page, text in PAGES.items()
    if page != "docs/clusters.md"  # test_cluster.py has a scheduler for it
    if (blocks := [code for language, code in FENCED.findall(text) if language == "python"])
}

# Model-labelled, in the sample clip's first frame, which is street.jpg.
WALKERS = np.array([[511.0, 211, 543, 297], [561, 129, 583, 193], [586, 133, 609, 197]])
# Bare grass. my-set labels it as a person in every image, so its miss rate is known.
NOBODY = [200.0, 440, 240, 540]
N_FRAMES, N_IMAGES = 80, 20


def write_coco(folder, boxes_by_image):
    coco = {
        "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(len(boxes_by_image))],
        "annotations": [
            {"image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for number, boxes in enumerate(boxes_by_image)
            for x1, y1, x2, y2 in boxes
        ],
        "categories": [{"id": 1, "name": "person"}],
    }
    (folder / "annotations.json").write_text(json.dumps(coco))


@pytest.fixture(scope="module")
def files(tmp_path_factory, sample_clip, clip_frames):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    (folder / "holiday").mkdir()
    for number, image in enumerate(clip_frames):
        cv2.imwrite(folder / "holiday" / f"{number}.jpg", image)
    shutil.copy(sample_clip, folder / "walk.mp4")
    shutil.copy(folder / "holiday" / "0.jpg", folder / "street.jpg")
    shutil.copytree(sample_clip.parent, folder / "data" / "sample")
    labelled, detect = shutil.copytree(folder / "holiday", folder / "my-set"), Detector.load()
    people = [detect(labelled / f"{number}.jpg").xyxy.tolist() for number in range(N_IMAGES)]
    write_coco(labelled, people)
    cut_crops(read_labels(labelled), folder / "crops")
    write_coco(labelled, [[*boxes, NOBODY] for boxes in people])
    return folder


@pytest.fixture
def among_the_files(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))


def has_the_walkers(xyxy, min_iou):
    return (iou(standardised(WALKERS), standardised(np.array(xyxy, float))).max(axis=1) > min_iou).all()


def labelled_heights():
    labels = json.loads(Path("my-set/annotations.json").read_text())["annotations"]
    return np.array([label["bbox"][3] for label in labels])


def count(pattern):
    return len(list(Path().glob(pattern)))


def check_readme(made, printed):
    assert has_the_walkers(made.people.xyxy, 0.7)
    numbers = [float(number) for number in re.findall(r"[\d.]+(?:e[-+]\d+)?", printed)]
    assert numbers == pytest.approx([*made.people.xyxy.ravel(), *made.people.confidence], abs=1e-3)


def check_python(made, printed):
    street, lines = Detector.load()("street.jpg"), printed.splitlines()
    corners = np.array(re.findall(r"^[01]\.\d\d at (\d+), (\d+)$", printed, re.M), float)
    assert corners == pytest.approx(street.xyxy[:, :2], abs=0.5)
    assert has_the_walkers(street.xyxy, 0.7)
    assert iou(WALKERS, made.near.xyxy).max(axis=1).round().tolist() == [1, 0, 0]  # two are under 75 px
    assert made.table[["x1", "y1", "x2", "y2"]].to_numpy() == pytest.approx(street.xyxy)
    assert made.theirs.confidence == pytest.approx(street.confidence)

    is_drawn = cv2.absdiff(cv2.imread("best.jpg"), cv2.imread("street.jpg")).max(axis=2) > 40
    for x1, _, x2, y2 in street.xyxy[:3].round().astype(int):
        assert is_drawn[y2, x1:x2].mean() > 0.9
    assert is_drawn.mean() < 0.02

    frames = np.array([line.split()[1:] for line in lines if line.startswith("walk.mp4 ")], float)
    assert frames[:, 0].tolist() == list(range(0, N_FRAMES, 5))
    assert frames[:, 1] == pytest.approx(frames[:, 0] / 10)
    assert frames[:, 2].min() >= 3

    assert made.everyone == set(range(1, len(made.everyone) + 1)) and 8 <= len(made.everyone) <= 11

    heights = labelled_heights()
    assert (made.summary.images, made.summary.problems) == (N_IMAGES, [])
    rows = (made.summary.folder / "detections.csv").read_text().splitlines()[1:]
    assert made.summary.detections == len(rows) == len(heights) - N_IMAGES
    assert (made.findings.images, made.findings.people) == (N_IMAGES, len(heights))
    assert made.counts["pos"] == count("my-crops/pos/*") == (heights >= 50).sum()
    assert made.counts["neg"] == count("my-crops/neg/*") == 5 * N_IMAGES


def check_evaluate(made, printed):
    assert float(printed) == pytest.approx(N_IMAGES / (labelled_heights() >= 50).sum())


def check_cross_validation(made, printed):
    results = json.loads(Path("my-report/results.json").read_text())
    crops, page = results["crops"], Path("my-report/report.html").read_text(encoding="utf-8")
    is_person, folds = np.array([file.startswith("pos/") for file in crops["file"]]), np.array(crops["fold"])
    assert (is_person.sum(), (~is_person).sum()) == (count("crops/pos/*"), count("crops/neg/*"))
    assert set(folds) == set(range(5)) and len(results["learners"]) == 5
    for name, scores in crops["scores"].items():
        is_right = (np.array(scores) > 0) == is_person
        accuracy = np.mean([is_right[folds == fold].mean() for fold in range(5)])
        assert made.results["learners"][name]["accuracy"]["mean"] == pytest.approx(accuracy)
        assert accuracy > 0.85 and name in page
    missed = made.on_frames["learners"]["adaboost"]["miss_rate_at"]["1"]["value"]
    assert missed < 0.5 and made.on_frames["data"]["frames"] == N_IMAGES


def check_learners(made, printed):
    assert made.X.shape == (count("crops/*/*"), 3 * 6 * 8)
    assert (made.model.predict(made.X) == made.crops.labels).all()  # boosting fits so few rows exactly
    assert made.model.fuzzy_table_.rules.shape == (5, 5)


def check_forests(made, printed):
    assert made.forest.score(made.Hog().transform(made.crops.images), made.crops.labels) > 0.97


def check_opencv(made, printed):
    x, y, width, height = made.windows.T
    people = np.c_[x, y + height / 8, x + width, y + 7 * height / 8]  # the middle three quarters
    assert has_the_walkers(people, 0.7) and len(people) == len(Detector.load(min_height=80)("street.jpg"))
    assert made.image[y[0], x[0]].tolist() == [0, 255, 0]
    assert cv2.HOGDescriptor is made.HOGDescriptor


def check_track(made, printed):
    # As PETS 2009's labels have it.
    assert printed.splitlines() == ["{'leftward': 3, 'rightward': 3}", "4"]
    assert sum(event["event"] == "crossed" for event in made.events) == 6


def check_training(made, printed):
    scan = json.loads(np.load("mine.npz")["settings"].item())["scan"]
    assert scan["features"] == "hog"
    # A hundred negatives make a weak detector, with many false alarms, but its surest boxes are on people.
    people = standardised(Detector.load()("street.jpg").xyxy)
    assert (iou(standardised(made.people.xyxy[:3]), people).max(axis=1) > 0.5).sum() >= 2


def check_blur(made, printed):
    [file] = made.summary.files
    assert (file.path, file.frames, made.summary.problems) == (Path("public/walk.mp4"), N_FRAMES, [])
    for x1, y1, x2, y2 in WALKERS.astype(int):
        assert (made.image[y1:y2, x1:x2] == 128).all()


CHECKS = {
    "README.md": check_readme,
    "docs/blur.md": check_blur,
    "docs/cross-validation.md": check_cross_validation,
    "docs/evaluate.md": check_evaluate,
    "docs/forests.md": check_forests,
    "docs/learners.md": check_learners,
    "docs/opencv.md": check_opencv,
    "docs/python.md": check_python,
    "docs/track.md": check_track,
    "docs/training.md": check_training,
}


@pytest.mark.parametrize("page", sorted({*EXAMPLES, *CHECKS}))
def test_the_python_examples_give_the_right_answers(page, among_the_files, capsys, monkeypatch):
    assert page in CHECKS, "a page with examples needs a check of what they give"
    for name in ("HOGDescriptor", "HOGDescriptor_getDefaultPeopleDetector"):
        monkeypatch.setattr(cv2, name, None, raising=False)  # so that what an example sets is undone
    variables = {}
    exec(compile(EXAMPLES[page], f"<examples of {page}>", "exec"), variables)
    CHECKS[page](SimpleNamespace(**variables), capsys.readouterr().out)


def boxes_by_frame(path):
    boxes = {}
    for row in csv.DictReader(Path(path).read_text().splitlines()):
        boxes.setdefault(int(row["frame"]), []).append([float(row[key]) for key in ("x1", "y1", "x2", "y2")])
    return {frame: standardised(np.array(found)) for frame, found in boxes.items()}


def test_the_readmes_commands_train_a_detector_that_finds_the_walkers(among_the_files):
    [commands] = [code for _, code in FENCED.findall(PAGES["README.md"]) if "\ndetector train " in code]
    for command in commands.splitlines():
        if command.startswith("detector train "):
            command += " --learner adaboost"  # the default learner takes a minute
        done = subprocess.run([sys.executable, "-m", *shlex.split(command)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    labels, found = (boxes_by_frame(f"runs/{name}/detections.csv") for name in ("labels", "detect-1"))
    assert list(labels) == list(range(0, N_FRAMES, 2)) and has_the_walkers(labels[0], 0.7)
    assert list(found) == list(range(N_FRAMES))
    overlaps = [iou(people, found[frame]) for frame, people in labels.items()]
    recall, precision = (
        np.concatenate([each.max(axis) > 0.5 for each in overlaps]).mean() for axis in (1, 0)
    )
    assert recall > 0.85 and precision > 0.8
    results = json.loads(Path("runs/cv-1/results.json").read_text())
    assert results["data"]["people"] == count("runs/crops/pos/*")
    assert min(learner["accuracy"]["mean"] for learner in results["learners"].values()) > 0.9


@pytest.mark.parametrize("page", PAGES)
def test_every_python_name_exists(page):
    names = set(re.findall(r"(?<![\w./-])detector(?:\.(?!py\b)[A-Za-z_]\w*)+", PAGES[page]))
    for module, imported in re.findall(r"^from (detector[\w.]*) import ([\w, ]+)", PAGES[page], re.M):
        names |= {f"{module}.{name.split()[0]}" for name in imported.split(",")}
    for name in sorted(names):
        pkgutil.resolve_name(name)


def anchors(text):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", text), re.M)
    slugs = [re.sub(r"[^\w -]", "", heading.strip().lower()).replace(" ", "-") for heading in headings]
    return {f"{slug}-{n}" if (n := slugs[:i].count(slug)) else slug for i, slug in enumerate(slugs)}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    prose, broken = re.sub(r"`[^`]*`", "", FENCED.sub("", PAGES[page])), []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target.read_text(encoding="utf-8"))):
            broken.append(link)
    assert not broken
