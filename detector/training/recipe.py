"""The trainer's settings. The defaults made the shipped models.

The fields are keys of a saved model's notes, so they have the file's names: `mover` is the box regressor,
`judge` a cascade's rescorer, and `seeker` the second-person head.
"""

from dataclasses import dataclass, replace
from typing import Any

from detector.errors import InputError
from detector.features.patches import View
from detector.search.cascade.loading import LIMITS, MAX_STAGES, MAX_VIEWS, WIDTHS
from detector.search.dense.loading import MAX_RESCORERS
from detector.search.dense.rescorer import EVERY_SCORE

OWN_LEARNER = "real-adaboost"
MIN_HEIGHT = 50  # of the people that training searches for


def _check_limits(recipe: object) -> None:
    """Now, rather than when the trained model's file is refused."""
    for name, (low, high) in LIMITS.items():
        if not low <= getattr(recipe, name, low) <= high:
            raise InputError(f"a recipe's {name} must be from {low} to {high}")


@dataclass(frozen=True)
class ScanRecipe:
    trees: tuple[int, ...] = (32, 128, 256, 1024)  # after each round of mining
    images: int = 5000  # searched in each round
    positives: int = 32_000  # added in each round, roughly
    negatives: int = 90_000  # added in each round, at most
    negative_iou: float = 0.45
    learning_rate: float = 0.45
    n_tests: int = 2048
    scales_per_octave: int = 3
    # These two set the rejection thresholds if stages follow,
    keep: float = 0.95  # the least share of held-back people that the cascade lets through
    false_boxes: float = 170  # a megapixel; more people are let through while there are fewer
    # and otherwise these: see `shortcut.budgeted_thresholds`.
    effort: float = 1e6
    deep_cost: float = 128  # the work of a deep tree, in shallow ones
    crops: int = 7500  # shown in each round, at most
    collages: int = 200  # searched in each round if there are no labelled frames, at most

    def __post_init__(self) -> None:
        _check_limits(self)


# Learned features need few examples, and give small trees and few windows.
LEARNED_SCAN = ScanRecipe(
    (25, 200),
    images=150,
    positives=2000,
    negatives=4000,
    scales_per_octave=1,
    deep_cost=10,
    crops=1500,
    collages=60,
)
# A forest gains nothing from more trees, and each of a person's many windows has to walk them all.
LEARNED_FOREST_SCAN = replace(LEARNED_SCAN, trees=(25, 100))


@dataclass(frozen=True)
class StageRecipe:
    name: str
    views: tuple[View, ...]
    widths: tuple[int, int]  # filters in each layer of a view
    rounds: int  # of collecting new rows, to learn the filters
    epochs: int  # passes over each round's rows
    max_iou: float
    carry: float
    keep: float
    images: int  # searched in each round, at most
    per_image: int  # negatives, at most
    rows: int
    trees: int
    learning_rate: float
    mover_rows: int
    mover_trees: int
    mover_learning_rate: float
    false_boxes: float = 0
    filter_rate: float = 0.025
    depth: int = 4
    mover_depth: int = 5
    n_tests: int = 128
    positive_iou: float = 0.65
    negative_iou: float = 0.45

    def __post_init__(self) -> None:
        _check_limits(self)
        if min(self.rounds, self.epochs) < 1:
            raise InputError("a stage's rounds and epochs must be at least 1")
        if not 1 <= len(self.views) <= MAX_VIEWS:
            raise InputError(f"a stage takes from 1 to {MAX_VIEWS} views")
        if len(self.widths) != 2 or not all(width in WIDTHS for width in self.widths):
            raise InputError(f"a stage's widths must be two multiples of {WIDTHS.step}, up to {WIDTHS[-1]}")


