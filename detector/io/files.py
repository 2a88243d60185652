"""Finding files in users' folders."""

import os
import re
from collections.abc import Container, Iterator
from pathlib import Path

from detector.errors import InputError

# A hidden file that marks a folder of our results, so that a later search doesn't take them for input.
RUN_MARKER = ".detector-run"


def natural_key(name: str | Path) -> tuple[list[str | int], str]:
    """Sorts frame2 before frame10, in any letter case."""
    pieces = re.split(r"([0-9]+)", str(name).casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(name)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def find_files(folder: Path, suffixes: Container[str]) -> Iterator[Path]:
    """The files at any depth with one of these lower-case suffixes, in natural order.

    Hidden files and earlier runs are passed over. Links are followed, to each folder once.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    seen = set()

    def walk(folder: Path) -> Iterator[Path]:
        seen.add(folder.resolve())
        with os.scandir(folder) as entries:
            names = sorted((entry.name for entry in entries if not is_hidden(entry.name)), key=natural_key)
        for name in names:
            path = folder / name
            if not path.is_dir():
                if path.suffix.lower() in suffixes:
                    yield path
            elif path.resolve() not in seen and not (path / RUN_MARKER).exists():
                yield from walk(path)

    return walk(folder)
