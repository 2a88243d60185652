"""Boxes on pictures."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product

import cv2
import numpy as np

from detector.planes import Planes

Colour = tuple[int, int, int]
# BGR. Each has this one meaning in every picture. They are Okabe and Ito's, which colour-blind readers can
# tell apart, with the green and the orange brightened.
DETECTED: Colour = 115, 230, 0  # green
LABELLED: Colour = 233, 180, 86  # blue
IGNORED: Colour = 200, 200, 200  # grey
MISTAKE: Colour = 0, 110, 255  # orange
SEARCHED: Colour = 66, 228, 240  # yellow
TITLE: Colour = 255, 255, 255
# Tracked people take these in turn, so that neighbours' trails can be told apart.
TRACKED: tuple[Colour, ...] = DETECTED, LABELLED, MISTAKE, (200, 140, 255), (230, 230, 90), (60, 180, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX

# A BGR image; or a video frame's planes, which spares converting it to BGR and back.
type Canvas = np.ndarray | Planes


def draw_boxes(
    image: Canvas, boxes: np.ndarray, colour: Colour | list[Colour], captions: Sequence[str] = ()
) -> None:
    """Draws in place, with lines and letters in proportion to the image. Each box may have its own colour.

    A caption takes the first free corner of its box, and is left out if earlier ones have taken them all.
    """
    scale, layers, matrix = _scale(image), _layers(image), _matrix(image)
    line, step = round(2 * scale), max(int(scale), 1)
    corners = boxes.round().astype(int).tolist()
    colours = colour if isinstance(colour, list) else [colour] * len(corners)
    for (x1, y1, x2, y2), each in zip(corners, colours, strict=True):
        for (layer, shift), ink in zip(layers, _inks(each, matrix), strict=True):
            cv2.rectangle(
                layer, (x1 >> shift, y1 >> shift), (x2 >> shift, y2 >> shift), ink, max(line >> shift, 2)
            )
    is_taken = np.zeros([side // step + 1 if captions else 0 for side in image.shape[:2]], bool)
    for (x1, y1, x2, y2), each, caption in zip(corners, colours, captions, strict=False):
        inks = _inks(each, matrix)
        label = _label(caption, scale, inks[0], _inks((0, 0, 0), matrix)[0])
        box = x1 - line // 2, y1, x2 + line // 2 + 1, y2
        for place in _places(box, label.shape, image.shape):
            if not np.count_nonzero(cells := is_taken[_shrunk(place, step)]):
                cells[:], target = True, layers[0][0][place]
                target[:] = label[: len(target), : target.shape[1]]
                for (layer, _), ink in zip(layers[1:], inks[1:], strict=True):
                    layer[_shrunk(place, 2)] = ink[0]
                break


def draw_paths(image: Canvas, paths: Sequence[np.ndarray], colour: Colour, closed: bool = False) -> None:
    """Draws lines through each path's (n, 2) points, in place."""
    thickness = round(2 * _scale(image))
    for (layer, shift), ink in zip(_layers(image), _inks(colour, _matrix(image)), strict=True):
        points = [path.astype(np.int32) >> shift for path in paths]
        cv2.polylines(layer, points, closed, ink, max(thickness >> shift, 2))


def _scale(image: Canvas) -> float:
    return max(max(image.shape[:2]) / 900, 0.8)


def _matrix(image: Canvas) -> tuple[int, ...] | None:
    return image.matrix if isinstance(image, Planes) else None


def _layers(image: Canvas) -> list[tuple[np.ndarray, int]]:
    """Each array, and how often it has been halved."""
    return [(image.luma, 0), (image.blue, 1), (image.red, 1)] if isinstance(image, Planes) else [(image, 0)]


@cache
def _inks(colour: Colour, matrix: tuple[int, ...] | None) -> list[tuple[int, ...]]:
    """The colour's value in each layer."""
    if matrix is None:
        return [colour]
    black, luma, blue, blue_in_green, red_in_green, red = matrix
    to_bgr = np.array([[luma, blue, 0], [luma, blue_in_green, red_in_green], [luma, 0, red]]) / 8192
    values = np.linalg.solve(to_bgr, colour) + np.array([black, 128, 128])
    return [(min(round(value), 255),) for value in values]


@lru_cache(256)
def _label(text: str, scale: float, paper: tuple[int, ...], ink: tuple[int, ...]) -> np.ndarray:
    line, font_size, stroke = round(2 * scale), 0.45 * scale, round(scale)
    (width, height), _ = cv2.getTextSize(text, _FONT, font_size, stroke)
    label = np.empty((height + 2 * line + 1, width + 2 * line, len(paper)), np.uint8)
    cv2.rectangle(label, (0, 0), label.shape[1::-1], paper, -1)
    cv2.putText(label, text, (line // 2 + 1, height + line), _FONT, font_size, ink, stroke, cv2.LINE_AA)
    return label if len(paper) > 1 else label[..., 0]


def _places(
    box: tuple[int, int, int, int], label: Sequence[int], image: Sequence[int]
) -> Iterator[tuple[slice, slice]]:
    """Rows and columns within the image: above the box, inside its top, below it, or inside its bottom."""
    (x1, y1, x2, y2), (height, width) = box, label[:2]
    for y, x in product((y1 - height, y1, y2, y2 - height), (x1, x2 - width)):
        top, left = max(min(y, image[0] - height), 0), max(min(x, image[1] - width), 0)
        yield slice(top, top + height), slice(left, left + width)


def _shrunk(place: tuple[slice, slice], times: int) -> tuple[slice, slice]:
    rows, columns = place
    return slice(rows.start // times, rows.stop // times), slice(
        columns.start // times, columns.stop // times
    )


def cut_out(
    image: np.ndarray,
    centre: np.ndarray,
    scale: float,
    size: tuple[int, int],
    border: int = cv2.BORDER_CONSTANT,
) -> tuple[np.ndarray, np.ndarray]:
    """A picture of (width, height) `size` about a point, times `scale`, and its corner in the image."""
    extent = np.divide(size, scale)
    origin = centre - extent / 2
    limit = np.array(image.shape[1::-1])
    start = np.clip(np.floor(origin) - 1, 0, limit - 1).astype(int)
    stop = np.clip(np.ceil(origin + extent) + 1, start + 1, limit).astype(int)
    part = image[start[1] : stop[1], start[0] : stop[0]]
    if scale < 1:  # warping alone would alias
        part = cv2.resize(part, np.ceil((stop - start) * scale).astype(int), interpolation=cv2.INTER_AREA)
    step = np.array(part.shape[1::-1]) / (stop - start)
    shift = (origin - start + 0.5 / scale) * step - 0.5  # OpenCV counts from pixels' centres
    to_part = np.c_[np.diag(step / scale), shift]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        part, to_part, size, flags=flags, borderMode=border, borderValue=(48, 48, 48)
    ), origin
