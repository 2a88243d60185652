import pytest

from detector.io.video import Video


@pytest.fixture(scope="session")
def clip_images(sample_clip):
    """Twenty small frames of the sample clip, 160 × 120, with walkers in them."""
    with Video(sample_clip) as video:
        return [frame.image[120:360:2, 240:560:2].copy() for frame in video.frames(lambda n: n < 20)]


@pytest.fixture(scope="session")
def scene(clip_images):
    return clip_images[0]
