"""Each script does its real work, on a few small images from the sample clip. Speeds are not asserted."""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sklearn.base import BaseEstimator
from typer.testing import CliRunner

from detector import Detector, opencv
from detector.boxes import iou, standardised
from detector.cli.main import app
from detector.detection.model_file import UPRIGHT
from detector.evaluation.cutting import cut_crops
from detector.evaluation.cv.settings import DEFAULT_LEARNERS, Settings
from detector.evaluation.judging import Contender, evaluate
from detector.features.close_ups import close_ups
from detector.features.octaves import build_octaves
from detector.features.patches import View
from detector.io.images import find_images
from detector.io.labels import read_labels
from detector.io.movie import MovieWriter
from detector.training import Recipe, gather, load_model, save_model, train, trainer
from detector.training.recipe import PRUNE, RescorerRecipe, ScanRecipe

SCRIPTS = Path(__file__).parents[1] / "scripts"
PART = np.s_[90:330, 440:760]  # of a frame: 320 × 240 px, where the walkers are
NOBODY = [275.0, 140, 315, 238]  # labelled as a person in the test sets, so that their miss rates are known
TRAINING_SETS = ("camvid-train", "inria-train", "mot-train", "prw-train", "tud-train")
TEST_SETS = {"inria-test": (2, 100), "iitd-test": (1, 50)}  # the enlargement, and the height searched from
OTHER_TRAINING_SETS = [f"{name}-train" for name in ("bdd", "coco", "dark", "thermal", "voc", "wider")]
OTHER_TEST_SETS = [f"{name}-test" for name in ("voc", "wider", "bdd", "dark", "thermal", "factory")]
N_IMAGES = 4  # in each set


