"""The model file: a `.npz` of plain arrays, with its settings as JSON. docs/model-format.md describes it.

Kernels check no bounds and users swap models, so nothing is loaded without a check.
"""

import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from detector.detection.merging import N_CIRCUMSTANCES
from detector.detection.model import Model
from detector.detection.scan import Scan
from detector.detection.stage import MOVE_UNITS, Stage
from detector.errors import InputError
from detector.features import FEATURES, Channels, Hog
from detector.features.filters import CHANNELS, GROUP, Filters, Layer
from detector.features.patches import Patches, View
from detector.io.outputs import written_atomically
from detector.trees.flat import Trees

FORMAT, VERSION = "detector model", 1
SHIPPED = Path(__file__).parents[1] / "weights" / "pedestrians.npz"
MAX_BYTES = 2**30  # unpacked
MAX_STAGES = 16
MAX_VIEWS = 16
WIDTHS = range(GROUP, 257, GROUP)  # filters in a layer
LIMITS = {"scales_per_octave": (1, 32), "carry": (0, 4), "max_iou": (0, 1)}
_LARGEST = 1e6  # of any leaf value or factor, so that sums stay finite


def save_model(model: Model, path: Path) -> None:
    """Write the file whole, or not at all."""
    arrays: dict[str, Any] = {
        "settings": np.array(json.dumps(describe(model))),
        "scan.floors": model.scan.floors,
    }
    parts: dict[str, Trees | Layer] = {"scan.trees": model.scan.trees}
    stages = {f"stage{number}": stage for number, stage in enumerate(model.stages)}
    for name, stage in (stages | ({"seeker": model.seeker} if model.seeker else {})).items():
        arrays[f"{name}.floors"] = stage.floors
        parts |= {f"{name}.scorer": stage.scorer, f"{name}.mover": stage.mover}
        for view, (first, second) in enumerate(stage.patches.filters):
            parts |= {f"{name}.view{view}.first": first, f"{name}.view{view}.second": second}
    if model.judge is not None:
        parts["judge"] = model.judge
    for name, part in parts.items():
        arrays |= {f"{name}.{field}": array for field, array in part._asdict().items()}
    with written_atomically(path) as file:
        np.savez_compressed(file, **arrays)


def describe(model: Model) -> dict[str, Any]:
    """All of a model but its trees and filters."""
    features: Any = model.scan.features
    kind = next(name for name, known in FEATURES.items() if isinstance(features, known))
    return {
        "format": FORMAT,
        "version": VERSION,
        "scan": {"features": kind, **asdict(features), "scales_per_octave": model.scan.scales_per_octave},
        "stages": [_describe_stage(stage) for stage in model.stages],
        "judge": model.judge is not None,
        "seeker": model.seeker and _describe_stage(model.seeker),
        "slope": model.slope,
        "intercept": model.intercept,
        "threshold": model.threshold,
        "notes": model.notes,
    }


def _describe_stage(stage: Stage) -> dict[str, Any]:
    views = [asdict(view) for view in stage.patches.views]
    return {"views": views, "carry": stage.carry, "max_iou": stage.max_iou}


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """The model in a file, by default the shipped one."""
    path = SHIPPED if path is None else Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such model file; `detector train` makes one")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _require(sum(part.file_size for part in archive.infolist()) <= MAX_BYTES, "size")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
            settings = json.loads(arrays["settings"].item())
            _require(settings["format"] == FORMAT, "format")
            version = _number(settings, "version", 1, _LARGEST, int)
            if version == VERSION:
                return _model(settings, arrays)
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in many ways of their own
            cause = f" ({error})" if isinstance(error, InputError) else ""
            raise InputError(
                f"{path}: damaged, or no detector model{cause}; use a file that `detector train` wrote"
            ) from None
    raise InputError(f"{path}: made by a newer release (model format {version}); upgrade detector")


def _require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise InputError(f"bad {what}")


def _number(settings: Mapping[str, Any], key: str, low: float, high: float, kind: type = float) -> Any:
    value = settings[key]
    _require(type(value) in (int, kind) and low <= value <= high, key)
    return kind(value)


