"""The training data, whatever its kind, and the part of it that is held back."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import compress
from pathlib import Path

import numpy as np

from detector.errors import InputError
from detector.evaluation.learnable import SMALLEST_PERSON, is_learnable
from detector.features.exposure import well_exposed
from detector.features.window import CROP_PERSON
from detector.io.crops import is_crop_folder, read_crops
from detector.io.images import find_images, read_image
from detector.io.labels import LabelledSet, NoLabelsFound, read_labels

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

NO_BOXES = np.empty((0, 4))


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
        """A file's image, as a detector would search it."""
        return well_exposed(read_image(self.source)).copy() if isinstance(self.source, Path) else self.source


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


def count_people(scenes: Sequence[Scene]) -> int:
    return sum(len(scene.people) for scene in scenes)


def gather(
    sources: Paths,
    backgrounds: Paths = (),
    *,
    labels: Path | None = None,
    classes: Sequence[str] | None = None,
    share: float = 1 / 8,
) -> Data:
    """Read crop folders, labelled frames and backgrounds, and hold back about `share` of each."""
    data, sources, with_people = Data([], [], []), _as_paths(sources), set()
    for source in sources:
        try:
            its_labels = None if len(sources) > 1 and is_crop_folder(source) else labels
            with_people |= _add_frames(data, read_labels(source, its_labels, classes, split="train"), share)
        except NoLabelsFound as error:
            # Taken for a background unasked, a folder that lost its labels would teach that people are not.
            if not is_crop_folder(source):  # asked second, since some sets keep whole frames in pos/ and neg/
                raise InputError(
                    f"{error}; if nobody is in these images, give them as `backgrounds`"
                ) from None
            with_people |= _add_crops(data, source, share)
    for folder in _as_paths(backgrounds):
        _add_backgrounds(data, folder, with_people, share)
    _check(data, ", ".join(map(str, sources)))
    return data


def gather_frames(frames: list[Scene], name: str, share: float = 1 / 8) -> Data:
    """As `gather`, for frames that are known to be readable. An error calls them `name`."""
    data = Data([], [], [])
    _split_frames(data, frames, share)
    _check(data, name)
    return data


def _as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _add_frames(data: Data, labelled: LabelledSet, share: float) -> set[Path]:
    """Returns the files that show anyone."""
    data.problems.extend(labelled.problems)
    frames = [Scene(Kind.FRAME, image.path, image.people, image.ignored) for image in labelled.images]
    _split_frames(data, _readable(frames, data.problems), share)
    return {image.path.resolve() for image in labelled.images if len(image.people) or len(image.ignored)}


def _split_frames(data: Data, frames: list[Scene], share: float) -> None:
    """Neighbouring frames show the same people, so whole stretches are held back."""
    _split(data, frames, np.arange(len(frames)) * round(2 / share) // max(len(frames), 1), share)


def _add_crops(data: Data, folder: Path, share: float) -> set[Path]:
    """Returns the files that show anyone."""
    crops = read_crops(folder)
    data.problems.extend(crops.problems)
    scenes = [
        Scene(Kind.CROP, image, CROP_PERSON if is_person else NO_BOXES)
        for image, is_person in zip(crops.images, crops.labels, strict=True)
    ]
    _split(data, scenes, crops.groups, share)
    return {path.resolve() for path in compress(crops.paths, crops.labels)}


def _add_backgrounds(data: Data, folder: Path, with_people: set[Path], share: float) -> None:
    found = find_images(folder) if folder.is_dir() else []
    paths = [path for path in found if path.resolve() not in with_people]
    if not paths:
        raise InputError(f"{folder}: no images with nobody in them; `backgrounds` takes a folder of those")
    if len(paths) < len(found):
        data.problems.append(
            f"{folder}: left out {len(found) - len(paths)} backgrounds in which people are labelled"
        )
    scenes = _readable([Scene(Kind.BACKGROUND, path) for path in paths], data.problems)
    _split(data, scenes, np.arange(len(scenes)), share)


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
    held: set[int] = set()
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
                f"{names}: too few people; training needs some, {SMALLEST_PERSON} px or taller, "
                "in at least two images (or two groups of crops)"
            )
        if all(scene.kind == Kind.CROP and len(scene.people) for scene in part):
            raise InputError(f"{names}: too few examples without people; fill neg/, or add `backgrounds`")
