"""Channel features: gradients and colour on 4 × 4 px cells of the window at half size."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from detector.features import cells
from detector.features.octaves import GREY, Octaves, build_octaves
from detector.features.window import CROP_PERSON, Maps, WindowFeatures, as_bgr_crops
from detector.kernels import index, scratch

_SHAPE = (cells.GRADIENT_CHANNELS + cells.COLOUR_CHANNELS, 16, 8)


@lru_cache(256)
def _offsets(size: int, stride: int) -> np.ndarray:
    channel, row, column = np.indices(_SHAPE).reshape(3, -1)
    return (channel * size + (row + 1) * stride + column + 1).astype(index)


@dataclass(frozen=True)
class Channels(WindowFeatures):
    """11 channels on 16 × 8 cells: six orientations, two magnitudes, and three of colour."""

    dtype = np.uint8
    window_height = 64
    step = cells.CELL
    max_windows = 238

    @property
    def shape(self) -> tuple[int, int, int]:
        return _SHAPE

    def maps(self, octaves: Octaves, corner: np.ndarray, rows: int, columns: int) -> Maps:
        # One more cell all round, since a cell is normalised by its neighbours.
        rows, columns = rows + _SHAPE[1] + 1, columns + _SHAPE[2] + 1
        left, top, scale = corner.tolist()
        corners = np.array([[left - self.step * scale, top - self.step * scale, scale]])
        size = cells.sheet_size(1, rows, columns)
        out = scratch(
            "channels", (_SHAPE[0] + 1, size), np.uint8
        )  # one spare, for reads past the last window
        cells.fill_channels(octaves, GREY, corners, rows, columns, cells.workspace(), out)
        return Maps(out.reshape(-1), _offsets(size, columns + 1), columns + 1)

    def transform(self, crops: np.ndarray) -> np.ndarray:
        crops = as_bgr_crops(crops)
        features = np.empty((len(crops), self.n_features), np.uint8)
        for row, crop in zip(features, crops, strict=True):
            row[:] = self.cut(build_octaves(crop), CROP_PERSON)
        return features
