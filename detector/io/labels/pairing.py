"""Finding the image that a label means, though folders move and names lose their letter case."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from detector.errors import InputError
from detector.io.images import IMAGE_SUFFIXES
from detector.io.video import VIDEO_SUFFIXES

_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def _parts(name: str | Path) -> list[str]:
    """The folders, the stem and the suffix, which may be empty."""
    *folders, last = unicodedata.normalize("NFC", str(name)).casefold().replace("\\", "/").split("/")
    stem, dot, suffix = last.rpartition(".")
    return [*folders, stem, suffix] if dot + suffix in _SUFFIXES else [*folders, last, ""]


def _common_start(a: Iterable[str], b: Iterable[str]) -> int:
    return len(os.path.commonprefix([list(a), list(b)]))


class FileIndex:
    """Images and videos, by name."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_stem = defaultdict(list)
        for file in files:
            parts = _parts(file.absolute())
            self._by_stem[parts[-2]].append((file, parts))

    def find(self, names: list[str], label_file: Path) -> tuple[Path, tuple[int, ...]] | None:
        """The file that the first known name means, and how sure that is, as a tuple to compare.

        Among files of one stem, the best shares most folders with the name, then lies nearest to the label
        file, then has the suffix of any of the names.
        """
        label_parts = _parts(label_file.absolute())
        named = [_parts(name) for name in names]
        for position, wanted in enumerate(named):
            ranked = [
                (
                    (
                        -position,
                        _common_start(wanted[-2::-1], parts[-2::-1]),
                        _common_start(label_parts[:-2], parts[:-2]),
                        any(parts[-2:] == other[-2:] for other in named),
                        len(set(label_parts[:-2]) & set(parts[:-2])),
                        file.name == Path(names[position]).name,
                    ),
                    file,
                )
                for file, parts in self._by_stem.get(wanted[-2], [])
            ]
            if ranked:
                *others, (rank, file) = sorted(ranked)
                if others and others[-1][0] == rank:
                    raise InputError(
                        f"{label_file}: {names[position]} could be {others[-1][1]} or {file}; rename one"
                    )
                return file, rank
        return None
