"""What a SOURCE argument means: an image, a video, a folder, a glob, a camera's number or a stream's URL."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from detector.errors import InputError
from detector.io.files import RUN_MARKER, find_files, is_hidden, natural_key
from detector.io.frames import MEDIA_SUFFIXES, Frame
from detector.io.images import IMAGE_SUFFIXES, read_geometry, read_still
from detector.io.live import Responses, camera_frames, newest_frames, open_camera
from detector.io.urls import escaped, is_url, is_web, public_name, url_suffix
lazy from detector.io.video import Video
lazy from detector.io.web import Client

# A guess that serves only the encoder's choice of bit rate: live frames carry their own times.
_LIVE_RATE = Fraction(25)


class Source(NamedTuple):
    """One image, video, camera or stream. `stem` is a relative path for naming its outputs."""

    kind: Literal["file", "camera", "url"]
    location: str
    stem: str

    @property
    def name(self) -> str:
        """What results and messages call it. A URL loses its password."""
        if self.kind == "url":
            return public_name(self.location)
        return f"camera {self.location}" if self.kind == "camera" else self.location

    @property
    def is_still(self) -> bool:
        """As far as its name tells."""
        return self.kind == "file" and Path(self.location).suffix.lower() in IMAGE_SUFFIXES


@dataclass(frozen=True)
class Footage:
    """An open source. `rate` is in frames a second, and None for a still; `count` is None if unknown.

    `extra_pictures` are a still's further pages or frames, which are not among `frames`.
    """

    frames: Iterable[Frame]
    rate: Fraction | None = None
    count: int | None = None
    is_live: bool = False
    extra_pictures: int = 0


def find_sources(
    arguments: Sequence[str | os.PathLike], passed_over: list[Path] | None = None
) -> tuple[list[Source], list[str]]:
    """The sources in order, each file once, and a line for each argument that gave none.

    `passed_over` gains the other files of the folders and globs, but not hidden ones or earlier runs'.
    """
    sources: dict[str, Source] = {}
    problems: list[str] = []
    others: list[Path] = []
    for argument in arguments:
        try:
            for source in _expand(os.fspath(argument), problems, others):
                sources.setdefault(os.path.normpath(source.location), source)
        except InputError as error:
            problems.append(str(error))
    if passed_over is not None:
        unique = {os.path.normpath(file): file for file in others}
        passed_over += [file for key, file in unique.items() if key not in sources]
    return list(sources.values()), problems


def _expand(argument: str, problems: list[str], others: list[Path]) -> list[Source]:
    if is_url(argument):
        return [Source("url", argument, "stream")]
    path = Path(os.path.expanduser(argument))  # noqa: PTH111 (Path's own raises for a name like ~$a.jpg)
    if argument and os.path.lexists(path):
        if not path.is_dir():  # a file that is named is tried, whatever its suffix
            return [_file_source(path, path.parent)]
        sources = list(_media(path, path, problems, others))
        if not sources:
            raise InputError(f"{argument}: no images or videos in this folder")
        return sources
    if re.fullmatch(r"[0-9]{1,4}", argument):
        return [Source("camera", argument, f"camera-{argument}")]
    root = next((folder for folder in path.parents if not glob.has_magic(str(folder))), Path())
    if glob.has_magic(argument) and path.suffix.lower() in MEDIA_SUFFIXES:  # *.jpg means a camera's .JPG too
        path = path.with_suffix(re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", path.suffix.lower()))
    matches = map(Path, sorted(glob.iglob(str(path), recursive=True), key=natural_key))  # noqa: PTH207
    sources = [
        source
        for match in matches
        if not _is_passed_over(match, root)
        for source in _media(match, root, problems, others)
    ]
    if not sources:
        reason = "no image or video matches" if glob.has_magic(argument) else "no such file or folder"
        raise InputError(f"{argument}: {reason}")
    return sources


def _is_passed_over(match: Path, root: Path) -> bool:
    steps = [match, *match.parents][: len(match.parts) - len(root.parts)]
    return any(is_hidden(step.name) or os.path.lexists(step / RUN_MARKER) for step in steps)


def _media(path: Path, root: Path, problems: list[str], others: list[Path]) -> Iterator[Source]:
    for file in find_files(path, None, problems) if path.is_dir() else [path]:
        if file.suffix.lower() in MEDIA_SUFFIXES:
            yield _file_source(file, root)
        else:
            others.append(file)


def _file_source(file: Path, root: Path) -> Source:
    steps = file.relative_to(root).with_suffix("").parts
    return Source("file", str(file), "/".join(step for step in steps if step != ".."))


def _suffix(location: Path | str) -> str:
    return location.suffix.lower() if isinstance(location, Path) else url_suffix(location)


def _is_still(location: Path | str) -> bool:
    suffix = _suffix(location)
    if suffix in MEDIA_SUFFIXES or isinstance(location, str):
        return suffix in IMAGE_SUFFIXES
    try:
        return bool(read_geometry(location))
    except InputError:
        return False


def _still(location: Path | str, name: str, insecure: bool) -> Footage | None:
    """None if the URL turns out to be a stream's."""
    file = location if isinstance(location, Path) else Client(name, insecure).download(escaped(location))
    if file is None:
        return None
    image, extra_pictures = read_still(file, name)
    return Footage([Frame(image, 0, 0.0, name)], extra_pictures=extra_pictures)


@contextmanager
def opened(
    source: Source,
    every: int = 1,
    patience: float = 30,
    base: Path = Path(),
    insecure: bool = False,
    step: float = 0,
) -> Iterator[Footage]:
    """One in `every` of the source's frames. A live one is tried again for `patience` seconds if it drops.

    A relative path is taken from `base`. With `insecure`, a server's certificate is not checked.
    `step` is as in `Video.frames`.
    """
    if source.kind == "camera":
        # macOS asks for permission at the first opening, and can do so only on the main thread.
        camera = open_camera(int(source.location))
        again = partial(camera_frames, partial(open_camera, int(source.location)))
        with closing(
            newest_frames(source.name, camera_frames(lambda: camera), again, every, patience)
        ) as frames:
            yield Footage(frames, _LIVE_RATE, is_live=True)
        return
    location = base / source.location if source.kind == "file" else source.location
    if _is_still(location) and (still := _still(location, source.name, insecure)):
        yield still
        return
    video = Video(location, source.name, insecure)
    if video.is_live:  # the receiving thread owns each connection, and closes it
        received = Responses().frames
        again = partial(received, partial(Video, location, source.name, insecure))
        with closing(newest_frames(source.name, received(lambda: video), again, every, patience)) as frames:
            yield Footage(frames, _LIVE_RATE, is_live=True)
        return
    with video:
        count = video.frame_count and -(-video.frame_count // every)
        wanted = None if every == 1 else lambda number: number % every == 0
        footage = Footage(video.frames(wanted, step), video.rate / every, count)
        # An image whose address does not say so. FFmpeg reads neither its EXIF data nor a HEIC's tiles.
        is_web_file = isinstance(location, str) and is_web(location)
        if video.is_still and is_web_file and _suffix(location) not in MEDIA_SUFFIXES:
            footage = _still(location, source.name, insecure) or footage
        yield footage