def write_set(folder, images, boxes_by_image):
    (folder / "images").mkdir(parents=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "person"}]}
    for number, (image, boxes) in enumerate(zip(images, boxes_by_image, strict=True)):
        cv2.imwrite(folder / "images" / f"{number}.jpg", image)
        coco["images"].append({"id": number, "file_name": f"{number}.jpg"})
        coco["annotations"] += [
            {"image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for x1, y1, x2, y2 in boxes.tolist()
        ]
    (folder / "annotations.json").write_text(json.dumps(coco))


@pytest.fixture(scope="module")
def frames(clip_frames):
    return [frame[PART].copy() for frame in clip_frames]


@pytest.fixture(scope="module")
def data(tmp_path_factory, frames, clip_frames):
    """A model-labelled stand-in for the folder that data/README.md describes."""
    root, detect = tmp_path_factory.mktemp("data"), Detector.load(threads=1)
    people = [detect(frame).xyxy for frame in frames]
    for first, name in enumerate([*TRAINING_SETS, *OTHER_TRAINING_SETS]):
        write_set(root / "frames" / name, frames[first % 5 :: 5], people[first % 5 :: 5])
    write_set(root / "frames" / "factory-adapt", frames[N_IMAGES:], people[N_IMAGES:])
    write_set(root / "frames" / "nobody-train", [clip_frames[0, 400:, 200:400]], [np.empty((0, 4))])
    for name, (scale, min_height) in (TEST_SETS | dict.fromkeys(OTHER_TEST_SETS, (1, 50))).items():
        images = [cv2.resize(frame, None, fx=scale, fy=scale) for frame in frames[:N_IMAGES]]
        detect = Detector.load(min_height=min_height, threads=1)
        boxes = [np.vstack([detect(image).xyxy, scale * np.array(NOBODY)]) for image in images]
        write_set(root / "frames" / name, images, boxes)
    write_set(root / "whole", frames, people)
    (root / "crops").mkdir()
    cut_crops(read_labels(root / "whole"), root / "crops", negatives=3)
    (root / "backgrounds").mkdir()
    for number in range(8):
        cv2.imwrite(root / "backgrounds" / f"{number}.jpg", clip_frames[0, 400:, 20 * number :][:, :200])
    return root


@pytest.fixture(autouse=True)
def small_and_apart(monkeypatch, tmp_path):
    """Scripts run in a folder of their own, and train by a tiny recipe."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(SCRIPTS)
    scan = ScanRecipe(trees=(8, 24), images=20, negatives=1000, n_tests=256, false_boxes=0)
    small = {"widths": (32, 32), "rounds": 1, "epochs": 2, "images": 40, "trees": 16, "mover_trees": 8}
    stage = replace(PRUNE, views=(View(16, 8, 52),), false_boxes=0, **small)
    recipe = Recipe(scan, scan, (stage,), adapting=stage, adapting_first_stage=stage, seeker=stage)
    recipe = replace(
        recipe, rescorers=(RescorerRecipe(60, 16, look=True),), last_rescorer=RescorerRecipe(60, 16)
    )
    monkeypatch.setattr(trainer, "Recipe", lambda: recipe)
    threads = cv2.getNumThreads()
    yield
    cv2.setNumThreads(threads)


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a script with some of its globals replaced, and gives what it printed."""

    def run(name, *arguments, **replaced):
        script = importlib.import_module(name)
        for key, value in replaced.items():
            monkeypatch.setattr(script, key, value)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        script.main()
        return capsys.readouterr().out

    return run


@pytest.fixture
def peer(small_and_apart, monkeypatch):
    """The options that choose the peer: OpenCV 4 if there is one, or else the drop-in in this process."""
    if "DETECTOR_OPENCV4" in os.environ:
        return "--opencv", os.environ["DETECTOR_OPENCV4"]
    script = importlib.import_module("opencv_peer")
    monkeypatch.setattr(script.Peer, "__init__", lambda self, python: None)
    monkeypatch.setattr(script.Peer, "_ask", lambda self, **request: script.search(opencv, **request))
    return ()


@pytest.fixture
def commands(monkeypatch):
    """What each kind of `detector` command printed. Only its first use runs, and in this process."""
    printed = {}

    def run_here(line, *, cwd=".", **_):
        if "import numba, cv2" in line:
            return
        words = line[3:] if "-c" in line else line[1:]
        name = " ".join(words[: 2 if words[0] == "data" else 1])
        assert all(Path(word).exists() for word in words[len(name.split()) :] if word[0] != "-")
        if name not in printed:
            result = CliRunner().invoke(app, [*words, *["--trees=5", "--rounds=5"] * (name == "cv")])
            assert result.exit_code == 0, (result.output, result.exception)
            printed[name] = result.output

    stand_in = SimpleNamespace(run=run_here, DEVNULL=subprocess.DEVNULL)
    return SimpleNamespace(subprocess=stand_in, printed=printed)


def table(printed):
    """The cells of each row, by its first."""
    return {first: rest for first, *rest in rows(printed)}


def rows(printed):
    lines = (line for line in printed.splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines]


def number(cell):
    return float(re.match(r"[-+]?[\d.]+", cell.replace(",", ""))[0])


def few_trees(module, count=8):
    """The module, but each of its ensembles has `count` trees."""

    def shrunk(kind):
        return lambda *given, **named: kind(*given, **named).set_params(n_estimators=count)

    kinds = {name: kind for name, kind in vars(module).items() if isinstance(kind, type)}
    return SimpleNamespace(
        **{name: shrunk(kind) for name, kind in kinds.items() if BaseEstimator in kind.__mro__}
    )


def known_miss_rate(data, name):
    """In %: the model finds all that it labelled, and not the one NOBODY in each image."""
    return 100 * N_IMAGES / sum(len(image.people) for image in read_labels(data / "frames" / name).images)


def test_every_script_has_a_test():
    shared = {"measured_sets", "peer_process"}  # have no work of their own
    tests = " ".join(globals())
    assert {path.stem for path in SCRIPTS.glob("*.py") if f"test_{path.stem}_" not in tests} == shared


def test_measure_counting_finds_no_error_in_our_own_tracks_and_a_known_one_in_doubled_labels(
    run, sample_clip
):
    tracked = Detector.load().track(sample_clip)
    own = np.array(
        [
            [frame.number + 1, number, *box[:2] + 1, *box[2:] - box[:2], 1]
            for frame, people in tracked
            for number, box in zip(people.id, people.xyxy, strict=True)
        ]
    )
    np.savetxt("own.txt", own, delimiter=",")
    np.savetxt("doubled.txt", np.r_[own, own + np.eye(7)[1] * 1000], delimiter=",")
    _, same, doubled, _ = rows(run("measure_counting", sample_clip, "own.txt", sample_clip, "doubled.txt"))
    assert int(same[1]) > 3 and [number(same[column]) for column in (3, 4, 7)] == [0, 0, 0]
    assert [number(doubled[column]) for column in (3, 4, 7)] == [-50, 50, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_benchmark_counting_draws_recounts_and_repeats_the_clip(run, sample_clip):
    printed = table(run("benchmark_counting", sample_clip, "--hours", 0.05, ROWS=(2000,)))
    assert number(printed["walkers"][-1]) > 0 and number(printed["2,000"][1]) > 20
    short, long = printed["0.00208 h"], printed["0.05 h"]
    assert (short[0], long[0]) == ("80", "160") and int(long[1]) > int(short[1]) > 0


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="it needs MediaMTX")
def test_benchmark_cameras_matches_results_to_the_frames_that_it_sent(run, frames):
    with MovieWriter(Path("small.mp4"), Fraction(15)) as movie:
        for place, frame in enumerate(frames * 3):
            movie.write(np.roll(frame, place, axis=1), place / 15)
    _, *trials = rows(run("benchmark_cameras", "small.mp4", "--trials=1", "--seconds=1", "--commands=track"))
    assert [trial[:3] for trial in trials] == [["track", "empty", "1"], ["track", "busy", "1"]]
    assert all(number(trial[4]) > 0 and number(trial[5]) > 0 for trial in trials)


def test_opencv_peer_gives_windows_in_the_images_own_pixels(peer, data):
    first = read_labels(data / "frames" / "mot-train").images[0]
    windows, scores = importlib.import_module("opencv_peer").Peer(*peer[1:] or [None]).windows(first.path, 60)
    x, y, width, height = windows.T
    people = standardised(np.c_[x, y + height / 8, x + width, y + 7 * height / 8])
    assert len(scores) == len(windows)
    assert iou(standardised(first.people[:1]), people).max() > 0.7


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--model", "upright"], ["scan: features", "scan: trees", "stage 1", "stage 2"]),
        ([], ["feature maps, windows and voting", "rescorer 1", "rescorer 2"]),
    ],
)
def test_benchmark_times_each_step_and_divides_the_totals(run, peer, data, options, names):
    header, *steps, ours, theirs, ratios = rows(
        run("benchmark", data / "frames" / "iitd-test", *options, *peer)
    )
    assert header == [f"mean ms over {N_IMAGES} images", "from 100 px", "from 50 px"]
    assert [step[0] for step in steps] == ["colour and halving", *names]
    for column in (1, 2):
        expected = number(theirs[column]) / number(ours[column])
        assert number(ratios[column]) == pytest.approx(expected, rel=0.05, abs=0.1)


