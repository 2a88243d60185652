"""From an upload's bytes to its people."""

import io
from typing import NamedTuple

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.errors import InputError
from detector.io.images import decoded, exif_orientation, explained, upright
from detector.server.refusals import Refusal

# What cameras send. Pillow's other readers are kept from strangers' bytes; one would start Ghostscript.
FORMATS = "JPEG", "PNG", "WEBP", "BMP"
MAX_PIXELS = 36_000_000  # 8K video has 33 million
MAX_SIDE = 16_384


class Found(NamedTuple):
    people: Detections
    size: tuple[int, int]  # the upright picture's width and height
    orientation: int  # EXIF's, which made it upright


def find_people(detect: Detector, upload: bytes) -> Found:
    file = io.BytesIO(upload)
    try:
        with explained("the upload"), _opened(file) as picture:
            _check_size(*picture.size)
            image, orientation = _flawless_jpeg(picture, upload) or decoded(picture, file)
        return Found(detect(image), (image.shape[1], image.shape[0]), orientation)
    except InputError as error:
        raise _invalid(str(error)) from None


def _opened(file: io.BytesIO) -> Image.Image:
    """Only the header is read."""
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        raise _invalid("send the bytes of a JPEG, PNG, WebP or BMP file, not a path, URL or base64") from None


def _flawless_jpeg(picture: Image.Image, upload: bytes) -> tuple[np.ndarray, int] | None:
    """What `decoded` would give, a third sooner and without the GIL. OpenCV would print each flaw."""
    if picture.format != "JPEG" or picture.mode not in ("RGB", "L"):
        return None
    pixels = np.empty((picture.height, picture.width, 3), np.uint8)  # of the size that was checked
    try:
        image = simplejpeg.decode_jpeg(upload, "BGR", buffer=pixels)
    except ValueError:
        return None
    orientation = exif_orientation(picture)
    return upright(image, orientation), orientation


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        limits = f"{MAX_PIXELS // 10**6} megapixels, and {MAX_SIDE:,} px a side"
        raise Refusal(413, "The image is too large", f"it is {width} × {height} px; send at most {limits}")


def _invalid(detail: str) -> Refusal:
    return Refusal(400, "invalid image file", detail)
