"""The training data, whatever its kind, and the part of it that is held back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import numpy as np

from detector.boxes import heights, widths
from detector.errors import InputError
from detector.features.window import CROP_PERSON
from detector.io.crops import is_crop_folder, read_crops
from detector.io.images import find_images, read_image
from detector.io.labels import NoLabelsFound, read_labels

NO_BOXES = np.empty((0, 4))
SMALLEST_PERSON = 36  # pixels; anyone shorter is too blurred to learn from, and is ignored
_WIDEST = 0.68  # a box wider than this share of its height holds a group, or nobody upright


class Kind(Enum):
    FRAME = "labelled frames"
    BACKGROUND = "backgrounds"
    CROP = "crops"


@dataclass(frozen=True, eq=False)
class Scene:
    """An image in which everyone is either in `people` or under an `ignored` region."""

    kind: Kind
    source: Path | np.ndarray
    people: np.ndarray = field(default_factory=NO_BOXES.copy)
    ignored: np.ndarray = field(default_factory=NO_BOXES.copy)

    def read(self) -> np.ndarray:
        return read_image(self.source) if isinstance(self.source, Path) else self.source


@dataclass(frozen=True)
class Data:
    """Trees see only `fitted`. The cascade, the confidence and the threshold are set on `held_back`."""

    fitted: list[Scene]
    held_back: list[Scene]
    problems: list[str]

    def summary(self) -> dict[str, int]:
        scenes = self.fitted + self.held_back
        counts = {kind.value: len(of_kind(scenes, kind)) for kind in Kind}
        return counts | {"people": count_people(scenes), "people held back": count_people(self.held_back)}


def of_kind(scenes: Sequence[Scene], *kinds: Kind) -> list[Scene]:
    return [scene for scene in scenes if scene.kind in kinds]


def is_learnable(people: np.ndarray) -> np.ndarray:
    return (heights(people) >= SMALLEST_PERSON) & (widths(people) <= _WIDEST * heights(people))


def count_people(scenes: Sequence[Scene]) -> int:
    return sum(len(scene.people) for scene in scenes)


def gather(
    sources: Sequence[Path],
    backgrounds: Sequence[Path] = (),
    *,
    labels: Path | None = None,
    classes: Sequence[str] | None = None,
    share: float = 1 / 8,
) -> Data:
    """Read crop folders, labelled frames and backgrounds, and hold back about `share` of each."""
    data = Data([], [], [])
    for source in sources:
        try:
            labelled = read_labels(source, labels, classes, split="train")
        except NoLabelsFound as error:
            if is_crop_folder(source):  # asked second, since some sets keep whole frames in pos/ and neg/
                _add_crops(data, source, share)
                continue
            # Taken for a background unasked, a folder that lost its labels would teach that people are not.
            raise InputError(f"{error}; if nobody is in these images, give them as --backgrounds") from None
        data.problems.extend(labelled.problems)
        frames = [Scene(Kind.FRAME, image.path, image.people, image.ignored) for image in labelled.images]
        frames = _readable(frames, data.problems)
        # Neighbouring frames show the same people, so whole stretches are held back.
        _split(data, frames, np.arange(len(frames)) * round(2 / share) // max(len(frames), 1), share)
    for folder in backgrounds:
        if not (paths := find_images(folder) if folder.is_dir() else []):
            raise InputError(
                f"{folder}: no images; --backgrounds takes a folder of scenes with nobody in them"
            )
        scenes = _readable([Scene(Kind.BACKGROUND, path) for path in paths], data.problems)
        _split(data, scenes, np.arange(len(scenes)), share)
    _check(data, ", ".join(map(str, sources)))
    return data


def _add_crops(data: Data, folder: Path, share: float) -> None:
    crops = read_crops(folder)
    data.problems.extend(crops.problems)
    scenes = [
        Scene(Kind.CROP, image, CROP_PERSON if is_person else NO_BOXES)
        for image, is_person in zip(crops.images, crops.labels, strict=True)
    ]
    _split(data, scenes, crops.groups, share)


def _readable(scenes: list[Scene], problems: list[str]) -> list[Scene]:
    """Decode each image once now, so that a bad one cannot end the run half way."""
    readable = []
    for scene in scenes:
        try:
            scene.read()
        except InputError as error:
            problems.append(str(error))
        else:
            readable.append(scene)
    return readable


def _split(data: Data, scenes: list[Scene], groups: np.ndarray, share: float) -> None:
    """Hold back evenly spaced groups, from those with people and from those without: at least one of two."""
    with_people = np.unique(groups[[len(scene.people) > 0 for scene in scenes]]) if scenes else groups
    held = set()
    for alike in (with_people, np.setdiff1d(groups, with_people)):
        if len(alike) > 1:
            count = max(round(len(alike) * share), 1)
            held.update(alike[np.arange(1, count + 1) * len(alike) // count - 1])
    for scene, group in zip(scenes, groups, strict=True):
        (data.held_back if group in held else data.fitted).append(scene)


def _check(data: Data, names: str) -> None:
    for part in (data.fitted, data.held_back):
        if not any(is_learnable(scene.people).any() for scene in part):
            raise InputError(
                f"{names}: too few people; training needs some, upright and {SMALLEST_PERSON} px tall or more, "
                "in at least two images (or two groups of crops)"
            )
        if all(scene.kind == Kind.CROP and len(scene.people) for scene in part):
            raise InputError(f"{names}: too few examples without people; fill neg/, or add --backgrounds")
