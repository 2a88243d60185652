"""From labelled images to a model: sampling, augmentation, mining and calibration."""

from detector.detection.model_file import load_model, save_model
from detector.training.recipe import Recipe
from detector.training.scenes import Data, gather
from detector.training.trainer import adapt, train

__all__ = ["Data", "Recipe", "adapt", "gather", "load_model", "save_model", "train"]
