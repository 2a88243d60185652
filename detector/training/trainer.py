"""Training from start to finish."""

from dataclasses import asdict, replace
from functools import partial
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from detector.detection.model_file import ANY_POSE, load_model
from detector.errors import InputError
from detector.evaluation.sketch import ADAPTED_FROM, BUILT_ON, SKETCH, sketch_of
from detector.features import FEATURES
from detector.parallel import thread_count
from detector.search.cascade.search import CascadeSearch
from detector.search.cascade.stage import Stage
from detector.search.dense.loading import MAX_RESCORERS
from detector.search.dense.look import Look
from detector.search.dense.search import DenseSearch
from detector.search.model import Model, Search
from detector.training.calibration import calibrate
from detector.training.cascade import ADAPTED_TOO_OFTEN, adapt_cascade, train_cascade
from detector.training.gate import with_gate
from detector.training.proposals import with_enough_proposals
from detector.training.recipe import MIN_HEIGHT, OWN_LEARNER, Recipe
from detector.training.rescorer import with_rescorer
from detector.training.run import Run
from detector.training.scan import LEARNER_NAMES
from detector.training.scenes import Data, Kind, count_people, of_kind
lazy from detector.training.maps.learning import learn_maps

LEARNED = "learned"  # the name of the any-pose model's features
ENOUGH_PEOPLE = 20  # in labelled frames; with fewer, trees on boxes would do more harm than good


def train(
    data: Data,
    *,
    learner: str = OWN_LEARNER,
    features: str | None = None,
    stages: bool = True,
    map_steps: int = 0,
    checkpoint: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    recipe: Recipe | None = None,
) -> Model:
    """A new model. The same data and seed give the same model, at any number of threads.

    Labelled frames give new trees on the any-pose model's feature maps. With `map_steps`, new maps are
    learned first, and `checkpoint` names a file in which that is saved as it goes,
    and from which it is resumed.

    Crops, another `learner`, other `features` or no `stages` give a cascade. That is a scan, and then
    refining stages if there are labelled frames, `stages` is on and the features are not learned.
    """
    check_choices(learner, features, stages, map_steps)
    run, recipe = _start(data, seed, threads, progress), recipe or Recipe()
    notes = {"learner": learner, "seed": seed, "data": data.summary()}
    if map_steps:
        _require_frames(data, "learning feature maps")
    elif features not in (None, LEARNED) or learner != OWN_LEARNER or not stages or not _has_frames(data):
        stages = stages and _has_frames(data) and features != LEARNED
        cascade, used = train_cascade(run, learner, features or "channels", stages, recipe)
        if features == LEARNED:
            notes[BUILT_ON] = {SKETCH: _any_pose()[1].get(SKETCH)}
        return _calibrated(cascade, run, notes | {"recipe": used})
    (search, its_notes), run = _any_pose(), replace(run, any_pose=True)
    search = with_enough_proposals(_with_maps(search, run, map_steps, checkpoint, anew=True), run)
    maps = {"steps": map_steps} if map_steps else its_notes["maps"]
    # New maps keep only the second look, whose images are not known apart from the old maps'.
    notes[BUILT_ON] = {} if map_steps else {SKETCH: its_notes.get(SKETCH)}
    # The last reads the maps, and so learns these labels' way of drawing boxes.
    recipe = replace(recipe, rescorers=(*recipe.rescorers, recipe.last_rescorer))
    return with_new_trees(search, search.looks[0], run, recipe, notes | {"maps": maps})


def with_new_trees(
    search: DenseSearch, look: Look | Stage, run: Run, recipe: Recipe, notes: dict[str, Any]
) -> Model:
    """The search's feature maps, and the recipe's rescorers with that second look."""
    search = replace(search, rescorers=())
    for rescorer in recipe.rescorers:
        search = with_rescorer(search, run, rescorer, look if rescorer.look else None)
    used, remarks = (
        list(map(asdict, recipe.rescorers)),
        _remarks(run.data, has_learned=bool(search.rescorers)),
    )
    return _calibrated(search, run, notes | {"recipe": {"rescorers": used}, "remarks": remarks})


