"""Layers and their gradients. On small maps, PyTorch's own take two to ten times as long."""

from typing import Any

import numpy as np
import torch

from detector.kernels.jit import index, kernel

EPSILON = 1e-5  # added to a variance


def _cells(maps: torch.Tensor) -> np.ndarray:
    """(n, rows, columns, channels), which is how they lie in memory."""
    return np.ascontiguousarray(maps.detach().numpy().transpose(0, 2, 3, 1))


def _rows(maps: torch.Tensor) -> np.ndarray:
    return _cells(maps).reshape(-1, maps.shape[1])


def _maps(cells: np.ndarray, like: torch.Size) -> torch.Tensor:
    return torch.from_numpy(cells.reshape(like[0], *like[2:], -1).transpose(0, 3, 1, 2))


class Pointwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        context.operands = rows, matrix = _rows(maps), weights.detach().numpy()[:, :, 0, 0]
        return _maps(rows @ matrix.T, maps.shape)

    @staticmethod
    def backward(context: Any, *slopes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        (rows, matrix), of_sums = context.operands, _rows(slopes[0])
        return _maps(of_sums @ matrix, slopes[0].shape), torch.from_numpy(of_sums.T @ rows)[..., None, None]


class Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: torch.Tensor, weights: torch.Tensor, stride: int) -> torch.Tensor:
        cells, taps = _cells(maps), weights.detach().numpy()[:, 0].transpose(1, 2, 0).copy()
        n, rows, columns, channels = cells.shape
        sums = np.zeros((n, -(-rows // stride), -(-columns // stride), channels), np.float32)
        _products(cells, taps, sums, stride, 2)
        context.operands = cells, taps, stride
        return torch.from_numpy(sums).permute(0, 3, 1, 2)

    @staticmethod
    def backward(context: Any, *slopes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        (cells, taps, stride), of_sums = context.operands, _cells(slopes[0])
        of_cells, of_taps = np.zeros_like(cells), np.zeros_like(taps)
        _products(of_cells, taps, of_sums, stride, 0)
        _products(cells, of_taps, of_sums, stride, 1)
        return (
            torch.from_numpy(of_cells).permute(0, 3, 1, 2),
            torch.from_numpy(of_taps).permute(2, 0, 1)[:, None],
            None,
        )


class Normalised(torch.autograd.Function):
    """Batch normalisation, and then perhaps a ReLU."""

    @staticmethod
    def forward(
        context: Any, sums: torch.Tensor, gains: torch.Tensor, biases: torch.Tensor, floor: float
    ) -> torch.Tensor:
        rows, gain = _rows(sums), gains.detach().numpy()
        out = np.empty_like(rows)
        moments = _normalise(rows, gain, biases.detach().numpy(), np.float32(floor), out)
        context.operands = rows, gain, moments, np.float32(floor), out
        return _maps(out, sums.shape)

    @staticmethod
    def backward(context: Any, *slopes: torch.Tensor) -> tuple[Any, ...]:
        rows, gain, moments, floor, out = context.operands
        of_sums = np.empty_like(rows)
        of_factors = _normalising_slopes(rows, gain, moments, floor, out, _rows(slopes[0]), of_sums)
        return _maps(of_sums, slopes[0].shape), *torch.from_numpy(of_factors), None


@kernel
def _products(cells: np.ndarray, taps: np.ndarray, sums: np.ndarray, stride: int, wanted: int) -> None:
    """Wherever a cell, a tap and a sum meet, the `wanted` of the three gains the others' product."""
    side, (_, rows, columns, channels) = len(taps), cells.shape
    three = cells.reshape(-1), taps.reshape(-1), sums.reshape(-1)
    out, first, second = three[wanted], three[(wanted + 1) % 3], three[(wanted + 2) % 3]
    for place, (n, y, x) in enumerate(np.ndindex(sums.shape[:3])):
        top, left = stride * y - side // 2, stride * x - side // 2
        for row in range(max(top, 0), min(top + side, rows)):
            for column in range(max(left, 0), min(left + side, columns)):
                at = (n * rows + row) * columns + column, (row - top) * side + column - left, place
                i, j, k = (
                    at[wanted] * channels,
                    at[(wanted + 1) % 3] * channels,
                    at[(wanted + 2) % 3] * channels,
                )
                for channel in range(index(channels)):
                    out[index(i) + channel] += first[index(j) + channel] * second[index(k) + channel]


@kernel
def _normalise(
    rows: np.ndarray, gains: np.ndarray, biases: np.ndarray, floor: np.float32, out: np.ndarray
) -> np.ndarray:
    """Returns each channel's mean, and the inverse of its standard deviation."""
    moments, channels = np.zeros((2, rows.shape[1]), np.float32), index(rows.shape[1])
    mean, scale = moments[0], moments[1]
    for i in range(index(len(rows))):
        for channel in range(channels):
            value = rows[i, channel] - rows[0, channel]  # so that a large mean costs no precision
            mean[channel] += value
            scale[channel] += value * value
    for channel in range(channels):
        shift = mean[channel] / len(rows)
        mean[channel] = rows[0, channel] + shift
        scale[channel] = 1 / np.sqrt(max(scale[channel] / len(rows) - shift * shift, 0) + EPSILON)
    gain = gains * scale
    bias = biases - gain * mean
    for i in range(index(len(rows))):
        for channel in range(channels):
            value = rows[i, channel] * gain[channel] + bias[channel]
            out[i, channel] = value if value > floor else floor
    return moments


@kernel
def _normalising_slopes(
    rows: np.ndarray,
    gains: np.ndarray,
    moments: np.ndarray,
    floor: np.float32,
    out: np.ndarray,
    of_out: np.ndarray,
    of_rows: np.ndarray,
) -> np.ndarray:
    """Fills `of_rows`, and returns the slopes of the gains and of the biases."""
    slopes, channels = np.zeros((2, rows.shape[1]), np.float32), index(rows.shape[1])
    mean, scale, of_gains, of_biases = moments[0], moments[1], slopes[0], slopes[1]
    for i in range(index(len(rows))):
        for channel in range(channels):
            of_rows[i, channel] = of_out[i, channel] * np.float32(out[i, channel] > floor)
        for channel in range(channels):
            of_biases[channel] += of_rows[i, channel]
            of_gains[channel] += of_rows[i, channel] * (rows[i, channel] - mean[channel])
    of_gains *= scale
    gain, shift, tilt = (
        gains * scale,
        of_biases / np.float32(len(rows)),
        of_gains * scale / np.float32(len(rows)),
    )
    for i in range(index(len(rows))):
        for channel in range(channels):
            spread = (rows[i, channel] - mean[channel]) * tilt[channel]
            of_rows[i, channel] = gain[channel] * (of_rows[i, channel] - shift[channel] - spread)
    return slopes
