from fractions import Fraction
from functools import partial

import av
import numpy as np
import pytest

from detector.blurring import BlurOptions


@pytest.fixture(scope="session")
def street(sample_clip):
    """Twelve frames of 192 × 208 px. Three people walk in them."""
    with av.open(sample_clip) as video:
        frames = zip(range(12), video.decode(video=0), strict=False)
        return [frame.to_ndarray(format="bgr24")[104:312, 448:640].copy() for _, frame in frames]


@pytest.fixture(scope="session")
def heads():
    """Model-labelled, in the first of those frames: the top sixth of each person."""
    people = np.array([[511, 211, 543, 297], [561, 129, 583, 193], [586, 133, 609, 197]]) - (448, 104) * 2
    return [np.s_[y1 : y1 + (y2 - y1) // 6, x1:x2] for x1, y1, x2, y2 in people]


@pytest.fixture(scope="session")
def is_grey():
    """Whether a patch is wholly of the solid style's grey, give or take compression."""
    return lambda patch: patch.size > 0 and np.abs(patch.astype(int) - 128).max() < 24


@pytest.fixture
def solid(tmp_path):
    return partial(BlurOptions, out=tmp_path / "out", style="solid", threads=1)


def _film(
    path,
    images,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    sound=None,
    span=(0, 1.2),
    beep=0.6,
    hertz=48_000,
    prepare=lambda file, video: (),
):
    """The sound lasts for the `span`, with a beep at `beep` seconds. `prepare` may give more packets."""
    with av.open(path, "w") as file:
        options = {"x264-params": "keyint=4:scenecut=0:crf=12"} if codec == "libx264" else {}
        video = file.add_stream(codec, 10, options)
        video.codec_context.height, video.codec_context.width = images[0].shape[:2]
        video.codec_context.pix_fmt, video.codec_context.bit_rate = pixels, 2_000_000 * (codec != "libx264")
        tick = video.codec_context.time_base = Fraction(1, 1000 if times else 10)
        audio = sound and file.add_stream(sound, hertz, {"strict": "-2"}, layout="stereo")
        packets = [*prepare(file, video)]
        file.start_encoding()
        for number, image in enumerate(images):
            form = "bgra" if image.shape[2] == 4 else "bgr24"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format=form)
            frame.pts = round(times[number] / tick) if times else number
            packets += video.encode(frame)
        packets += video.encode()
        if audio:
            clock = np.arange(round(span[0] * hertz), round(span[1] * hertz)) / hertz
            wave = 0.8 * np.sin(2000 * np.pi * (clock - beep)) * (abs(clock - beep - 0.05) < 0.05)
            for start in range(0, len(wave), 960):
                piece = np.tile(wave[start : start + 960], (2, 1)).astype(np.float32)
                frame = av.AudioFrame.from_ndarray(piece, "fltp", "stereo")
                frame.sample_rate, frame.time_base = hertz, Fraction(1, hertz)
                frame.pts = round(span[0] * hertz) + start
                packets += audio.encode(frame)
            packets += audio.encode()
        file.mux(sorted(packets, key=lambda packet: float((packet.dts or 0) * packet.time_base)))
    return path


@pytest.fixture(scope="session")
def film():
    return _film
