"""Writing detections as they come, in each format. A file holds whole frames' rows, whatever happens."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from detector.boxes import centres, clipped, heights, widths
from detector.detection.detections import Detections
from detector.detection.pipeline import Observation
from detector.io.frames import frame_name
from detector.io.outputs import GrowingFile, WouldOverwrite, write_once, written_atomically
from detector.io.tables import as_cell, csv_lines
lazy from detector.io.labels.coco_ids import CocoIds


def _picture_name(observation: Observation, stem: str) -> str:
    return frame_name(stem, observation.frame.number) if observation.is_video else stem


def _boxes(people: Detections) -> Iterator[tuple[list[float], float]]:
    """Corners to a hundredth of a pixel. Confidences keep every digit, since many lie very near 1."""
    return zip(people.xyxy.astype(float).round(2).tolist(), people.confidence.tolist(), strict=True)


def _ids(people: Detections) -> list[int]:
    return [-1] * len(people) if people.id is None else people.id.tolist()


def _add_ids(entries: list[dict], key: str, people: Detections) -> None:
    for entry, number in zip(entries, () if people.id is None else people.id.tolist(), strict=False):
        entry[key] = number


def _row_start(observation: Observation) -> tuple[str, int, float]:
    return as_cell(observation.frame.source), observation.frame.number, round(observation.frame.time, 6)


def _xywh(corners: list[float]) -> list[float]:
    x1, y1, x2, y2 = corners
    return [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]


class Writer(ExitStack):
    """A format's files in a run's folder. `names` are what it makes there.

    Where an interrupted run has written already, it checks what is there instead. `files` are those that
    hold several frames.
    """

    names: tuple[str, ...]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.path = folder / self.names[0]
        self.files: list[Path] = []

    def write(self, observation: Observation, stem: str) -> None:
        """`stem` names the source's outputs, and no other source's."""
        raise NotImplementedError

    def note_fault(self, stem: str) -> None:
        """The source that is about to finish could not be done in full."""

    def finish(self, stem: str) -> None:
        """The source has given its last frame. Live ones may run side by side."""

    def _open(self, path: Path, head: str = "", tail: str = "") -> GrowingFile:
        self.files.append(path)
        return self.enter_context(closing(GrowingFile(path, head, tail)))


class CsvWriter(Writer):
    names = ("detections.csv",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._file = self._open(self.path, "source,frame,time,x1,y1,x2,y2,confidence\n")

    def write(self, observation: Observation, stem: str) -> None:
        start = _row_start(observation)
        self._file.append(csv_lines((*start, *box, score) for box, score in _boxes(observation.people)))


class TracksWriter(Writer):
    names = ("tracks.csv",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._file = self._open(self.path, "source,frame,time,id,x1,y1,x2,y2,confidence\n")

    def write(self, observation: Observation, stem: str) -> None:
        if people := observation.people:
            rows, start = zip(_ids(people), _boxes(people), strict=True), _row_start(observation)
            self._file.append(csv_lines((*start, number, *box, score) for number, (box, score) in rows))


class JsonLinesWriter(Writer):
    """A line for each frame, those with nobody in them too."""

    names = ("detections.jsonl",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._file = self._open(self.path)

    def write(self, observation: Observation, stem: str) -> None:
        width, height = observation.size
        line = {
            "source": observation.frame.source,
            "frame": observation.frame.number,
            "time": round(observation.frame.time, 6),
        }
        people = [{"xyxy": box, "confidence": score} for box, score in _boxes(observation.people)]
        _add_ids(people, "id", observation.people)
        self._file.append(json.dumps(line | {"width": width, "height": height, "people": people}) + "\n")


class CocoWriter(Writer):
    """A results list, for scoring, and at the end the same boxes as a data set, for labelling tools.

    Pictures are numbered from 1, unless they have `ids`. Those that then have none join `without_id`.
    """

    names = ("detections.json", "dataset.json")

    def __init__(self, folder: Path, ids: CocoIds | None = None, without_id: list[str] | None = None) -> None:
        super().__init__(folder)
        self._ids, self._person = ids, ids.person if ids else 1
        self._without_id = [] if without_id is None else without_id
        self._image_count = self._box_count = 0
        self._images = self.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self._boxes = self._open(self.path, "[", tail="\n]\n")
        self.files.append(self.path.with_name(self.names[1]))
        self.push(self._write_dataset)

    def write(self, observation: Observation, stem: str) -> None:
        width, height = observation.size
        name = (
            f"{_picture_name(observation, stem)}.jpg"
            if observation.is_video
            else Path(observation.frame.source).as_posix()
        )
        frame = observation.frame.number if observation.is_video else None
        image_id = self._ids.of(observation.frame.source, frame) if self._ids else self._image_count + 1
        if image_id is None:
            self._without_id.append(name)
            return
        self._image_count += 1
        image = {"id": image_id, "file_name": name, "width": width, "height": height}
        self._images.write(_item(image, self._image_count).encode())
        common = {"image_id": image_id, "file_name": name, "category_id": self._person, "iscrowd": 0}
        entries = []
        for number, (corners, score) in enumerate(_boxes(observation.people), self._box_count + 1):
            box = _xywh(corners)
            entries.append(
                {"id": number, **common, "bbox": box, "area": round(box[2] * box[3], 2), "score": score}
            )
        _add_ids(entries, "track_id", observation.people)
        self._boxes.append("".join(map(_item, entries, itertools.count(self._box_count + 1))))
        self._box_count += len(entries)

    def _write_dataset(self, stop: type[BaseException] | None, *_: object) -> None:
        """An interrupted run's gives way to one that has all its lines."""
        path, categories = self.files[-1], json.dumps([{"id": self._person, "name": "person"}])
        try:
            with written_atomically(path) as file, self.path.open("rb") as boxes:
                file.write(b'{"info": {}, "categories": %b,\n"images": [' % categories.encode())
                self._images.seek(0)
                shutil.copyfileobj(self._images, file)
                file.write(b'\n],\n"annotations": ')
                shutil.copyfileobj(boxes, file)
                file.write(b"}\n")
                file.flush()
                if path.exists() and not _has_every_line(Path(file.name), path):
                    raise WouldOverwrite(path)
        except WouldOverwrite:
            if not stop:  # or else this run may just not have come as far
                raise


