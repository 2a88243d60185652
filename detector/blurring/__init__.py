"""Hiding the people in images and video."""

from detector.blurring.files import blur
from detector.blurring.options import BlurOptions
from detector.blurring.stills import blur_image
from detector.blurring.summary import BlurSummary

__all__ = ["BlurOptions", "BlurSummary", "blur", "blur_image"]
