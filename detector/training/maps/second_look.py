"""Teaching a network to judge and fit the box in a close-up."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from detector.features.close_ups import Chain
from detector.search.dense.look import SHIFT_UNIT, Look
from detector.training.maps.close_ups import CloseUpSampler
from detector.training.maps.learner import Lesson
from detector.training.maps.learning import learn
from detector.training.maps.loss import overlaps_of
from detector.training.maps.network import FloatNetwork
from detector.training.maps.quantising import quantised
from detector.training.run import Run

_PARTS, _PART = 2, 32  # of a step, and its close-ups
_RATE = 4e-4  # more would spoil what the network knew before
_NEAR = 0.3  # IoU with a person, from which a box is moved to them
_SOFTNESS = torch.tensor([0.07, 0.05])  # of the line at an IoU of 0.5, before the move and after it
_BOX_WEIGHT = 3.0
_SAMPLE = 1024  # close-ups on which the network is quantised
_OWN_BOX = torch.tensor([0.0, 0, 1, 1])


def learn_look(
    network: FloatNetwork,
    sampler: CloseUpSampler,
    run: Run,
    steps: int,
    checkpoint: Path | None,
) -> Look:
    def drawn(count: int, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
        pixels, people = map(np.stack, zip(*(sampler.draw(rng) for _ in range(count)), strict=True))
        return torch.from_numpy(pixels).float().permute(0, 3, 1, 2), torch.from_numpy(people).float()

    def loss(network: FloatNetwork, _: float, rng: np.random.Generator) -> torch.Tensor:
        inputs, people = drawn(_PART, rng)
        return _loss(network(inputs)[:, 0, 0], people) / _PART

    learn(
        network, Lesson("learning the second look", loss, _PARTS, _RATE), run, steps, checkpoint, run.seed()
    )
    layers, head = quantised(network, drawn(min(_SAMPLE, _PART * steps), run.rng)[0])
    return Look(Chain(layers, sampler.framing), head)


def _loss(outputs: torch.Tensor, people: torch.Tensor) -> torch.Tensor:
    before = overlaps_of(_OWN_BOX.expand_as(people), people)[0]
    after, fit = overlaps_of(_OWN_BOX + SHIFT_UNIT * outputs[:, 2:], people)
    is_near = before >= _NEAR
    chances = ((torch.stack([before, after.detach() * is_near], 1) - 0.5) / _SOFTNESS).sigmoid()
    errors = functional.binary_cross_entropy_with_logits(outputs[:, :2], chances, reduction="sum")
    return errors / 2 + _BOX_WEIGHT * (1 - fit[is_near]).sum()
