"""The model file: a `.npz` of plain arrays, with its settings as JSON. docs/model-format.md describes it."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from detector.errors import InputError
from detector.io.outputs import written_atomically
from detector.search.calibration import Calibration
from detector.search.cascade.learned_loading import load_learned_cascade
from detector.search.cascade.loading import load_cascade
from detector.search.checks import LARGEST, checked_number, require
from detector.search.dense.loading import load_dense
from detector.search.model import Model, Search

FORMAT = "detector model"
UPRIGHT = Path(__file__).parents[1] / "weights" / "pedestrians.npz"
ANY_POSE = UPRIGHT.with_name("any-pose.npz")
_NAMED = frozendict({"shipped": ANY_POSE, "any-pose": ANY_POSE, "upright": UPRIGHT})
MAX_BYTES = 2**30  # unpacked
# Of the search, for each version of the format.
_LOADERS: Mapping[int, Callable[..., Search]] = frozendict(
    {1: load_cascade, 2: load_dense, 3: load_learned_cascade, 4: load_dense}
)


def save_model(model: Model, path: Path) -> None:
    """Write the file whole, or not at all."""
    arrays: dict[str, Any] = {"settings": np.array(json.dumps(describe(model))), **model.search.arrays()}
    with written_atomically(path) as file:
        np.savez_compressed(file, **arrays)


def describe(model: Model) -> dict[str, Any]:
    """All of a model but its arrays."""
    return {"format": FORMAT, **model.search.settings(), **model.calibration._asdict(), "notes": model.notes}


def model_source(path: str | os.PathLike[str] | None) -> Path:
    return ANY_POSE if path is None else _NAMED.get(str(Path(path)), Path(path))


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """The model in a file, or one of the package's: "any-pose", the default, or "upright"."""
    path = model_source(path)
    if not path.is_file():
        raise InputError(f"{path}: no such model file; `detector train` makes one")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                require(sum(part.file_size for part in archive.infolist()) <= MAX_BYTES, "size")
                arrays = {
                    name.removesuffix(".npy"): np.lib.format.read_array(
                        archive.open(name), allow_pickle=False
                    )
                    for name in archive.namelist()
                }
            settings = json.loads(arrays["settings"].item())
            require(settings["format"] == FORMAT, "format")
            version = checked_number(settings, "version", 1, LARGEST, int)
            if version in _LOADERS:
                require(isinstance(settings["notes"], dict), "settings")
                return Model(_LOADERS[version](settings, arrays), _calibration(settings), settings["notes"])
        except Exception as error:  # zipfile, zlib, NumPy and json each fail in many ways of their own
            cause = f" ({error})" if isinstance(error, InputError) else ""
            raise InputError(
                f"{path}: damaged, or no detector model{cause}; use a file that `detector train` wrote"
            ) from None
    raise InputError(f"{path}: made by a newer release (model format {version}); upgrade detector")


def _calibration(settings: dict[str, Any]) -> Calibration:
    return Calibration(
        checked_number(settings, "slope", 1 / LARGEST, LARGEST),
        checked_number(settings, "intercept", -LARGEST, LARGEST),
        checked_number(settings, "threshold", 0, 1),
    )
