"""Writing without losing anything: a folder for each run, and files that are whole or absent."""

import itertools
import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from detector.errors import InputError
from detector.io.files import RUN_MARKER, is_hidden


class WouldOverwrite(InputError):
    """A file is not as a run left it, or would write it. Its one argument is the file's path."""

    def __str__(self) -> str:
        return f"the run would write over the changes to {self.args[0]}; move that file away, and `resume`"


def new_run_folder(out: Path | None, kind: str, writes: Sequence[str] = ("*",)) -> Path:
    """The folder for a run's results: `out`, or else a new `runs/KIND-N`.

    `out` may exist, as long as nothing in it matches `writes`, the glob patterns of what the run will write.
    """
    folder = _numbered_folder(Path("runs"), kind) if out is None else _as_path(out, "folder")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give `out` a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in writes:
        for taken in folder.glob(pattern):
            if not is_hidden(taken.name):
                raise InputError(f"{folder} already holds {taken.name}; give `out` a new folder")
    if not any(folder.iterdir()):
        (folder / RUN_MARKER).touch()
    return folder


def model_path(out: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Path:
    """Where a new model will go, checked before the long part: `out`, or a new file under models/."""
    numbered = (Path("models", f"model-{number}.npz") for number in itertools.count(1))
    path = next(path for path in numbered if not path.exists()) if out is None else _as_path(out, "file name")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give `out` a file name, such as {path / 'model.npz'}")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; give `out` another name, or add `overwrite=True`")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}); give `out` another place") from None
    return path


def _as_path(out: str | os.PathLike[str], kind: str) -> Path:
    if Path(out) == Path("-"):
        raise InputError(f"results go to files, and never to standard output; give `out` a {kind}")
    return Path(out)


def last_run_folder(kind: str) -> Path | None:
    number = _last_number(Path("runs"), kind)
    return Path("runs", f"{kind}-{number}") if number else None


def _last_number(parent: Path, kind: str) -> int:
    endings = [path.name.removeprefix(f"{kind}-") for path in parent.glob(f"{kind}-*")]
    return max((int(ending) for ending in endings if ending.isdecimal()), default=0)


def _numbered_folder(parent: Path, kind: str) -> Path:
    parent.mkdir(exist_ok=True)
    for number in itertools.count(_last_number(parent, kind) + 1):
        with suppress(FileExistsError):  # another run took it first
            (parent / f"{kind}-{number}").mkdir()
            break
    return parent / f"{kind}-{number}"


def unused_stem(wanted: str, taken: set[str], exists: Callable[[str], bool] = lambda _: False) -> str:
    """A name that is not `taken`, in any letter case, and of which no file `exists`. It is then taken."""
    stems = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    stem = next(stem for stem in stems if not (stem.casefold() in taken or exists(stem)))
    taken.add(stem.casefold())
    return stem


def drawing_path(folder: Path, stem: str, is_video: bool) -> Path:
    return folder / f"{stem}{'.mp4' if is_video else '.jpg'}"


@contextmanager
def written_atomically(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_once(path: Path, content: bytes) -> None:
    """Write a file whole. One that is there already must have this content."""
    if not os.path.lexists(path):
        with written_atomically(path) as file:
            file.write(content)
    elif not path.is_file() or path.read_bytes() != content:
        raise WouldOverwrite(path)


class GrowingFile:
    """A text file that always holds its head, whole appended pieces, and its tail.

    A piece that a full disk or Ctrl-C cuts off is taken back. If the file is there already, the pieces must
    repeat what it holds before they add to it.
    """

    def __init__(self, path: Path, head: str = "", tail: str = "") -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._file = path.open("r+b" if path.exists() else "x+b", buffering=0)
        self._tail, self._end, size = tail.encode(), 0, self._file.seek(0, os.SEEK_END)
        self._file.seek(max(size - len(self._tail), 0))
        self._held = size - len(self._tail) * (self._file.read() == self._tail)
        self.append(head)

    def append(self, text: str) -> None:
        piece = text.encode(errors="backslashreplace")  # a file's name need not be valid Unicode
        end = self._end
        if end < self._held:
            self._file.seek(end)
            if not piece.startswith(self._file.read(min(len(piece), self._held - end))):
                raise WouldOverwrite(self.path)
        try:
            if end + len(piece) >= self._held:
                self._write_at(end, piece + self._tail)
            self._end = end + len(piece)
        except BaseException as error:
            self._file.truncate(max(end, self._held) + len(self._tail))
            self._write_at(max(end, self._held), self._tail)
            if isinstance(error, OSError):
                error.filename = str(self.path)
            raise

    def _write_at(self, position: int, data: bytes) -> None:
        self._file.seek(position)
        while data:
            data = data[self._file.write(data) :]

    def close(self) -> None:
        self._file.close()
