"""What a cross-validation compares, and on which features."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from detector.ensemble import LEARNERS, SemiSupervisedForestClassifier
from detector.ensemble.stumps import StumpBooster
from detector.ensemble.weighted_forest import LEAF_WEIGHTS
from detector.errors import InputError
from detector.features import FEATURES, Hog, WindowFeatures

BASELINE = "linear-svm"
DEFAULT_LEARNERS = ("adaboost", "boundary-adaboost", "random-forest", "weighted-random-forest")
SEMI_SUPERVISED = "semi-supervised-forest"
ALL_LEARNERS = LEARNERS | {SEMI_SUPERVISED: SemiSupervisedForestClassifier}


def learners_named(
    words: Iterable[str], has_unlabelled: bool = False, every: Iterable[str] = ALL_LEARNERS
) -> tuple[str, ...]:
    """The learners that `words` name. A word may be a list with commas, or "all"; none gives the default."""
    names = tuple(" ".join(words).lower().replace(",", " ").split())
    if "all" in names:
        return tuple(every)
    return names or DEFAULT_LEARNERS + (SEMI_SUPERVISED,) * has_unlabelled


@dataclass(frozen=True)
class Settings:
    """The options of `detector cv`. With the crops, they fix every figure but the times."""

    learners: tuple[str, ...] = DEFAULT_LEARNERS
    rounds: int = 100
    trees: int = 200
    folds: int = 10
    features: str = "hog"
    grid: tuple[int, int] | None = None
    noise: float = 0.0
    labelled: float = 1.0
    band: float | str = "fuzzy"
    leaf_weights: str = "training"
    seed: int = 0

    def __post_init__(self) -> None:
        self._check_learners()
        for setting, known in (("features", FEATURES), ("leaf_weights", LEAF_WEIGHTS)):
            if (value := getattr(self, setting)) not in known:
                raise InputError(f"`{setting}` is one of {', '.join(known)}, not {value!r}")
        if not 0 <= self.noise < 0.5:
            raise InputError(f"`noise` is a share from 0 to under 0.5, such as 0.2, not {self.noise:g}")
        if not 0 < self.labelled <= 1:
            raise InputError(
                f"`labelled` is a share above 0 and up to 1, such as 0.02, not {self.labelled:g}"
            )
        if self.band not in ("fuzzy", "grid") and (isinstance(self.band, str) or not 0 <= self.band < 1e30):
            raise InputError(f"`band` is fuzzy, grid, or a width of 0 or more, not {self.band!r}")
        if self.grid and self.features != "hog":
            raise InputError("`grid` sets the cells of the HOG; leave it out, or set `features` to hog")
        self.extractor()  # which checks the grid

    def _check_learners(self) -> None:
        for name in self.learners:
            if name not in ALL_LEARNERS and name != BASELINE:
                raise InputError(f"unknown learner {name!r}; choose from {', '.join(ALL_LEARNERS)}")

    def extractor(self) -> WindowFeatures:
        return Hog(self.grid) if self.grid else FEATURES[self.features]()

    def estimators(self) -> dict[str, BaseEstimator]:
        """The chosen learners by name, then the baseline."""
        estimators = {}
        for name in (name for name in ALL_LEARNERS if name in self.learners):
            learner = ALL_LEARNERS[name]()
            options = {
                "n_estimators": self.rounds if isinstance(learner, StumpBooster) else self.trees,
                "random_state": self.seed,
                "band": self.band,
                "leaf_weights": self.leaf_weights,
            }
            estimators[name] = learner.set_params(
                **{key: options[key] for key in options.keys() & learner.get_params()}
            )
        # C is fixed, not tuned. The primal solver draws no random numbers, which threads would share.
        return {**estimators, BASELINE: make_pipeline(StandardScaler(), LinearSVC(C=0.01, dual=False))}

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def as_options(self) -> list[str]:
        """The command-line options that give these settings."""
        options = {"learner": ",".join(self.learners)} | {
            name.replace("_", "-"): "x".join(map(str, value)) if name == "grid" else str(value)
            for name, value in self.as_dict().items()
            if name != "learners" and value is not None
        }
        return [word for name, value in options.items() for word in (f"--{name}", value)]
