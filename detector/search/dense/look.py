"""The second look: a deeper network judges a close-up of a box, and fits the box to its person."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from detector.features.close_ups import Chain
from detector.features.octaves import Octaves
from detector.kernels.jit import index, kernel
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
        if (parts := min(threads, len(boxes) // _SHARE)) > 1:
            shares = np.array_split(boxes, parts)
            outputs = np.concatenate(map_on_threads(partial(self.outputs, octaves), shares, threads))
        else:
            outputs = self.outputs(octaves, boxes)
        return _moved(boxes, outputs, octaves.size), outputs[:, :2].copy()

    def outputs(self, octaves: Octaves, boxes: np.ndarray) -> np.ndarray:
        return _outputs(self.head, self.chain(octaves, boxes).reshape(len(boxes), self.head.weights.shape[1]))

    def settings(self) -> dict[str, Any]:
        wirings = [layer.wiring.settings() for layer in self.chain.layers]
        return {**self.chain.framing._asdict(), "layers": wirings}

    def arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}.{key}": array for key, array in network_arrays(self.chain.layers, self.head).items()}


@kernel
def _outputs(head: Head, cells: np.ndarray) -> np.ndarray:
    outputs = np.empty((len(cells), OUTPUTS))
    for box, number in np.ndindex(len(cells), OUTPUTS):
        total = np.int64(0)  # 32 bits may not hold it
        for i in range(index(cells.shape[1])):
            total += np.int32(head.weights[number, i] * cells[box, i])
        outputs[box, number] = np.float64(total) * head.factors[0, number] + head.factors[1, number]
    return outputs


@kernel
def _moved(boxes: np.ndarray, outputs: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """One that would leave the image stays where it is."""
    moved = boxes.copy()
    for i, box in enumerate(boxes):
        for side in range(4):
            shift = SHIFT_UNIT * min(max(outputs[i, 2 + side], -_LARGEST_SHIFT), _LARGEST_SHIFT)
            place = box[side] + shift * (box[2 + side % 2] - box[side % 2])
            moved[i, side] = min(max(place, 0.0), size[side % 2])
        if not (moved[i, 2] - moved[i, 0] >= 1 and moved[i, 3] - moved[i, 1] >= 1):
            for side in range(4):
                moved[i, side] = box[side]
    return moved
