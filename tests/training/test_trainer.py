from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from detector import Detector, InputError
from detector.boxes import iou
from detector.detection.model_file import describe
from detector.evaluation.matching import curve, log_average_miss_rate, match
from detector.evaluation.sketch import overlaps as trained_on
from detector.features.patches import View
from detector.io.images import find_images
from detector.io.labels import read_labels
from detector.io.outputs import model_path
from detector.training import Recipe, adapt, gather, load_model, save_model, train
from detector.training.recipe import RescorerRecipe
from detector.training.scenes import Data, Kind, Scene, of_kind


def miss_rate(model, streets):
    detect = Detector.load(model, threshold=0, threads=1)
    found = [(detect(image), people) for image, people in streets]
    return log_average_miss_rate([match(f.xyxy, f.confidence, people, []) for f, people in found])


@pytest.fixture(scope="module")
def data(figures):
    return gather([figures / "frames", figures / "crops"], [figures / "backgrounds"])


@pytest.fixture(scope="module", params=["channels", None])
def features(request):
    return request.param


@pytest.fixture(scope="module")
def cascade(data, quick_recipe):
    return train(data, features="channels", threads=2, recipe=quick_recipe)


@pytest.fixture(scope="module")
def model(cascade, data, features, quick_recipe):
    return cascade if features else train(data, threads=2, recipe=quick_recipe)


def test_a_mix_of_data_gives_one_tight_box_for_each_unseen_figure(model, features, unseen_streets):
    assert describe(model)["version"] == (1 if features else 4)
    detect = Detector.load(model)
    found = [detect(image).xyxy for image, _ in unseen_streets]
    overlaps = [
        iou(people, boxes).max(axis=1, initial=0)
        for boxes, (_, people) in zip(found, unseen_streets, strict=True)
    ]
    assert 36 <= sum(map(len, found)) <= 42
    assert np.mean(np.concatenate(overlaps) > 0.7) >= 0.9


def test_a_model_knows_its_frames_again(model, figures):
    # Its crops cannot be traced, so it does not claim to know all that it has seen.
    assert trained_on([model.notes], read_labels(figures / "frames").images) == [(32, False)]


def test_the_seed_alone_decides_the_file(model, features, data, quick_recipe, tmp_path):
    save_model(model, tmp_path / "two threads")
    save_model(train(data, features=features, threads=1, recipe=quick_recipe), tmp_path / "one thread")
    assert (tmp_path / "one thread").read_bytes() == (tmp_path / "two threads").read_bytes()
    other = train(data, features=features, seed=1, stages=not features, recipe=quick_recipe)
    name = "scan.trees.feature" if features else "rescorer0.scorer.feature"
    assert not np.array_equal(other.search.arrays()[name][:20], model.search.arrays()[name][:20])


@pytest.mark.parametrize("features", ["channels", "hog", "learned"])
@pytest.mark.parametrize(
    "learner", ["real-adaboost", "adaboost", "boundary-adaboost", "random-forest", "weighted-random-forest"]
)
def test_every_learner_is_a_detector(figures, quick_recipe, unseen_streets, learner, features, tmp_path):
    data = gather([figures / "crops"], [figures / "backgrounds"])
    save_model(train(data, learner=learner, features=features, recipe=quick_recipe), tmp_path / "model.npz")
    model = load_model(tmp_path / "model.npz")
    assert not model.search.stages and np.isfinite(model.search.scan.rejection_thresholds[-1])
    assert miss_rate(model, unseen_streets) < (0.03 if features == "channels" else 0.3)


@pytest.mark.parametrize("backgrounds", [[], ["backgrounds"]])
def test_the_default_threshold_from_crops_finds_people_and_little_else(
    figures, quick_recipe, unseen_streets, backgrounds
):
    data = gather([figures / "crops"], [figures / name for name in backgrounds])
    detect = Detector.load(train(data, learner="adaboost", features="hog", recipe=quick_recipe))
    assert sum(len(detect(path)) for path in find_images(figures / "backgrounds")) < 32 / 4
    found = [(detect(image), people) for image, people in unseen_streets]
    totals = curve([match(f.xyxy, f.confidence, people, []) for f, people in found])
    assert totals.recall[-1] > 0.5 and totals.false_alarms[-1] < len(found) / 4


def test_any_learner_takes_learned_features_from_frames_too(figures, quick_recipe, unseen_streets):
    model = train(gather([figures / "frames"]), learner="adaboost", features="learned", recipe=quick_recipe)
    assert describe(model)["version"] == 3 and not model.search.stages
    assert model.notes["built on"]["trained on"] == load_model("any-pose").notes["trained on"]
    assert miss_rate(model, unseen_streets) < 0.3


def test_adapting_mends_the_any_pose_model_without_its_data(figures, quick_recipe, many_unseen_streets):
    shipped = load_model("any-pose")
    held_back = [Scene(Kind.FRAME, *street) for street in many_unseen_streets[:100]]  # they only calibrate
    adapted = adapt(shipped, replace(gather([figures / "frames"]), held_back=held_back), recipe=quick_recipe)
    assert miss_rate(adapted, many_unseen_streets) < miss_rate(shipped, many_unseen_streets) / 2
    assert adapted.search.rescorers[:-1] == shipped.search.rescorers
    before, after = (adapted.notes[when]["average precision"] for when in ("held back, before", "held back"))
    assert before < after and not adapted.notes["remarks"]
    with pytest.raises(InputError, match="labelled frames"):
        adapt(shipped, gather([figures / "crops"]))


