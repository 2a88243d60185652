"""An image as a viewer shows it, for saving without its alpha channel and colour profile."""

import io
import os
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image
lazy from PIL import ImageCms

from detector.io.images import ImageLike, exif_orientation, opened_still, upright


def as_shown(image: np.ndarray, original: ImageLike) -> np.ndarray:
    """The `image` that `as_image` made of `original`, in sRGB and laid on white."""
    if isinstance(original, str | os.PathLike):
        with opened_still(original) as (picture, _):
            return as_shown(image, picture)
    if isinstance(original, np.ndarray):
        has_alpha = original.shape[2:] == (4,)
        return on_white(image, original[..., 3]) if has_alpha else image
    if profile := original.info.get("icc_profile"):
        image = _in_srgb(image, profile)
    if not original.has_transparency_data:
        return image
    alpha = np.asarray(original.convert("RGBA").getchannel("A"))
    return on_white(image, upright(alpha, exif_orientation(original)))


def on_white(image: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """What was erased by making it transparent is still in the colours, until this is done."""
    opacity = alpha.astype(np.float32) / np.iinfo(alpha.dtype).max
    return cv2.blendLinear(image, np.full_like(image, 255), opacity, 1 - opacity)


def _in_srgb(image: np.ndarray, profile: bytes) -> np.ndarray:
    with suppress(OSError, ImageCms.PyCMSError):  # damaged, or for grey or CMYK
        theirs = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not ImageCms.getProfileDescription(theirs).startswith("sRGB"):
            picture = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
            ImageCms.profileToProfile(picture, theirs, ImageCms.createProfile("sRGB"), inPlace=True)
            return cv2.cvtColor(np.asarray(picture), cv2.COLOR_RGB2BGR)
    return image
