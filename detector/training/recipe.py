"""The trainer's settings. The defaults made the shipped model."""

from dataclasses import dataclass, replace

from detector.features.octaves import BLUE, RED
from detector.features.patches import Patches, View, random_filters

OWN_LEARNER = "real-adaboost"
MIN_HEIGHT = 50  # of the people that training searches for


@dataclass(frozen=True)
class ScanRecipe:
    trees: tuple[int, ...] = (32, 128, 256, 1024)  # after each round of mining
    images: int = 2000  # searched in each round
    positives: int = 9000  # added in each round, roughly
    negatives: int = 24_000  # added in each round, at most
    negative_iou: float = 0.45
    learning_rate: float = 0.45
    n_tests: int = 2048
    scales_per_octave: int = 4
    keep: float = 0.97  # share of held-back people that the cascade lets through


@dataclass(frozen=True)
class StageRecipe:
    name: str
    patches: Patches
    max_iou: float
    carry: float
    keep: float
    images: int  # searched, at most
    per_image: int  # negatives, at most
    rows: int
    trees: int
    learning_rate: float
    mover_rows: int
    mover_trees: int
    mover_learning_rate: float
    depth: int = 4
    mover_depth: int = 5
    n_tests: int = 256
    positive_iou: float = 0.65
    negative_iou: float = 0.45


PRUNE = StageRecipe(
    "prune",
    Patches(18, 8, (View(60, colour=True, filters=random_filters(48, 0)),)),
    max_iou=0.5,
    carry=0.5,
    keep=0.985,
    images=7000,
    per_image=24,
    rows=150_000,
    trees=1024,
    learning_rate=0.15,
    mover_rows=40_000,
    mover_trees=128,
    mover_learning_rate=0.2,
)
DECIDE = StageRecipe(
    "decide",
    Patches(
        24,
        12,
        (
            View(76, colour=True, filters=random_filters(48, 1)),
            View(76, plane=RED),
            View(76, plane=BLUE),
            View(140, centre=0.25, colour=True, filters=random_filters(48, 2)),
            View(140, centre=0.75, filters=random_filters(48, 3)),
            View(38, colour=True, filters=random_filters(48, 4)),
        ),
    ),
    max_iou=0.7,
    carry=0.25,
    keep=0.998,
    images=20_000,
    per_image=12,
    rows=240_000,
    trees=5120,
    learning_rate=0.09,
    mover_rows=40_000,
    mover_trees=256,
    mover_learning_rate=0.15,
)
ADAPT = replace(
    DECIDE,
    name="adapt",
    carry=1.0,
    keep=1,
    images=2500,
    per_image=16,
    rows=60_000,
    trees=1024,
    mover_trees=128,
)


@dataclass(frozen=True)
class Recipe:
    scan: ScanRecipe = ScanRecipe()
    # The other learners try every feature, or grow deep trees, so they get less of everything.
    other_learners_scan: ScanRecipe = ScanRecipe((25, 50, 200), images=400, positives=4000, negatives=10_000)
    stages: tuple[StageRecipe, ...] = (PRUNE, DECIDE)
    adapting: StageRecipe = ADAPT
