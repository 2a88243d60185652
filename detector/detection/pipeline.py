"""The one pipeline: a source's frames → detection, in parallel → steps, in order → sinks."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from detector.detection.detections import Detections
from detector.io.frames import Frame
from detector.io.sources import Footage
from detector.parallel import in_order


@dataclass(frozen=True, eq=False)
class Observation:
    """A frame and its people: the value that passes along the pipeline.

    Where the people are tracked, `sighted` are the boxes that a search of this frame gave, weak ones too.
    """

    frame: Frame
    people: Detections
    is_video: bool
    sighted: Detections | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The frame's width and height."""
        return self.frame.size

    def without_pixels(self) -> Observation:
        """Small enough to keep or send, for sinks that draw nothing."""
        return replace(self, frame=self.frame.without_pixels())


# The people in a frame, found on so many threads.
type Find = Callable[[Frame, int], Detections]
# Called once for each source. As a generator, it may keep state, and change, drop or hold back frames.
type Step = Callable[[Iterator[Observation]], Generator[Observation]]
type Sink = Callable[[Observation], None]


def observe(footage: Footage, find: Find, threads: int, steps: Sequence[Step] = ()) -> Generator[Observation]:
    """Each frame with its people, in order, after the steps.

    A recorded video's threads take a frame each. A live one's share each frame, which gives the least delay.
    """
    is_video = footage.rate is not None
    frames_at_once = threads if is_video and not footage.is_live else 1

    def observed(frame: Frame) -> Observation:
        return Observation(frame, find(frame, threads // frames_at_once), is_video)

    in_hand = 2 * frames_at_once + 3  # enough for the helpers while the caller searches one
    with ExitStack() as stack:
        observations = stack.enter_context(
            closing(in_order(observed, footage.frames, frames_at_once, in_hand))
        )
        for step in steps:
            observations = stack.enter_context(closing(step(observations)))
        yield from observations


def deliver(observations: Iterable[Observation], sinks: Sequence[Sink]) -> None:
    for observation in observations:
        for sink in sinks:
            sink(observation)
