"""The learners, as scikit-learn estimators. They know nothing of images."""

from detector.ensemble.adaboost import AdaBoostClassifier
from detector.ensemble.base import TreeClassifier
from detector.ensemble.boundary import BoundaryAdaBoostClassifier
from detector.ensemble.ferns import RandomFernsClassifier
from detector.ensemble.forest import ExtraTreesClassifier, RandomForestClassifier
from detector.ensemble.online import OnlineForestClassifier
from detector.ensemble.real_adaboost import RealAdaBoostClassifier
from detector.ensemble.weighted_forest import WeightedRandomForestClassifier

__all__ = [
    "LEARNERS",
    "AdaBoostClassifier",
    "BoundaryAdaBoostClassifier",
    "ExtraTreesClassifier",
    "OnlineForestClassifier",
    "RandomFernsClassifier",
    "RandomForestClassifier",
    "RealAdaBoostClassifier",
    "WeightedRandomForestClassifier",
]

LEARNERS: dict[str, type[TreeClassifier]] = {
    "adaboost": AdaBoostClassifier,
    "boundary-adaboost": BoundaryAdaBoostClassifier,
    "random-forest": RandomForestClassifier,
    "weighted-random-forest": WeightedRandomForestClassifier,
    "extra-trees": ExtraTreesClassifier,
    "random-ferns": RandomFernsClassifier,
    "online-forest": OnlineForestClassifier,
}
