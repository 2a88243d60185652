"""Hiding the people in one video."""

import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from detector.blurring.carrying import Found, carried
from detector.blurring.covers import covers_of
from detector.blurring.odd_views import in_odd_views
from detector.blurring.options import BlurOptions
from detector.blurring.painting import painted
from detector.blurring.summary import Blurred
from detector.boxes import iou
from detector.detection.following import followed
from detector.detection.pipeline import Observation
from detector.detection.regions import as_regions
from detector.errors import InputError
from detector.io.appearance import on_white
from detector.io.frames import Frame, display_stretch, in_display_shape
from detector.io.movie import MovieWriter
from detector.io.remuxing import remux
from detector.io.sound import Clock
from detector.io.sources import Footage
from detector.progress import progress_bar

_SAME_PERSON = 0.5  # IoU of a detection and a track's box


def video_covers(footage: Footage, options: BlurOptions) -> Generator[tuple[Frame, np.ndarray]]:
    """Each frame, with the boxes to paint over."""

    def found(observation: Observation) -> Found:
        frame, people, sighted = observation.frame, observation.people, observation.sighted
        assert people.id is not None and sighted is not None
        odd = in_odd_views(options.detector, in_display_shape(frame)) / display_stretch(frame)
        seen = np.vstack([sighted.xyxy[sighted.confidence >= options.threshold], odd])
        if frame.is_spoilt:  # a decoder patches damage with bits of other frames, where no search is sure
            seen = np.array([[0, 0, *frame.size]], float)
        is_stray = iou(seen, people.xyxy).max(axis=1, initial=0) < _SAME_PERSON
        tracks = dict(zip(people.id.tolist(), people.xyxy, strict=True))
        is_faint = (sighted.confidence < options.threshold) & (sighted.confidence >= options.threshold / 3)
        return Found(frame, tracks, seen[~is_stray], seen[is_stray], sighted.xyxy[is_faint])

    footage = replace(footage, frames=map(_opaque, footage.frames))
    # A track hides more than its own boxes, so it takes a surer one to start it. None reaches 1.
    detect = replace(options.detector, threshold=min(2 * options.threshold, (1 + options.threshold) / 2))
    with closing(followed(detect, footage, as_regions(None), whole=True)) as observations:
        for frame, people in carried(map(found, observations)):
            yield frame, covers_of(people, frame, options)


def blur_video(
    source: Path, footage: Footage, target: Path, options: BlurOptions, problems: list[str]
) -> Blurred | None:
    """`target` is written whole or not at all. Of a damaged file, it holds what could be read."""
    footage = replace(footage, frames=_until_a_fault(footage.frames, problems))
    with tempfile.TemporaryDirectory(".partial", ".", target.parent) as folder:
        picture, whole = Path(folder, "picture.mp4"), Path(folder, "whole.mp4")
        with (
            closing(video_covers(footage, options)) as covers,
            progress_bar(covers, "frame", options.progress, desc=source.name, total=footage.count) as bar,
        ):
            count, is_untouched, clocks = _write_picture(picture, bar, footage, options)
        if not count:
            return None
        left_out = remux(picture, source, clocks, whole, options.mute)
        if target.exists():
            raise InputError(f"{target} was made by something else meanwhile; give `out` a new folder")
        whole.rename(target)
    return Blurred(source, target, count, is_untouched, left_out)


def _write_picture(
    path: Path, covered: Iterable[tuple[Frame, np.ndarray]], footage: Footage, options: BlurOptions
) -> tuple[int, bool, list[Clock]]:
    assert footage.rate
    count, is_untouched, start, clocks = 0, True, 0.0, list[Clock]()
    with ExitStack() as stack:
        for frame, covers in covered:
            if not count:
                writer = MovieWriter(path, footage.rate, frame.pixel_aspect, options.detector.threads)
                movie, start = stack.enter_context(writer), frame.time  # above 0 if the first frames are lost
            movie.write(painted(frame.image, covers, options.style), frame.time - start)
            if frame.origin is not None and (not clocks or clocks[-1].origin != frame.origin + start):
                clocks.append(Clock(frame.time - start, frame.origin + start))
            count, is_untouched = count + 1, is_untouched and not len(covers)
    return count, is_untouched, clocks or [Clock(0, 0)]


def _until_a_fault(frames: Iterable[Frame], problems: list[str]) -> Iterator[Frame]:
    """So that the steps that hold frames back finish them."""
    try:
        yield from frames
    except InputError as error:
        problems.append(str(error))


def _opaque(frame: Frame) -> Frame:
    alpha = None if isinstance(frame.picture, np.ndarray) else frame.picture.alpha()
    return frame if alpha is None else frame._replace(picture=on_white(frame.image, alpha))
