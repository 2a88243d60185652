"""Learning a view's filters by gradient descent.

A linear head on the second layer predicts whether a box is a person, and its move. The head only teaches
the filters what to look for: it is thrown away, and trees take its place.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import pairwise

import numpy as np

from detector.features.filters import CHANNELS, SHRINK, Filters, as_layer, as_reals
from detector.kernels import aligned, index, kernel, scratch
from detector.parallel import overlapped
from detector.training.examples import Examples
from detector.training.gradients import OUTPUTS, Parameters, add_gradient, fill_batch
from detector.training.recipe import StageRecipe
from detector.training.run import Run

_BATCH = 64
_STEPS_A_TURN = 100
_DECAY = 0.04
_HAUNTED = 0.5  # share of patches through which some background shows
_WARM_UP = 0.05  # share of the steps


def random_filters(widths: tuple[int, int], rng: np.random.Generator) -> Filters:
    first, second = (
        as_layer(rng.normal(0, (9 * inputs) ** -0.5, (filters, 3, 3, inputs)), np.zeros(filters))
        for inputs, filters in pairwise((CHANNELS, *widths))
    )
    return first, second


def learn_filters(
    run: Run, recipe: StageRecipe, starts: Sequence[Filters], examples: Examples
) -> tuple[Filters, ...]:
    """Each view's filters, improved from its start."""
    rounds = math.ceil(recipe.epochs * len(examples.targets) / _BATCH / _STEPS_A_TURN)
    learners = [
        FilterLearner(start, patches, examples.targets, rounds * _STEPS_A_TURN, recipe.filter_rate, rng)
        for start, patches, rng in zip(starts, examples.patches, run.rng.spawn(len(starts)), strict=True)
    ]
    # In short turns, so that three views keep two cores busy.
    turns = [(learner, threading.Lock()) for learner in learners] * rounds

    def take(turn: tuple[FilterLearner, threading.Lock]) -> None:
        learner, its_lock = turn
        with its_lock:
            learner.advance(_STEPS_A_TURN)

    with (
        run.bar(f"{recipe.name}: learning filters", len(turns) * _STEPS_A_TURN, "steps") as bar,
        closing(overlapped(take, turns, min(run.threads, len(learners)))) as taken,
    ):
        for _ in taken:
            bar.update(_STEPS_A_TURN)
    return tuple(learner.filters for learner in learners)


class FilterLearner:
    """Improves `start` on a view's `patches`. `targets` is (n, OUTPUTS), NaN for what a row does not teach.

    The learning rate soon rises to `rate`, and falls back to nothing over the `steps`.
    """

    def __init__(
        self,
        start: Filters,
        patches: np.ndarray,
        targets: np.ndarray,
        steps: int,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        self._patches, self._targets, self._rng = patches, targets, rng
        done = np.arange(1, steps + 1) / (steps + 1)
        self._rates, self._batches = iter(rate * np.minimum(done / _WARM_UP, 1 - done)), self._shuffled()
        _, rows, columns, _ = patches.shape
        widths = [len(layer.biases) for layer in start]
        self._work = aligned(4 * (rows + 2) * (columns + 2) * max(widths), np.float32).reshape(4, -1)

        head = np.zeros((OUTPUTS, rows * columns // SHRINK**2 * widths[1])), np.zeros(OUTPUTS)
        parts = [*as_reals(start[0]), *as_reals(start[1]), *head]
        ends = np.cumsum([0] + [part.size for part in parts])
        # The values, their gradient, and Adam's two running means, each in one piece.
        self._state = [aligned(ends[-1], np.float32) for _ in range(4)]
        self._state[0][:] = np.concatenate(parts, axis=None)
        self._values, self._gradient = (
            Parameters(
                *(whole[a:b].reshape(part.shape) for (a, b), part in zip(pairwise(ends), parts, strict=True))
            )
            for whole in self._state[:2]
        )

    @property
    def filters(self) -> Filters:
        return as_layer(*self._values[0:2]), as_layer(*self._values[2:4])

    def advance(self, steps: int) -> None:
        patches = scratch("filter batch", (_BATCH, *self._patches.shape[1:]), np.uint8)
        for _ in range(steps):
            targets = fill_batch(self._patches, self._targets, *next(self._batches), patches)
            chances = self._rng.random(_BATCH)
            add_gradient(self.filters, self._values, self._gradient, patches, targets, chances, self._work)
            _adam(next(self._rates), *self._state)

    def _shuffled(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of rows, and the ghost of each: a background, or the row itself."""
        rng, count, backgrounds = self._rng, len(self._targets), np.flatnonzero(self._targets[:, 0] == 0)
        while True:
            rows = np.resize(rng.permutation(count), (math.ceil(count / _BATCH), _BATCH))
            ghosts = np.where(rng.random(rows.shape) < _HAUNTED, rng.choice(backgrounds, rows.shape), rows)
            yield from zip(rows, ghosts, strict=True)


@kernel
def _adam(
    rate: float, values: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray
) -> None:
    """One step of Adam with weight decay (Loshchilov and Hutter 2019), which uses the gradient up."""
    real = np.float32
    for i in range(index(len(values))):
        # Without the nudge, an idle filter's means would sink to subnormal numbers, which are slow.
        slope = gradient[i] + real(1e-15)
        mean[i] += real(0.1) * (slope - mean[i])
        square[i] += real(0.01) * (slope * slope - square[i])
        values[i] -= real(rate) * (mean[i] / (np.sqrt(square[i]) + real(1e-6)) + real(_DECAY) * values[i])
        gradient[i] = 0
