"""The second look: a deeper network judges a close-up of a box, and fits the box to its person."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from detector.boxes import clipped
from detector.features.close_ups import Chain
from detector.features.octaves import Octaves
from detector.parallel import map_on_threads
from detector.search.dense.windows import Head, network_arrays

OUTPUTS = 6  # the log-odds that the box fits someone, and that it will once moved; each side's shift
SHIFT_UNIT = 0.1  # of the box's width or height
_LARGEST_SHIFT = 4.5  # so that opposite sides never meet
_SHARE = 4  # boxes that are worth a thread


@dataclass(frozen=True, eq=False)
class Look:
    chain: Chain
    head: Head

    def __call__(
        self, octaves: Octaves, boxes: np.ndarray, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The fitted boxes, and each one's two log-odds."""
        parts = np.array_split(boxes, max(min(threads, len(boxes) // _SHARE), 1))
        outputs = np.concatenate(map_on_threads(partial(self.outputs, octaves), parts, threads))
        shifts = SHIFT_UNIT * outputs[:, 2:].clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
        sides = boxes[:, [2, 3, 2, 3]] - boxes[:, [0, 1, 0, 1]]
        fitted = clipped(boxes + shifts * sides, *octaves.size)
        is_left = (fitted[:, 2:] - fitted[:, :2] >= 1).all(axis=1, keepdims=True)
        return np.where(is_left, fitted, boxes), outputs[:, :2]

    def outputs(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        cells = self.chain(octaves, boxes).reshape(len(boxes), len(self._weights))
        return np.einsum("bc,co->bo", cells, self._weights) * self.head.factors[0] + self.head.factors[1]

    @cached_property
    def _weights(self) -> np.ndarray:
        """Doubles hold these sums exactly."""
        return self.head.weights.T.astype(float)

    def settings(self) -> dict[str, Any]:
        wirings = [layer.wiring.settings() for layer in self.chain.layers]
        return {**self.chain.framing._asdict(), "layers": wirings}

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.{key}": array for key, array in network_arrays(self.chain.layers, self.head).items()}