def adapt(
    model: Model,
    data: Data,
    *,
    map_steps: int = 0,
    checkpoint: Path | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
    recipe: Recipe | None = None,
) -> Model:
    """`model` tuned to the camera of some labelled frames.

    A cascade gets new stages. A model on learned features gets one more rescorer; with `map_steps`, its
    feature maps learn further first, as in `train`.
    """
    check_choices(map_steps=map_steps)
    _require_frames(data, "adapting a model")
    start, recipe = model.search, recipe or Recipe()
    notes: dict[str, Any] = {ADAPTED_FROM: model.notes, "seed": seed, "data": data.summary()}

    def new_run() -> Run:
        return replace(
            _start(data, seed, threads, progress), same_camera=True, any_pose=isinstance(start, DenseSearch)
        )

    if isinstance(start, CascadeSearch) and not map_steps:
        cascade, used = adapt_cascade(start, run := new_run(), recipe)
        return _calibrated(cascade, run, notes | {"recipe": used})
    if not isinstance(start, DenseSearch):
        raise InputError("this model has no feature maps; leave out `map_steps`, or adapt any-pose")
    if len(start.rescorers) == MAX_RESCORERS:
        raise InputError(ADAPTED_TOO_OFTEN)
    # A model's looks are all of one kind.
    run, look = new_run(), (start.looks or _any_pose()[0].looks)[0] if recipe.last_rescorer.look else None
    opened = with_enough_proposals(_with_maps(start, run, map_steps, checkpoint, anew=False), run)
    search = with_rescorer(opened, run, recipe.last_rescorer, look)
    notes["recipe"] = {"last_rescorer": asdict(recipe.last_rescorer), "map steps": map_steps}
    notes["remarks"] = _remarks(data, has_learned=search is not opened)
    # New runs, so that the figures before and after are on the same copies of the frames.
    notes["held back, before"] = _calibrated(start, new_run(), {}).notes.get("held back")
    return _calibrated(search, new_run(), notes)


def _remarks(data: Data, has_learned: bool) -> list[str]:
    """What was given and went unused."""
    remarks = (
        []
        if has_learned
        else ["no trees were added: the frames show too few right or wrong boxes to learn from"]
    )
    if of_kind(data.fitted, Kind.CROP):
        remarks.append(
            "trees on learned features learn from frames alone; `features=channels` uses crops too"
        )
    return remarks


def check_choices(
    learner: str = OWN_LEARNER, features: str | None = None, stages: bool = True, map_steps: int = 0
) -> None:
    for what, name, known in (
        ("learner", learner, LEARNER_NAMES),
        ("features", features, FEATURES),
    ):
        if name is not None and name not in known:
            raise InputError(f"unknown {what} {name!r}; choose from {', '.join(known)}")
    if map_steps < 0:
        raise InputError(f"`map_steps` must be 0 or more, not {map_steps}")
    if map_steps and (learner != OWN_LEARNER or features not in (None, LEARNED) or not stages):
        raise InputError(
            "new feature maps have trees of their own; leave the scan's settings at their defaults"
        )
    if map_steps and not find_spec("torch"):
        raise InputError(
            "learning feature maps needs PyTorch; install this package with its extra, '.[maps]'"
        )


def _start(data: Data, seed: int, threads: int | None, progress: bool) -> Run:
    return Run(data, np.random.default_rng(seed), thread_count(threads), progress)


def _has_frames(data: Data) -> bool:
    fitted, held_back = (count_people(of_kind(part, Kind.FRAME)) for part in (data.fitted, data.held_back))
    return min(fitted, held_back) > 0 and fitted + held_back >= ENOUGH_PEOPLE


def _require_frames(data: Data, job: str) -> None:
    if not _has_frames(data):
        raise InputError(f"{job} takes labelled frames with at least {ENOUGH_PEOPLE} people in all")


def _any_pose() -> tuple[DenseSearch, dict[str, Any]]:
    model = load_model(ANY_POSE)
    assert isinstance(model.search, DenseSearch)
    return model.search, model.notes


def _with_maps(search: DenseSearch, run: Run, steps: int, checkpoint: Path | None, anew: bool) -> DenseSearch:
    if not steps:
        return search
    network, head = learn_maps(run, steps, checkpoint, None if anew else (search.network, search.head))
    # Trees that read the old maps' values would misread the new.
    kept = takewhile(lambda old: not np.isin(old.scorer.feature, search.map_columns).any(), search.rescorers)
    search = replace(search, network=network, head=head, rescorers=tuple(kept), gate=None)
    return search if search.version == 2 else with_gate(search, run)


def _calibrated(search: Search, run: Run, notes: dict[str, Any]) -> Model:
    calibration, figures = calibrate(run, partial(search.find, min_height=MIN_HEIGHT))
    sketch = sketch_of((scene.source, scene.people) for scene in run.data.fitted + run.data.held_back)
    return Model(search, calibration, notes | {SKETCH: sketch} | ({"held back": figures} if figures else {}))
