"""PyAV reads what was written."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from detector import Detector
from detector.blurring import blur

SECRET = "+51.4381-000.9448"
UNEVEN_TIMES = [0, 0.04, 0.1, 0.5, 0.533, 1.7]


def blurred(source, options):
    summary = blur(source, options)
    assert not summary.problems
    return summary.files[0].path


def pictures(path):
    with av.open(path) as file:
        return [frame.to_ndarray(format="bgr24") for frame in file.decode(video=0)]


def flashes(count=12, lit=6):
    return [np.full((48, 64, 3), 220 * (number == lit), np.uint8) for number in range(count)]


def flash_times(path):
    with av.open(path) as file:
        return [frame.time for frame in file.decode(video=0) if frame.to_ndarray(format="gray").mean() > 170]


def sample_rate(path):
    with av.open(path) as file:
        return file.streams.audio[0].codec_context.rate


def loud_times(path):
    loud = []
    with av.open(path) as file:
        for frame in file.decode(audio=0):
            [plain] = av.AudioResampler("fltp", "stereo").resample(frame)
            loud += [frame.time + place / frame.rate for place in np.flatnonzero(plain.to_ndarray()[0] > 0.3)]
    return loud


def beep_times(path):
    loud = loud_times(path)
    return [time for time, before in zip(loud, [-1, *loud], strict=False) if time - before > 0.2]


def lag(path):
    [beep], [flash] = beep_times(path), flash_times(path)
    return beep - flash


def sound_packets(path):
    with av.open(path) as file:
        return [bytes(packet) for packet in file.demux(audio=0) if packet.size]


def test_everyone_is_hidden_from_the_first_frame_to_the_last(tmp_path, film, street, is_grey, solid):
    written, detect = pictures(blurred(film(tmp_path / "a.mp4", street), solid())), Detector.load()
    for before, after in zip(street, written, strict=True):
        people = detect(before).xyxy.clip(0).astype(int)
        assert len(people) >= 2
        assert all(is_grey(after[y1 : y1 + (y2 - y1) // 6, x1:x2]) for x1, y1, x2, y2 in people)
        assert (cv2.absdiff(before, after).max(axis=2) < 24).mean() > 0.4


def test_someone_who_starts_behind_a_sign_is_hidden(tmp_path, film, sample_clip, is_grey, solid):
    images = [image[96:304, 320:512] for image in pictures(sample_clip)[:30]]
    written = pictures(blurred(film(tmp_path / "a.mp4", images), solid()))
    assert all(is_grey(image[84:100, 96:112]) for image in written[:10])  # model-labelled: his head


def test_a_high_threshold_still_carries_covers_past_a_track(tmp_path, film, street, heads, is_grey, solid):
    images = [*[np.zeros_like(street[0])] * 4, *[street[0]] * 8]
    first = pictures(blurred(film(tmp_path / "a.mp4", images), solid(threshold=0.6)))[0]
    assert all(is_grey(first[head]) for head in heads)


@pytest.mark.parametrize("place", [0, 3, 6])
def test_a_shot_of_one_frame_is_hidden(tmp_path, film, street, heads, is_grey, solid, place):
    images = [street[0] if number == place else np.zeros_like(street[0]) for number in range(7)]
    written = pictures(blurred(film(tmp_path / "a.mp4", images), solid()))
    assert len(written) == 7 and all(is_grey(written[place][head]) for head in heads)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_each_frame_keeps_its_time(tmp_path, film, solid, name):
    with av.open(blurred(film(tmp_path / name, flashes(6), UNEVEN_TIMES), solid())) as file:
        assert [frame.time for frame in file.decode()] == pytest.approx(UNEVEN_TIMES, abs=1e-4)


def test_rotation_and_pixel_shape_are_kept(tmp_path, film, street, heads, is_grey, solid):
    def prepare(file, video):
        video.set_display_rotation(90)
        video.codec_context.sample_aspect_ratio = Fraction(1, 2)
        return ()

    narrow = np.rot90(cv2.resize(street[0], (96, 208), interpolation=cv2.INTER_AREA), -1)
    with av.open(blurred(film(tmp_path / "a.mp4", [narrow] * 2, prepare=prepare), solid())) as file:
        frame = next(file.decode())
        assert (frame.width, frame.height, frame.rotation) == (96, 208, 0)
        assert file.streams.video[0].sample_aspect_ratio == 2
    assert all(is_grey(frame.to_ndarray(format="bgr24").repeat(2, axis=1)[head]) for head in heads)


def test_hdr_is_still_marked_as_such(tmp_path, film, solid):
    def prepare(file, video):
        video.codec_context.color_primaries, video.codec_context.color_trc = 9, 18
        return ()

    source = film(tmp_path / "a.mov", flashes(), pixels="yuv420p10le", prepare=prepare)
    with av.open(blurred(source, solid())) as file:
        frame = next(file.decode())
        assert (frame.color_primaries, frame.color_trc) == (9, 18)


@pytest.mark.parametrize(
    ("name", "sound", "written"),
    [
        ("a.mp4", "aac", "aac"),
        ("a.mov", "pcm_s16le", "pcm_s16le"),
        ("a.mkv", "libopus", "opus"),
        ("a.mkv", "flac", "flac"),
        ("a.mkv", "vorbis", "aac"),
        ("a.ts", "aac", "aac"),
        ("a.ts", "ac3", "ac3"),
        ("a.mov", "pcm_mulaw", "aac"),
    ],
)
@pytest.mark.parametrize(("picture_start", "sound_start"), [(0, 0), (0.4, 0), (0, 0.3), (20.2, 20)])
def test_the_sound_stays_in_step(tmp_path, film, solid, name, sound, written, picture_start, sound_start):
    times, span = [picture_start + number / 10 for number in range(12)], (sound_start, sound_start + 1.5)
    source = film(tmp_path / name, flashes(), times, sound=sound, span=span, beep=times[6])
    path = blurred(source, solid())
    assert lag(path) == pytest.approx(lag(source), abs=0.002) and abs(lag(path)) < 0.03
    length = max(times[-1] + 0.1, span[1]) - min(times[0], span[0])
    with av.open(path) as file:
        assert file.streams.audio[0].codec_context.name == written
        assert file.duration / 1e6 == pytest.approx(length, abs=0.11)
    if sound in (written, "libopus") and name != "a.ts":  # whose AAC has headers
        assert b"".join(sound_packets(path)) == b"".join(sound_packets(source))


@pytest.mark.parametrize(
    ("name", "codec", "sound", "hertz"),
    [
        ("a.avi", "mpeg4", "libmp3lame", 44_100),
        ("a.avi", "mpeg4", "libmp3lame", 8000),
        ("a.avi", "mpeg4", "pcm_s16le", 22_050),
        ("a.avi", "mpeg4", "adpcm_ima_wav", 8000),
        ("a.asf", "wmv2", "libmp3lame", 44_100),
        ("a.flv", "libx264", "aac", 44_100),
        ("a.vob", "mpeg2video", "mp2", 48_000),
    ],
)
def test_the_sound_of_older_formats(tmp_path, film, solid, name, codec, sound, hertz):
    source = film(tmp_path / name, flashes(), codec=codec, sound=sound, hertz=hertz)
    path = blurred(source, solid())
    assert lag(path) == pytest.approx(lag(source), abs=0.005)
    assert len(loud_times(path)) / sample_rate(path) == pytest.approx(
        len(loud_times(source)) / hertz, rel=0.1
    )


def test_the_sound_follows_a_clock_that_starts_again(tmp_path, film, solid):
    parts = [film(tmp_path / f"{end}.ts", flashes(), sound="mp2", span=(0, end)) for end in (0.8, 1.4, 1.2)]
    (source := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    path = blurred(source, solid())
    assert np.diff(flash_times(path)) == pytest.approx([1.2, 1.2])
    assert beep_times(path) == pytest.approx(flash_times(path), abs=0.005)


def test_sound_that_was_trimmed_off_is_not_passed_on(tmp_path, film, solid):
    def loudest(path):
        with av.open(path, options={"ignore_editlist": "1"}) as file:
            return max(frame.to_ndarray().max() for frame in file.decode(audio=0))

    source = film(tmp_path / "a.mp4", flashes(), sound="aac", span=(-0.8, 1.2), beep=-0.5)
    assert loudest(source) > 0.5 and loudest(blurred(source, solid())) < 0.01


def test_every_sound_track_is_kept(tmp_path, film, solid):
    def prepare(file, video):
        return [packet_of(file.add_stream("pcm_s16le", 8000, layout="mono"), b"\1\2" * 8000)]

    with av.open(
        blurred(film(tmp_path / "a.mkv", flashes(), sound="vorbis", prepare=prepare), solid())
    ) as file:
        assert [stream.codec_context.name for stream in file.streams.audio] == ["aac", "pcm_s16le"]
        assert b"".join(map(bytes, file.demux(audio=1))) == b"\1\2" * 8000


def test_mute(tmp_path, film, solid):
    with av.open(blurred(film(tmp_path / "a.mp4", flashes(), sound="aac"), solid(mute=True))) as file:
        assert [stream.type for stream in file.streams] == ["video"]


def packet_of(stream, data):
    packet = av.Packet(data)
    packet.stream, packet.time_base, packet.pts, packet.dts, packet.duration = stream, Fraction(1), 0, 0, 1
    return packet


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_only_picture_and_sound_are_kept(tmp_path, film, street, solid, name):
    photo = cv2.imencode(".jpg", street[0])[1].tobytes()

    def prepare(file, video):
        file.metadata.update(location=SECRET + "/", title=SECRET, creation_time="2026-05-04T03:02:01Z")
        for stream in file.streams:
            stream.metadata.update(title=SECRET, handler_name=SECRET, language="fra")
        if name == "a.ts":
            return [packet_of(file.add_data_stream("klv"), SECRET.encode())]
        chapter = {"id": 1, "start": 0, "end": 1, "time_base": Fraction(1), "metadata": {"title": SECRET}}
        file.set_chapters([chapter])
        rear = file.add_mux_stream("mjpeg", 1, width=192, height=208)
        subtitles = file.add_mux_stream("mov_text" if name == "a.mp4" else "subrip")
        packets = [packet_of(rear, photo), packet_of(subtitles, b"\0\x11" + SECRET.encode())]
        if name == "a.mkv":
            file.add_attachment("cover.jpg", "image/jpeg", photo)
            return packets
        cover = file.add_mux_stream("mjpeg", 1, width=192, height=208)
        cover.disposition = av.stream.Disposition.attached_pic
        return [*packets, packet_of(cover, photo)]

    source = film(tmp_path / name, flashes(), sound="aac", prepare=prepare)
    assert SECRET.encode() in source.read_bytes()
    [written] = blur(source, solid()).files
    data = written.path.read_bytes()
    assert SECRET.encode() not in data and photo[700:720] not in data and tmp_path.name.encode() not in data
    with av.open(written.path) as file:
        assert [stream.type for stream in file.streams] == ["video", "audio"] and not file.chapters()
        assert file.metadata.keys() <= {"major_brand", "minor_version", "compatible_brands", "encoder"}
        assert file.streams.audio[0].language == "fra"
    left_out = {"data"} if name == "a.ts" else {"further video", "subtitles", "cover art"}
    assert written.frames == 12 and set(written.left_out) >= left_out


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("a.mov", "png", "rgba"), ("a.webm", "libvpx-vp9", "yuva420p")]
)
def test_what_was_made_transparent_does_not_come_back(tmp_path, film, street, solid, name, codec, pixels):
    image = cv2.cvtColor(street[0], cv2.COLOR_BGR2BGRA)
    image[:, :48, 3] = 0
    [written] = pictures(blurred(film(tmp_path / name, [image], codec=codec, pixels=pixels), solid()))
    assert written[:, :32].min() > 240 and written[:, 56:].mean() < 200


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_frames_that_damage_has_smeared_are_hidden_whole(tmp_path, film, street, is_grey, solid, name):
    source = film(tmp_path / name, street * 2, sound="aac", span=(0, 2.4), beep=2)
    with av.open(source) as file:
        packet = [packet for packet in file.demux(video=0) if packet.is_keyframe][2]  # of frame 8
    data, start = bytearray(source.read_bytes()), packet.pos + packet.size // 2
    data[start : start + 1000] = bytes(1000)
    source.write_bytes(data)
    summary = blur(source, solid())
    assert "damaged" in summary.problems[0]
    are_hidden = [is_grey(image) for image in pictures(summary.files[0].path)]
    assert len(are_hidden) == 24 and all(are_hidden[8:12]) and not any(are_hidden[:5] + are_hidden[15:])
    assert len(beep_times(summary.files[0].path)) == 1


def test_a_half_decoded_last_picture_is_hidden_whole(tmp_path, street, is_grey, solid):
    with av.open(source := tmp_path / "a.avi", "w") as file:
        stream = file.add_stream("mjpeg", 10, width=192, height=208, pix_fmt="yuvj420p")
        for image in street:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
    with av.open(source) as file:
        packet = list(file.demux(video=0))[8]
    source.write_bytes(source.read_bytes()[: packet.pos + packet.size // 2])
    are_hidden = [is_grey(image) for image in pictures(blur(source, solid()).files[0].path)]
    assert len(are_hidden) == 9 and are_hidden[-1] and not any(are_hidden[:5])


def test_a_file_that_is_cut_short_gives_its_frames_hidden(tmp_path, film, street, is_grey, heads, solid):
    source = film(tmp_path / "a.mkv", [street[0]] * 24, sound="aac", span=(0, 2.4))
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    summary = blur(source, solid())
    written = pictures(summary.files[0].path)
    assert "cut short" in summary.problems[0] and len(written) == len(pictures(source)) > 4
    assert all(is_grey(image[head]) for image in written for head in heads)
