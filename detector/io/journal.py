"""A run's record of all that it has found, from which an interrupted run is finished."""

import bisect
import json
import sys
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from detector.errors import InputError
from detector.io.outputs import drawing_path

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

JOURNAL = ".detector-journal"


class Entry(NamedTuple):
    """One frame's line."""

    source: str
    is_video: bool
    number: int
    time: float
    size: tuple[int, int]  # width, height
    xyxy: list[list[float]]
    confidence: list[float]
    id: list[int] | None


class Entries(Mapping[int, Entry]):
    """One source's entries by frame number. They stay on disk, since a day's would fill the memory."""

    def __init__(self, path: Path) -> None:
        self._path, self._numbers, self._offsets = path, array("q"), array("q")

    def note(self, number: int, offset: int) -> None:
        self._numbers.append(number)
        self._offsets.append(offset)

    def __contains__(self, number: Any) -> bool:
        place = bisect.bisect_left(self._numbers, number)
        return place < len(self) and self._numbers[place] == number

    def __getitem__(self, number: int) -> Entry:
        if number not in self:
            raise KeyError(number)
        with self._path.open("rb") as file:
            file.seek(self._offsets[bisect.bisect_left(self._numbers, number)])
            return _entry(json.loads(file.readline()))

    def __iter__(self) -> Iterator[int]:
        return iter(self._numbers)

    def __len__(self) -> int:
        return len(self._numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # a cluster's worker may not see the file


class Journal:
    """What the journal in a folder says. It is JSON lines: the plan, each frame, and each source's end.

    `settings` are what the results depend on, and `stems` name each source's outputs. `done` says how each
    finished source ended. `digests` are those of the result files, if the run lived to close them.
    """

    def __init__(self, folder: Path, resume: bool = True) -> None:
        self._path = folder / JOURNAL
        self.settings: dict[str, Any] = {}
        self.stems: dict[str, str] = {}
        self.done: dict[str, dict[str, Any]] = {}
        self.unfinished: dict[str, Entries] = {}
        self.digests: dict[str, str] = {}
        for offset, line in self._lines():
            self.digests = line.get("digests", {})
            if "xyxy" in line:
                self.unfinished.setdefault(line["source"], Entries(self._path)).note(line["number"], offset)
            elif "done" in line:
                source = line.pop("done")
                self.done[source] = line
                self.unfinished.pop(source, None)
            elif "settings" in line:
                self.settings = line["settings"]
                self.stems |= line["stems"]

    def drawings(self) -> set[Path]:
        """Where the run has put, or may put, its drawings. The paths are resolved."""
        stems = self.stems.values() if self.settings.get("draw", True) else ()
        folder = self._path.parent.resolve()
        return {drawing_path(folder, stem, is_video) for stem in stems for is_video in (False, True)}

    def frames(self) -> Iterator[Entry]:
        return (_entry(line) for _, line in self._lines() if "xyxy" in line)

    def _lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each with its offset in the file."""
        with self._path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n"):  # or else it was cut off, by a crash or a full disk
                    try:
                        yield file.tell() - len(line), json.loads(line)
                    except ValueError:
                        raise InputError(f"{self._path} is damaged; start again, with a new `out`") from None


def _entry(line: dict[str, Any]) -> Entry:
    return Entry._make(map(line.get, Entry._fields))


class JournalWriter:
    """Adds to a folder's journal, and holds its lock until it is closed or the process ends."""

    def __init__(self, folder: Path, keep: bool) -> None:
        self._file = (folder / JOURNAL).open("a+b", buffering=0)
        if not _lock(self._file):
            self._file.close()
            raise InputError(f"another run is still writing to {folder}; let it end, or give a new `out`")
        if not keep:
            self._file.truncate(0)

    def start(self, settings: dict[str, Any], new_stems: dict[str, str]) -> None:
        self._drop_any_cut_line()
        self._append({"settings": settings, "stems": new_stems})

    def add(self, entry: Entry) -> None:
        self._append(entry._asdict())

    def finish(self, source: str, outcome: dict[str, Any]) -> None:
        self._append({"done": source, **outcome})

    def seal(self, digests: dict[str, str]) -> None:
        self._drop_any_cut_line()
        self._append({"digests": digests})

    def close(self) -> None:
        self._file.close()

    def _append(self, content: dict[str, Any]) -> None:
        line = json.dumps(content).encode() + b"\n"
        while line:
            line = line[self._file.write(line) :]

    def _drop_any_cut_line(self) -> None:
        end, newline = self._file.seek(0, 2), -1
        while end and newline < 0:
            start = self._file.seek(max(end - 2**16, 0))
            newline, end = self._file.read(end - start).rfind(b"\n"), start
        self._file.truncate(end + newline + 1)


def _lock(file: BinaryIO) -> bool:
    """False if it is taken. Some network file systems have no locks, and there the run goes on without."""
    try:
        if sys.platform == "win32":
            file.seek(2**40)  # far past the end, since Windows keeps readers out of a locked byte
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError | PermissionError)
    return True
