"""What the scan and the trainer need of a kind of features."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from detector.boxes import CROP_HEIGHT, CROP_PERSON_HEIGHT, CROP_WIDTH, around, centres, heights
from detector.errors import InputError
from detector.features.octaves import Octaves, build_octaves

CROP_SHAPE = CROP_HEIGHT, CROP_WIDTH
CROP_PERSON = around(np.array([[CROP_WIDTH, CROP_HEIGHT]]) / 2, np.array([CROP_PERSON_HEIGHT]))


class Maps(NamedTuple):
    """Feature f of the window in row r and column c is `values[r * stride + c + offsets[f]]`."""

    values: np.ndarray
    offsets: np.ndarray
    stride: int

    def read(self, starts: np.ndarray, features: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(starts, features) values of the windows at these `r * stride + c`."""
        return self.values[starts.view(np.int64)[:, None] + self.offsets.view(np.int64)[features]]


class WindowFeatures(ABC):
    """Features of a window twice as tall as it is wide, with a person in its middle 100/128."""

    dtype: ClassVar[type]
    window_height: ClassVar[int]  # pixels, at the scale at which features are computed
    step: ClassVar[int]  # pixels between neighbouring windows
    max_windows: ClassVar[int]  # along each side of one call's grid

    @property
    def person_height(self) -> float:
        return self.window_height * CROP_PERSON_HEIGHT / CROP_HEIGHT

    @property
    def window_middle(self) -> tuple[float, float]:
        return self.window_height / 4, self.window_height / 2

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int, int]:
        """How a window's features are arranged."""

    @property
    def n_features(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    @property
    def families(self) -> np.ndarray:
        """A number for each feature, shared by those along the first axis of `shape`."""
        return np.arange(self.n_features) // (self.shape[1] * self.shape[2])

    @abstractmethod
    def maps(self, octaves: Octaves, corner: np.ndarray, rows: int, columns: int) -> Maps:
        """Maps for a grid of windows, valid until this thread's next call.

        `corner` is the first window's left and top in the image, and image pixels for each window pixel.
        """

    def transform(self, crops: np.ndarray) -> np.ndarray:
        """(n, 128, 64) grey or (n, 128, 64, 3) BGR uint8 crops → (n, n_features)."""
        crops = as_bgr_crops(crops)
        features: np.ndarray = np.empty((len(crops), self.n_features), self.dtype)
        for row, crop in zip(features, crops, strict=True):
            row[:] = self.cut(build_octaves(crop), CROP_PERSON)
        return features

    def corners(self, boxes: np.ndarray) -> np.ndarray:
        """(n, 3) corners of the windows around people's boxes."""
        scale = heights(boxes)[:, None] / self.person_height
        return np.hstack([centres(boxes) - scale * self.window_middle, scale])

    def cut(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        """(n, n_features) of the window around each box, exactly as a scan would see it."""
        features: np.ndarray = np.empty((len(boxes), self.n_features), self.dtype)
        for row, corner in zip(features, self.corners(boxes), strict=True):
            maps = self.maps(octaves, corner, 1, 1)
            row[:] = maps.values[maps.offsets.view(np.int64)]
        return features


def as_bgr_crops(crops: np.ndarray) -> np.ndarray:
    crops = np.asarray(crops)
    if crops.dtype != np.uint8 or crops.shape[1:] not in (CROP_SHAPE, (*CROP_SHAPE, 3)):
        raise InputError(
            f"crops must be uint8, of shape (n, 128, 64) or (n, 128, 64, 3), not {crops.dtype} {crops.shape}"
        )
    return np.ascontiguousarray(crops) if crops.ndim == 4 else np.repeat(crops[..., None], 3, axis=3)
