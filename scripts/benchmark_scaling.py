"""Look for slow cases: time against pixels, people and threads, and the memory that each frame takes anew.

python scripts/benchmark_scaling.py [--model FILE]
"""

import argparse
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from measured_sets import print_row

from detector import Detector
from detector.io.video import Video

CLIP = Path(__file__).parents[1] / "data" / "sample" / "walkers.mp4"
SIZES = {"640 × 480": (640, 480), "1280 × 720": (1280, 720), "1080p": (1920, 1080), "4K": (3840, 2160)}
CROWDS = {"200 people": (1920, 1080), "800 people": (3840, 2160)}  # one in each 96 × 108 px
WALKER = 511, 211, 543, 297  # someone alone in the clip's first frame


def tiled(tile: np.ndarray, width: int, height: int) -> np.ndarray:
    repeats = -(-height // tile.shape[0]), -(-width // tile.shape[1]), 1
    return np.ascontiguousarray(np.tile(tile, repeats)[:height, :width])


def milliseconds(image: np.ndarray, *detectors: Detector) -> np.ndarray:
    """Each one's median. They take turns, so that a change in the machine's load hits all alike."""
    turns = [
        [timeit.repeat(partial(detect, image), number=1, repeat=3) for detect in detectors] for _ in range(9)
    ]
    return 1000 * np.median(turns, axis=(0, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path)
    model = parser.parse_args().model
    one, two = (Detector.load(model, threads=threads) for threads in (1, 2))
    with Video(CLIP) as video:
        frame = next(iter(video.frames())).image
    x1, y1, x2, y2 = WALKER
    middle, tall = (x1 + x2) // 2, y2 - y1
    walker = cv2.resize(
        frame[y1 - tall // 6 : y2 + tall // 6, middle - tall // 2 : middle + tall // 2], (96, 108)
    )

    scenes = {f"the clip, tiled to {name}": tiled(frame, *size) for name, size in SIZES.items()}
    scenes |= {f"{name}, tiled": tiled(walker, *size) for name, size in CROWDS.items()}
    print_row("scene", "found", "ms", "ms a megapixel", "two threads, as a share", "new memory")
    for name, image in scenes.items():
        found, (alone, shared) = len(one(image)), milliseconds(image, one, two)
        tracemalloc.start()
        one(image)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        per_megapixel = alone / (image.size / 3e6)
        print_row(
            name,
            found,
            f"{alone:.1f}",
            f"{per_megapixel:.1f}",
            f"{shared / alone:.2f}",
            f"{peak / 1e6:.1f} MB",
        )


if __name__ == "__main__":
    main()
