"""What the second look learns from: close-ups of a search's candidates, the doubtful ones most of all."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import expit

from detector.boxes import centres, clipped, heights, iou, mirrored, share_inside
from detector.features.close_ups import Framing, close_ups
from detector.features.octaves import Octaves, build_octaves
from detector.io.images import resized
from detector.search.dense.search import DenseSearch
from detector.training.augment import MILD, log_uniform, rephotographed
from detector.training.maps.crops import Images, refocused
from detector.training.run import Run
from detector.training.scenes import Scene

_SEARCHED_FROM, _SHORTEST = 45, 42  # pixels
_DOUBTFUL, _CERTAIN = 0.25, 0.95  # a candidate whose chance is not between these is drawn less often
_FEW = 3  # people in a scene; a crowd's candidates are drawn less often too
_JITTER = 0.08  # the largest spread of a side's random shift, in the box's sides
_CUT, _SMALL = 0.06, 0.25  # shares of the close-ups in which a frame's edge cuts the box; that are shrunk
_NOBODY = np.array([3.0, 3, 4, 4])


def candidates_of(search: DenseSearch, run: Run) -> list[tuple[np.ndarray, np.ndarray]]:
    """The boxes and scores in each fitted scene."""

    def found(scene: Scene, octaves: Octaves, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return search.rescored(octaves, search.propose(octaves, _SEARCHED_FROM))[:2]

    return list(run.visit("proposing", run.data.fitted, found, augment=False))


class CloseUpSampler:
    """Any number of threads may draw from one."""

    def __init__(
        self, scenes: Sequence[Scene], candidates: Sequence[tuple[np.ndarray, np.ndarray]], framing: Framing
    ) -> None:
        self.framing, self._images, boxes, weights = framing, Images(), [], []
        self._scenes: list[Scene] = []
        for scene, (found, scores) in zip(scenes, candidates, strict=True):
            counts = (iou(found, scene.people) >= 0.5).any(axis=1) | (
                share_inside(found, scene.ignored) < 0.5
            )
            counts &= heights(found) >= _SHORTEST
            chances, crowding = expit(scores[counts]), max(len(scene.people) / _FEW, 1)
            weights.append(chances.clip(max=_DOUBTFUL) ** 0.8 / (1 + (chances > _CERTAIN)) / crowding**0.6)
            boxes.append(found[counts])
            self._scenes += [scene] * len(chances)
        self._boxes, self._totals = np.vstack(boxes), np.concatenate(weights).cumsum(dtype=float)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A close-up, and the box of the person whom its own overlaps most, where its own is (0, 0, 1, 1)."""
        number = np.searchsorted(self._totals[:-1], rng.random() * self._totals[-1])
        scene, box = self._scenes[number], self._boxes[number]
        image = self._images[scene]
        frame = np.array([0, 0, *image.shape[1::-1]])
        box = box + _sides(box) * rng.normal(0, _JITTER * rng.random(), 4)
        if rng.random() < _CUT:
            side = rng.choice([0, 1, 2, 3, 3, 3])
            depth = rng.uniform(0, 0.55 if side == 3 else 0.3) * _sides(box)[side]
            frame[side] = np.clip(
                box[side] + (depth if side < 2 else -depth), side // 2, frame[2 + side % 2] - (side < 2)
            )
        image, corner = image[frame[1] : frame[3], frame[0] : frame[2]], frame[[0, 1, 0, 1]]
        boxes = clipped(np.vstack([box, scene.people]) - corner, *image.shape[1::-1])
        boxes[0, 2:] = np.maximum(boxes[0, 2:], boxes[0, :2] + 1)
        overlaps = np.r_[0, iou(boxes[:1], boxes[1:])[0]]
        image, boxes = self._varied(image, boxes[[0, overlaps.argmax()]], rng)
        person = (boxes[1] - boxes[0, [0, 1, 0, 1]]) / _sides(boxes[0]) if overlaps.any() else _NOBODY
        return close_ups(build_octaves(image), boxes[:1], self.framing)[0], person

    def _varied(
        self, image: np.ndarray, boxes: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        """The part of the image that the first box's close-up shows, as another camera would have seen it."""
        (rows, columns, height, width), whole = self.framing, np.array(image.shape[1::-1])
        middle, sides = centres(boxes)[0], _sides(boxes[0])[:2]
        reach = sides * ((columns + 4) / width, (rows + 4) / height) / 2
        low = (middle - reach).astype(int).clip(0, whole - 1)
        high = np.ceil(middle + reach).astype(int).clip(low + 1, whole)
        image, boxes = image[low[1] : high[1], low[0] : high[0]], boxes - low[[0, 1, 0, 1]]
        scale = (log_uniform(45, 80, rng) if rng.random() < _SMALL else rng.uniform(100, 150)) / sides[1]
        if scale < 0.8:
            size = np.rint((high - low) * scale).clip(1).astype(int)
            image, boxes = resized(image, size), boxes * (size / (high - low))[[0, 1, 0, 1]]
        if rng.random() < 0.5:
            image, boxes = cv2.flip(image, 1), mirrored(boxes, image.shape[1])
        return rephotographed(refocused(np.ascontiguousarray(image), rng), rng, MILD), boxes


def _sides(box: np.ndarray) -> np.ndarray:
    """Its width and height, twice."""
    return box[[2, 3, 2, 3]] - box[[0, 1, 0, 1]]
