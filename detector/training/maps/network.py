"""The network in floating point, with batch normalisation, as it is trained."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from detector.features.learned import INPUTS, Wiring, input_cells
from detector.search.dense.windows import OUTPUTS
from detector.training.maps.layers import Depthwise, Normalised, Pointwise

WIRINGS = (
    Wiring(0, 32, side=1),  # 1: a cell is 4 px
    Wiring(1, 48, stride=2),  # 2: 8 px
    Wiring(2, 48, plus=2),
    Wiring(3, 96, stride=2),  # 4: 16 px
    Wiring(4, 96, plus=4),
    Wiring(5, 96, plus=5),
    Wiring(6, 128, stride=2),  # 7: 32 px
    Wiring(7, 128, plus=7),
    Wiring(8, 128, plus=8),
    Wiring(9, 4 * 96, side=1),
    Wiring(6, 96, plus=10),  # 11: 16 px
    Wiring(11, 4 * 48, side=1),
    Wiring(3, 48, side=1, plus=12),  # 13: 8 px
)


def as_inputs(images: Sequence[np.ndarray]) -> torch.Tensor:
    """(n, INPUTS, rows, columns), from BGR images of one size."""
    cells = input_cells(np.vstack(images))
    return torch.from_numpy(cells.reshape(len(images), -1, *cells.shape[1:])).float().permute(0, 3, 1, 2)


def _whitening() -> torch.Tensor:
    """A change of the input's basis, under which edges and colours weigh as much as brightness does."""
    basis = torch.zeros(INPUTS, INPUTS)
    basis[:16, :16] = (torch.eye(16) - 0.88 / 16) / 7
    basis[16:20, 16:20] = basis[20:, 20:] = (torch.eye(4) - 0.5 / 4) / 9
    return basis


class FloatNetwork(torch.nn.Module):
    """The head reads a `window` of cells of the last maps. A `basis` changes that of the input."""

    def __init__(
        self,
        wirings: Sequence[Wiring],
        inputs: int,
        outputs: int,
        window: tuple[int, int] = (1, 1),
        basis: torch.Tensor | None = None,
    ) -> None:
        super().__init__()
        self.wirings, self.basis = wirings, basis
        channels = [inputs, *(wiring.filters for wiring in wirings)]
        self.convolutions = torch.nn.ModuleList(
            torch.nn.Conv2d(1 if w.depthwise else channels[w.source], w.filters, w.side, bias=False)
            for w in wirings
        )
        self.norms = torch.nn.ModuleList(
            torch.nn.BatchNorm2d(wiring.filters, track_running_stats=False) for wiring in wirings
        )
        self.head = torch.nn.Conv2d(channels[-1], outputs, window)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias.zero_()
            for wiring, norm in zip(wirings, self.norms, strict=True):
                norm.weight *= 0.5 if wiring.plus == wiring.source else 1
        self.to(memory_format=torch.channels_last)

    def weights(self, number: int) -> torch.Tensor:
        weights = self.convolutions[number].weight
        if number or self.basis is None:
            return weights
        return (weights[:, :, 0, 0] @ self.basis)[..., None, None]

    def maps(self, inputs: torch.Tensor) -> list[torch.Tensor]:
        maps = [inputs]
        for number, (wiring, norm) in enumerate(zip(self.wirings, self.norms, strict=True)):
            sums = convolved(maps[wiring.source], wiring, self.weights(number))
            if wiring.plus is None:
                floor = -math.inf if wiring.signed else 0.0
                maps.append(Normalised.apply(sums, norm.weight, norm.bias, floor))
            else:
                sums = Normalised.apply(sums, norm.weight, norm.bias, -math.inf)
                sums = sums + as_addend(maps[wiring.plus], sums)
                maps.append(sums if wiring.signed else sums.relu_())
        return maps

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """(n, rows, columns, outputs)"""
        return self.head(self.maps(inputs)[-1]).permute(0, 2, 3, 1)


def dense_network(wirings: Sequence[Wiring] = WIRINGS) -> FloatNetwork:
    """For feature maps, with random weights."""
    network = FloatNetwork(wirings, INPUTS, OUTPUTS, basis=_whitening())
    network.head.bias.data[0] = -4.0  # nearly every window is background
    return network


def convolved(source: torch.Tensor, wiring: Wiring, weights: torch.Tensor) -> torch.Tensor:
    if wiring.depthwise:
        return Depthwise.apply(source, weights, wiring.stride)
    if (wiring.side, wiring.stride) == (1, 1):
        return Pointwise.apply(source, weights)
    return functional.conv2d(source, weights, None, wiring.stride, padding_of(wiring))


def padding_of(wiring: Wiring) -> int:
    """An input that wide filters read brings its own border."""
    return wiring.side // 2 if wiring.source else 0


def as_addend(addend: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
    """Maps with four times the channels have half the cells each way, and each gives its parts to four."""
    n, channels, rows, columns = addend.shape
    if channels == sums.shape[1]:
        return addend
    cells = addend.permute(0, 2, 3, 1).reshape(n, rows, columns, 2, channels // 2).transpose(2, 3)
    spread = cells.reshape(n, 2 * rows, 2 * columns, channels // 4).permute(0, 3, 1, 2)
    return spread if spread.shape == sums.shape else spread[:, :, : sums.shape[2], : sums.shape[3]]
