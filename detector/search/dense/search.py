"""The parts of the dense search, in their order."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detector.boxes import centres, heights
from detector.features.exposure import well_exposed
from detector.features.learned import CELL, NO_FLAGS, Maps, Network, Views, flags_at
from detector.features.octaves import Octaves, build_octaves
from detector.kernels.scratch import scratch
from detector.planes import Searchable
from detector.search import masks
from detector.search.cascade.stage import Stage
from detector.search.checks import check_searchable, named_arrays
from detector.search.dense.candidates import N_OWN_FEATURES, Candidates, candidates
from detector.search.dense.gate import Gate, open_cells
from detector.search.dense.look import Look
from detector.search.dense.rescorer import Rescorer
from detector.search.dense.views import octave_views
from detector.search.dense.windows import Head, Windows, network_arrays, slide

_HEIGHT_SLACK = 1.25  # an octave shows people of many heights; boxes this far over `max_height` are dropped


@dataclass(frozen=True, eq=False)
class DenseSearch:
    """A `Search`. docs/model-format.md lists the keys of its file."""

    network: Network
    head: Head
    read: tuple[int, ...]  # the numbers of the maps whose values the trees see
    shown_height: float  # pixels of someone of `min_height`, in the first octave
    least_log_odds: float  # of a window that has a vote
    rescorers: tuple[Rescorer, ...] = ()
    gate: Gate | None = None

    @property
    def looks(self) -> list[Look | Stage]:
        return [rescorer.look for rescorer in self.rescorers if rescorer.look]

    @property
    def version(self) -> int:
        """Of its file's format. Only 2 can hold a cascade's stage as a look, and only 4 a gate."""
        return 2 if any(isinstance(look, Stage) for look in self.looks) else 4

    @property
    def map_columns(self) -> range:
        """Those of the trees' features that come from the maps."""
        return range(
            N_OWN_FEATURES, N_OWN_FEATURES + sum(self.network.channels[number] for number in self.read)
        )

    def with_looks(self, **settings: Any) -> DenseSearch:
        """With other `settings` for each rescorer that takes a second look."""
        rescorers = (replace(each, **settings) if each.look else each for each in self.rescorers)
        return replace(self, rescorers=tuple(rescorers))

    def find(
        self,
        image: Searchable,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        check_searchable(image, min_height, self.shown_height)
        octaves = build_octaves(well_exposed(image), threads)
        found = self.propose(octaves, min_height, max_height, mask, threads)
        boxes, scores = self.decided(octaves, found, max_height, threads)
        wanted = slice(None) if mask is None else masks.near(mask, centres(boxes))
        return boxes[wanted], scores[wanted]

    def propose(
        self,
        octaves: Octaves,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> Candidates:
        """The candidates in or near the mask, before any trees."""
        batches = []
        for views in self.views(octaves.size, min_height, max_height, mask):
            maps = self.network.maps(views, scratch)
            batches.append(self.windows(maps, views, octaves.size, ~self.fill(maps, octaves, views, threads)))
        return candidates(batches)

    def fill(
        self, maps: list[Maps], octaves: Octaves, views: Views, threads: int, due: np.ndarray = NO_FLAGS
    ) -> np.ndarray:
        """As the network does. Returns flags for the cells of the last maps that the gate lets be made."""
        network, gate = self.network, self.gate
        network.fill(maps, octaves, views, threads, due, slice(gate and gate.layer + 1))
        if gate is None:
            return due
        (source, _, _, _, plus, *_), levels = network.layers[gate.layer].wiring, network.halvings
        is_open = open_cells(gate, self.least_log_odds, maps[source], maps[plus or 0])
        is_open = flags_at(is_open, maps[source].grids, levels[source], maps[-1], levels[-1])
        if len(due):
            is_open &= due
        network.fill(maps, octaves, views, threads, is_open, slice(gate.layer + 1, None))
        return is_open

    def views(
        self, size: tuple[int, ...], min_height: float, max_height: float, mask: np.ndarray | None
    ) -> list[Views]:
        whole = np.array([0, 0, *size])
        wanted = whole if mask is None else masks.extent(mask, whole)
        if wanted is None:
            return []
        scale, reach = min_height / self.shown_height, CELL * self.network.reach
        return octave_views(size, scale, max_height, tuple(wanted.tolist()), reach)

    def windows(
        self, maps: list[Maps], views: Views, size: tuple[int, int], skipped: np.ndarray = NO_FLAGS
    ) -> Windows:
        return slide(
            maps, self.network.halvings, self.head, self.read, views, self.least_log_odds, size, skipped
        )

    def decided(
        self, octaves: Octaves, found: Candidates, max_height: float, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        boxes, scores, _ = self.rescored(octaves, found, threads)
        wanted = heights(boxes) <= _HEIGHT_SLACK * max_height
        return boxes[wanted], scores[wanted]

    def rescored(self, octaves: Octaves, found: Candidates, threads: int = 1) -> Candidates:
        for rescorer in self.rescorers:
            if len(found.boxes):
                found = rescorer(octaves, found, threads)
        return found

    def summary(self) -> dict[str, str]:
        weights = sum(layer.weights.size for layer in self.network.layers)
        parts = {"feature maps": f"{len(self.network.layers)} layers, {weights:,} weights"}
        for number, rescorer in enumerate(self.rescorers, 1):
            text = f"{len(rescorer.scorer.roots)} trees score boxes"
            if isinstance(rescorer.look, Look):
                text += f" after a second look by {len(rescorer.look.chain.layers)} more layers"
            elif rescorer.look is not None:
                text += f" after a second look by {len(rescorer.look.scorer.roots)} more"
            if rescorer.regressor is not None:
                text += f", {len(rescorer.regressor.roots)} adjust them"
            parts[f"rescorer {number}"] = text
        return parts

    def settings(self) -> dict[str, Any]:
        return {
            "version": self.version,
            "layers": [layer.wiring.settings() for layer in self.network.layers],
            "read": list(self.read),
            "shown_height": self.shown_height,
            "least_log_odds": self.least_log_odds,
            "rescorers": [
                {
                    "low": rescorer.band[0],
                    "high": rescorer.band[1],
                    "regressor": rescorer.regressor is not None,
                    "look": rescorer.look and rescorer.look.settings(),
                }
                for rescorer in self.rescorers
            ],
        }

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = network_arrays(self.network.layers, self.head)
        if self.gate is not None:
            arrays |= {"gate.weights": self.gate.weights, "gate.factors": self.gate.factors}
        for number, rescorer in enumerate(self.rescorers):
            arrays |= named_arrays(f"rescorer{number}.scorer", rescorer.scorer)
            if rescorer.regressor is not None:
                arrays |= named_arrays(f"rescorer{number}.regressor", rescorer.regressor)
            if rescorer.look is not None:
                arrays |= rescorer.look.arrays(f"rescorer{number}.look")
        return arrays
