"""What the steps of one training run share: the data, the randomness, the threads and the progress bars."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from detector.features.octaves import Octaves, build_octaves
from detector.training.augment import augmented
from detector.training.scenes import Data, Scene

Result = TypeVar("Result")
_CHUNK = 128  # scenes in flight, which bounds the results waiting in memory


@dataclass(frozen=True)
class Run:
    data: Data
    rng: np.random.Generator
    threads: int
    progress: bool

    def bar(self, title: str, total: int, unit: str) -> Any:
        return tqdm(desc=title, total=total, unit=f" {unit}", disable=not self.progress)

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def draw(self, scenes: Sequence[Scene], count: int, max_passes: int) -> list[Scene]:
        """`count` scenes in shuffled passes, or `max_passes` of them if that is fewer."""
        order = np.concatenate([self.rng.permutation(len(scenes)) for _ in range(max_passes)])
        return [scenes[i] for i in order[:count]]

    def visit(
        self,
        title: str,
        scenes: Sequence[Scene],
        work: Callable[[Scene, Octaves, np.random.Generator], Result],
        *,
        augment: bool = True,
    ) -> Generator[Result, None, None]:
        """`work`'s result for each scene, in order. Each has its own generator, so threads change nothing."""
        if not scenes:
            return
        seed = self.seed()

        def visit_one(number: int, scene: Scene) -> Result:
            rng = np.random.default_rng([seed, number])
            if augment:
                scene = augmented(scene, rng)
            return work(scene, build_octaves(scene.read()), rng)

        with (
            self.bar(title, len(scenes), "images") as bar,
            Parallel(self.threads, prefer="threads") as parallel,
        ):
            for first in range(0, len(scenes), _CHUNK):
                chunk = scenes[first : first + _CHUNK]
                yield from parallel(delayed(visit_one)(*job) for job in enumerate(chunk, first))
                bar.update(len(chunk))
