"""Cutting a crop folder from labelled frames."""

from collections import Counter
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from detector.boxes import (
    CROP_HEIGHT,
    CROP_PERSON_HEIGHT,
    CROP_WIDTH,
    around,
    centres,
    heights,
    intersections,
)
from detector.detection.drawing import cut_out
from detector.errors import InputError
from detector.io.images import read_image, write_image
from detector.io.labels import LabelledImage, LabelledSet
from detector.io.outputs import GrowingFile
from detector.io.tables import csv_lines
from detector.progress import progress_bar

CROP_FILES = ("pos", "neg", "groups.csv")
_TRIES_PER_NEGATIVE = 30
# Neighbouring images whose thumbnails correlate this well are frames of one scene.
_SAME_SCENE = 0.7
# A long scene is still cut into stretches, or a single video could not fill ten folds.
_MIN_GROUPS = 20


def cut_crops(
    labelled: LabelledSet,
    folder: Path,
    *,
    min_height: float = 50,
    negatives: int = 5,
    seed: int = 0,
    progress: bool = False,
) -> Counter[str]:
    """Write pos/, neg/ and groups.csv, and count "pos", "neg", "groups" and the people "too small".

    Each person from `min_height` px gives a crop, and each image up to `negatives` that touch no label.
    """
    random = np.random.default_rng(seed)
    counts: Counter[str] = Counter()
    longest, stretch, previous = -(-len(labelled.images) // _MIN_GROUPS), 0, None
    with closing(GrowingFile(folder / "groups.csv", "file,group\n")) as groups:
        images = progress_bar(labelled.images, "image", progress)
        for number, image in enumerate(images, 1):
            try:
                pixels = read_image(image.path)
            except InputError as error:
                labelled.report_unreadable(error)
                continue
            look = _thumbnail(pixels)
            if previous is None or stretch == longest or look @ previous < _SAME_SCENE:
                counts["groups"] += 1
                stretch = 0
            stretch, previous = stretch + 1, look
            people = image.people[heights(image.people) >= min_height]
            counts["too small"] += len(image.people) - len(people)
            empty = _empty_places(image, pixels.shape[1::-1], min_height, negatives, random)
            for side, boxes in (("pos", people), ("neg", empty)):
                for i, (centre, height) in enumerate(zip(centres(boxes), heights(boxes), strict=True), 1):
                    name = f"{side}/{number:05d}-{image.path.stem[:60]}-{i}.png"
                    size = CROP_WIDTH, CROP_HEIGHT
                    crop, _ = cut_out(pixels, centre, CROP_PERSON_HEIGHT / height, size, cv2.BORDER_REPLICATE)
                    write_image(folder / name, crop)
                    groups.append(csv_lines([(name, counts["groups"])]))
                    counts[side] += 1
    return counts


def _thumbnail(image: np.ndarray) -> np.ndarray:
    """Two of these multiply to their correlation. Rows lose their means, as all skies are alike."""
    small = cv2.resize(image, (16, 16), interpolation=cv2.INTER_AREA).mean(axis=2)
    centred = (small - small.mean(axis=1, keepdims=True)).ravel()
    return centred / (np.linalg.norm(centred) or 1)


def _empty_places(
    image: LabelledImage, size: tuple[int, ...], min_height: float, count: int, random: np.random.Generator
) -> np.ndarray:
    """Person-shaped boxes whose whole crops lie in the image and touch no person or ignore region."""
    margin, aspect = CROP_HEIGHT / CROP_PERSON_HEIGHT, CROP_WIDTH / CROP_HEIGHT
    shortest, tallest = min_height * margin, min(size[1], size[0] / aspect)
    if tallest < shortest:
        return np.empty((0, 4))
    tall = np.exp(random.uniform(np.log(shortest), np.log(tallest), count * _TRIES_PER_NEGATIVE))
    extent = np.c_[tall * aspect, tall]
    centre = extent / 2 + random.random(extent.shape) * (size - extent)
    free = ~intersections(around(centre, tall, aspect), np.r_[image.people, image.ignored]).any(axis=1)
    return around(centre, tall / margin)[free][:count]
