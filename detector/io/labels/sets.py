"""A folder's label files and images, joined into one labelled set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detector.errors import InputError
from detector.io.files import find_files
from detector.io.images import find_images, read_geometry
from detector.io.labels.classes import sort_classes
from detector.io.labels.formats import LABEL_SUFFIXES, read_sheets
from detector.io.labels.pairing import FileIndex
from detector.io.labels.placing import place


class NoLabelsFound(InputError):
    """The folder has no label file of any format."""


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """`people` and `ignored` are (n, 4) boxes in the upright image's pixels; they may run past its edge."""

    path: Path
    people: np.ndarray
    ignored: np.ndarray


@dataclass(frozen=True, eq=False)
class LabelledSet:
    images: list[LabelledImage]
    problems: list[str]


def read_labels(data: Path, labels: Path | None = None, classes: Sequence[str] | None = None) -> LabelledSet:
    data = Path(data)
    source = Path(labels or data)
    files = [source] if source.is_file() else find_files(source, LABEL_SUFFIXES)
    sheets = [sheet for file in files if (read := read_sheets(file)) for sheet in read[1]]
    if not sheets:
        raise NoLabelsFound(f"{source}: no labels found")
    people, ignored = sort_classes({box.name for s in sheets for box in s.boxes}, classes, source)
    paths = find_images(data)
    index, problems, chosen = FileIndex(paths), [], {}
    for sheet in sheets:
        if found := index.find(sheet.names, sheet.file):
            chosen.setdefault(found[0], sheet)
    images = []
    for path in paths:
        if path in chosen:
            boxes = [
                b._replace(ignore=b.ignore or b.name in ignored)
                for b in chosen[path].boxes
                if b.name in people | ignored
            ]
            images.append(LabelledImage(path, *place(chosen[path], boxes, *read_geometry(path), problems)))
    return LabelledSet(images, problems)
