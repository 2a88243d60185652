"""What a detector returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas
lazy import supervision

from detector.boxes import heights, widths
from detector.detection.drawing import DETECTED, draw_boxes
from detector.io.images import ImageLike, as_image


@dataclass(frozen=True, eq=False)
class Detections:
    """The people in one image, best first.

    `xyxy` is (n, 4): left, top, right and bottom in the image's pixels. `confidence` is (n,), from 0 to 1.
    `id` is None, or (n,) whole numbers that tell people apart across frames.
    """

    xyxy: np.ndarray
    confidence: np.ndarray
    id: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.confidence)

    def __getitem__(self, which: int | slice | Sequence[int] | np.ndarray) -> Detections:
        """Those picked by a number, a slice, a list of numbers or a mask."""
        rows = np.arange(len(self))[which].reshape(-1)
        return Detections(self.xyxy[rows], self.confidence[rows], None if self.id is None else self.id[rows])

    def __iter__(self) -> Iterator[tuple[np.ndarray, float]]:
        """Each person's box and confidence."""
        return zip(self.xyxy, self.confidence.tolist(), strict=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and all(
            map(np.array_equal, vars(self).values(), vars(other).values(), strict=True)
        )

    @property
    def width(self) -> np.ndarray:
        return widths(self.xyxy)

    @property
    def height(self) -> np.ndarray:
        return heights(self.xyxy)

    def draw(self, image: ImageLike) -> np.ndarray:
        """A BGR copy of the image, with each person's box, confidence and any id."""
        drawn = as_image(image).copy()
        draw_boxes(drawn, self.xyxy, DETECTED, self.captions())  # the surest get the best places
        return drawn

    def captions(self) -> list[str]:
        """Each person's confidence and any id, as they are drawn."""
        captions = [f"{confidence:.2f}" for confidence in self.confidence]
        if self.id is not None:
            captions = [f"#{number} {caption}" for number, caption in zip(self.id, captions, strict=True)]
        return captions

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` of x1, y1, x2, y2, confidence and any id."""
        table = pandas.DataFrame(
            np.c_[self.xyxy, self.confidence], columns=["x1", "y1", "x2", "y2", "confidence"]
        )
        return table if self.id is None else table.assign(id=self.id)

    def to_supervision(self) -> Any:
        """A `supervision.Detections` of class 0, "person", as its annotators and trackers need."""
        return supervision.Detections(
            self.xyxy.copy(),
            confidence=self.confidence.copy(),
            class_id=np.zeros(len(self), int),
            tracker_id=None if self.id is None else self.id.copy(),
            data={"class_name": np.full(len(self), "person")},
        )
