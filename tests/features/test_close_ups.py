"""Close-ups against OpenCV's warping, and the network on them against the obvious form in NumPy."""

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from detector.features.close_ups import CHANNELS, Chain, Framing, close_ups
from detector.features.convolution import FULL, GROUP, ZERO
from detector.features.learned import Layer, Wiring
from detector.features.octaves import build_octaves

WIRINGS = (
    Wiring(0, 16, stride=2),
    Wiring(1, 32),
    Wiring(2, 16, side=1, signed=True),
    Wiring(3, 16, side=5, depthwise=True, signed=True),
    Wiring(4, 48, side=1),
    Wiring(5, 48, depthwise=True),
    Wiring(6, 16, side=1, plus=3, signed=True),
    Wiring(7, 16, stride=2, depthwise=True),
)


@given(st.integers(-30, 600), st.integers(-30, 400), st.integers(20, 250), st.integers(30, 400))
def test_a_close_up_is_the_image_stretched_about_its_box(clip_frames, left, top, width, height):
    image = cv2.GaussianBlur(clip_frames[0], None, 9)  # so that it matters little how it is shrunk
    across, down = width / 40, height / 72
    shift = left + width / 2 - 32.5 * across - 0.5, top + height / 2 - 48.5 * down - 0.5
    flags = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    warped = cv2.warpAffine(image, np.c_[np.diag([across, down]), shift], (66, 98), **flags)
    grey = cv2.cvtColor(warped, cv2.COLOR_BGR2GRAY).astype(float)
    expected = np.dstack([grey, warped[..., 2] - grey + 128, warped[..., 0] - grey + 128, 0 * grey]) / 2
    box = np.array([[left, top, left + width, top + height]], float)
    assert abs(close_ups(build_octaves(image), box, Framing(96, 64, 72, 40))[0] - expected).max() < 2.5


def plain(maps, wiring, weights, factors):
    source, margin = maps[-1].astype(int), wiring.side // 2 * bool(wiring.source)
    if wiring.depthwise:
        source -= ZERO * WIRINGS[wiring.source - 1].signed
    padded = np.pad(source, ((0, 0), (margin, margin), (margin, margin), (0, 0)))
    patches = sliding_window_view(padded, (wiring.side,) * 2, (1, 2))[:, :: wiring.stride, :: wiring.stride]
    sums = np.einsum("nyxcij,ijc->nyxc" if wiring.depthwise else "nyxcij,fijc->nyxf", patches, weights)
    values = sums.astype(np.float32) * factors[0] + factors[1]
    return (values + maps[wiring.plus] * factors[2] if wiring.plus else values).clip(0, FULL).astype(np.uint8)


@given(st.integers(0, 999), st.integers(0, 9), st.integers(8, 21), st.integers(8, 21))
def test_a_chain_is_its_convolutions_in_turn(seed, count, rows, columns):
    rng, framing, layers = np.random.default_rng(seed), Framing(rows, columns, 8, 8), []
    octaves, corners = (
        build_octaves(rng.integers(0, 256, (60, 60, 3), np.uint8)),
        rng.uniform(0, 50, (count, 2)),
    )
    boxes = np.hstack([corners, corners + rng.uniform(3, 12, (count, 2))])
    maps = [close_ups(octaves, boxes, framing)]
    for wiring in WIRINGS:
        shape = wiring.side, wiring.side, layers[-1].wiring.filters if layers else CHANNELS
        stored = weights = rng.integers(-10, 11, shape if wiring.depthwise else (wiring.filters, *shape))
        if not wiring.depthwise:
            stored = weights.reshape(-1, GROUP, wiring.side, np.prod(shape[1:]) // 4, 4).transpose(
                0, 2, 3, 1, 4
            )
        factors = rng.uniform([[0.01], [20], [0]], [[0.04], [60], [bool(wiring.plus)]], (3, wiring.filters))
        factors = factors.astype(np.float32)
        layers.append(
            Layer(wiring, stored.astype(np.int8, "C"), factors.reshape(3, -1, GROUP).swapaxes(0, 1).copy())
        )
        maps.append(plain(maps, wiring, weights, factors))
    assert np.array_equal(Chain(tuple(layers), framing)(octaves, boxes), maps[-1])
    assert count < 2 or maps[-1].std(axis=0).max() > 0.4
