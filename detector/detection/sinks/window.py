"""Pictures and their boxes in a window on the desktop."""

import os
import sys

import cv2

from detector.detection.pipeline import Observation
from detector.detection.sinks.drawings import Paint, drawn
from detector.errors import InputError
from detector.io.frames import in_display_shape

_WINDOW_SIDE = 1280


class Dismissed(BaseException):
    """The user has asked to stop. Like Ctrl-C, it is no source's failure."""


class Window:
    """A sink. A still waits for a key."""

    _TITLE = "detector (q stops)"

    def __init__(self, paint: Paint) -> None:
        self._paint, self._titles = paint, dict[str | None, str]()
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

    def __call__(self, observation: Observation, camera: str | None = None) -> None:
        """Each `camera` has a window of its own."""
        frame, wait = observation.frame, not observation.is_video
        image = in_display_shape(frame._replace(picture=drawn(frame.image, observation, self._paint)))
        title = self._titles.get(camera)
        if title is None:
            title = self._titles[camera] = (
                f"{self._TITLE} {len(self._titles) + 1}" if self._titles else self._TITLE
            )
            scale = min(1, _WINDOW_SIDE / max(image.shape[:2]))
            cv2.namedWindow(title, cv2.WINDOW_NORMAL)
            cv2.resizeWindow(title, round(scale * image.shape[1]), round(scale * image.shape[0]))
        cv2.imshow(title, image)
        while True:
            key = cv2.waitKey(50 if wait else 1)
            if key in (ord("q"), 27) or cv2.getWindowProperty(title, cv2.WND_PROP_VISIBLE) == 0:
                raise Dismissed
            if key >= 0 or not wait:
                return

    def close(self) -> None:
        cv2.destroyAllWindows()