def test_a_format_2_model_that_gets_another_look_is_saved_whole(figures, quick_recipe, tmp_path):
    old = load_model(Path(__file__).parents[1] / "detection" / "format-2.npz")
    recipe = replace(quick_recipe, last_rescorer=replace(quick_recipe.last_rescorer, images=100, look=True))
    save_model(adapt(old, gather([figures / "frames"]), recipe=recipe), tmp_path / "new.npz")
    assert len(load_model(tmp_path / "new.npz").search.looks) == 2


def test_adapting_mends_a_weak_model_without_its_data(figures, quick_recipe, unseen_streets):
    crude = replace(quick_recipe.other_learners_scan, trees=(4,), collages=0)
    weak = train(
        gather([figures / "crops"]), features="hog", recipe=replace(quick_recipe, other_learners_scan=crude)
    )
    adapted = adapt(weak, gather([figures / "frames"]), recipe=quick_recipe)
    assert miss_rate(adapted, unseen_streets) < miss_rate(weak, unseen_streets) / 2
    assert len(adapted.search.stages) == 2
    seen = trained_on([weak.notes, adapted.notes], read_labels(figures / "frames").images)
    assert seen == [(0, False), (32, False)]
    with pytest.raises(InputError, match="labelled frames"):
        adapt(weak, gather([figures / "crops"]))


def test_adapting_tunes_a_copy_of_the_last_stages_filters(cascade, figures, quick_recipe):
    model = cascade
    *earlier, added = adapt(model, gather([figures / "frames"]), recipe=quick_recipe).search.stages
    before, kept, tuned = (
        stage.patches.filters[0][0].weights.ravel() for stage in (model.search.stages[0], *earlier, added)
    )
    assert np.array_equal(before, kept)
    assert 0.5 < np.corrcoef(before, tuned)[0, 1] < 0.9999


def test_adapting_relearns_the_first_stage_and_keeps_the_others_open(cascade, figures, quick_recipe):
    model = cascade
    stage = model.search.stages[0]
    model = replace(model, search=replace(model.search, stages=(stage, stage)))
    recipe = replace(quick_recipe, people_for_judge=500)
    adapted = adapt(model, gather([figures / "frames"]), recipe=recipe)
    first, kept, _ = adapted.search.stages
    assert first.scorer is not stage.scorer and np.isfinite(first.rejection_thresholds).all()
    assert kept.scorer is stage.scorer and np.isneginf(kept.rejection_thresholds).all()
    assert (adapted.search.scan.rejection_thresholds <= model.search.scan.rejection_thresholds).all()
    assert adapted.search.rescorer is None and "judge" not in adapted.notes["recipe"]
    assert adapted.search.second_person_head is None  # no two of these frames have one background


def test_a_fixed_camera_gets_a_second_person_head_at_any_number_of_threads(cascade, quick_recipe, square):
    model = cascade
    rng = np.random.default_rng(0)
    places = rng.uniform([(30, 40), (180, 40)], [(120, 60), (270, 60)], (16, 2, 2))
    scenes = [Scene(Kind.FRAME, *square(rng, two)) for two in places]
    one, two = (
        adapt(model, Data(scenes[2:], scenes[:2], []), recipe=quick_recipe, threads=n) for n in (1, 2)
    )
    assert one.search.second_person_head.patches.views == model.search.stages[-1].patches.views
    assert np.array_equal(
        one.search.second_person_head.regressor.value, two.search.second_person_head.regressor.value
    )
    assert all(len(Detector.load(one)(scene.read())) == 2 for scene in scenes)


def test_frames_that_teach_nothing_and_unused_crops_are_remarked_on(data):
    remarks = adapt(
        load_model("any-pose"), data, recipe=Recipe(last_rescorer=RescorerRecipe(images=1))
    ).notes["remarks"]
    assert "no trees were added" in remarks[0] and "crops" in remarks[1]


def test_people_who_lie_train_learned_features_and_no_cascade(data, quick_recipe):
    def turned(scenes):
        frames = of_kind(scenes, Kind.FRAME)
        return [Scene(s.kind, s.read().transpose(1, 0, 2).copy(), s.people[:, [1, 0, 3, 2]]) for s in frames]

    lying = Data(turned(data.fitted), turned(data.held_back), [])
    assert train(lying, recipe=quick_recipe).search.rescorers
    with pytest.raises(InputError, match="upright"):
        train(lying, features="channels", recipe=quick_recipe)


@pytest.mark.parametrize(
    "change", [{"widths": (48, 64)}, {"widths": (32, 288)}, {"carry": 5}, {"views": ()}, {"rounds": 0}]
)
def test_a_recipe_that_no_model_file_could_hold_is_refused(quick_recipe, change):
    with pytest.raises(InputError, match=next(iter(change))):
        replace(quick_recipe.stages[0], **change)


@pytest.mark.parametrize("settings", [(8, 6, 50), (44, 8, 50), (8, 8, 0), (8, 8, np.nan), (8, 8, 50, 3)])
def test_a_view_that_the_kernels_could_not_cut_is_refused(settings):
    with pytest.raises(InputError, match="a view's"):
        View(*settings)


def test_a_model_never_takes_an_existing_files_place_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = model_path()
    first.touch()
    assert model_path() != first and model_path(first, overwrite=True) == first
    for out, cause in (
        (first, "exists"),
        (first.parent, "is a folder"),
        (first / "model.npz", "cannot be written"),
    ):
        with pytest.raises(InputError, match=cause):
            model_path(out)
