"""Crop folders: `pos/` and `neg/`, with an optional `groups.csv` of `file,group` rows."""

import csv
import posixpath
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from detector.boxes import CROP_HEIGHT, CROP_WIDTH
from detector.errors import InputError
from detector.io.images import find_images, read_image
from detector.io.plain_jpeg import MAX_BYTES, plain_jpeg
from detector.io.tables import read_table, read_text

# Rounding and sloppy cutting stay within this; a person squashed further is no longer the same shape.
_ASPECT_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Crops:
    """`images` is (n, 128, 64, 3) BGR and `labels` True for people. Crops of one group belong in one fold."""

    images: np.ndarray
    labels: np.ndarray
    paths: list[Path]
    groups: np.ndarray
    problems: list[str]
    unusable: int = 0  # files, each named in `problems`


def is_crop_folder(path: Path) -> bool:
    return _child(Path(path), "pos").is_dir() or _child(Path(path), "neg").is_dir()


def read_crops(folder: Path) -> Crops:
    """Every usable crop, people first. One that is unreadable or misshapen is named in `problems`."""
    folder = Path(folder)
    if not is_crop_folder(folder):
        raise InputError(
            f"{folder}: not a crop folder, which holds pos/ and neg/; `detector data crops` cuts one"
            if folder.exists()
            else f"{folder}: no such folder"
        )
    sides = {label: _child(folder, name) for label, name in ((True, "pos"), (False, "neg"))}
    files = {path: label for label, side in sides.items() if side.is_dir() for path in find_images(side)}
    images, paths, problems = _read_usable(list(files))
    if not paths:
        raise InputError(problems[0] if problems else f"{folder}: no images in pos/ or neg/")
    groups = _read_groups(folder, paths, problems)
    labels = np.array([files[path] for path in paths])
    return Crops(images, labels, paths, groups, problems, len(files) - len(paths))


def read_unlabelled(folder: Path) -> tuple[np.ndarray, list[str]]:
    """The crops of `unlabelled/`, in either spelling, beside `pos/` and `neg/`; and their problems."""
    sides = [_child(Path(folder), name) for name in ("unlabelled", "unlabeled")]
    images, _, problems = _read_usable(
        [path for side in sides if side.is_dir() for path in find_images(side)]
    )
    return images, problems


def _read_usable(files: list[Path]) -> tuple[np.ndarray, list[Path], list[str]]:
    images = np.empty((len(files), CROP_HEIGHT, CROP_WIDTH, 3), np.uint8)
    paths: list[Path] = []
    problems = []
    for path in files:
        try:
            images[len(paths)] = _read_crop(path)
        except InputError as error:
            problems.append(str(error))
        else:
            paths.append(path)
    return images[: len(paths)], paths, problems


def _child(folder: Path, name: str) -> Path:
    """`folder / name`, in whatever letter case it has."""
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((path for path in children if path.name.lower() == name), folder / name)


def _read_crop(path: Path) -> np.ndarray:
    try:
        with path.open("rb", buffering=0) as file:
            image = plain_jpeg(file.read(MAX_BYTES))
    except OSError:  # `read_image` explains it
        image = None
    if image is None:
        image = read_image(path)
    height, width = image.shape[:2]
    if (height, width) == (CROP_HEIGHT, CROP_WIDTH):
        return image
    if abs(width / height * CROP_HEIGHT / CROP_WIDTH - 1) > _ASPECT_TOLERANCE:
        raise InputError(f"{path}: {width} × {height} px is no crop; cut it twice as tall as wide")
    smoothing = cv2.INTER_AREA if height > CROP_HEIGHT else cv2.INTER_LINEAR
    return cv2.resize(image, (CROP_WIDTH, CROP_HEIGHT), interpolation=smoothing)


def _read_groups(folder: Path, paths: list[Path], problems: list[str]) -> np.ndarray:
    file = _child(folder, "groups.csv")
    if not file.exists():
        return np.arange(len(paths))
    rows = read_table(read_text(file), lambda header: {"file", "group"} <= set(header))
    if rows is None:
        raise InputError(f"{file}: needs the header line file,group")
    try:
        named = {_key(row["file"]): row["group"] for _, row in rows}
    except csv.Error as error:
        raise InputError(f"{file}: {error}") from None
    start = len(str(folder / "pos")) - len("pos")  # `relative_to` takes a quarter as long as decoding
    groups = [named.get(_key(str(path)[start:])) or named.get(_key(path.name)) or path for path in paths]
    if alone := [group for group in groups if isinstance(group, Path)]:
        problems.append(f"{file}: no group for {len(alone)} crops, such as {alone[0]}; each is its own group")
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    return np.array([numbers[group] for group in groups])


def _key(name: str) -> str:
    """The same for either slash, and any letter case."""
    return posixpath.normpath(name.replace("\\", "/")).lower()
