from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from detector.counting import TrackOptions, tracking
from detector.detection.detections import Detections
from detector.detection.detector import Detector
from detector.detection.pipeline import Observation
from detector.io.movie import MovieWriter

# When each person comes, from which x, and how many pixels they go in a second. Each stays for 6 s.
CAST = [(4, 10, 50), (6, 310, -50), (20, 10, 50)]


class Stage:
    """walk.mp4 has 30 s at 5 frames a second, whose shades are their numbers. The tracker is a script."""

    def __init__(self):
        self.stop_at, self.stop_with, self.tracked = None, KeyboardInterrupt, []

    def followed(self, detect, footage, regions, whole, keep_pixels):
        ids = {}
        for frame in footage.frames:
            if frame.number == self.stop_at:
                raise self.stop_with
            self.tracked.append(frame.number)
            time = frame.number / 5
            there = {
                n: x + speed * (time - start)
                for n, (start, x, speed) in enumerate(CAST)
                if 0 <= time - start <= 6
            }
            boxes = np.reshape(
                [[x - 15, 100 + 9 * n, x + 15, 180 + 9 * n] for n, x in there.items()], (-1, 4)
            )
            numbers = np.array([ids.setdefault(n, len(ids) + 1) for n in there], int)
            yield Observation(frame, Detections(boxes, np.full(len(there), 0.9), numbers), True)

    def track(self, *sources, **options):
        return tracking.track(Detector.load(threads=1), sources or "walk.mp4", TrackOptions(**options))


@pytest.fixture
def stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with MovieWriter(Path("walk.mp4"), Fraction(5)) as movie:
        for number in range(150):
            movie.write(np.full((240, 320, 3), number, np.uint8), number / 5)
    stage = Stage()
    monkeypatch.setattr(tracking, "followed", stage.followed)
    return stage
