"""The model cards' figures: each test set beside the peers, spoiled images, confidence and false alarms.

python scripts/measure_model.py DATA [--model FILE]... [--opencv PYTHON] [--yolox PYTHON WEIGHTS] [--out DIR]
"""

import argparse
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from benchmark import add_peers
from matplotlib.figure import Figure
from measured_sets import MeasuredSet, miss_rate, print_row, read_test_sets
from opencv_peer import Peer
from train_any_pose import STREETS, training_data
from yolox_peer import Yolox

from detector import Detector
from detector.boxes import around, heights, iou
from detector.detection.model_file import load_model
from detector.evaluation.matching import HIT, NOT_COUNTED, Matches, curve
from detector.io.images import read_image
from detector.io.labels import LabelledImage
from detector.search.model import Model
from detector.search.suppression import suppress
from detector.training.scenes import Kind, of_kind

SPOILED = {
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
    "dim (× 0.3)": lambda image: cv2.convertScaleAbs(image, alpha=0.3),
    "low contrast (× 0.4 about mid-grey)": lambda image: cv2.convertScaleAbs(image, alpha=0.4, beta=77),
    "noisy (σ = 10)": lambda image: (
        (image + 10 * np.random.default_rng(0).standard_normal(image.shape, np.float32))
        .clip(0, 255)
        .astype(np.uint8)
    ),
    "JPEG quality 15": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 15])[1], cv2.IMREAD_COLOR
    ),
}


def opencv_finds(peer: Peer, min_height: int, image: LabelledImage) -> tuple[np.ndarray, np.ndarray]:
    windows, scores = peer.windows(image.path, min_height)
    boxes = around(windows[:, :2] + windows[:, 2:] / 2, windows[:, 3] * 100 / 128)
    kept = suppress(boxes, scores, 1, 0.65)
    return boxes[kept], scores[kept]


def print_confidence(model: Model, matches: dict[str, list[Matches]]) -> None:
    for low, high in ((0.4, 0.6), (0.7, 0.9), (0.9, 1)):
        cells = []
        for images in matches.values():
            scores, outcomes = (
                np.concatenate([getattr(m, part) for m in images]) for part in ("scores", "outcomes")
            )
            right = outcomes[(outcomes != NOT_COUNTED) & (scores >= low) & (scores < high)] == HIT
            cells.append(f"{right.sum()} of {len(right)}")
        print_row(f"right, at a confidence of {low} to {high}", *cells)
    totals = [curve(images) for images in matches.values()]
    at = [(total, np.flatnonzero(total.thresholds >= model.threshold)[-1]) for total in totals]
    print_row("people found at the default threshold", *(f"{100 * t.recall[i]:.0f} %" for t, i in at))
    print_row("false alarms an image there", *(f"{t.false_alarms[i] / t.images:.2f}" for t, i in at))


def found_from_the_waist_up(model: Model, measured: MeasuredSet) -> tuple[int, int]:
    """How many are found at the default threshold when the frame ends at their waist, and of how many."""
    detect, hits = Detector.load(model, min_height=measured.min_height // 2), []
    for image in measured.images:
        pixels = read_image(image.path)
        for left, top, right, bottom in image.people[heights(image.people) >= measured.min_height]:
            waist = round((top + bottom) / 2)
            hits.append(
                (iou(np.array([[left, top, right, waist]]), detect(pixels[:waist]).xyxy) >= 0.5).any()
            )
    return sum(hits), len(hits)


def plot(results: dict[str, dict[str, list[Matches]]], path: Path) -> None:
    """Miss rate against false alarms, for each set and each detector."""
    figure, rates = Figure((9, 3.6), layout="constrained"), np.logspace(-2, 0, 200)
    for axes, (title, of_set) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        for name, matches in of_set.items():
            axes.semilogx(rates, 100 * curve(matches).miss_rates(rates), label=name)
        axes.set(title=title, xlabel="false alarms per image", ylabel="people missed, %", ylim=(0, 100))
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", action="append", help="by default, both of the package's")
    add_peers(parser)
    parser.add_argument("--out", type=Path, help="also run OpenCV, and draw the curves into this folder")
    args = parser.parse_args()

    models = {name: load_model(name) for name in args.model or ("upright", "any-pose")}
    sets = read_test_sets(args.data, any_pose=True)
    upright = {name: measured for name, measured in sets.items() if not measured.as_drawn}
    opencv, yolox, results = args.out and Peer(args.opencv), args.yolox and Yolox(*args.yolox), {}
    for title, measured in sets.items():
        found = results[title] = {name: measured.matches(model) for name, model in models.items()}
        if yolox:
            found["YOLOX-nano"] = measured.match_all(lambda image: yolox.people(image.path), threads=1)
        if opencv and title in upright:
            found["OpenCV HOG"] = measured.match_all(
                partial(opencv_finds, opencv, measured.min_height), threads=1
            )
        print_row(title, *(f"{measured.figure(matches)} ({name})" for name, matches in found.items()))
    backgrounds = of_kind(training_data(args.data, STREETS[:1]).held_back, Kind.BACKGROUND)
    for title, model in models.items():
        print_row(title, *upright)
        for name, spoil in SPOILED.items():
            print_row(name, *(miss_rate(measured.matches(model, spoil)) for measured in upright.values()))
        print_confidence(model, {name: results[name][title] for name in upright})
        print("{} of {} found from the waist up".format(*found_from_the_waist_up(model, sets["inria-test"])))
        false_alarms = sum(map(len, map(Detector.load(model), (scene.source for scene in backgrounds))))
        print(f"{false_alarms} false alarms in {len(backgrounds)} held-back backgrounds")
    if args.out:
        plot({name: results[name] for name in upright}, args.out / "pedestrians-curves.png")


if __name__ == "__main__":
    main()
