"""Training from start to finish."""

import itertools
import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from detector.detection.model import Model
from detector.detection.model_file import MAX_STAGES
from detector.errors import InputError
from detector.features import FEATURES
from detector.kernels import thread_count
from detector.training.calibration import calibrated
from detector.training.recipe import OWN_LEARNER, Recipe, StageRecipe
from detector.training.run import Run
from detector.training.scan import LEARNER_NAMES, ScanTrainer
from detector.training.scenes import Data, Kind, count_people, of_kind
from detector.training.stages import StageTrainer, stage_floors

_ADAPTING_KEEPS = 0.99, 0.998  # shares of a new camera's people that the scan and each stage let through
PEOPLE_FOR_STAGES = 20  # in labelled frames; with fewer, refining stages would do more harm than good


def train(
    data: Data,
    *,
    learner: str = OWN_LEARNER,
    features: str = "channels",
    stages: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    recipe: Recipe | None = None,
) -> Model:
    """A new model. The same data and seed give the same model, at any number of threads.

    `learner` and `features` are the scan's. Refining stages follow it if there are labelled frames, unless
    `stages` is off.
    """
    check_choices(learner, features)
    run, recipe = _start(data, seed, threads, progress), recipe or Recipe()
    scan = recipe.scan if learner == OWN_LEARNER else recipe.other_learners_scan
    notes = {
        "learner": learner,
        "seed": seed,
        "data": data.summary(),
        "recipe": {"scan": asdict(scan)},
    }
    model = Model(ScanTrainer(run, scan, FEATURES[features](), learner).train(), notes=notes)
    return calibrated(_extended(model, run, recipe.stages if stages and _suits_stages(data) else ()), run)


def adapt(
    model: Model,
    data: Data,
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    recipe: Recipe | None = None,
) -> Model:
    """`model` with one more stage, which learns from labelled frames what their camera's people look like."""
    if not _suits_stages(data):
        raise InputError(
            f"adapting a model takes labelled frames with at least {PEOPLE_FOR_STAGES} people in all"
        )
    if len(model.stages) == MAX_STAGES:
        raise InputError(
            "this model has been adapted too often; adapt the original, on all the frames together"
        )
    run, recipe = replace(_start(data, seed, threads, progress), same_camera=True), recipe or Recipe()
    notes = {"adapted from": model.notes, "seed": seed, "data": data.summary(), "recipe": {}}
    loosened = _loosened(replace(model, notes=notes), run, recipe)
    return calibrated(_extended(loosened, run, [recipe.adapting]), run)


def check_choices(learner: str, features: str) -> None:
    for what, name, known in (("learner", learner, LEARNER_NAMES), ("features", features, FEATURES)):
        if name not in known:
            raise InputError(f"unknown {what} {name!r}; choose from {', '.join(known)}")


def model_path(out: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> Path:
    """Where a new model will go, checked before the long part: `out`, or a new file under models/."""
    numbered = (Path("models", f"model-{number}.npz") for number in itertools.count(1))
    path = next(path for path in numbered if not path.exists()) if out is None else Path(out)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give --out a file name, such as {path / 'model.npz'}")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; give --out another name, or add --overwrite")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}); give --out another place") from None
    return path


def _start(data: Data, seed: int, threads: int | None, progress: bool) -> Run:
    return Run(data, np.random.default_rng(seed), thread_count(threads), progress)


def _suits_stages(data: Data) -> bool:
    fitted, held_back = (count_people(of_kind(part, Kind.FRAME)) for part in (data.fitted, data.held_back))
    return min(fitted, held_back) > 0 and fitted + held_back >= PEOPLE_FOR_STAGES


def _extended(model: Model, run: Run, recipes: Sequence[StageRecipe]) -> Model:
    for recipe in recipes:
        settings = {key: value for key, value in vars(recipe).items() if key not in ("name", "patches")}
        notes = model.notes | {"recipe": model.notes["recipe"] | {recipe.name: settings}}
        model = replace(model, stages=(*model.stages, StageTrainer(run, recipe, model).train()), notes=notes)
    return model


def _loosened(model: Model, run: Run, recipe: Recipe) -> Model:
    """The model with its floors lowered until the run's people pass. To its trees, all of them are unseen."""
    run, scan = replace(run, data=Data([], run.data.fitted + run.data.held_back, [])), model.scan
    floors = ScanTrainer(run, recipe.scan, scan.features, OWN_LEARNER).floors(
        scan.trees, _ADAPTING_KEEPS[0], "scan"
    )
    loosened = replace(model, scan=replace(scan, floors=np.minimum(scan.floors, floors)), stages=())
    for number, stage in enumerate(model.stages, 1):
        floors = stage_floors(stage, loosened, run, _ADAPTING_KEEPS[1], f"stage {number}")
        loosened = replace(
            loosened, stages=(*loosened.stages, replace(stage, floors=np.minimum(stage.floors, floors)))
        )
    return loosened
