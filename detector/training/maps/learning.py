"""Learning a network from start to finish, with checkpoints."""

import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from detector.errors import InputError
from detector.features.learned import Network
from detector.io.outputs import written_atomically
from detector.search.dense.windows import Head
from detector.training.maps.crops import CropSampler
from detector.training.maps.learner import Learner, Lesson
from detector.training.maps.loss import detection_loss
from detector.training.maps.network import FloatNetwork, as_inputs, dense_network
from detector.training.maps.quantising import quantised, unquantised
from detector.training.run import Run
from detector.training.scenes import Scene

_WARM_UP = 200  # steps
_FALLING = 0.7  # the last share of the steps, over which the rate falls to 0
_SIDE, _LAST_SIDE, _LAST = 128, 160, 0.12  # of crops: the last steps show more of a person's surroundings
_PARTS, _PART = 4, 16  # of a step, and its crops
_ADAM_RATE, _MUON_RATE = 0.004, 0.02
_SAMPLE = 256  # crops on which the network is quantised
_CHECKPOINT_SECONDS = 60


def learn_maps(
    run: Run, steps: int, checkpoint: Path | None, start: tuple[Network, Head] | None = None
) -> tuple[Network, Head]:
    """From `start`, or from random weights. If the `checkpoint` exists, learning goes on from there."""

    def loss(network: FloatNetwork, progress: float, rng: np.random.Generator) -> torch.Tensor:
        crops = [sampler.draw(_LAST_SIDE if progress > 1 - _LAST else _SIDE, rng) for _ in range(_PART)]
        return detection_loss(network(as_inputs([crop.image for crop in crops])), crops) / _PART

    seed, sampler = run.seed(), CropSampler(run.data.fitted)
    rng = np.random.default_rng(seed)
    sample = as_inputs([sampler.draw(_LAST_SIDE, rng).image for _ in range(min(_SAMPLE, 16 * steps))])
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = unquantised(*start, sample) if start else dense_network()
    lesson = Lesson("learning feature maps", loss, _PARTS, _ADAM_RATE, _MUON_RATE)
    learn(network, lesson, run, steps, checkpoint, seed, start and zlib.crc32(start[1].weights.tobytes()))
    layers, head = quantised(network, sample)
    return Network(layers), head


def learn(
    network: FloatNetwork,
    lesson: Lesson,
    run: Run,
    steps: int,
    checkpoint: Path | None,
    seed: int,
    origin: int | None = None,
) -> None:
    """`origin` tells one starting network from another, for a checkpoint."""
    learner, first, saved_at = Learner(network, lesson, seed, run.threads), 0, time.monotonic()
    plan = [steps, seed, _digest(run.data.fitted), origin]
    if checkpoint and Path(checkpoint).exists():
        first = _restore(learner, checkpoint, plan)
    with run.bar(lesson.title, steps, "steps", initial=first, smoothing=0.01) as bar, threadpool_limits(1):
        for number in range(first, steps):
            rate = min((number + 1) / min(_WARM_UP, steps / 10), 1, (1 - number / steps) / _FALLING)
            bar.set_postfix(loss=f"{learner.step(number, rate, number / steps):.2f}", refresh=False)
            bar.update()
            if checkpoint and (time.monotonic() - saved_at > _CHECKPOINT_SECONDS or number + 1 == steps):
                with written_atomically(checkpoint) as file:
                    torch.save({"plan": plan, "steps done": number + 1, **learner.state()}, file)
                saved_at = time.monotonic()


def _digest(scenes: Sequence[Scene]) -> int:
    return zlib.crc32(b"/".join(scene.people.tobytes() for scene in scenes))


def _restore(learner: Learner, checkpoint: Path, plan: list[int | None]) -> int:
    """Returns the number of steps done."""
    try:
        state = torch.load(checkpoint, weights_only=True)
        if state["plan"] == plan:
            learner.restore(state)
            return state["steps done"]
    except Exception:  # a damaged file fails in many ways
        raise InputError(f"{checkpoint}: damaged, or no checkpoint; remove it to start again") from None
    raise InputError(f"{checkpoint} is from a run with other data or settings; give the same, or remove it")
