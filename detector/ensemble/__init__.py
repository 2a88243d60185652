"""The learners, as scikit-learn estimators. They know nothing of images."""

from detector.ensemble.adaboost import AdaBoostClassifier
from detector.ensemble.base import TreeClassifier
from detector.ensemble.boundary import BoundaryAdaBoostClassifier
from detector.ensemble.forest import RandomForestClassifier
from detector.ensemble.real_adaboost import RealAdaBoostClassifier
from detector.ensemble.weighted_forest import WeightedRandomForestClassifier

__all__ = [
    "LEARNERS",
    "AdaBoostClassifier",
    "BoundaryAdaBoostClassifier",
    "RandomForestClassifier",
    "RealAdaBoostClassifier",
    "WeightedRandomForestClassifier",
]

LEARNERS: dict[str, type[TreeClassifier]] = {
    "adaboost": AdaBoostClassifier,
    "boundary-adaboost": BoundaryAdaBoostClassifier,
    "random-forest": RandomForestClassifier,
    "weighted-random-forest": WeightedRandomForestClassifier,
}
