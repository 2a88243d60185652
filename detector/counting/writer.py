"""A run's counts, written as its frames come."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from detector.counting.counter import sightings
from detector.counting.marking import Tracked
from detector.counting.results import EVENTS, REPORT, SUMMARY, Record, Results, scene_picture
from detector.counting.shapes import Shape
from detector.counting.tally import Scene
from detector.detection.pipeline import Observation
from detector.detection.sinks.result_files import Writer
from detector.io.outputs import written_atomically

_REFRESH_SECONDS = 60  # of the summary and the report, during a run
_SOON_SECONDS = 1  # cameras that start together share one refresh


class CountsWriter(Writer):
    """`on_event` gets each event that no earlier run has given. `counts` gains the summary at the end."""

    names = (EVENTS, SUMMARY, REPORT)

    def __init__(
        self,
        folder: Path,
        shapes: Sequence[Shape],
        on_event: Callable[[Record], object] | None,
        counts: dict[str, Any],
    ) -> None:
        super().__init__(folder)
        self._folder, self._on_event, self._counts = folder, on_event, counts
        self._results = Results(folder, folder, shapes)
        self._fresh: set[str] = set()  # the sources that have come past the journal's frames
        self._unsent: deque[Record] = deque()  # kept past Ctrl-C, as a resumed run would not give them
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        self.files += [folder / name for name in self.names]
        self.callback(self._results.close)
        self.callback(self._conclude)

    def write(self, observation: Observation, stem: str) -> None:
        frame, people, started = observation.frame, observation.people, None
        if isinstance(observation, Tracked):
            self._fresh.add(stem)
            started = observation.started
            if observation.scene:
                with written_atomically(scene_picture(self._folder, stem)) as file:
                    file.write(observation.scene)
        if stem not in self._results.open:
            self._results.begin(Scene(frame.source, stem, observation.size, started))
            if started is not None:  # it cannot be resumed, so a recount must find it in the summary
                self._next_refresh = min(self._next_refresh, time.monotonic() + _SOON_SECONDS)
        assert people.id is not None
        seen = sightings(people.id, people.xyxy, observation.size) if people else []
        self._announce(stem, self._results.update(stem, frame.number, frame.time, seen))
        if stem in self._fresh and time.monotonic() > self._next_refresh:
            self._results.publish()
            self._next_refresh = time.monotonic() + _REFRESH_SECONDS

    def note_fault(self, stem: str) -> None:
        self._results.open[stem].scene.is_whole = False

    def finish(self, stem: str) -> None:
        self._announce(stem, self._results.finish(stem))

    def _announce(self, stem: str, records: list[Record]) -> None:
        if self._on_event and stem in self._fresh:
            self._unsent += records
            self._send()

    def _send(self) -> None:
        while self._on_event and self._unsent:
            try:
                self._on_event(self._unsent.popleft())
            except BrokenPipeError:  # the reader has had enough, as `head` does
                self._on_event = None
                raise KeyboardInterrupt from None

    def _conclude(self) -> None:
        """A file's open visits get no last events, since a resumed run goes on with them."""
        with suppress(KeyboardInterrupt):
            self._send()
        for stem, tally in list(self._results.open.items()):
            if tally.scene.started is not None:
                with suppress(KeyboardInterrupt):  # Ctrl-C has ended the reader of a pipe too
                    self.finish(stem)
        self._counts |= self._results.publish()
