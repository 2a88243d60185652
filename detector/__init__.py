"""Find people in images and video on a plain CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detector.detection.detections import Detections
    from detector.detection.detector import Detector
    from detector.errors import InputError

__all__ = ["Detections", "Detector", "InputError"]

# Loaded on first use, so that `detector --help` waits for no heavy library.
_HOMES = {
    "Detections": "detector.detection.detections",
    "Detector": "detector.detection.detector",
    "InputError": "detector.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'detector' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
