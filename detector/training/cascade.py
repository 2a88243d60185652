"""Training a cascade, and adapting one to a camera."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from detector.detection.model_file import ANY_POSE, load_model
from detector.errors import InputError
from detector.evaluation.learnable import SMALLEST_PERSON, is_upright
from detector.features import FEATURES, Hog, Learned
from detector.features.filters import Filters
from detector.search.cascade.loading import MAX_STAGES
from detector.search.cascade.scan import Scan
from detector.search.cascade.search import CascadeSearch
from detector.search.cascade.stage import Stage
from detector.search.dense.search import DenseSearch
from detector.search.dense.windows import Head
from detector.training.budget import within_budget
from detector.training.cascade_rescorer import with_cascade_rescorer
from detector.training.pasting import prepare_pasting
from detector.training.recipe import OWN_LEARNER, Recipe, StageRecipe
from detector.training.run import Run
from detector.training.scan import ScanTrainer, is_boosted, scan_rejection_thresholds
from detector.training.scenes import Data, Kind, count_people, of_kind
from detector.training.second_person import train_second_person_head
from detector.training.stages import StageTrainer

type Used = dict[str, dict[str, Any]]  # the settings of each step so far, for the model's notes

ADAPTED_TOO_OFTEN = "this model has been adapted too often; adapt the original, on all the frames together"


def train_cascade(
    run: Run, learner: str, features: str, stages: bool, recipe: Recipe
) -> tuple[CascadeSearch, Used]:
    _require_upright_people(run.data)
    extractor, head = Hog(recipe.hog_grid) if features == "hog" else FEATURES[features](), None
    is_thorough = learner == OWN_LEARNER and (stages or features == "channels")
    scan = recipe.scan if is_thorough else recipe.other_learners_scan
    if isinstance(extractor, Learned):
        scan = recipe.learned_scan if is_boosted(learner) else recipe.learned_forest_scan
        head = _packaged_head()
    # Stages need nearly everyone to reach them. A scan alone needs only its best windows.
    scan = replace(scan, effort=0) if stages else replace(scan, false_boxes=0)
    cascade = CascadeSearch(ScanTrainer(run, scan, extractor, learner, recipe.learner_settings, head).train())
    cascade, used = within_budget(cascade, run, scan.false_boxes, "scan"), {"scan": asdict(scan)}
    for stage in recipe.stages if stages else ():
        cascade = _extended(cascade, run, stage, used)
    return _with_rescorer(cascade, run, recipe, used), used


def adapt_cascade(start: CascadeSearch, run: Run, recipe: Recipe) -> tuple[CascadeSearch, Used]:
    """With a new first stage, and one more at the end."""
    _require_upright_people(run.data)
    if len(start.stages) == MAX_STAGES:
        raise InputError(ADAPTED_TOO_OFTEN)
    run = replace(run, pasting=prepare_pasting(of_kind(run.data.fitted, Kind.FRAME)))
    used: Used = {}
    adapted, kept = CascadeSearch(_loosened(start.scan, run, recipe.adapting_keep)), start.stages
    # The first stage chooses what the others see, so it must learn who hides here. A lone stage is kept.
    if len(kept) != 1:
        adapted = _extended(adapted, run, recipe.adapting_first_stage, used, kept[0] if kept else None)
        kept = kept[1:]
    # The others were trained on many more people than a few frames show. They still score, but reject nobody.
    for stage in kept:
        opened = replace(stage, rejection_thresholds=np.full_like(stage.rejection_thresholds, -np.inf))
        adapted = replace(adapted, stages=(*adapted.stages, opened))
    adapted = _extended(adapted, run, recipe.adapting, used, kept[-1] if kept else None)
    adapted = _with_rescorer(adapted, run, recipe, used)
    if run.pasting and (
        head := train_second_person_head(run, *_modelled_on(adapted.stages[-1], recipe.seeker))
    ):
        adapted, used[recipe.seeker.name] = (
            replace(adapted, second_person_head=head),
            _settings(recipe.seeker),
        )
    return adapted, used


def _packaged_head() -> Head:
    search = load_model(ANY_POSE).search
    assert isinstance(search, DenseSearch)
    return search.head


def _require_upright_people(data: Data) -> None:
    for part in (data.fitted, data.held_back):
        if not any(is_upright(scene.people).any() for scene in part):
            raise InputError(
                f"a cascade needs people who are upright and {SMALLEST_PERSON} px or taller; "
                "for other poses, train on labelled frames with learned `features`, or adapt any-pose"
            )


def _extended(
    cascade: CascadeSearch, run: Run, recipe: StageRecipe, used: Used, like: Stage | None = None
) -> CascadeSearch:
    """With one more stage, perhaps `like` another."""
    recipe, start = _modelled_on(like, recipe) if like else (recipe, ())
    stages = *cascade.stages, StageTrainer(run, recipe, start).train(cascade)
    used[recipe.name] = _settings(recipe)
    return within_budget(replace(cascade, stages=stages), run, recipe.false_boxes, recipe.name)


def _modelled_on(stage: Stage, recipe: StageRecipe) -> tuple[StageRecipe, tuple[Filters, ...]]:
    """The recipe with that stage's views, and its filters to start from."""
    first, second = stage.patches.filters[0]
    recipe = replace(recipe, views=stage.patches.views, widths=(len(first.biases), len(second.biases)))
    return recipe, stage.patches.filters


def _settings(recipe: StageRecipe) -> dict[str, Any]:
    return {key: value for key, value in vars(recipe).items() if key not in ("name", "views")}


def _with_rescorer(cascade: CascadeSearch, run: Run, recipe: Recipe, used: Used) -> CascadeSearch:
    if cascade.stages and count_people(of_kind(run.data.fitted, Kind.FRAME)) >= recipe.people_for_judge:
        cascade = with_cascade_rescorer(cascade, run, recipe.judge)
    if cascade.rescorer is not None:
        used["judge"] = asdict(recipe.judge)
    return cascade


def _loosened(scan: Scan, run: Run, keep: float) -> Scan:
    """With its thresholds lowered until the run's people pass. To its trees, all of them are unseen."""
    run = replace(run, data=Data([], run.data.fitted + run.data.held_back, []))
    return replace(
        scan,
        rejection_thresholds=np.minimum(
            scan.rejection_thresholds, scan_rejection_thresholds(scan, run, keep, "scan")
        ),
    )