def test_benchmark_scaling_finds_the_people_that_it_tiles(run, clip_frames):
    sizes = {"SIZES": {"its size": (768, 576)}, "CROWDS": {"6 people": (3 * 96, 2 * 108)}}
    cells = table(run("benchmark_scaling", **sizes))
    assert cells["6 people, tiled"][0] == "6"
    assert int(cells["the clip, tiled to its size"][0]) == len(Detector.load()(clip_frames[0]))


@pytest.fixture
def wide(run, peer, data, clip_frames, commands):
    """Runs one part of benchmark_wide, in which each job is done once."""
    script = importlib.import_module("benchmark_wide")
    for cached in (script.scene, script.crop_folder):
        cached.cache_clear()  # their files went with an earlier run's folder
    small = {
        "SIZES": dict.fromkeys(script.SIZES, (320, 240)),
        "FEW_CROPS": 60,
        "MANY_CROPS": 80,
        "clip": lambda: list(clip_frames[:2]),
        "seconds": lambda work, patience=0: script.once(work),
        "subprocess": commands.subprocess,
        "compileall": SimpleNamespace(compile_dir=lambda *_, **__: None),
    }
    return lambda part: rows(run("benchmark_wide", data, *peer, "--only", part, **small))[1:]


def test_benchmark_wide_finds_people_in_crowds_alone(wide):
    """The tiles are mirrored, so some of these people are upside down."""
    assert [row[1:3] for row in wide("detecting")] == [["crowd", "23"], ["empty", "0"]] * 4


