"""Skipping changes no frame that is given, and no number or time."""

from fractions import Fraction

import av
import numpy as np
import pytest

from detector.errors import InputError
from detector.io import decoding
from detector.io.video import Video

COUNT = 120


def record(path, picture, codec="libx264", steps=(40,), first=0, mode="w", **options):
    with path.open(mode + "b") as target, av.open(target, "w") as file:
        stream = file.add_stream(codec, 25, options)
        stream.codec_context.height, stream.codec_context.width = 96, 128
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, time in enumerate(np.resize(steps, COUNT).cumsum().tolist()):
            frame = av.VideoFrame.from_ndarray(picture[200:296, number : number + 128].copy(), "bgr24")
            frame.pts = first + time - steps[0]
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def read(path, *arguments, **options):
    frames = []
    with Video(path) as video:
        try:
            frames.extend(video.frames(*arguments, **options))
        except InputError:
            return frames, False
    return frames, True


def alike(frames, expected):
    return [each[1:3] for each in frames] == [each[1:3] for each in expected] and all(
        np.array_equal(a.image, b.image) if a.has_pixels else a.size == b.size
        for a, b in zip(frames, expected, strict=True)
    )


@pytest.fixture
def decoded(monkeypatch):
    """Gains an item for each picture that is decoded."""
    pictures, decode = [], decoding.Decoder._decode

    def counting(self, packet):
        pictures.extend(frames := decode(self, packet))
        return frames

    monkeypatch.setattr(decoding.Decoder, "_decode", counting)
    return pictures


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mkv", {"steps": (40, 33, 70, 12, 500)}),
        ("a.ts", {"first": 5000}),
        ("trimmed.mp4", {"first": -200}),
        ("open.mp4", {"x264-params": "open-gop=1:keyint=20:bframes=8:b-adapt=0"}),
        ("a.mov", {"codec": "mjpeg"}),
    ],
)
def test_fewer_frames_are_decoded_and_the_same_are_given(clip_frames, tmp_path, decoded, name, options):
    path = record(tmp_path / name, clip_frames[0], **options)
    every, _ = read(path)
    decoded.clear()
    some, is_whole = read(path, lambda number: number % 7 == 0)
    assert is_whole and alike(some, every[::7]) and len(decoded) < 0.85 * len(every)

    decoded.clear()
    sparse, is_whole = read(path, step=0.2)
    assert is_whole and alike(sparse, every) and len(decoded) < 0.9 * len(every)
    firsts = np.unique([round(1000 * frame.time + 1) // 200 for frame in every], return_index=True)[1]
    assert all(sparse[first].has_pixels for first in firsts)


@pytest.mark.parametrize("options", [{"codec": "libx265", "x265-params": "log-level=0"}, {"flags": "+ildct"}])
def test_nothing_is_skipped_where_that_is_not_safe(clip_frames, tmp_path, options):
    frames, _ = read(record(tmp_path / "a.mp4", clip_frames[0], **options), step=0.2)
    assert len(frames) == COUNT and all(frame.has_pixels for frame in frames)


def test_joined_recordings_keep_their_numbers(clip_frames, tmp_path):
    for picture in clip_frames[:2]:
        path = record(tmp_path / "a.ts", picture, mode="a")
    every, _ = read(path)
    assert len(every) == 2 * COUNT and alike(read(path, step=0.2)[0], every)
    assert alike(read(path, lambda number: number % 7 == 0)[0], every[::7])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("place", [0.55, 0.65, 0.75])
def test_damage_is_still_reported_and_moves_no_frame(clip_frames, tmp_path, name, place):
    path = record(tmp_path / name, clip_frames[0], g="15", crf="5")
    data = bytearray(path.read_bytes())
    start = int(place * len(data))
    data[start : start + 6000] = bytes(6000)
    path.write_bytes(data)
    (every, _), (some, is_whole) = read(path), read(path, lambda number: number % 3 == 0)
    assert not is_whole
    assert [each[1:3] for each in some] == [each[1:3] for each in every if each.number % 3 == 0]
