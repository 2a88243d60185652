"""Pictures and their boxes in a window on the desktop."""

import os
import sys

import cv2
import numpy as np

from detector.detection.pipeline import Observation
from detector.detection.sinks.drawings import drawn
from detector.errors import InputError
from detector.io.frames import in_display_shape

_WINDOW_SIDE = 1280


class Dismissed(BaseException):
    """The user has asked to stop. Like Ctrl-C, it is no source's failure."""


class Window:
    """A sink. A still waits for a key."""

    _TITLE = "detector (q stops)"

    def __init__(self, regions: np.ndarray) -> None:
        self._regions, self._is_sized = regions, False
        # Qt would abort the process, so this cannot be left to OpenCV.
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError(
                "`show` needs a desktop, and DISPLAY is not set; without it, drawings are still saved"
            )
        try:
            cv2.namedWindow(self._TITLE, cv2.WINDOW_NORMAL)
        except cv2.error:
            raise InputError(
                "`show` needs OpenCV's desktop build: pip uninstall -y opencv-python-headless "
                "&& pip install --force-reinstall --no-deps opencv-python"
            ) from None

    def __call__(self, observation: Observation) -> None:
        image = in_display_shape(observation.frame._replace(picture=drawn(observation, self._regions)))
        wait = not observation.is_video
        if not self._is_sized:
            scale = min(1, _WINDOW_SIDE / max(image.shape[:2]))
            cv2.resizeWindow(self._TITLE, round(scale * image.shape[1]), round(scale * image.shape[0]))
            self._is_sized = True
        cv2.imshow(self._TITLE, image)
        while True:
            key = cv2.waitKey(50 if wait else 1)
            if key in (ord("q"), 27) or cv2.getWindowProperty(self._TITLE, cv2.WND_PROP_VISIBLE) == 0:
                raise Dismissed
            if key >= 0 or not wait:
                return

    def close(self) -> None:
        cv2.destroyAllWindows()