def test_benchmark_wide_calls_the_functions(wide):
    jobs = [tuple(row[:2]) for row in wide("functions")]
    assert len(jobs) == 30
    assert {("`read_crops`", "80 crops"), ("`Detections.to_pandas`", "23 people")} < set(jobs)
    assert jobs[-1] == ("`read_labels`", f"{N_IMAGES} images")


def test_benchmark_wide_names_the_sizes_that_it_gave_the_cores(wide, data):
    folder, _, _, study, video, _, _ = (row[0] for row in wide("cores"))
    assert (folder, video) == (f"a folder of {N_IMAGES} images", "4 frames of 768 × 576 video")
    assert study.startswith(f"cross-validating {len(find_images(data / 'crops'))} crops")


def test_benchmark_wide_gives_commands_that_work(wide, commands):
    timed = wide("commands")
    names = {"detect", "--help", "info", "evaluate", "data check", "data crops", "data audit", "cv", "train"}
    assert set(commands.printed) == {row[0].split("`")[1] for row in timed} == names | {"blur", "track"}
    assert [row[:2] for row in timed[-2:]] == [["`train`", "60 crops"], ["`train`", "80 crops"]]


def test_benchmark_server_times_requests_and_has_a_tenth_refused(run):
    small = {"OVERHEAD_TURNS": 1, "CORE_TURNS": 1, "CORE_REQUESTS": 10, "MEMORY_REQUESTS": 200}
    cells = table(run("benchmark_server", **small))
    served, *differences = map(number, cells["elapsed, 1 core"])
    one, two, ratio, _ = map(number, cells["requests a second"])
    assert len(differences) == 2 and max(differences) < served
    assert ratio == pytest.approx(two / one, abs=0.05)
    assert cells["200"][:2] == ["180", "20"]


def test_benchmark_learners_sets_each_beside_scikit_learns(run, data, commands):
    script = importlib.import_module("benchmark_learners")
    small = {
        name: {
            key: script.clone(model).set_params(n_estimators=10)
            for key, model in getattr(script, name).items()
        }
        for name in ("OURS", "THEIRS")
    }
    printed = run("benchmark_learners", data / "crops", subprocess=commands.subprocess, **small)
    count = len(find_images(data / "crops"))
    shapes = [(f"{count}", "144"), (f"{10 * count:,}", "144"), (f"{count}", "5,120")]
    assert re.findall(r"([\d,]+) rows × ([\d,]+) features", printed) == shapes
    assert [row[0] for row in rows(printed)] == ["learner", *DEFAULT_LEARNERS] * 3
    assert max(number(error) for row in rows(printed)[1:5] for error in row[-2:]) < 12
    assert "highest accuracy" in commands.printed["cv"]


def test_measure_model_gives_the_known_miss_rates_and_draws_them(run, peer, data, tmp_path):
    printed = run("measure_model", data, "--model", UPRIGHT, *peer, "--out", tmp_path)
    cells, known = table(printed), [known_miss_rate(data, name) for name in TEST_SETS]
    assert [number(cells[name][0]) for name in TEST_SETS] == pytest.approx(known, abs=0.05)
    assert number(cells["voc-test"][0]) == pytest.approx(100 - known_miss_rate(data, "voc-test"), abs=0.1)
    found = [100 - number(cell) for cell in cells["people found at the default threshold"]]
    assert found == pytest.approx(known, abs=0.5)
    assert "\n0 false alarms in 1 held-back backgrounds\n" in printed
    assert cells["inria-test"][1].endswith("(OpenCV HOG)") and "found from the waist up" in printed
    assert cv2.imread("pedestrians-curves.png").shape == (360, 900, 3)


