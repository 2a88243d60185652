"""Stretching a dim or hazy image to the contrast that the features' fixed constants suit."""

from typing import Any

import cv2
import numpy as np

from detector.features.colours import bgr_samples
from detector.kernels.jit import kernel
from detector.kernels.scratch import scratch
from detector.planes import Planes, Searchable

_USUAL_RANGE = 160  # grey levels; an image that spans this many is left as it is
_MAX_GAIN = 4.0  # more would turn the noise of a blank frame into texture
_SAMPLES = 48  # along each side


def well_exposed(image: Searchable) -> Any:
    """The image, stretched if its tones span little. A BGR copy lasts until this thread's next call."""
    down, across = (side // _SAMPLES + 1 for side in image.shape[:2])
    if isinstance(image, Planes):
        levels = _levels(bgr_samples(image, down, across))
        return image if levels is None else image._replace(levels=levels)
    levels = _levels(image[::down, ::across].copy())
    return image if levels is None else cv2.LUT(image, levels, scratch("exposed", image.shape, np.uint8))


def _levels(samples: np.ndarray) -> np.ndarray | None:
    dark, bright = _tonal_range(samples.reshape(-1))
    if bright - dark >= _USUAL_RANGE:
        return None
    gain = min(1.3 * _USUAL_RANGE / max(bright - dark, 1), _MAX_GAIN)
    new_dark = min(dark, (255 - gain * (bright - dark)) / 2)
    return np.rint((np.arange(256) - dark) * gain + new_dark).clip(0, 255).astype(np.uint8)


@kernel
def _tonal_range(samples: np.ndarray) -> tuple[int, int]:
    """The levels between which all but the darkest and brightest hundredths lie."""
    counts = np.zeros(256, np.int64)
    for sample in samples:
        counts[sample] += 1
    total, below, dark, bright = counts.sum(), 0, 0, 0
    for level in range(256):
        if 100 * below <= total:
            dark = level
        if 100 * below < 99 * total:
            bright = level
        below += counts[level]
    return dark, bright
