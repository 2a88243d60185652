"""What a cross-validation of detectors compares, and how each is trained."""

import math
from dataclasses import dataclass, replace
from typing import Any

from detector.ensemble import LEARNERS
from detector.errors import InputError
from detector.evaluation.cv.settings import Settings
from detector.training.recipe import MIN_HEIGHT, Recipe, ScanRecipe
from detector.training.scan import is_boosted
from detector.training.trainer import check_choices

_FOR_CROPS = "noise", "labelled"
_MINED_SHARE, _LEAST_MINED = 0.5, 60  # of the training frames, searched in each round


@dataclass(frozen=True)
class FrameSettings(Settings):
    """The options of `detector cv` on frames. With the frames, they fix every figure but the times."""

    min_height: float = MIN_HEIGHT  # of the people who are searched for and counted
    gap: int | None = None  # frames beside a fold that its detectors never see; by default a tenth of it

    def __post_init__(self) -> None:
        for name in _FOR_CROPS:
            if getattr(self, name) != getattr(Settings, name):
                raise InputError(f"`{name}` is for crops, and these are frames; leave it out")
        super().__post_init__()
        if not 1 <= self.min_height < math.inf:
            raise InputError(f"`min_height` must be at least 1 pixel, not {self.min_height:g}")
        for name, least in (("folds", 2), ("rounds", 1), ("trees", 1), ("gap", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"`{name}` must be {least} or more, not {value}")

    def _check_learners(self) -> None:
        if not self.learners:
            raise InputError("`learners` names none")
        for name in self.learners:
            check_choices(name)

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in super().as_dict().items() if name not in _FOR_CROPS}

    def recipe(self, learner: str, n_frames: int) -> Recipe:
        """That of `detector train`, with these options, and with less mining in a small set."""
        usual, kind = Recipe(), LEARNERS.get(learner)
        size = self.rounds if is_boosted(learner) else self.trees

        def lighter(scan: ScanRecipe) -> ScanRecipe:
            images = min(max(round(_MINED_SHARE * n_frames), _LEAST_MINED), scan.images)
            return replace(scan, trees=(*(min(n, size) for n in scan.trees[:-1]), size), images=images)

        options = {"band": self.band, "leaf_weights": self.leaf_weights}
        taken = kind().get_params() if kind else {}
        scan = lighter(usual.other_learners_scan)
        return replace(
            usual,
            scan=scan,
            other_learners_scan=scan,
            learned_scan=lighter(usual.learned_scan),
            learned_forest_scan=lighter(usual.learned_forest_scan),
            learner_settings=frozendict({key: value for key, value in options.items() if key in taken}),
            hog_grid=self.grid or usual.hog_grid,
        )
