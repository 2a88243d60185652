"""Count at fixed lines and zones on labelled videos, from our tracks and from the labels' own.

python scripts/measure_counting.py VIDEO LABELS [VIDEO LABELS ...]

LABELS are MOTChallenge text. Every video gets the same five lines from edge to edge: upright at a quarter,
half and three quarters of its width, and flat at half and three quarters of its height. Its zones are its
left, middle and right thirds. As in MOTChallenge, a box on a label that is marked 0 is dropped.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from measured_sets import print_row

from detector import Detector
from detector.boxes import iou
from detector.counting import Line, Zone
from detector.counting.counter import sightings
from detector.counting.tally import Scene, Tally, combined

COLUMNS = "video", "crossings: labels", "ours", "off by", "summed error of each line and direction"
COLUMNS += "mean visit: labels", "ours", "off by"


def shapes(width: int, height: int) -> list[Line | Zone]:
    return [
        *(Line(f"upright {n}", [n * width / 4, 0, n * width / 4, height]) for n in (1, 2, 3)),
        *(Line(f"flat {n}", [0, n * height / 4, width, n * height / 4]) for n in (2, 3)),
        *(Zone(f"third {n}", [n * width / 3, 0, (n + 1) * width / 3, height]) for n in range(3)),
    ]


def counted(detect: Detector, video: Path, label_file: Path) -> list[dict]:
    """The labels' summary, and ours."""
    labels = np.loadtxt(label_file, delimiter=",", ndmin=2, usecols=range(7))
    tallies: list[Tally] = []
    for frame, people in detect.track(video):
        tallies = tallies or [
            Tally(Scene(video.name, video.stem, frame.size), shapes(*frame.size)) for _ in range(2)
        ]
        rows = labels[labels[:, 0] == frame.number + 1]
        boxes, counts = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]] - 1, rows[:, 6] != 0
        overlaps = iou(people.xyxy, boxes)
        on_ignored, on_counted = (overlaps[:, which].max(axis=1, initial=0) for which in (~counts, counts))
        people = people[(on_ignored < 0.5) | (on_counted > on_ignored)]
        both = (rows[counts, 1].astype(int), boxes[counts]), (people.id, people.xyxy)
        for tally, (ids, xyxy) in zip(tallies, both, strict=True):
            tally.update(frame.number, frame.time, sightings(ids, xyxy, frame.size))
    return [tally.summary() for tally in tallies]


def row(name: str, pairs: list[list[dict]]) -> list[str]:
    crossings, means = [], []
    for sources in zip(*pairs, strict=True):
        crossings.append(
            np.array(
                [
                    n
                    for each in sources
                    for line in each["lines"].values()
                    for n in line["directions"].values()
                ]
            )
        )
        zones = combined(list(sources))["zones"].values()
        seconds = sum(zone["visits"] * (zone["mean_seconds"] or 0) for zone in zones)
        means.append(seconds / max(sum(zone["visits"] for zone in zones), 1))
    theirs, ours = crossings
    return [
        name,
        *(str(each.sum()) for each in crossings),
        f"{100 * (ours.sum() / theirs.sum() - 1):+.1f} %",
        f"{100 * np.abs(ours - theirs).sum() / theirs.sum():.1f} %",
        *(f"{mean:.2f} s" for mean in means),
        f"{100 * (means[1] / means[0] - 1):+.1f} %",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+", metavar="VIDEO LABELS")
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    if len(args.files) % 2:
        parser.error("give each video its labels")

    detect, pairs = Detector.load(args.model, threads=args.threads), []
    print_row(*COLUMNS)
    print("|---" * len(COLUMNS) + "|")
    for video, labels in itertools.batched(args.files, 2, strict=True):
        pairs.append(counted(detect, video, labels))
        print_row(*row(video.stem, pairs[-1:]))
    print_row(*row("all", pairs))


if __name__ == "__main__":
    main()
