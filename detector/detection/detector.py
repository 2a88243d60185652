"""The detector that programs call."""

import math
import os
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from detector.boxes import centres
from detector.detection.detections import Detections
from detector.detection.failures import noting_failure
from detector.detection.model_file import load_model
from detector.detection.pipeline import Observation, observe
from detector.detection.regions import Regions, as_regions, region_mask, within
from detector.errors import InputError
from detector.io.frames import Frame, display_stretch, searchable
from detector.io.images import ImageLike, as_image
from detector.io.sources import Footage, find_sources, opened
from detector.parallel import interruptible, thread_count
from detector.planes import Planes
from detector.search.model import Model
lazy from detector.detection.following import at_first_size, followed


@dataclass(frozen=True, eq=False)
class Detector:
    """Finds people in images. Make one with `Detector.load`; any number of threads may then call it."""

    model: Model
    min_height: float
    max_height: float
    threshold: float
    threads: int

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] | Model | None = None,
        *,
        min_height: float = 50,
        max_height: float | None = None,
        threshold: float | None = None,
        threads: int | None = None,
    ) -> Detector:
        """A detector from a model file, by default the one that comes with the package.

        `min_height` and `max_height` bound the scales searched, in pixels of a person's height; somewhat
        shorter and taller people may be found too. `threshold` is the least confidence returned, by default
        the model's own. `threads` share the work on each image, by default one for each core; results do not
        depend on it.
        """
        if not 1 <= min_height < math.inf:
            raise InputError(f"the minimum height must be at least 1 pixel, not {min_height}")
        if max_height is not None and not max_height >= min_height:
            raise InputError(
                f"the maximum height must be at least the minimum, {min_height:g}, not {max_height}"
            )
        if threshold is not None and not 0 <= threshold <= 1:
            raise InputError(f"the threshold must be from 0 to 1, not {threshold}")
        if not isinstance(model, Model):
            model = load_model(model)
        threshold = model.threshold if threshold is None else threshold
        return cls(model, min_height, max_height or math.inf, threshold, thread_count(threads))

    @interruptible()
    def __call__(self, image: ImageLike | Planes, region: Regions | None = None) -> Detections:
        """The people in an image file, a PIL image, or a BGR or grey uint8 array.

        Given a `region`, or several, those whose box has its centre in one.
        """
        pixels, regions = image if isinstance(image, Planes) else as_image(image), as_regions(region)
        mask = region_mask(regions, *pixels.shape[:2])
        boxes, scores = self.model.search.find(pixels, self.min_height, self.max_height, mask, self.threads)
        confidence = self.model.calibration.confidence(scores)
        wanted = confidence >= self.threshold
        if len(regions):
            wanted &= within(centres(boxes), regions)
        return Detections(boxes[wanted], confidence[wanted])

    def stream(
        self,
        source: str | os.PathLike[str] | int,
        *,
        every: int = 1,
        reconnect: float = 30,
        region: Regions | None = None,
        insecure: bool = False,
    ) -> Generator[tuple[Frame, Detections]]:
        """Each frame and its people, from a video, image, folder, glob, URL or camera's number.

        One video frame in `every` is searched. A live source gives its newest frame each time, and is tried
        again for `reconnect` seconds if it drops. All that can be read comes first, and then an InputError
        for any file that could not.
        """
        find = partial(people_in, self, as_regions(region))
        yield from _each_frame(
            source, partial(observe, find=find, threads=self.threads), every, reconnect, insecure
        )

    def track(
        self,
        source: str | os.PathLike[str] | int,
        *,
        every: int = 1,
        reconnect: float = 30,
        region: Regions | None = None,
        insecure: bool = False,
        whole_frames: bool = False,
    ) -> Generator[tuple[Frame, Detections]]:
        """As `stream`, for videos and live sources, with an `id` for each person. Frames come a little late.

        With `whole_frames`, every frame is searched whole, which is much slower.
        """
        follow = partial(followed, self, regions=as_regions(region), whole=whole_frames)
        yield from _each_frame(
            source, lambda footage: follow(at_first_size(footage)), every, reconnect, insecure
        )

    def __repr__(self) -> str:
        return (
            f"Detector(min_height={self.min_height:g}, max_height={self.max_height:g}, "
            f"threshold={self.threshold:.3g}, threads={self.threads})"
        )


def _each_frame(
    source: str | os.PathLike[str] | int,
    observing: Callable[[Footage], Generator[Observation]],
    every: int,
    reconnect: float,
    insecure: bool,
) -> Generator[tuple[Frame, Detections]]:
    if every < 1:
        raise InputError(f"`every` must be 1 or more, not {every}")
    sources, problems = find_sources([str(source) if isinstance(source, int) else source])
    for found in sources:
        with (
            noting_failure(found, problems),
            opened(found, every, reconnect, insecure=insecure) as footage,
            closing(observing(footage)) as observations,
        ):
            yield from ((observation.frame, observation.people) for observation in observations)
    if problems:
        raise InputError("\n".join(problems))


def people_in(detect: Detector, regions: np.ndarray, frame: Frame, threads: int) -> Detections:
    """A frame is searched as a player would show it. Regions and boxes are in its own pixels."""
    stretch = display_stretch(frame)
    people = replace(detect, threads=threads)(searchable(frame), regions * stretch)
    return replace(people, xyxy=people.xyxy / stretch)
