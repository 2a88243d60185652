"""Hiding the people in one image."""

from dataclasses import replace

import numpy as np

from detector.blurring.covers import covers_of
from detector.blurring.odd_views import in_odd_views
from detector.blurring.options import BlurOptions
from detector.blurring.painting import painted
from detector.io.appearance import as_shown
from detector.io.frames import Frame
from detector.io.images import ImageLike, as_image


def blur_image(image: ImageLike, options: BlurOptions | None = None) -> np.ndarray:
    """A BGR copy of an image file, a PIL image or an array, with its people hidden."""
    options = options or BlurOptions()
    pixels = as_shown(as_image(image), image)
    return painted(pixels, still_covers(pixels, options, options.detector.threads), options.style)


def still_covers(image: np.ndarray, options: BlurOptions, threads: int) -> np.ndarray:
    detect = replace(options.detector, threads=threads)
    people = np.concatenate([detect(image).xyxy, in_odd_views(detect, image)])
    return covers_of(people, Frame(image, 0, 0.0, ""), options)
