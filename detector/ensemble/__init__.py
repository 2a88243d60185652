"""The learners, as scikit-learn estimators. They know nothing of images."""

from detector.ensemble.adaboost import AdaBoostClassifier
from detector.ensemble.base import TreeClassifier

__all__ = ["LEARNERS", "AdaBoostClassifier"]

LEARNERS: dict[str, type[TreeClassifier]] = {"adaboost": AdaBoostClassifier}