def _model(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    _require(len(settings["stages"]) <= MAX_STAGES and isinstance(settings["notes"], dict), "settings")
    return Model(
        _scan(settings["scan"], arrays),
        tuple(_stage(stage, arrays, f"stage{number}") for number, stage in enumerate(settings["stages"])),
        _trees(arrays, "judge", N_CIRCUMSTANCES, outputs=1) if settings.get("judge") else None,
        _number(settings, "slope", 1 / _LARGEST, _LARGEST),
        _number(settings, "intercept", -_LARGEST, _LARGEST),
        _number(settings, "threshold", 0, 1),
        settings["notes"],
        _stage(settings["seeker"], arrays, "seeker") if settings.get("seeker") else None,
    )


def _scan(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Scan:
    features: Channels | Hog = FEATURES[settings["features"]]()
    if isinstance(features, Hog):
        rows, columns = settings["grid"]
        features = Hog((int(rows), int(columns)))
    trees = _trees(arrays, "scan.trees", features.n_features, outputs=1)
    floors = _floors(arrays, "scan.floors", trees)
    return Scan(
        features, trees, floors, _number(settings, "scales_per_octave", *LIMITS["scales_per_octave"], int)
    )


def _stage(settings: dict[str, Any], arrays: dict[str, np.ndarray], name: str) -> Stage:
    _require(1 <= len(settings["views"]) <= MAX_VIEWS, "views")
    views = tuple(map(_view, settings["views"]))
    patches = Patches(views, tuple(_filters(arrays, f"{name}.view{number}") for number in range(len(views))))
    scorer = _trees(arrays, f"{name}.scorer", patches.n_features, outputs=1)
    return Stage(
        patches,
        scorer,
        _floors(arrays, f"{name}.floors", scorer),
        _trees(arrays, f"{name}.mover", patches.n_features, outputs=len(MOVE_UNITS)),
        *(_number(settings, key, *LIMITS[key]) for key in ("carry", "max_iou")),
    )


def _view(settings: dict[str, Any]) -> View:
    """A view checks its own ranges."""
    kinds = {"rows": int, "columns": int, "person_height": float, "centre": float}
    return View(*(_number(settings, key, -_LARGEST, _LARGEST, kind) for key, kind in kinds.items()))


def _filters(arrays: dict[str, np.ndarray], name: str) -> Filters:
    first = _layer(arrays, f"{name}.first", CHANNELS)
    return first, _layer(arrays, f"{name}.second", len(first.biases))


def _layer(arrays: dict[str, np.ndarray], name: str, inputs: int) -> Layer:
    groups = len(arrays[f"{name}.weights"])
    _require(groups * GROUP in WIDTHS, f"{name}.weights")
    return Layer(
        _array(arrays, f"{name}.weights", np.int8, (groups, 3, 3, inputs // 4, GROUP, 4)),
        _array(arrays, f"{name}.biases", np.int32, (groups * GROUP,)),
    )


def _array(arrays: dict[str, np.ndarray], name: str, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    _require(arrays[name].dtype == dtype and arrays[name].shape == shape, name)
    return np.array(arrays[name], order="C")


def _floors(arrays: dict[str, np.ndarray], name: str, trees: Trees) -> np.ndarray:
    floors = _array(arrays, name, np.float32, trees.roots.shape)
    _require((floors < np.inf).all(), name)
    return floors


def _trees(arrays: dict[str, np.ndarray], name: str, n_features: int, outputs: int) -> Trees:
    n_trees, n_nodes = len(arrays[f"{name}.roots"]), len(arrays[f"{name}.left"])
    trees = Trees(
        _array(arrays, f"{name}.roots", np.uint32, (n_trees,)),
        _array(arrays, f"{name}.feature", np.uint32, (n_nodes,)),
        _array(arrays, f"{name}.minus", np.uint32, (n_nodes,)),
        _array(arrays, f"{name}.threshold", np.float32, (n_nodes,)),
        _array(arrays, f"{name}.left", np.uint32, (n_nodes,)),
        _array(arrays, f"{name}.value", np.float32, (n_nodes, outputs)),
    )
    bounds = np.append(trees.roots.astype(np.int64), n_nodes)
    _require(n_trees > 0 and bounds[0] == 0 and (np.diff(bounds) > 0).all(), f"{name}.roots")
    # Children come after their parent and within its tree, so every walk ends.
    splits, last_of_tree = trees.left != 0, np.repeat(bounds[1:] - 1, np.diff(bounds))
    _require(((trees.left > np.arange(n_nodes)) & (trees.left < last_of_tree))[splits].all(), f"{name}.left")
    _require(max(trees.feature.max(), trees.minus.max()) < n_features, f"{name}.feature")
    _require(
        np.where(splits, ~np.isnan(trees.threshold), trees.threshold == np.inf).all(), f"{name}.threshold"
    )
    _require((np.abs(trees.value) <= _LARGEST).all(), f"{name}.value")
    return trees
