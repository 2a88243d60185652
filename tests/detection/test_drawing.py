from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.detection.drawing import DETECTED, MISTAKE, cut_out, draw_boxes, draw_paths
from detector.detection.sinks.drawings import drawn
from detector.io.display import Decoded
from detector.io.movie import MovieWriter


@given(st.floats(100, 150), st.floats(100, 150), st.floats(0.3, 4))
def test_a_cut_out_of_a_ramp_shows_each_pixel_its_own_place(x, y, scale):
    rows, columns = np.mgrid[:250, :250].astype(np.float32) + 0.5
    tile, origin = cut_out(np.dstack([columns, rows, rows]), np.array([x, y]), scale, (20, 30))
    down, across = np.mgrid[:30, :20] + 0.5
    np.testing.assert_allclose(origin, [x - 10 / scale, y - 15 / scale])
    places = origin + np.dstack([across, down]) / scale
    np.testing.assert_allclose(tile[1:-1, 1:-1, :2], places[1:-1, 1:-1], atol=0.2)


def ink(boxes, captions):
    """How dark the letters are in all, on a white image."""
    image = np.full((200, 300, 3), 255, np.uint8)
    draw_boxes(image, np.array(boxes, float), DETECTED, captions)
    return int((DETECTED[1] - image[..., 1].astype(int)).clip(0).sum())


@given(st.integers(0, 230), st.integers(0, 110), st.integers(0, 9), st.integers(0, 9))
def test_the_captions_of_boxes_that_nearly_coincide_are_all_whole(x, y, right, down):
    box, captions = np.array([x, y, x + 40, y + 70]), ["0.91", "#7 0.55"]
    alone = sum(ink([[100, 80, 140, 150]], [caption]) for caption in captions)
    assert ink([box, box + [right, down] * 2], captions) == alone > 0


def test_a_caption_without_room_is_left_out_and_the_first_stays():
    title = [[0, 0, 0, 0]]
    assert ink(title * 2, ["0.91", "0.55"]) == ink(title, ["0.91"]) != ink(title, ["0.55"])


@pytest.mark.parametrize("tags", [(1, 1), (6, 1), (1, 2), (6, 2)])
def test_drawing_on_planes_plays_as_drawing_on_bgr(tmp_path, tags):
    colourful = cv2.resize(np.uint8([[[200, 40, 40], [40, 200, 40], [40, 40, 200]]]), (1900, 200))
    frame = av.VideoFrame.from_ndarray(colourful, format="bgr24")
    frame = frame.reformat(format="yuv420p", dst_colorspace=tags[0], dst_color_range=tags[1])
    frame.colorspace, frame.color_range = tags
    decoded = Decoded(frame, Fraction(1), "")

    def paint(canvas, _):
        draw_boxes(canvas, np.array([[100, 60, 200, 150], [1850, -20, 1950, 100]]), DETECTED, ["12", "3"])
        draw_paths(canvas, [np.array([[300, 100], [900, 120]])], MISTAKE)

    expected = drawn(decoded.image, None, paint)
    with MovieWriter(tmp_path / "a.mp4", Fraction(10)) as movie:
        movie.write(drawn(decoded.planes, None, paint), 0)
        movie.write(expected, 0.1)
    with av.open(tmp_path / "a.mp4") as file:
        for played in file.decode():
            difference = cv2.absdiff(played.to_ndarray(format="bgr24"), expected)
            assert (
                difference.mean() < 3.5
                and difference[100, 100].max() < 30
                and difference[110, 600].max() < 30
            )
    assert (
        np.abs(frame.to_ndarray(format="bgr24") - colourful.astype(int)).max() < 9
    )  # the original is untouched
