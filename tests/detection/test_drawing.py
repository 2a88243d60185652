import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.detection.drawing import cut_out


@given(st.floats(100, 150), st.floats(100, 150), st.floats(0.3, 4))
def test_a_cut_out_of_a_ramp_shows_each_pixel_its_own_place(x, y, scale):
    rows, columns = np.mgrid[:250, :250].astype(np.float32) + 0.5
    tile, origin = cut_out(np.dstack([columns, rows, rows]), np.array([x, y]), scale, (20, 30))
    down, across = np.mgrid[:30, :20] + 0.5
    np.testing.assert_allclose(origin, [x - 10 / scale, y - 15 / scale])
    places = origin + np.dstack([across, down]) / scale
    np.testing.assert_allclose(tile[1:-1, 1:-1, :2], places[1:-1, 1:-1], atol=0.2)