def test_compare_detectors_gives_what_train_and_evaluate_would(run, peer, data):
    _, row = rows(run("compare_detectors", data, "adaboost", "--features", "channels", *peer))
    model = train(gather([data / "crops"], [data / "backgrounds"]), learner="adaboost")
    save_model(model, Path("model.npz"))
    contender = Contender.from_model(Path("model.npz"), min_height=100)
    [verdict] = evaluate(read_labels(data / "frames" / "inria-test"), [contender], 0).verdicts
    assert row[:3] == ["adaboost", "channels", f"{100 * verdict.scores.log_average_miss_rate:.1f} %"]
    assert number(row[2]) < 100  # or any model that finds nobody would do


def test_train_upright_learns_from_the_training_sets_alone(run, data, frames):
    printed = run("train_upright", data, "--seed", 3, "--out", "model.npz")
    model = load_model("model.npz")
    assert model.notes["seed"] == 3 and "stage 1: 16 trees" in printed
    counts = [model.notes["data"][kind] for kind in ("labelled frames", "backgrounds", "crops")]
    assert counts == [len(TRAINING_SETS) * N_IMAGES, 8, 0]
    found, people = (standardised(Detector.load(each)(frames[0]).xyxy) for each in (model, None))
    assert iou(found[:1], people).max() > 0.6


def test_train_upright_reads_the_public_sets_as_that_model_did(public_data):
    data = importlib.import_module("train_upright").training_data(public_data)
    assert (data.summary(), data.problems) == (load_model("upright").notes["data"], [])


@pytest.mark.parametrize("options", [["--keep-look"], ["--keep-maps"]])
def test_train_any_pose_learns_from_the_training_sets_alone(run, data, options, monkeypatch):
    torch, tensors = pytest.importorskip("torch"), {}  # a random stand-in for the pretrained network
    layers = {("conv_stem", "bn1"): 3} | {(f"blocks.{n}.0.conv", f"blocks.{n}.0.bn1"): 16 for n in (0, 1)}
    layers |= {(f"blocks.{n}.0.dw_mid.conv", f"blocks.{n}.0.dw_mid.bn"): 1 for n in (2, 3)}
    for (convolution, norm), inputs in layers.items():
        tensors[f"{convolution}.weight"] = torch.randn(16, inputs, 3, 3)
        tensors |= {f"{norm}.weight": torch.ones(16), f"{norm}.bias": torch.zeros(16)}
    monkeypatch.setattr(importlib.import_module("mobilenet"), "downloaded", lambda: tensors)
    run(
        "train_any_pose",
        data,
        *options,
        "--out",
        "model.npz",
        Recipe=trainer.Recipe,
        MAP_STEPS=2,
        LOOK_STEPS=2,
    )
    model, before = load_model("model.npz"), load_model("any-pose")
    counts = [model.notes["data"][kind] for kind in ("labelled frames", "backgrounds", "crops")]
    assert counts == [(len(TRAINING_SETS) + len(OTHER_TRAINING_SETS)) * N_IMAGES, 9, 0]
    assert np.array_equal(model.search.head.weights, before.search.head.weights) == ("--keep-maps" in options)
    assert not list(Path().rglob("*.checkpoint"))


@pytest.fixture
def pretrained(run):
    pytest.importorskip("torch")
    hub, files = map(pytest.importorskip, ("huggingface_hub", "safetensors.torch"))
    path = hub.try_to_load_from_cache(importlib.import_module("mobilenet").NAME, "model.safetensors")
    return files.load_file(path) if path else pytest.skip("the pretrained network has not been downloaded")


