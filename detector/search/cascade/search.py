"""The parts of the cascade, in their order."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from detector.boxes import centres, clipped, heights, widths
from detector.features import FEATURES, Learned
from detector.features.exposure import well_exposed
from detector.features.octaves import Octaves, build_octaves
from detector.planes import Searchable
from detector.search import masks
from detector.search.cascade.rescoring import merge
from detector.search.cascade.scan import Scan
from detector.search.cascade.second_person import with_second_people
from detector.search.cascade.stage import Stage
from detector.search.checks import check_searchable, named_arrays
from detector.search.dense.windows import network_arrays
from detector.search.suppression import suppress, vote
from detector.trees.flat import Trees

VERSION, LEARNED_VERSION = 1, 3  # of the model format
_WINDOW_IOU, _WINDOW_SHARE = 0.4, 0.65
_VOTE_IOU, _FITTED_IOU, _FITTED_SHARE = 0.55, 0.5, 0.8  # for boxes that a head has fitted


@dataclass(frozen=True, eq=False)
class CascadeSearch:
    """A `Search`. docs/model-format.md lists the keys of its file, some of which are older names."""

    scan: Scan
    stages: tuple[Stage, ...] = ()
    rescorer: Trees | None = None  # adds to the score of each box after the stages, from those around it
    second_person_head: Stage | None = None  # looks in each person's box for another

    def find(
        self,
        image: Searchable,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        check_searchable(image, min_height, self.scan.features.person_height)
        octaves = build_octaves(well_exposed(image), threads)
        boxes, scores = self.propose(octaves, min_height, max_height, mask, threads)
        if self.stages:
            boxes, scores = merge(boxes, scores, self.rescorer)
        elif self.scan.head is not None:
            boxes, scores = vote(boxes, scores, _VOTE_IOU)
            kept = suppress(boxes, scores, _FITTED_IOU, _FITTED_SHARE)
            boxes, scores = boxes[kept], scores[kept]
        else:  # a bare scan's windows lie all around a person, and its scores may be any learner's
            kept = suppress(boxes, scores, _WINDOW_IOU, _WINDOW_SHARE)
            boxes, scores = boxes[kept], scores[kept]
        if self.second_person_head is not None:
            boxes, scores = with_second_people(self.second_person_head, octaves, boxes, scores, threads)
        boxes = clipped(boxes, *octaves.size)
        wanted = np.minimum(widths(boxes), heights(boxes)) >= 1
        if mask is not None:
            wanted &= masks.near(mask, centres(boxes))
        return boxes[wanted], scores[wanted]

    def propose(
        self,
        octaves: Octaves,
        min_height: float,
        max_height: float = math.inf,
        mask: np.ndarray | None = None,
        threads: int = 1,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Boxes and scores after the last stage, still several to a person."""
        boxes, scores = self.scan(octaves, min_height, max_height, mask, threads)
        for stage in self.stages:
            boxes, scores = stage(octaves, boxes, scores, threads)
        return boxes, scores

    def summary(self) -> dict[str, str]:
        def trees_of(stage: Stage) -> str:
            return f"{len(stage.scorer.roots)} trees score boxes, {len(stage.regressor.roots)} adjust them"

        parts = {"scan": f"{len(self.scan.trees.roots)} trees on {self._features_name} features"}
        parts |= {f"stage {number}": trees_of(stage) for number, stage in enumerate(self.stages, 1)}
        if self.rescorer is not None:
            parts["rescorer"] = f"{len(self.rescorer.roots)} trees"
        if self.second_person_head is not None:
            parts["second-person head"] = trees_of(self.second_person_head)
        return parts

    def settings(self) -> dict[str, Any]:
        features: Any = self.scan.features
        if isinstance(features, Learned):
            version, scan = (
                LEARNED_VERSION,
                {"layers": [layer.wiring.settings() for layer in features.network.layers]},
            )
        else:
            version, scan = VERSION, asdict(features)
        return {
            "version": version,
            "scan": {
                "features": self._features_name,
                **scan,
                "scales_per_octave": self.scan.scales_per_octave,
            },
            "stages": [stage.settings() for stage in self.stages],
            "judge": self.rescorer is not None,
            "seeker": self.second_person_head and self.second_person_head.settings(),
        }

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"scan.floors": self.scan.rejection_thresholds} | named_arrays("scan.trees", self.scan.trees)
        if isinstance(self.scan.features, Learned) and self.scan.head is not None:
            arrays |= network_arrays(self.scan.features.network.layers, self.scan.head)
        for number, stage in enumerate(self.stages):
            arrays |= stage.arrays(f"stage{number}")
        if self.second_person_head is not None:
            arrays |= self.second_person_head.arrays("seeker")
        return arrays if self.rescorer is None else arrays | named_arrays("judge", self.rescorer)

    @property
    def _features_name(self) -> str:
        return next(name for name, kind in FEATURES.items() if isinstance(self.scan.features, kind))
