"""Measure how many labelled heads `detector blur` covers, and print the table of docs/blur.md.

python scripts/measure_blur.py DATA PETS_VIDEO [--only NAME ...]
"""

import argparse
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from detector.blurring import BlurOptions
from detector.blurring.painting import painted
from detector.blurring.stills import still_covers
from detector.blurring.videos import video_covers
from detector.boxes import heights
from detector.io.images import read_image
from detector.io.labels import read_labels
from detector.io.sources import Source, opened

PETS = "PETS 2009"
STILL_SETS = "inria-test", "iitd-test", "voc-test", "wider-test"
LEAST_VISIBLE = 0.25  # MOT17 labels people who are wholly behind something, too
HEADER = "set", "heads", "wholly covered", "at least half", "pictures with a head not wholly covered"
HEADER += "hidden area over labelled", "share of the picture"


class Picture(NamedTuple):
    """`shares` says how much of each head is covered. The rest are counts of pixels."""

    shares: list[float]
    hidden: int
    labelled: int
    pixels: int


def measured(size: tuple[int, int], covers: np.ndarray, people: np.ndarray, others: np.ndarray) -> Picture:
    """A head is the top sixth of a person's box. `others` are labelled too, but their heads do not count."""
    is_hidden = painted(np.zeros(size[::-1], np.uint8), covers, "solid") > 0
    is_labelled = np.zeros_like(is_hidden)
    for left, top, right, bottom in np.vstack([people, others]).round().clip(0).astype(int):
        is_labelled[top:bottom, left:right] = True
    heads = np.c_[people[:, :3], people[:, 1] + heights(people) / 6].round().clip(0).astype(int)
    patches = [is_hidden[top:bottom, left:right] for left, top, right, bottom in heads]
    shares = [patch.mean() for patch in patches if patch.size]
    return Picture(shares, np.count_nonzero(is_hidden), np.count_nonzero(is_labelled), is_hidden.size)


def of_video(video: Path, labels: Path, options: BlurOptions) -> Iterator[Picture]:
    rows = np.loadtxt(labels, delimiter=",", ndmin=2)
    boxes = np.c_[rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]
    counts = rows[:, 6] != 0
    if rows.shape[1] == 9:  # older files end in world coordinates instead
        counts &= rows[:, 8] >= LEAST_VISIBLE
    with opened(Source("file", str(video), "")) as footage:
        for frame, covers in video_covers(footage, options):
            is_here = rows[:, 0] == frame.number + 1
            yield measured(frame.size, covers, boxes[is_here & counts], boxes[is_here & ~counts])


def of_stills(folder: Path, options: BlurOptions) -> Iterator[Picture]:
    for labelled in read_labels(folder).images:
        image = read_image(labelled.path)
        covers = still_covers(image, options, options.detector.threads)
        yield measured(image.shape[1::-1], covers, labelled.people, labelled.ignored)


def row(name: str, pictures: Iterable[Picture]) -> str:
    by_picture, *areas = zip(*pictures, strict=True)
    shares, (hidden, labelled, pixels) = np.concatenate(by_picture), map(sum, areas)
    bare = sum(min(each, default=1) < 1 for each in by_picture)
    cells = [name, f"{len(shares):,}", *(f"{100 * np.mean(shares >= least):.2f} %" for least in (1, 0.5))]
    cells += [f"{bare} of {len(by_picture)}", f"{hidden / labelled:.2f}×", f"{100 * hidden / pixels:.0f} %"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("pets", type=Path, help="vtest.avi")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the rows whose names start so")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    sets = {PETS: partial(of_video, args.pets, args.data / "pets09-gt.txt")}
    for video in sorted(args.data.glob("clips/*.mp4")):
        sets[video.stem] = partial(of_video, video, video.with_suffix(".txt"))
    sets |= {name: partial(of_stills, args.data / "frames" / name) for name in STILL_SETS}
    print(f"| {' | '.join(HEADER)} |\n|{'---|' * len(HEADER)}")
    for name, measure in sets.items():
        if name.startswith(tuple(args.only or [""])):
            pictures = list(measure(BlurOptions(threads=args.threads)))
            print(row(name, pictures), flush=True)
            if name == PETS:  # the settings were chosen on its first half
                print(row("its second half", pictures[len(pictures) // 2 :]), flush=True)


if __name__ == "__main__":
    main()
