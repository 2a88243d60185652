"""Steps of gradient descent on a network."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from detector.parallel import map_on_threads
from detector.training.descent import adam, orthogonalised
from detector.training.maps.network import FloatNetwork

_MUON_DECAY, _MOMENTUM = 0.02, 0.95


class Lesson(NamedTuple):
    """What a network learns, and how fast. A step's crops are in `parts`, for threads to share."""

    title: str
    loss: Callable[[FloatNetwork, float, np.random.Generator], torch.Tensor]  # of a part, some way through
    parts: int
    adam_rate: float
    muon_rate: float = 0.0  # for the filters; without it, Adam takes those too


class Learner:
    def __init__(self, network: FloatNetwork, lesson: Lesson, seed: int, threads: int) -> None:
        self._network, self._lesson, self._seed, self._threads = network, lesson, seed, threads
        self._filters = list(network.convolutions.parameters()) if lesson.muon_rate else []
        self._others = [
            values
            for values in network.parameters()
            if values.requires_grad and values not in set(self._filters)
        ]
        self._momenta = [torch.zeros_like(weights) for weights in self._filters]
        self._moments = [torch.zeros(2, values.numel()) for values in self._others]

    def step(self, number: int, rate: float, progress: float) -> float:
        """Step `number`, at this share of the full rate, and this far through. Returns a crop's loss."""
        _, loss_of, count, adam_rate, muon_rate = self._lesson

        def gradient(part: int) -> tuple[torch.Tensor, ...]:
            torch.set_num_threads(1)  # whole parts share cores better than PyTorch's own threads do
            loss = loss_of(self._network, progress, np.random.default_rng([self._seed, number, part]))
            return loss.detach(), *torch.autograd.grad(loss, self._filters + self._others)

        parts = map_on_threads(gradient, range(count), self._threads)
        loss, *slopes = (sum(rest, first) for first, *rest in zip(*parts, strict=True))
        length = float(torch.nn.utils.get_total_norm(slopes))
        for values, slope, moments in zip(
            self._others, slopes[len(self._filters) :], self._moments, strict=True
        ):
            adam(rate * adam_rate, 0.0, _flat(values.data), _flat(slope / length), *moments.numpy())

        def descend(k: int) -> None:
            slope, weights = slopes[k] / length, self._filters[k].data.permute(0, 2, 3, 1)
            ahead = slope.add_(self._momenta[k].mul_(_MOMENTUM).add_(slope), alpha=_MOMENTUM)
            matrix = ahead.permute(0, 2, 3, 1).reshape(len(slope), -1).numpy()
            if len(matrix) > matrix.shape[1]:
                update = orthogonalised(matrix.T, _product).T * (len(matrix) / matrix.shape[1]) ** 0.5
            else:
                update = orthogonalised(matrix, _product)
            weights.mul_(1 - rate * muon_rate * _MUON_DECAY)
            weights.sub_(torch.from_numpy(update).reshape(weights.shape), alpha=rate * muon_rate)

        map_on_threads(descend, range(len(self._filters)), self._threads)
        return float(loss) / count

    def state(self) -> dict[str, Any]:
        return {
            "network": self._network.state_dict(),
            "momenta": self._momenta,
            "moments": self._moments,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._network.load_state_dict(state["network"])
        self._momenta, self._moments = state["momenta"], state["moments"]


def _flat(values: torch.Tensor) -> np.ndarray:
    """In the order in which weights lie in memory, so theirs is a view."""
    return (values.permute(0, 2, 3, 1) if values.dim() == 4 else values).reshape(-1).numpy()


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (torch.from_numpy(left) @ torch.from_numpy(right)).numpy()
