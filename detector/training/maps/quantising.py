"""From the network in floating point to the one on bytes that detects."""

import numpy as np
import torch
from torch.nn import functional

from detector.features.convolution import FULL, GROUP, LARGEST_SUM, ZERO, largest_sums
from detector.features.learned import Layer, Network, Wiring
from detector.search.dense.windows import Head
from detector.training.maps.network import FloatNetwork, as_addend, convolved, dense_network, padding_of

_CLIPPED = 1e-4  # share of a channel's values that may exceed a byte's range
_TINY = 1e-20  # some filters of a long-trained network have died
_PATCHES = 60_000  # from which a layer's inputs' covariance is taken
_USUAL_NORM = 3.0  # of a filter, roughly, once its steps and its decay are in balance


@torch.no_grad()
def quantised(network: FloatNetwork, inputs: torch.Tensor) -> tuple[tuple[Layer, ...], Head]:
    """The network's layers, and its head, fitted on these inputs.

    Each layer's gains and biases are fitted to the floating-point sums, given the bytes of the layers before,
    so rounding errors do not pile up.
    """
    exact, rounded, units, layers = network.maps(inputs), [inputs], [torch.ones(inputs.shape[1])], []
    zeros = [0, *(ZERO * wiring.signed for wiring in network.wirings)]
    for number, (wiring, norm) in enumerate(zip(network.wirings, network.norms, strict=True)):
        real, source = network.weights(number), rounded[wiring.source]
        wanted = _by_channel(norm(convolved(exact[wiring.source], wiring, real)))
        if wiring.depthwise:
            whole = _whole_own_weights(real)
            source, stored = source - zeros[wiring.source], whole[:, 0].permute(1, 2, 0).numpy()
        else:
            whole = _whole_weights(real * units[wiring.source][:, None, None], source, wiring)
            stored = _stored(whole.numpy())
        sums = convolved(source, wiring, whole)
        found = _by_channel(sums)
        spread = found - found.mean(0)
        gain = (spread * wanted).mean(0) / (spread.square().mean(0) + 1e-6)
        values, zero = _by_channel(exact[number + 1]).abs(), zeros[number + 1]
        largest = values.topk(int(len(values) * _CLIPPED) + 1, dim=0).values[-1]
        unit = (largest / (FULL - zero)).clamp(min=1e-4)
        if any(later.plus == number + 1 and later.filters < wiring.filters for later in network.wirings):
            unit = unit.reshape(4, -1).amax(0).repeat(4)  # its four quarters share their gains
        addend_gain = torch.zeros_like(unit) if wiring.plus is None else units[wiring.plus][: len(unit)]
        bias = (
            wanted.mean(0)
            - gain * found.mean(0)
            + (zero + 0.5) * unit
            - zeros[wiring.plus or 0] * addend_gain
        )
        factors = torch.stack([gain, bias, addend_gain]) / unit
        gain, bias, addend_gain = factors[..., None, None]
        addend = 0 if wiring.plus is None else as_addend(rounded[wiring.plus], sums) * addend_gain
        rounded.append((sums * gain + bias + addend).clamp(0, FULL).floor())
        units.append(unit)
        by_group = factors.numpy().reshape(3, -1, GROUP).transpose(1, 0, 2).copy()
        layers.append(Layer(wiring, stored.astype(np.int8, order="C"), by_group))
    real = (network.head.weight.permute(0, 2, 3, 1) * units[-1]).flatten(1).numpy()
    gains = abs(real).max(axis=1) / np.iinfo(np.int16).max
    head = Head(
        (real / gains[:, None]).round().astype(np.int16),
        np.array([gains, network.head.bias.detach().numpy()], np.float32),
    )
    return tuple(layers), head


