"""A run's record of all that it has found, from which an interrupted run's files are written again."""

import json
import os
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from detector.errors import InputError
from detector.io.outputs import drawing_path
from detector.io.results import Result

JOURNAL = ".detector-journal"
DRAWS = "choice of --draw or --no-draw"  # a key of the settings, worded for the message that it differs


class Journal:
    """JSON lines: the plan, each frame's result, and a line for each source that is done.

    `settings` are what the results depend on, and `stems` name each source's outputs. `done` gives each
    finished source's problem, if it had one.
    """

    def __init__(self, folder: Path, resume: bool) -> None:
        self.path = folder / JOURNAL
        self.settings: dict[str, Any] = {}
        self.stems: dict[str, str] = {}
        self.done: dict[str, str | None] = {}
        self.unfinished: dict[str, list[Result]] = {}
        self._length = 0
        for entry in self._entries() if resume else ():
            if isinstance(entry, Result):
                self.unfinished.setdefault(entry.source, []).append(entry)
            elif "done" in entry:
                self.done[entry["done"]] = entry["problem"]
                self.unfinished.pop(entry["done"], None)
            else:
                self.settings = entry["settings"]
                self.stems |= entry["stems"]

    def drawings(self) -> set[Path]:
        """Where the run has put, or may put, its drawings. The paths are resolved."""
        stems = self.stems.values() if self.settings.get(DRAWS) else ()
        folder = self.path.parent.resolve()
        return {drawing_path(folder, stem, is_video) for stem in stems for is_video in (False, True)}

    def open(self, settings: dict[str, Any], new_stems: dict[str, str]) -> None:
        self._file = self.path.open("ab", buffering=0)
        self._file.truncate(self._length)
        self._append({"settings": settings, "stems": new_stems})

    def close(self) -> None:
        self._file.close()
        os.utime(self.path)

    def earlier_results(self) -> Iterator[Result]:
        """The journal stays newer than the files written from it, so that a later edit of those shows."""
        for entry in self._entries():
            if isinstance(entry, Result):
                yield entry
                os.utime(self.path)

    def add(self, result: Result) -> None:
        self._append({field.name: getattr(result, field.name) for field in fields(result)})

    def finish(self, source: str, problem: str | None) -> None:
        self._append({"done": source, "problem": problem})

    def _append(self, entry: dict[str, Any]) -> None:
        line = json.dumps(entry, default=lambda array: array.tolist()).encode() + b"\n"
        while line:
            line = line[self._file.write(line) :]

    def _entries(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            for line in file:
                if not line.endswith(b"\n"):  # cut off by a crash or a full disk
                    return
                try:
                    entry = json.loads(line)
                except ValueError:
                    raise InputError(f"{self.path} is damaged; start again, with a new --out") from None
                self._length = file.tell()
                if "xyxy" in entry:
                    arrays = {
                        "xyxy": np.reshape(entry["xyxy"], (-1, 4)),
                        "confidence": np.array(entry["confidence"]),
                    }
                    entry = Result(**entry | arrays)
                yield entry
