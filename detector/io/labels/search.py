"""Finding a data set's files, and reading every label file among them."""

from dataclasses import dataclass, field
from pathlib import Path

from detector.errors import InputError
from detector.io.files import find_files, is_hidden
from detector.io.frames import MEDIA_SUFFIXES
from detector.io.journal import JOURNAL, Journal
from detector.io.labels import yolo
from detector.io.labels.formats import LABEL_SUFFIXES, read_sheets
from detector.io.labels.sheets import Sheet

# Where each layout keeps the labels of its image folder.
_LABEL_FOLDERS = {"images": "labels", "JPEGImages": "Annotations", "image_2": "label_2", "img1": "gt"}


@dataclass
class Found:
    """`sheets` has each label file's format and sheets, and `damaged` a line for each unreadable one."""

    media: list[Path]
    sheets: list[tuple[str, list[Sheet]]] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    is_part: bool = False  # of a larger set, whose other labels will find no image


def search(data: Path, labels: Path | None, split: str | None) -> Found:
    for path in (data, labels):
        if path and not path.exists():
            raise InputError(f"{path}: no such file or folder")
    config = next((p for p in (labels, data) if p and p.suffix.lower() in yolo.CONFIG_SUFFIXES), None)
    in_split: set[Path] = set()
    if config:
        root, in_split = yolo.locate(config, split)
        data, labels = (root if data == config else data), (root if labels == config else labels)
    if data.is_file() and data.suffix.lower() not in MEDIA_SUFFIXES:
        data, labels = _folder_of_images(data), labels or data

    found = Found([data] if data.is_file() else _media_in(data))
    if in_split:
        found.is_part = True
        found.media = [path for path in found.media if _is_within(path, in_split)]
    source = labels or data
    if source.is_file():
        _read(found, [source])
    else:
        # A MOT sequence's det/ holds some detector's guesses.
        _read(found, [file for file in find_files(source, LABEL_SUFFIXES) if file.parent.name != "det"])
    if not (labels or found.sheets or found.damaged):
        _read(found, _labels_beside(data))
    yolo.name_classes((sheet for name, sheets in found.sheets if name == "YOLO" for sheet in sheets), config)
    return found


def _media_in(folder: Path) -> list[Path]:
    """Without the drawings of a run that wrote here: they bear their sources' names, but show the boxes."""
    drawings = Journal(folder, resume=True).drawings() if (folder / JOURNAL).exists() else set()
    return [
        path for path in find_files(folder, MEDIA_SUFFIXES) if not drawings or path.resolve() not in drawings
    ]


def _is_within(path: Path, places: set[Path]) -> bool:
    return not places.isdisjoint([path.resolve(), path.parent.resolve(), *path.parent.resolve().parents])


def _folder_of_images(label_file: Path) -> Path:
    """The file's own folder or, as for annotations/train.json and gt/gt.txt, the one above."""
    folder = label_file.parent
    return folder if _media_in(folder) else folder.resolve().parent


def _labels_beside(data: Path) -> list[Path]:
    """For a lone image or video, the files of its name; for a layout's image folder, that layout's labels."""
    if data.is_file():
        return [file for suffix in LABEL_SUFFIXES if (file := data.with_suffix(suffix)).exists()]
    data = data.resolve()
    for images in (data, data.parent):
        if images.name in _LABEL_FOLDERS:
            twin = images.with_name(_LABEL_FOLDERS[images.name]) / data.relative_to(images)
            if twin.is_dir():
                return list(find_files(twin, LABEL_SUFFIXES))
            return sorted(
                file for file in images.parent.iterdir() if file.is_file() and not is_hidden(file.name)
            )
    return []


def _read(found: Found, files: list[Path]) -> None:
    for file in files:
        try:
            if sheets := read_sheets(file):
                found.sheets.append(sheets)
        except InputError as error:
            found.damaged.append(str(error))
        except OSError as error:
            found.damaged.append(f"{file}: {error.strerror}")