def test_mobilenet_is_wired_as_it_was_trained(pretrained, clip_frames):
    """Its file has each layer's mean sums on ImageNet, which any photographs come near."""
    mobilenet, layers = (
        importlib.import_module(name) for name in ("mobilenet", "detector.training.maps.network")
    )
    corners = np.random.default_rng(0).uniform(0, 400, (64, 2))
    pixels = close_ups(
        build_octaves(clip_frames[0]), np.c_[corners, corners + np.array([80, 144])], mobilenet.FRAMING
    )
    network = mobilenet.network_from(pretrained).requires_grad_(False)
    maps = network.maps(mobilenet.torch.from_numpy(pixels).float().permute(0, 3, 1, 2))
    for number, name in (1, "blocks.0.0.bn1"), (24, "blocks.3.0.dw_start.bn"), (-2, "blocks.3.5.pw_proj.bn"):
        sums = layers.convolved(
            maps[network.wirings[number].source], network.wirings[number], network.weights(number)
        )
        assert np.corrcoef(sums.mean((0, 2, 3)), pretrained[f"{name}.running_mean"])[0, 1] > 0.9


def test_adapt_to_pets_learns_from_the_first_half_and_measures_the_second(run, frames):
    video = importlib.import_module("benchmark_wide").write_video(Path("walk.mp4"), frames[:16])
    lines = [
        f"{frame.number + 1},-1,{x1 + 1},{y1 + 1},{x2 - x1},{y2 - y1},1,-1,-1,-1"
        for frame, people in Detector.load().stream(video)
        for x1, y1, x2, y2 in people.xyxy
    ]
    Path("gt.txt").write_text("\n".join(lines))
    before, adapted, after = run("adapt_to_pets", video, "gt.txt", HALF=12, STEP=1).splitlines()
    assert before.startswith("before: 0.0 %") and adapted.startswith("adapted on 11 frames")
    assert number(after.removeprefix("after: ")) < 10


def test_measure_blur_counts_the_heads_that_are_left_bare(run, frames):
    video = importlib.import_module("benchmark_wide").write_video(Path("walk.mp4"), frames[:1] * 4)
    walker, bare_road, ignored = "72,122,30,84,1", "2,200,12,36,1", "20,200,12,36,0"
    lines = [f"{frame},1,{box},-1,-1,-1" for frame in (1, 2, 3, 4) for box in (walker, ignored)]
    Path("pets09-gt.txt").write_text("\n".join([*lines, f"4,2,{bare_road},-1,-1,-1"]))
    cells = table(run("measure_blur", ".", video, "--only", "PETS"))
    assert cells["PETS 2009"][:4] == ["5", "80.00 %", "80.00 %", "1 of 4"]
    assert cells["its second half"][:2] == ["3", "66.67 %"]
    labelled = 4 * 30 * 84 + 5 * 12 * 36
    ratio, percent = (number(cell) for cell in cells["PETS 2009"][4:])
    assert 100 * ratio * labelled / (4 * 320 * 240) == pytest.approx(percent, abs=0.6)


def test_measure_adapting_learns_from_the_earlier_frames_and_measures_the_later(run, data):
    printed = run("measure_adapting", data, "--model", UPRIGHT)
    before, after = map(number, table(printed)["average precision"])
    assert printed.startswith("adapted on 16 frames")
    assert (
        before == pytest.approx(100 - known_miss_rate(data, "factory-test"), abs=0.1) and after > before - 5
    )


def test_benchmark_tracking_times_an_empty_scene_by_step(run):
    cells = table(run("benchmark_tracking", "--only", "empty", "--seconds", 1))
    for name in "without B-frames", "with them":
        alone, ours, decoding, search, maps, _, tracker, ratio = map(number, cells[name])
        assert 0 < maps < search and decoding + search + tracker < ours + 0.2
        assert ratio == pytest.approx(ours / alone, rel=0.05)


