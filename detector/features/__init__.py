"""From an image to feature maps. Knows nothing of learners."""

from detector.features.channels import Channels
from detector.features.hog import Hog
from detector.features.learned_windows import Learned
from detector.features.window import WindowFeatures

FEATURES: dict[str, type[WindowFeatures]] = {"channels": Channels, "hog": Hog, "learned": Learned}

__all__ = ["FEATURES", "Channels", "Hog", "Learned", "WindowFeatures"]