@torch.no_grad()
def unquantised(network: Network, head: Head, inputs: torch.Tensor) -> FloatNetwork:
    """A network to go on learning from, which gives about the same outputs for such inputs."""
    real = dense_network([layer.wiring for layer in network.layers])
    maps, units = [inputs], [torch.ones(inputs.shape[1])]
    for number, (wiring, stored, factors) in enumerate(network.layers):
        gain, bias, addend_gain = torch.from_numpy(factors).transpose(0, 1).reshape(3, -1)
        weights = (
            torch.from_numpy(stored)
            .permute(0, 3, 1, 2, 4)
            .reshape(wiring.filters, wiring.side, wiring.side, -1)
        )
        weights = (
            weights.permute(0, 3, 1, 2) * gain[:, None, None, None] / units[wiring.source][:, None, None]
        )
        sums = convolved(maps[wiring.source], wiring, weights)
        mean, spread = _by_channel(sums).mean(0) + bias - 0.5, _by_channel(sums).std(0)
        unit = (
            1 / spread.mean().expand(len(gain))
            if wiring.plus is None
            else units[wiring.plus][: len(gain)] / addend_gain
        )
        real.norms[number].weight[:], real.norms[number].bias[:] = spread * unit, mean * unit
        if number == 0 and real.basis is not None:
            weights = (weights[:, :, 0, 0] @ real.basis.inverse())[..., None, None]
        real.convolutions[number].weight[:] = _USUAL_NORM * functional.normalize(weights.flatten(1)).view_as(
            weights
        )
        sums = real.norms[number](sums)
        maps.append((sums if wiring.plus is None else sums + as_addend(maps[wiring.plus], sums)).relu())
        units.append(unit)
    real.head.weight[:, :, 0, 0] = torch.from_numpy(head.weights * head.factors[0, :, None]) / units[-1]
    real.head.bias[:] = torch.from_numpy(head.factors[1])
    return real


def _by_channel(maps: torch.Tensor) -> torch.Tensor:
    return maps.permute(0, 2, 3, 1).reshape(-1, maps.shape[1])


def _stored(weights: np.ndarray) -> np.ndarray:
    """From (filters, channels, side, side) to the order in which `convolve` reads them."""
    filters, _, side, _ = weights.shape
    fours = weights.transpose(0, 2, 3, 1).reshape(filters // GROUP, GROUP, side, -1, 4)
    return np.ascontiguousarray(fours.transpose(0, 2, 3, 1, 4))


def _whole_own_weights(real: torch.Tensor) -> torch.Tensor:
    """For depthwise filters: scaled up as far as their sums allow, whichever way they are rounded."""
    sums = torch.stack([real, -real]).clamp(min=0).sum((3, 4), keepdim=True).amax(0)
    loads = sums / (LARGEST_SUM - real[0].numel() / 2), real.abs().amax((2, 3), keepdim=True) / FULL
    return (real / torch.maximum(*loads).clamp(min=_TINY)).round()


def _whole_weights(real: torch.Tensor, inputs: torch.Tensor, wiring: Wiring) -> torch.Tensor:
    """Each filter scaled up as far as its sums allow, and rounded.

    Each weight's rounding error is made up for by those after it, as far as their inputs go together
    (Frantar et al. 2023).
    """
    weights, step = real.numpy(), wiring.side // 2 + 1
    inputs = inputs[: _PATCHES * step**2 // inputs[0, 0].numel() + 1]
    patches = _by_channel(functional.unfold(inputs, wiring.side, 1, padding_of(wiring), step)[..., None])
    covariance = torch.cov(patches.T).double().numpy()
    damped = covariance + 0.003 * covariance.diagonal().mean() * np.eye(len(covariance))
    carries = np.linalg.cholesky(np.linalg.inv(damped), upper=True)
    rows = weights.reshape(len(weights), -1)
    loads = np.maximum(largest_sums(_stored(weights)).ravel() / LARGEST_SUM, abs(rows).max(axis=1) / FULL)
    scales = 1 / loads.clip(_TINY)
    while True:
        whole = rows * scales[:, None].astype(float)
        for k in range(whole.shape[1]):
            error = (whole[:, k] - whole[:, k].round()) / carries[k, k]
            whole[:, k:] -= error[:, None] * carries[k, k:]
        whole = whole.round().reshape(weights.shape)
        is_over = (largest_sums(_stored(whole)).ravel() > LARGEST_SUM) | (
            abs(whole).max(axis=(1, 2, 3)) > FULL
        )
        if not is_over.any():
            return torch.from_numpy(whole).float()
        scales[is_over] *= 0.97
