"""What has changed in a video, and how the camera has turned, both from small grey copies of its frames."""

import cv2
import numpy as np

from detector.kernels.jit import index, kernel
from detector.planes import Planes, Searchable
from detector.search.masks import CELL

# A cell has changed if its mean differs by this share of the picture's tonal range, or by this many levels.
_CHANGE, _LEAST_CHANGE = 0.025, 1.5
_POINTS = 7  # along each side of the grid of points that show the camera's motion
_LEAST_POINTS = 5
_FLOW = frozendict(
    winSize=(9, 9),
    maxLevel=2,
    criteria=(cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 8, 0.03),
    minEigThreshold=0.002,
)


def thumbnail(image: Searchable) -> np.ndarray:
    """The mean brightness of each cell of a mask."""
    if isinstance(image, Planes):
        return _cell_means(image.luma, image.width, CELL)
    return _cell_means(image.reshape(len(image), -1), 3 * image.shape[1], 3 * CELL)


@kernel
def _cell_means(rows: np.ndarray, width: int, cell_width: int) -> np.ndarray:
    means = np.empty((-(-len(rows) // CELL), -(-width // cell_width)), np.float32)
    sums = np.zeros(means.shape[1] * cell_width, np.uint16)
    for y in range(len(means)):
        band = rows[y * CELL : (y + 1) * CELL]
        sums[:] = 0
        for row in band:
            for x in range(index(width)):
                sums[x] += row[x]
        share = np.float32(1 / (len(band) * cell_width))
        for x in range(index(means.shape[1])):
            total = np.uint32(0)
            for part in range(0, cell_width, CELL):
                for i in range(CELL):
                    total += sums[x * index(cell_width) + index(part + i)]
            means[y, x] = np.float32(total) * share
        means[y, -1] *= cell_width / ((width - 1) % cell_width + 1)
    return means


class Changes:
    """Each cell is compared with itself when it last changed, so a slow change adds up until it counts."""

    def __init__(self, first: np.ndarray) -> None:
        self._known = first.copy()

    def __call__(self, thumb: np.ndarray) -> np.ndarray:
        """A mask."""
        samples = np.sort(thumb[:: len(thumb) // 16 + 1, :: thumb.shape[1] // 16 + 1], axis=None)
        tonal_range = samples[-1 - len(samples) // 100] - samples[len(samples) // 100]
        changed = cv2.absdiff(thumb, self._known) > max(_CHANGE * tonal_range, _LEAST_CHANGE)
        np.copyto(self._known, thumb, where=changed)
        return changed


def scenery(covered: np.ndarray) -> np.ndarray:
    """(n, 2) points of a grid over a thumbnail, bar those on the `covered` cells."""
    ys, xs = (((np.arange(_POINTS) + 1) * side) // (_POINTS + 1) for side in covered.shape)
    rows, columns = np.nonzero(~covered[np.ix_(ys, xs)])
    return np.column_stack([xs[columns], ys[rows]]).astype(np.float32)


def camera_shift(before: np.ndarray, after: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How far most points have moved between two thumbnails, in pixels; 0 if too few can be followed."""
    if len(points) < _LEAST_POINTS:
        return np.zeros(2)
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(
        before.astype(np.uint8), after.astype(np.uint8), points, None, **_FLOW
    )  # type: ignore[call-overload]
    steps = np.sort((moved - points)[is_found[:, 0] > 0], axis=0)
    return CELL * steps[len(steps) // 2] if len(steps) >= _LEAST_POINTS else np.zeros(2)