def _has_every_line(new: Path, old: Path) -> bool:
    """In order, and whether or not a comma follows."""
    with new.open("rb") as later, old.open("rb") as earlier:
        remaining = (line.rstrip(b",\n") for line in later)
        return all(line.rstrip(b",\n") in remaining for line in earlier)


def _item(entry: dict, position: int) -> str:
    return ("\n" if position == 1 else ",\n") + json.dumps(entry)


class YoloWriter(Writer):
    """A file for each frame, best box first. It has no confidences, which YOLO's trainers refuse."""

    names = ("labels",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        write_once(self.path / "obj.names", b"person\n")

    def write(self, observation: Observation, stem: str) -> None:
        boxes = observation.people.xyxy
        if observation.people.id is not None:  # a tracked box may reach past the frame, which trainers refuse
            boxes = clipped(boxes, *observation.size)
            boxes = boxes[(widths(boxes) > 0) & (heights(boxes) > 0)]
        shares = np.c_[centres(boxes), widths(boxes), heights(boxes)] / np.tile(observation.size, 2)
        text = "".join(
            f"0 {x:.6f} {y:.6f} {width:.6f} {height:.6f}\n" for x, y, width, height in shares.tolist()
        )
        write_once(self.path / f"{_picture_name(observation, stem)}.txt", text.encode())


class MotWriter(Writer):
    """A file for each video, and one for the still images, which are its frames in order.

    Frames and pixels count from 1.
    """

    names = ("mot", "mot.txt")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._stills = 0
        self._current: dict[str | None, GrowingFile] = {}  # each unfinished video's file, and the stills'

    def finish(self, stem: str) -> None:
        if file := self._current.pop(stem, None):
            file.close()

    def write(self, observation: Observation, stem: str) -> None:
        key = stem if observation.is_video else None
        if key not in self._current:
            path = self.path / f"{stem}.txt" if observation.is_video else self.path.with_name(self.names[1])
            self._current[key] = self._open(path)
        self._stills += not observation.is_video
        frame = observation.frame.number + 1 if observation.is_video else self._stills
        people = observation.people
        rows = zip(_ids(people), _boxes(replace(people, xyxy=people.xyxy + 1)), strict=True)
        self._current[key].append(
            csv_lines((frame, number, *_xywh(box), score, -1, -1, -1) for number, (box, score) in rows)
        )


WRITERS: frozendict[str, type[Writer]] = frozendict(
    {
        "csv": CsvWriter,
        "jsonl": JsonLinesWriter,
        "coco": CocoWriter,
        "yolo": YoloWriter,
        "mot": MotWriter,
    }
)
