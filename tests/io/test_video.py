from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from detector.errors import InputError
from detector.io.movie import MovieWriter
from detector.io.video import Video

UNEVEN_TIMES = [0, 0.04, 0.1, 0.5, 0.533, 1.7]


def record(path, images, codec="libx264", rate=10, times=None, rotation=0, sound=0, **options):
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, rate)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = {"mjpeg": "yuvj420p", "ffv1": "bgr0"}.get(codec, "yuv420p")
        stream.codec_context.bit_rate = 1_000_000
        if rotation:
            stream.set_display_rotation(rotation)
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        audio = file.add_stream("aac", 8000, layout="mono") if sound else None
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24")
            frame.pts = round(1000 * times[number]) if times else number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux(audio.encode(silence) + audio.encode())
    return path


def read(path):
    with Video(path) as video:
        return list(video.frames())


def alike(a, b):
    return a.shape == b.shape and np.abs(a.astype(int) - b).mean() < 7


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("12:30 é.mp4", "libx264"),
        ("a.MOV", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mjpeg"),
        ("a.mkv", "ffv1"),
        ("a.h264", "libx264"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_frames_and_times_at_a_fractional_rate(tmp_path, clip_images, name, codec):
    rate = Fraction(30000, 1001)
    frames = read(record(tmp_path / name, clip_images, codec, rate))
    assert [frame.number for frame in frames] == list(range(20))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(20) / float(rate), abs=1e-3)
    assert alike(frames[0].image, clip_images[0])
    likest = [np.argmin([cv2.norm(frame.image, image) for image in clip_images]) for frame in frames]
    assert likest == list(range(20))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phone_video_is_turned_upright_as_opencv_turns_it(tmp_path, scene, turns):
    path = record(tmp_path / "a.mp4", [np.rot90(scene, -turns)] * 3, rotation=90 * turns)
    assert alike(read(path)[0].image, scene)
    assert alike(cv2.VideoCapture(path).read()[1], scene)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_uneven_times_survive_reading_and_writing(tmp_path, clip_images, name):
    frames = read(record(tmp_path / name, clip_images[:6], times=[t + 3 for t in UNEVEN_TIMES]))
    with MovieWriter(tmp_path / "out.mp4", Fraction(1, 10**9)) as movie:
        for frame in frames:
            movie.write(frame.image, frame.time)
    with av.open(tmp_path / "out.mp4") as file:
        assert (file.streams.video[0].codec_context.name, file.streams.video[0].codec_context.pix_fmt) == (
            "h264",
            "yuv420p",
        )
        assert [frame.time for frame in file.decode()] == pytest.approx(UNEVEN_TIMES)


def test_odd_and_changing_sizes_are_written(tmp_path, scene):
    with MovieWriter(tmp_path / "out.mp4", Fraction(10)) as movie:
        movie.write(scene[:119, :159], 0)
        movie.write(cv2.resize(scene, (320, 240)), 0.1)
    assert [alike(frame.image, scene) for frame in read(tmp_path / "out.mp4")] == [True, True]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.avi", "mjpeg", {}), ("a.mkv", "ffv1", {}), ("a.mp4", "libx264", {"movflags": "faststart"})],
)
def test_a_file_cut_short_gives_its_frames_and_says_so(tmp_path, clip_images, name, codec, options):
    path = record(tmp_path / name, clip_images, codec, **options)
    path.write_bytes(path.read_bytes()[: int(0.7 * path.stat().st_size)])
    frames = []
    with pytest.raises(InputError, match="cut short"), Video(path) as video:
        frames.extend(video.frames())
    assert 5 < len(frames) < 20 and alike(frames[5].image, clip_images[5])


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_sound_that_outlasts_the_picture_is_no_damage(tmp_path, clip_images, name):
    assert len(read(record(tmp_path / name, clip_images, sound=5))) == 20


@pytest.mark.parametrize("name", ["a.mp4", "notes.txt"])
def test_a_file_that_is_no_video(tmp_path, name):
    (tmp_path / name).write_text("Some notes.\n" * 500)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_a_title_in_latin_1_is_no_obstacle(sample_clip, tmp_path):
    original = sample_clip.read_bytes()
    assert b"VideoHandler" in original
    (tmp_path / "a.mp4").write_bytes(original.replace(b"VideoHandler", "Vidéo légère".encode("latin-1")))
    with Video(tmp_path / "a.mp4") as video:
        assert next(video.frames()).image.shape == (576, 768, 3)