PRUNE = StageRecipe(
    "prune",
    (View(20, 8, 74),),
    widths=(64, 32),
    rounds=3,
    epochs=6,
    max_iou=0.66,
    carry=0.5,
    keep=0.98,
    false_boxes=21,
    images=14_000,
    per_image=24,
    rows=250_000,
    trees=512,
    learning_rate=0.2,
    mover_rows=80_000,
    mover_trees=64,
    mover_learning_rate=0.25,
)
DECIDE = StageRecipe(
    "decide",
    (View(24, 12, 76), View(20, 16, 220, centre=0.15), View(24, 12, 140, centre=0.75)),
    widths=(64, 64),
    rounds=4,
    epochs=7,
    max_iou=0.92,
    carry=0.25,
    keep=0.998,
    images=30_000,
    per_image=12,
    rows=320_000,
    trees=2048,
    learning_rate=0.09,
    mover_rows=80_000,
    mover_trees=128,
    mover_learning_rate=0.2,
)
ADAPT_PRUNE = replace(
    PRUNE,
    rounds=1,
    epochs=10,
    filter_rate=0.02,
    carry=0.2,
    keep=0.995,
    false_boxes=0,
    images=1000,
    rows=40_000,
    trees=256,
)
ADAPT = replace(
    DECIDE,
    name="adapt",
    rounds=1,
    epochs=4,
    filter_rate=0.015,
    max_iou=0.85,
    carry=0.4,
    keep=1,
    images=1100,
    per_image=16,
    rows=36_000,
    trees=256,
)
SEEKER = replace(
    ADAPT, name="seeker", epochs=2, carry=0, rows=30_000, trees=128, positive_iou=0.4, negative_iou=0.28
)


@dataclass(frozen=True)
class JudgeRecipe:
    images: int = 12_000  # searched, at most
    trees: int = 256
    depth: int = 4
    learning_rate: float = 0.15

    def __post_init__(self) -> None:
        if min(self.images, self.trees) < 1:
            raise InputError("the rescorer's images and trees must be at least 1")


@dataclass(frozen=True)
class RescorerRecipe:
    """For a model on learned features."""

    images: int = 12_000  # searched, at most
    trees: int = 128
    depth: int = 4
    learning_rate: float = 0.2
    n_tests: int = 32
    regressor_trees: int = 0
    reads_maps: bool = False
    look: bool = False  # it takes the any-pose model's second look
    band: tuple[float, float] = EVERY_SCORE  # the log-odds of the boxes that it works on

    def __post_init__(self) -> None:
        if min(self.images, self.trees, self.depth, self.n_tests) < 1:
            raise InputError("a rescorer's images, trees, depth and n_tests must be at least 1")
        if not EVERY_SCORE[0] <= self.band[0] <= self.band[1] <= EVERY_SCORE[1]:
            raise InputError(f"a rescorer's band must lie within {EVERY_SCORE}")


@dataclass(frozen=True)
class Recipe:
    scan: ScanRecipe = ScanRecipe()
    # The other learners try every feature, or grow deep trees, so they get less of everything.
    other_learners_scan: ScanRecipe = ScanRecipe(
        (25, 50, 200),
        images=400,
        positives=4000,
        negatives=10_000,
        keep=0.965,
        false_boxes=0,
        crops=2500,
        collages=100,
    )
    stages: tuple[StageRecipe, ...] = (PRUNE, DECIDE)
    judge: JudgeRecipe = JudgeRecipe()
    adapting: StageRecipe = ADAPT
    adapting_first_stage: StageRecipe = ADAPT_PRUNE
    adapting_keep: float = 0.99  # the share of a new camera's people that the scan must let through
    people_for_judge: int = 500  # in labelled frames; the stages know fewer too well to show their errors
    seeker: StageRecipe = SEEKER  # its IoUs are with the second person in a box
    # On learned features. The last rescorer follows these, and is all that adapting adds.
    rescorers: tuple[RescorerRecipe, ...] = (
        RescorerRecipe(trees=64, learning_rate=0.35),
        RescorerRecipe(look=True, band=(-2.25, 3.5)),
    )
    last_rescorer: RescorerRecipe = RescorerRecipe(1000, 128, reads_maps=True, regressor_trees=48)
    learner_settings: frozendict[str, Any] = frozendict()  # of a scan's estimator, such as its `band`
    hog_grid: tuple[int, int] = (3, 6)
    learned_scan: ScanRecipe = LEARNED_SCAN
    learned_forest_scan: ScanRecipe = LEARNED_FOREST_SCAN

    def __post_init__(self) -> None:
        if len(self.stages) > MAX_STAGES or len(self.rescorers) >= MAX_RESCORERS:
            raise InputError(
                f"a model has at most {MAX_STAGES} stages, or {MAX_RESCORERS - 1} rescorers before the last"
            )
