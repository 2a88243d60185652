"""YOLO: a text file for each image, with the class names in Ultralytics' data.yaml or Darknet's obj.names.

A line is a class number, then a box's centre and size, or an outline, in shares of the image.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from detector.errors import InputError
from detector.io.files import is_hidden
from detector.io.labels.sheets import (
    MAX_SHARE,
    Box,
    Sheet,
    from_centre,
    from_outline,
    number,
    own_names,
    split_lines,
)
from detector.io.tables import read_text

CONFIG_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("*.names", "classes.txt", "*.labels")


def read(file: Path, text: str) -> list[Sheet] | None:
    """An empty file is an image with nothing in it."""
    lines = split_lines(text)
    if lines and not any(
        len(fields) >= 5 and fields[0][0].isdigit() and number(fields[1]) >= -1 for _, fields in lines
    ):
        return None
    return [Sheet(file, own_names(file), [_box(*line) for line in lines], relative=True)]


def _box(where: str, fields: list[str]) -> Box:
    label, *values = map(number, fields)
    keypoints = len(values) % 3 == 1 and all(seen in (0, 1, 2) for seen in values[6::3])
    is_outline = len(values) >= 6 and len(values) % 2 == 0 and not keypoints
    corners = from_outline(values) if is_outline else from_centre(values[:4])
    if any(value > MAX_SHARE for value in values[:4]):
        corners = from_centre([])
    return Box(str(int(label)) if label.is_integer() else "", corners, where)


def name_classes(sheets: Iterable[Sheet], config: Path | None) -> None:
    """Put names in place of the class numbers, from `config` or else from the list nearest to each file."""

    @cache
    def names_near(folder: Path) -> dict[str, str]:
        lists = (
            file
            for place in [folder, *folder.parents[:2]]
            for pattern in ("data.yaml", "*.yaml", "*.yml", *_NAME_LISTS)
            for file in sorted(place.glob(pattern))
            if not is_hidden(file.name)
        )
        return next(filter(None, map(_read_names, [config] if config else lists)), {})

    for sheet in sheets:
        names = names_near(sheet.file.absolute().parent)
        sheet.boxes = [box._replace(name=names.get(box.name, box.name)) for box in sheet.boxes]


def _read_names(file: Path) -> dict[str, str]:
    is_config = file.suffix.lower() in CONFIG_SUFFIXES
    if file.name == "data.yaml" and not file.read_bytes().strip():
        raise InputError(
            f"{file}: empty, so the classes are unknown; export it again, or list their names in it"
        )
    if is_config and b"names" not in file.read_bytes():  # some other program's, perhaps in its own dialect
        return {}
    names = _read_config(file).get("names") if is_config else read_text(file).strip().splitlines()
    pairs = names.items() if isinstance(names, dict) else enumerate(names if isinstance(names, list) else [])
    return {str(position): str(name).strip() for position, name in pairs}


def _read_config(file: Path) -> dict[str, Any]:
    try:
        config = yaml.safe_load(file.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{file}: not valid YAML ({' '.join(str(error).split())})") from None
    return config if isinstance(config, dict) else {}


def locate(file: Path, split: str | None) -> tuple[Path, set[Path]]:
    """A data.yaml's root folder, and the absolute folders and images of its `split`, if it has that."""
    config = _read_config(file)
    root = file.parent / str(config.get("path") or "")
    root = root if root.is_dir() else file.parent  # the set has moved since
    entries = config.get(split or "") or []
    places = set()
    for entry in entries if isinstance(entries, list) else [entries]:
        place = root / str(entry).removeprefix("../")  # Roboflow writes ../train for ./train
        if not place.exists():
            raise InputError(f"{file}: its {split} images, {entry}, are missing; correct that path")
        listed = read_text(place).splitlines() if place.is_file() else []
        places |= {
            place.resolve(),
            *((place.parent / line.strip()).resolve() for line in listed if line.strip()),
        }
    return root, places