def test_tracking_peer_gives_hota_as_the_formula_does(tmp_path):
    """One person is followed throughout, but under two ids; a box on an ignored label costs nothing."""
    pytest.importorskip("trackeval")
    rows = [f"{frame},{who},{100 * who},0,20,50,{2 - who}" for frame in (1, 2, 3, 4) for who in (1, 2)]
    (tmp_path / "gt.txt").write_text("\n".join(rows))
    tracks = [[frame, 7 + frame // 3, 100, 0, 20, 50] for frame in (1, 2, 3, 4)] + [[1, 3, 200, 0, 20, 50]]
    hota = importlib.import_module("tracking_peer").hota(tmp_path / "gt.txt", tracks)
    assert hota == pytest.approx(100 * 0.5**0.5)


def test_yolox_peer_decodes_the_networks_cells_in_the_images_own_pixels(tmp_path):
    def network(planes):
        assert planes.shape == (3, 320, 416) and planes[0, -1, 0] == 114
        outputs = np.zeros((40 * 52 + 20 * 26 + 10 * 13, 85), np.float32)
        outputs[40 * 52 + 3 * 26 + 5, :6] = (
            0.5,
            0.25,
            np.log(2),
            np.log(4),
            0.9,
            0.5,
        )  # row 3, column 5, stride 16
        return outputs

    cv2.imwrite(tmp_path / "image.png", np.zeros((150, 208, 3), np.uint8))
    answer = importlib.import_module("yolox_peer").search(network, tmp_path / "image.png")
    assert np.allclose(answer["boxes"], [[36, 10, 52, 42]]) and np.allclose(answer["scores"], [0.45])


@pytest.fixture
def forests(run, data):
    """Runs one job of measure_forests."""
    script = importlib.import_module("measure_forests")
    ours = few_trees(script.ours)
    small = {
        "ours": ours,
        "ensemble": few_trees(script.ensemble),
        "FOREST": partial(ours.RandomForestClassifier, random_state=0),
        "Settings": partial(Settings, trees=8),
    }
    return lambda job: rows(run("measure_forests", data, "--only", job, **small))


@pytest.mark.parametrize(
    ("job", "count", "worst"), [("parts", 10, 10), ("online", 6, 10), ("few_labels", 6, 20)]
)
def test_measure_forests_gives_errors_and_their_differences(forests, job, count, worst):
    found = forests(job)
    errors, differences = np.array([[number(cell) for cell in row[1:]] for row in found]).T
    assert len(found) == count and errors.max() < worst
    assert differences[:3] == pytest.approx(errors[:3] - errors[0], abs=0.11)


def test_measure_forests_regresses_boxes_nearer_to_their_people(forests):
    before, *regressed = (number(row[1]) for row in forests("boxes"))
    assert len(regressed) == 3 and min(regressed) > before + 0.03


def test_measure_forests_audits_what_it_planted(forests):
    counts = {name: list(map(int, cell.split(" of "))) for name, cell, _ in forests("audit")}
    assert counts["all odd"][1] == 3 * 56 and counts["blank"][1] == 3 * 8
    assert counts["flipped"][0] > 0.7 * counts["flipped"][1]


def test_measure_forests_times_each_kind_beside_a_peer(forests):
    # The last has no `predict`, so its row is shorter.
    assert [len(row) for row in forests("speed")] == [8] * 6 + [5]


def test_draw_forests_fills_twelve_panels(run):
    run("draw_forests", "forests.png", ensemble=few_trees(importlib.import_module("detector.ensemble")))
    colourful = np.ptp(cv2.imread("forests.png")[:699, :1100], axis=2) > 20
    assert colourful.reshape(3, 233, 4, 275).mean(axis=(1, 3)).min() > 0.03


def test_reproduce_papers_writes_every_figure_and_table(run, data):
    printed = run("reproduce_papers", data / "crops", "--out", "papers", Settings=partial(Settings, folds=2))
    pictures = {path.name for path in (SCRIPTS.parent / "docs" / "pictures").glob("*-*.png")}
    assert {path.name for path in Path("papers").glob("[!.]*")} == pictures | {"tables.md"}
    tables = Path("papers", "tables.md").read_text(encoding="utf-8")
    assert printed.startswith(tables) and tables.count("## ") == 8
    assert min(map(number, rows(tables)[-1])) > 90
