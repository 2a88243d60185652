"""Writing detections as they come, in each format. A file holds whole frames' rows, whatever happens."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from detector.boxes import centres, heights, widths
from detector.io.frames import frame_name
from detector.io.outputs import GrowingFile, written_atomically
from detector.io.tables import as_cell, csv_lines


@dataclass(frozen=True, eq=False)
class Result:
    """The people in one frame. `stem` names the source's outputs, and no other source's."""

    source: str
    stem: str
    is_video: bool
    number: int
    time: float
    size: tuple[int, int]  # width, height
    xyxy: np.ndarray
    confidence: np.ndarray

    @property
    def picture_name(self) -> str:
        return frame_name(self.stem, self.number) if self.is_video else self.stem

    def boxes(self) -> Iterator[tuple[list[float], float]]:
        """Corners to a hundredth of a pixel. Confidences keep every digit, since many lie very near 1."""
        return zip(self.xyxy.astype(float).round(2).tolist(), self.confidence.tolist(), strict=True)


def _xywh(corners: list[float]) -> list[float]:
    x1, y1, x2, y2 = corners
    return [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]


class Writer(ExitStack):
    """A format's files in a run's folder. `names` are what it makes there."""

    names: tuple[str, ...]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.path = folder / self.names[0]

    def write(self, result: Result) -> None:
        raise NotImplementedError


class CsvWriter(Writer):
    names = ("detections.csv",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._file = self.enter_context(
            closing(GrowingFile(self.path, "source,frame,time,x1,y1,x2,y2,confidence\n"))
        )

    def write(self, result: Result) -> None:
        start = as_cell(result.source), result.number, round(result.time, 6)
        self._file.append(csv_lines((*start, *box, score) for box, score in result.boxes()))


class JsonLinesWriter(Writer):
    """A line for each frame, those with nobody in them too."""

    names = ("detections.jsonl",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._file = self.enter_context(closing(GrowingFile(self.path)))

    def write(self, result: Result) -> None:
        width, height = result.size
        line = {
            "source": result.source,
            "frame": result.number,
            "time": round(result.time, 6),
        }
        people = [{"xyxy": box, "confidence": score} for box, score in result.boxes()]
        self._file.append(json.dumps(line | {"width": width, "height": height, "people": people}) + "\n")


class CocoWriter(Writer):
    """A results list, for scoring, and at the end the same boxes as a data set, for labelling tools."""

    names = ("detections.json", "dataset.json")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._image_count = self._box_count = 0
        self._images = self.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        self.callback(self._write_dataset)
        self._boxes = self.enter_context(closing(GrowingFile(self.path, "[", tail="\n]\n")))

    def write(self, result: Result) -> None:
        width, height = result.size
        name = f"{result.picture_name}.jpg" if result.is_video else Path(result.source).as_posix()
        image = {"id": self._image_count + 1, "file_name": name, "width": width, "height": height}
        self._images.write(_item(image).encode())
        self._image_count += 1
        common = {"image_id": image["id"], "file_name": name, "category_id": 1, "iscrowd": 0}
        items = []
        for number, (corners, score) in enumerate(result.boxes(), self._box_count + 1):
            box = _xywh(corners)
            items.append(
                _item(
                    {"id": number, **common, "bbox": box, "area": round(box[2] * box[3], 2), "score": score}
                )
            )
        self._boxes.append("".join(items))
        self._box_count += len(items)

    def _write_dataset(self) -> None:
        with written_atomically(self.path.with_name(self.names[1])) as file, self.path.open("rb") as boxes:
            file.write(b'{"info": {}, "categories": [{"id": 1, "name": "person"}],\n"images": [')
            self._images.seek(0)
            shutil.copyfileobj(self._images, file)
            file.write(b'\n],\n"annotations": ')
            shutil.copyfileobj(boxes, file)
            file.write(b"}\n")


def _item(entry: dict) -> str:
    return ("\n" if entry["id"] == 1 else ",\n") + json.dumps(entry)


class YoloWriter(Writer):
    """A file for each frame, best box first. It has no confidences, which YOLO's trainers refuse."""

    names = ("labels",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        with written_atomically(self.path / "obj.names") as file:
            file.write(b"person\n")

    def write(self, result: Result) -> None:
        shares = np.c_[centres(result.xyxy), widths(result.xyxy), heights(result.xyxy)] / np.tile(
            result.size, 2
        )
        with written_atomically(self.path / f"{result.picture_name}.txt") as file:
            np.savetxt(file, shares, fmt="0 %.6f %.6f %.6f %.6f")


class MotWriter(Writer):
    """A file for each video, and one for the still images, which are its frames in order."""

    names = ("mot", "mot.txt")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._stills = 0
        self._open: dict[bool, GrowingFile] = {}  # the current video's file, and the stills'

    def write(self, result: Result) -> None:
        path = self.path / f"{result.stem}.txt" if result.is_video else self.path.with_name(self.names[1])
        file = self._open.get(result.is_video)
        if file is None or file.path != path:
            if file:
                file.close()
            file = self._open[result.is_video] = self.enter_context(closing(GrowingFile(path)))
        self._stills += not result.is_video
        frame = result.number + 1 if result.is_video else self._stills
        file.append(csv_lines((frame, -1, *_xywh(box), score, -1, -1, -1) for box, score in result.boxes()))


WRITERS = {
    "csv": CsvWriter,
    "jsonl": JsonLinesWriter,
    "coco": CocoWriter,
    "yolo": YoloWriter,
    "mot": MotWriter,
}
