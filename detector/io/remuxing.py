"""Joining a new picture to the sound of the video that it was made from, and to nothing else of it."""

import heapq
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
from av.container import InputContainer

from detector.io.sound import Clock, Track

_UNSPECIFIED = 2  # primaries or transfer curve, in H.273
_BT709_LIKE = frozenset({0, 1, _UNSPECIFIED})


def remux(
    picture: Path, source: Path, clocks: Sequence[Clock], target: Path, mute: bool = False
) -> list[str]:
    """Write an MP4 of MovieWriter's `picture`, whose frames have the times that `clocks` give in `source`.

    It returns the kinds of the source's streams that were left out.
    """
    with av.open(source.absolute()) as original:
        # Without a decoder, or a single packet, a stream has no rate.
        sounds = [each for each in original.streams.audio if each.codec_context and each.codec_context.rate]
        kept = [] if mute else sounds
        try:
            _write(picture, source, original, kept, clocks, target, may_copy=True)
        except av.FFmpegError:  # MP4 takes some codecs only at certain rates or in named channels
            _write(picture, source, original, kept, clocks, target, may_copy=False)
        wanted = [original.streams.best("video"), *(original.streams.audio if mute else sounds)]
        numbers = {stream.index for stream in wanted if stream}
        return [_kind(stream) for stream in original.streams if stream.index not in numbers]


def _write(
    picture: Path,
    source: Path,
    original: InputContainer,
    sounds: Sequence[av.AudioStream],
    clocks: Sequence[Clock],
    target: Path,
    may_copy: bool,
) -> None:
    # If the sound starts first, the picture waits for it. Before 0, it is only a decoder's run-up.
    starts = [
        max(float(each.start_time * each.time_base), 0) for each in sounds if each.start_time is not None
    ]
    delay = max(clocks[0].origin - min(starts, default=clocks[0].origin), 0)
    clocks = [Clock(since + delay, origin - delay) for since, origin in clocks]
    options = {"movflags": "faststart", "movie_timescale": "90000"}
    with av.open(picture.absolute()) as silent, av.open(target.absolute(), "w", "mp4", options) as movie:
        stream = movie.add_stream_from_template(silent.streams.video[0])
        stream.time_base = silent.streams.video[0].time_base
        tagger = av.BitStreamFilterContext(_colour_tags(original), silent.streams.video[0], stream)
        tracks = [Track(source, sound, movie, may_copy) for sound in sounds]

        def pictures() -> Iterator[av.Packet]:
            for untagged in silent.demux():
                for packet in tagger.filter(untagged if untagged.size else None):
                    assert packet.pts is not None
                    packet.pts = packet.dts = packet.pts + round(delay / float(untagged.time_base))
                    packet.time_base, packet.stream = untagged.time_base, stream
                    yield packet

        streams = pictures(), *(track.packets(clocks) for track in tracks)
        for packet in heapq.merge(*streams, key=lambda packet: float((packet.dts or 0) * packet.time_base)):
            movie.mux(packet)


def _colour_tags(original: InputContainer) -> str:
    """A bitstream filter. Pixels keep their primaries and curve, and HDR looks pale unless they are named."""
    video = original.streams.best("video")
    assert isinstance(video, av.VideoStream)
    primaries, curve = video.codec_context.color_primaries, video.codec_context.color_trc
    if {primaries, curve} <= _BT709_LIKE or max(primaries, curve) > 255:
        return "null"
    return f"h264_metadata=colour_primaries={primaries}:transfer_characteristics={curve}"


def _kind(stream: av.stream.Stream) -> str:
    if stream.disposition & av.stream.Disposition.attached_pic:
        return "cover art"
    names = {"video": "further video", "audio": "unreadable sound", "subtitle": "subtitles"}
    return names.get(stream.type, "data")
