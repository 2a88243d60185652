"""The second look's start: MobileNetV4-Conv-Small (Qin et al. 2024), as trained on ImageNet for timm."""

from collections.abc import Mapping

import torch
lazy from huggingface_hub import hf_hub_download
lazy from safetensors.torch import load_file

from detector.features.close_ups import CHANNELS, Framing
from detector.features.learned import Wiring
from detector.search.dense.look import OUTPUTS
from detector.training.maps.network import FloatNetwork

NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
FRAMING = Framing(96, 64, 72, 40)
_STRIDE = 32  # pixels to a cell of the last maps
_FROZEN = 3  # the first layers, which cost most to learn and change least
_LAST_FILTERS = 256  # of a new last layer
# From a close-up's channels to red, green and blue, in units of their spreads on ImageNet.
_TO_RGB = torch.tensor([[2, 2, 0, 0], [2, -2 * 0.299 / 0.587, -2 * 0.114 / 0.587, 0], [2, 0, 2, 0]])
_TO_RGB /= 255 * torch.tensor([[0.229], [0.224], [0.225]])


def downloaded() -> dict[str, torch.Tensor]:
    return load_file(hf_hub_download(NAME, "model.safetensors"))


def network_from(tensors: Mapping[str, torch.Tensor]) -> FloatNetwork:
    wirings: list[Wiring] = []
    names = []

    def add(convolution: str, norm: str, **settings: object) -> None:
        if (weights := tensors.get(f"{convolution}.weight")) is not None:
            wirings.append(Wiring(len(wirings), len(weights), weights.shape[-1], **settings))
            names.append((convolution, norm))

    add("conv_stem", "bn1", stride=2)
    for stage in (0, 1):
        for block in (0, 1):
            add(f"blocks.{stage}.{block}.conv", f"blocks.{stage}.{block}.bn1", stride=2 - block)
    for stage in (2, 3):
        for block in range(6):
            parts = {
                "dw_start": {"depthwise": True, "signed": True},
                "pw_exp": {},
                "dw_mid": {"depthwise": True, "stride": 1 if block else 2},
                "pw_proj": {"signed": True, "plus": len(wirings) if block else None},
            }
            for part, settings in parts.items():
                add(f"blocks.{stage}.{block}.{part}.conv", f"blocks.{stage}.{block}.{part}.bn", **settings)
    wirings.append(Wiring(len(wirings), _LAST_FILTERS, 1))

    network = FloatNetwork(wirings, CHANNELS, OUTPUTS, (FRAMING.rows // _STRIDE, FRAMING.columns // _STRIDE))
    for number, (convolution, norm) in enumerate(names):
        weights = tensors[f"{convolution}.weight"]
        weights = weights if number else torch.einsum("ocyx,cd->odyx", weights, _TO_RGB)
        network.convolutions[number].load_state_dict({"weight": weights})
        network.norms[number].load_state_dict({key: tensors[f"{norm}.{key}"] for key in ("weight", "bias")})
    network.convolutions[:_FROZEN].requires_grad_(False)
    network.norms[:_FROZEN].requires_grad_(False)
    return network
