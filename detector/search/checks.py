"""What a search checks, above all each value from a model file: kernels check no bounds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detector.errors import InputError
from detector.planes import Searchable
from detector.trees.flat import Trees

LARGEST = 1e6  # of any leaf value or factor, so that sums stay finite
MAX_SEARCHED_PIXELS = 250_000_000  # at the first scale, after any enlarging that `min_height` needs


def check_searchable(image: Searchable, min_height: float, shown_height: float) -> None:
    """The image will be scaled so that someone of `min_height` is `shown_height` pixels tall."""
    height, width = image.shape[:2]
    least = shown_height * math.sqrt(height * width / MAX_SEARCHED_PIXELS)
    if min_height < least:
        raise InputError(
            f"searching {width} × {height} pixels for people {min_height:g} px tall would take over "
            f"{MAX_SEARCHED_PIXELS // 10**6} megapixels; use a minimum height of {math.ceil(least)} or more"
        )


def named_arrays(name: str, part: Any) -> dict[str, np.ndarray]:
    """A named tuple's arrays, under their names in a model file."""
    return {f"{name}.{field}": array for field, array in part._asdict().items()}


def require(holds: bool | np.bool_, what: str) -> None:
    if not holds:
        raise InputError(f"bad {what}")


def checked_number(settings: Mapping[str, Any], key: str, low: float, high: float, kind: type = float) -> Any:
    value = settings[key]
    require(type(value) in (int, kind) and low <= value <= high, key)
    return kind(value)


def checked_array(
    arrays: dict[str, np.ndarray], name: str, dtype: type, shape: tuple[int, ...]
) -> np.ndarray:
    require(arrays[name].dtype == dtype and arrays[name].shape == shape, name)
    return np.array(arrays[name], order="C")


def checked_trees(arrays: dict[str, np.ndarray], name: str, n_features: int, outputs: int) -> Trees:
    n_trees, n_nodes = len(arrays[f"{name}.roots"]), len(arrays[f"{name}.left"])
    trees = Trees(
        checked_array(arrays, f"{name}.roots", np.uint32, (n_trees,)),
        checked_array(arrays, f"{name}.feature", np.uint32, (n_nodes,)),
        checked_array(arrays, f"{name}.minus", np.uint32, (n_nodes,)),
        checked_array(arrays, f"{name}.threshold", np.float32, (n_nodes,)),
        checked_array(arrays, f"{name}.left", np.uint32, (n_nodes,)),
        checked_array(arrays, f"{name}.value", np.float32, (n_nodes, outputs)),
    )
    bounds = np.append(trees.roots.astype(np.int64), n_nodes)
    require(n_trees > 0 and bounds[0] == 0 and (np.diff(bounds) > 0).all(), f"{name}.roots")
    # Children come after their parent and within its tree, so every walk ends.
    splits, last_of_tree = trees.left != 0, np.repeat(bounds[1:] - 1, np.diff(bounds))
    require(((trees.left > np.arange(n_nodes)) & (trees.left < last_of_tree))[splits].all(), f"{name}.left")
    require(max(trees.feature.max(), trees.minus.max()) < n_features, f"{name}.feature")
    require(
        np.where(splits, ~np.isnan(trees.threshold), trees.threshold == np.inf).all(), f"{name}.threshold"
    )
    require((np.abs(trees.value) <= LARGEST).all(), f"{name}.value")
    return trees
