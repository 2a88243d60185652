"""From an image to feature maps. Knows nothing of learners."""

from detector.features.channels import Channels
from detector.features.hog import Hog
from detector.features.window import WindowFeatures

FEATURES: dict[str, type[Channels] | type[Hog]] = {"channels": Channels, "hog": Hog}

__all__ = ["FEATURES", "Channels", "Hog", "WindowFeatures"]
