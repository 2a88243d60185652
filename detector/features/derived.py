"""Kernels that make further channels from those of a sheet: colour likeness, small filters, and pooling."""

import numpy as np

from detector.features.cells import root_as_byte
from detector.features.lanes import add, multiply, shift_right, subtract
from detector.kernels import index, inline, kernel

LIKENESS_CHANNELS = 5
FILTER_SIDE = 3  # cells
FILTER_INPUTS = 7  # the orientations and the normalised magnitude


@inline
def _distance(grey: np.ndarray, red: np.ndarray, blue: np.ndarray, i: int, other: tuple) -> np.int16:
    """Between cell i's colour and another. Red and blue vary less than grey, and count four times."""
    hue = add(abs(subtract(np.int16(red[i]), other[1])), abs(subtract(np.int16(blue[i]), other[2])))
    return add(multiply(hue, 4), abs(subtract(np.int16(grey[i]), other[0])))


@inline
def _block_mean(channel: np.ndarray, first: int, stride: int) -> np.int16:
    upper = channel[first] + channel[first + 1]
    return np.int16((upper + channel[first + stride] + channel[first + stride + 1]) // 4)


@kernel
def likeness_channels(
    colours: np.ndarray, count: int, rows: int, columns: int, part_rows: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out`, (LIKENESS_CHANNELS, cells), from the grey, red and blue `colours` of `count` rectangles.

    Clothes come in any colour, but one person's are alike all over and unlike what is behind them. So the
    channels are each cell's distance in colour from the middle of three `part_rows` (head, chest and legs),
    from the nearer in colour of its row's two ends, and from its mirror cell; all relative to the mean of the
    first three.
    """
    grey, red, blue, stride = colours[0], colours[1], colours[2], columns + 1
    cells, spacing = rows * stride, (rows + 1) * stride
    distances = np.zeros((LIKENESS_CHANNELS, cells), np.int16)
    for first in range(0, count * spacing, spacing):
        total = np.int32(0)
        for part in range(3):
            at = first + part_rows[part] * stride + columns // 2 - 1
            colour = (
                _block_mean(grey, at, stride),
                _block_mean(red, at, stride),
                _block_mean(blue, at, stride),
            )
            for i in range(index(cells)):
                distance = _distance(grey, red, blue, index(first) + i, colour)
                distances[part, i], total = distance, add(total, distance)
            for spare in range(columns, cells, stride):
                total = subtract(total, distances[part, spare])
        for row in range(0, cells, stride):
            left, right = index(first + row), index(first + row + columns - 1)
            ends = (grey[left], red[left], blue[left]), (grey[right], red[right], blue[right])
            for x in range(index(columns)):
                i, mirror = left + x, right - x
                nearer = min(_distance(grey, red, blue, i, ends[0]), _distance(grey, red, blue, i, ends[1]))
                distances[3, index(row) + x] = nearer
                distances[4, index(row) + x] = _distance(
                    grey, red, blue, i, (grey[mirror], red[mirror], blue[mirror])
                )
        gain = np.float32(8000 / (total / (3 * rows * columns) + 6))
        for channel in range(LIKENESS_CHANNELS):
            for i in range(index(cells)):
                out[channel, index(first) + i] = root_as_byte(np.float32(distances[channel, i]) * gain)


@kernel
def _pool(channel: np.ndarray, step: int, stride: int, out: np.ndarray) -> None:
    """Each cell's maximum with the cells `step` to the right, `step` rows down, and both."""
    right, down = index(step), index(step * stride)
    for i in range(index(len(channel) - step - step * stride)):
        out[i] = max(max(channel[i], channel[i + right]), max(channel[i + down], channel[i + down + right]))


@kernel
def _pick(
    channel: np.ndarray, count: int, rows: int, columns: int, side: int, out: np.ndarray, first: int
) -> int:
    """Copy every second cell at which a block of `side` fits to `out[first:]`. Returns the next feature."""
    spacing, feature = index((rows + 1) * (columns + 1)), index(first)
    for y in range(0, rows - side + 1, 2):
        for x in range(0, columns - side + 1, 2):
            cell = index(y * (columns + 1) + x)
            for k in range(index(count)):
                out[feature, k] = channel[cell + k * spacing]
            feature += index(1)
    return int(np.int64(feature))


@kernel
def pooled_features(
    channels: np.ndarray, taps: np.ndarray, count: int, rows: int, columns: int, out: np.ndarray, first: int
) -> int:
    """Fill `out[first:]`, (features, rectangles), and return the next feature.

    Each channel gives its maxima over 2 × 2 cells and over 4 × 4, and then each filter its maxima over 4 × 4.
    `taps` is (filters, 4, 3): the channel, row and column of two cells to add and two to subtract. A filter
    answers to some corner, curve or pair of edges, and the maximum finds it wherever a limb has put it.
    """
    cells, stride, flat = channels.shape[1], columns + 1, channels.reshape(-1)
    responses, twos, fours = np.zeros(cells, np.uint8), np.zeros(cells, np.uint8), np.zeros(cells, np.uint8)
    one, two, four = np.array(
        [1, 2, 4]
    )  # not literals, for each of which Numba would compile the callee anew
    for channel in channels:
        _pool(channel, one, stride, twos)
        _pool(twos, two, stride, fours)
        first = _pick(twos, count, rows, columns, two, out, first)
        first = _pick(fours, count, rows, columns, four, out, first)
    places = np.empty(4, index)
    for number in range(len(taps)):
        for tap in range(4):
            places[tap] = taps[number, tap, 0] * cells + taps[number, tap, 1] * stride + taps[number, tap, 2]
        a, b, c, d = places[0], places[1], places[2], places[3]
        for i in range(index(cells)):  # the last reads run into the next channel, and are never picked
            positive = add(add(np.uint16(512), flat[a + i]), flat[b + i])
            responses[i] = shift_right(subtract(subtract(positive, flat[c + i]), flat[d + i]), 2)
        _pool(responses, one, stride, twos)
        _pool(twos, two, stride, fours)
        first = _pick(fours, count, rows, columns, 3 + FILTER_SIDE, out, first)
    return first
