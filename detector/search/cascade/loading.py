"""The cascade in a model file of format 1."""

from typing import Any

import numpy as np

from detector.features import Channels, Hog, WindowFeatures
from detector.features.filters import CHANNELS, GROUP, Filters, Layer
from detector.features.patches import Patches, View
from detector.search.cascade.rescoring import N_CONTEXT_FEATURES
from detector.search.cascade.scan import Scan
from detector.search.cascade.search import CascadeSearch
from detector.search.cascade.stage import DELTA_UNITS, Stage
from detector.search.checks import LARGEST, checked_array, checked_number, checked_trees, require
from detector.search.dense.windows import Head
from detector.trees.flat import Trees

MAX_STAGES = 16
MAX_VIEWS = 16
WIDTHS = range(GROUP, 257, GROUP)  # filters in a layer
LIMITS = frozendict(scales_per_octave=(1, 32), carry=(0, 4), max_iou=(0, 1))


def load_cascade(
    settings: dict[str, Any],
    arrays: dict[str, np.ndarray],
    features: WindowFeatures | None = None,
    head: Head | None = None,
) -> CascadeSearch:
    """Format 3 differs only in its scan's `features` and `head`."""
    require(len(settings["stages"]) <= MAX_STAGES, "settings")
    return CascadeSearch(
        _scan(settings["scan"], arrays, features or _features(settings["scan"]), head),
        tuple(load_stage(stage, arrays, f"stage{number}") for number, stage in enumerate(settings["stages"])),
        checked_trees(arrays, "judge", N_CONTEXT_FEATURES, outputs=1) if settings.get("judge") else None,
        load_stage(settings["seeker"], arrays, "seeker") if settings.get("seeker") else None,
    )


def _features(settings: dict[str, Any]) -> WindowFeatures:
    if settings["features"] == "channels":
        return Channels()
    require(settings["features"] == "hog", "features")
    rows, columns = settings["grid"]
    return Hog((int(rows), int(columns)))


def _scan(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], features: WindowFeatures, head: Head | None
) -> Scan:
    trees = checked_trees(arrays, "scan.trees", features.n_features, outputs=1)
    rejection_thresholds = _rejection_thresholds(arrays, "scan.floors", trees)
    return Scan(
        features,
        trees,
        rejection_thresholds,
        checked_number(settings, "scales_per_octave", *LIMITS["scales_per_octave"], int),
        head,
    )


def load_stage(settings: dict[str, Any], arrays: dict[str, np.ndarray], name: str) -> Stage:
    require(1 <= len(settings["views"]) <= MAX_VIEWS, "views")
    views = tuple(map(_view, settings["views"]))
    patches = Patches(views, tuple(_filters(arrays, f"{name}.view{number}") for number in range(len(views))))
    scorer = checked_trees(arrays, f"{name}.scorer", patches.n_features, outputs=1)
    return Stage(
        patches,
        scorer,
        _rejection_thresholds(arrays, f"{name}.floors", scorer),
        checked_trees(arrays, f"{name}.mover", patches.n_features, outputs=len(DELTA_UNITS)),
        *(checked_number(settings, key, *LIMITS[key]) for key in ("carry", "max_iou")),
    )


def _view(settings: dict[str, Any]) -> View:
    """A view checks its own ranges."""
    kinds = {"rows": int, "columns": int, "person_height": float, "centre": float}
    return View(*(checked_number(settings, key, -LARGEST, LARGEST, kind) for key, kind in kinds.items()))


def _filters(arrays: dict[str, np.ndarray], name: str) -> Filters:
    first = _layer(arrays, f"{name}.first", CHANNELS)
    return first, _layer(arrays, f"{name}.second", len(first.biases))


def _layer(arrays: dict[str, np.ndarray], name: str, inputs: int) -> Layer:
    groups = len(arrays[f"{name}.weights"])
    require(groups * GROUP in WIDTHS, f"{name}.weights")
    return Layer(
        checked_array(arrays, f"{name}.weights", np.int8, (groups, 3, 3, inputs // 4, GROUP, 4)),
        checked_array(arrays, f"{name}.biases", np.int32, (groups * GROUP,)),
    )


def _rejection_thresholds(arrays: dict[str, np.ndarray], name: str, trees: Trees) -> np.ndarray:
    rejection_thresholds = checked_array(arrays, name, np.float32, trees.roots.shape)
    require((rejection_thresholds < np.inf).all(), name)
    return rejection_thresholds
