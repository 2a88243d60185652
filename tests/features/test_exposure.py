import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.features.exposure import well_exposed


@given(st.integers(0, 100), st.integers(1, 155), st.integers(1, 47))
def test_a_narrow_range_is_stretched_by_at_most_four(dark, span, height):
    image = np.random.default_rng(span).integers(dark, dark + span + 1, (height, 47, 3), np.uint8)
    low, high = np.quantile(image, [0.01, 0.99], method="inverted_cdf")
    stretched = np.quantile(well_exposed(image), [0.01, 0.99], method="inverted_cdf")
    assert abs(np.ptp(stretched) - min(208, 4 * (int(high) - int(low)))) <= 5


def test_an_ordinary_image_is_left_alone(clip_frames):
    frame = clip_frames[0]
    assert well_exposed(frame) is frame
