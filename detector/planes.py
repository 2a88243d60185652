"""A video frame as its decoder left it, which can be searched without being turned into BGR first."""

from functools import cache
from typing import NamedTuple

import numpy as np


class Planes(NamedTuple):
    """Y, and Cb and Cr at half the size, as uint8 arrays whose rows may be padded. Both sides are even."""

    luma: np.ndarray
    blue: np.ndarray
    red: np.ndarray
    width: int
    matrix: tuple[int, ...]  # from `colour_matrix`
    levels: np.ndarray = np.empty(0, np.uint8)  # any table that B, G and R then go through

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of its BGR image."""
        return len(self.luma), self.width, 3


# What a search takes: a C-contiguous BGR image, or planes.
type Searchable = np.ndarray | Planes


@cache
def colour_matrix(red_share: float, blue_share: float, is_full_range: bool) -> tuple[int, ...]:
    """Black's level; then in 8,192ths the gains of Y, Cb in blue, Cb and Cr in green, and Cr in red.

    The shares are those of red and blue in Y.
    """
    luma, chroma = (1, 1) if is_full_range else (255 / 219, 255 / 224)
    blue, red, green_share = 2 * (1 - blue_share), 2 * (1 - red_share), 1 - red_share - blue_share
    gains = blue, -blue * blue_share / green_share, -red * red_share / green_share, red
    return 0 if is_full_range else 16, round(8192 * luma), *(round(8192 * chroma * gain) for gain in gains)
