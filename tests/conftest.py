import os
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def sample_clip():
    return Path(__file__).parents[1] / "data" / "sample" / "walkers.mp4"


@pytest.fixture(scope="session")
def public_data():
    """The folder of public sets that data/README.md describes."""
    if "DETECTOR_DATA" not in os.environ:
        pytest.skip("set DETECTOR_DATA to the folder of public data sets")
    return Path(os.environ["DETECTOR_DATA"])


@pytest.fixture(scope="session")
def clip_frames(sample_clip):
    """Every fourth frame of the sample clip, BGR."""
    with av.open(sample_clip) as video:
        return np.array([frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)][::4])
