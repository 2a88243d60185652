"""What a detector returns."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    """The people in one image, best first.

    `xyxy` is (n, 4): left, top, right and bottom in the image's pixels. `confidence` is (n,), from 0 to 1.
    """

    xyxy: np.ndarray
    confidence: np.ndarray

    def __len__(self) -> int:
        return len(self.confidence)
