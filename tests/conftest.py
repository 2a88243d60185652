import os
import shutil
import signal
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import settings

from detector.trees import flat

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, and the tests that stop a run with it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture(scope="module")  # no longer, since Playwright holds this thread's event loop
def browser():
    """The system's Chromium, with a fake webcam that pages may use unasked."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("install Chromium to test pages")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        flags = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


def _random_trees(rng, samples, depths, outputs=1):
    """Lopsided trees of at most these depths, whose tests split `samples` somewhere in their range."""
    trees = []
    for depth in depths:
        left, levels = [], [0]
        for level in levels:
            splits = level < depth and (level == 0 or rng.random() < 0.8)
            left.append(len(levels) if splits else 0)
            levels += [level + 1] * 2 * splits
        feature, minus = rng.integers(samples.shape[1], size=(2, len(left)))
        minus = np.where(rng.random(len(left)) < 0.5, feature, minus)
        rows = samples[rng.integers(len(samples), size=len(left))].astype(np.float32)
        nodes = np.arange(len(left))
        threshold = rows[nodes, feature] - rows[nodes, minus] * (feature != minus)
        trees.append(
            flat.tree(feature, threshold, np.array(left), rng.normal(size=(len(left), outputs)), minus)
        )
    return flat.join(trees)


@pytest.fixture(scope="session")
def random_trees():
    return _random_trees
