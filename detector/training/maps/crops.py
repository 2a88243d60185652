"""What the network learns from: square crops of the scenes, each at a scale that suits one of its people."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from detector.boxes import areas, centres, clipped, longer_sides, mirrored
from detector.io.images import resized
from detector.search.dense.views import SIZES
from detector.training.augment import MILD, log_uniform, rephotographed
from detector.training.scenes import NO_BOXES, Scene

_LEARNED = 24, 124  # a crop's chosen person is scaled to within SIZES; others count from this size to that
_LEAST_VISIBLE = 0.25  # share of someone that must lie in the crop
_MAX_ENLARGEMENT = 1.5
_AT_RANDOM = 0.15  # share of the crops of a scene with people that are placed without regard to them
_BLANK = 0.012  # share of the crops that show nothing, as no photograph does but a covered camera may
_CACHE_BYTES = 8_500_000_000


class Crop(NamedTuple):
    image: np.ndarray
    people: np.ndarray
    unfit: np.ndarray  # people too small, too large or too cut off; boxes that match them are no errors
    ignored: np.ndarray


class Images:
    """Scenes' decoded images, which are kept as far as they fit."""

    def __init__(self) -> None:
        self._kept, self._bytes = dict[Scene, np.ndarray](), 0

    def __getitem__(self, scene: Scene) -> np.ndarray:
        if (image := self._kept.get(scene)) is None:
            image = scene.read()
            if self._bytes < _CACHE_BYTES:
                self._kept[scene] = image
                self._bytes += image.nbytes
        return image


class CropSampler:
    """Any number of threads may draw from one."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._scenes, self._images = scenes, Images()
        # A crowd has more to teach than one person, but less than as many pictures would.
        weights = np.sqrt([1 + len(scene.people) for scene in scenes])
        self._shares = weights.cumsum() / weights.sum()
        self._empty = [number for number, s in enumerate(scenes) if not len(s.people) and not len(s.ignored)]

    def draw(self, side: int, rng: np.random.Generator) -> Crop:
        if rng.random() < _BLANK:
            return Crop(_blank(side, rng), NO_BOXES, NO_BOXES, NO_BOXES)
        image, people, ignored = self._cut(int(np.searchsorted(self._shares[:-1], rng.random())), side, rng)
        height, width = image.shape[:2]
        visible, ignored = clipped(people, width, height), clipped(ignored, width, height)
        size = longer_sides(visible)
        is_fit = (
            (areas(visible) >= _LEAST_VISIBLE * areas(people)) & (size >= _LEARNED[0]) & (size <= _LEARNED[1])
        )
        boxes = [part[areas(part) > 0] for part in (visible[is_fit], visible[~is_fit], ignored)]
        if min(height, width) < side:  # in a corner, so that two of its edges are as a frame's
            top, left = rng.integers(2, size=2) * (side - height, side - width)
            canvas = self._background(side, rng)
            canvas[top : top + height, left : left + width] = image
            image, boxes = canvas, [part + np.tile((left, top), 2) for part in boxes]
        if rng.random() < 0.5:
            image, boxes = cv2.flip(image, 1), [mirrored(part, side) for part in boxes]
        return Crop(rephotographed(refocused(image, rng), rng, MILD), *boxes)

    def _background(self, side: int, rng: np.random.Generator) -> np.ndarray:
        if not self._empty or rng.random() < 0.3:
            return np.full((side, side, 3), rng.integers(256), np.uint8)
        image = self._cut(self._empty[rng.integers(len(self._empty))], side, rng)[0]
        return cv2.resize(image, (side, side))

    def _cut(self, number: int, side: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A part of the scene of at most `side` pixels each way, and its people and ignore regions."""
        scene = self._scenes[number]
        image = self._images[scene]
        whole = np.array(image.shape[1::-1])
        sizes = longer_sides(scene.people)
        usable = np.flatnonzero(sizes * _MAX_ENLARGEMENT >= SIZES[0])
        if len(usable) and rng.random() >= _AT_RANDOM:
            chosen = usable[rng.integers(len(usable))]
            largest = min(SIZES[1], _MAX_ENLARGEMENT * sizes[chosen])
            # Large people are found in two octaves, and the larger view counts for more.
            shown = SIZES[0] * (largest / SIZES[0]) ** rng.random() ** 0.7
            scale, middle = shown / sizes[chosen], centres(scene.people)[chosen]
            middle = middle + rng.uniform(-0.42, 0.42, 2) * side / scale
        else:
            scale, middle = log_uniform(min(0.9 * side / whole.max(), 1), 1, rng), rng.random(2) * whole
        scales = scale * np.array([log_uniform(0.87, 1.15, rng), 1])
        extent = np.minimum(np.ceil(side / scales), whole).astype(int)
        left, top = np.clip(middle - extent / 2, 0, whole - extent).astype(int)
        size = np.rint(extent * scales).clip(1, side).astype(int)
        part = image[top : top + extent[1], left : left + extent[0]]
        people, ignored = (
            (boxes - (left, top, left, top)) * np.tile(size / extent, 2)
            for boxes in (scene.people, scene.ignored)
        )
        return resized(part, size), people, ignored


def _blank(side: int, rng: np.random.Generator) -> np.ndarray:
    """One colour or a smooth blend of a few, perhaps grey or black, and perhaps noisy."""
    colours = rng.uniform(-40, 270, (*rng.choice([1, 1, 1, 2, 3], 2), rng.choice([1, 3])))
    image = cv2.resize(colours, (side, side)).reshape(side, side, -1)
    return (image + rng.normal(0, rng.choice([0, 0, 2, 12]), (side, side, 3))).clip(0, 255).astype(np.uint8)


def refocused(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Now and then sharper, or smeared by motion."""
    chance = rng.random()
    if chance < 0.2:
        strength = rng.uniform(0.3, 1.2)
        return cv2.addWeighted(image, 1 + strength, cv2.blur(image, (3, 3)), -strength, 0)
    if chance < 0.25:
        return cv2.blur(image, (int(rng.choice([3, 5, 7])), 1)[:: rng.choice([1, 1, -1])])
    return image
