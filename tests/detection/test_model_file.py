import json
import pickle
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detector import Detector, InputError
from detector.detection.model_file import describe, load_model, save_model
from detector.features import Hog
from detector.features.patches import Patches, View
from detector.search.calibration import Calibration
from detector.search.cascade.rescoring import N_CONTEXT_FEATURES
from detector.search.cascade.scan import Scan
from detector.search.cascade.search import CascadeSearch
from detector.search.cascade.stage import Stage
from detector.search.model import Model
from detector.training.filters import random_filters


@pytest.fixture(scope="module")
def model(random_trees):
    rng = np.random.default_rng(0)
    patches = Patches(
        (View(8, 4, 20), View(4, 4, 30, 0.2)), tuple(random_filters((32, 32), rng) for _ in "ab")
    )
    scan = Scan(Hog((2, 2)), random_trees(rng, rng.random((9, 32)) / 3, [2, 3]), np.float32([-9, -1]), 2)
    samples = rng.integers(0, 256, (9, patches.n_features))
    scorer, regressor = random_trees(rng, samples, [3, 3]), random_trees(rng, samples, [2], outputs=4)
    stage = Stage(patches, scorer, np.float32([-np.inf, -9]), regressor, 0.5, 0.6)
    rescorer = random_trees(rng, rng.integers(0, 256, (9, N_CONTEXT_FEATURES)), [2, 3])
    second_person_head = replace(stage, regressor=random_trees(rng, samples, [3], outputs=4), carry=0.0)
    return Model(
        CascadeSearch(scan, (stage,), rescorer, second_person_head), Calibration(2.0, -1.0, 0.25), {"seed": 3}
    )


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    save_model(model, path)
    return path


@pytest.fixture(scope="module")
def image(clip_frames):
    return clip_frames[0][150:280, 400:480]


def rewritten(saved, change):
    arrays = dict(np.load(saved))
    options = json.loads(arrays["settings"].item())
    change(arrays, options)
    np.savez(saved.with_name("changed.npz"), **arrays | {"settings": json.dumps(options)})
    return saved.with_name("changed.npz")


def refused_or_harmless(path, image):
    with suppress(InputError):
        people = Detector.load(path, min_height=100, threshold=0, threads=1)(image)
        assert np.isfinite(people.xyxy).all() and np.isfinite(people.confidence).all()


def test_a_saved_model_is_the_same_model(model, saved, image):
    before, after = (Detector.load(source, threshold=0)(image) for source in (model, saved))
    assert len(before) and np.array_equal(before.xyxy, after.xyxy)
    assert np.array_equal(before.confidence, after.confidence)
    assert describe(load_model(saved)) == describe(model)
    assert np.array_equal(
        load_model(saved).search.second_person_head.regressor.value,
        model.search.second_person_head.regressor.value,
    )


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [
        ("scan.trees.feature", 0, 32),
        ("scan.trees.minus", -1, 2**31),
        ("scan.trees.left", 0, 10**6),
        ("scan.trees.left", 1, 1),  # a loop
        ("scan.trees.roots", 1, 0),
        ("scan.trees.threshold", 0, np.nan),
        ("scan.trees.threshold", -1, 0),  # a leaf that would send samples on
        ("scan.floors", 0, np.nan),
        ("stage0.scorer.value", 2, np.inf),
        ("stage0.mover.feature", 0, 10**6),
        ("judge.feature", 0, N_CONTEXT_FEATURES),
        ("seeker.scorer.feature", 0, 10**6),
        ("seeker.mover.value", 0, np.nan),
    ],
)
def test_a_bad_index_or_value_is_refused(saved, name, place, value):
    path = rewritten(saved, lambda arrays, _: arrays[name].__setitem__(place, value))
    with pytest.raises(InputError, match=r"changed\.npz: damaged"):
        load_model(path)


@pytest.mark.parametrize("name", ["first.weights", "first.biases", "second.weights", "second.biases"])
def test_filters_that_do_not_fit_together_are_refused(saved, name):
    def doubled(arrays, _):
        arrays[f"stage0.view1.{name}"] = arrays[f"stage0.view1.{name}"].repeat(2, axis=0)

    with pytest.raises(InputError, match=r"damaged.*stage0\.view1"):
        load_model(rewritten(saved, doubled))


def test_a_newer_format_says_to_upgrade(saved):
    with pytest.raises(InputError, match=r"newer release .* upgrade"):
        load_model(rewritten(saved, lambda _, options: options.update(version=99)))


def test_foreign_files_are_refused_and_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    (tmp_path / "empty.npz").touch()
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "objects.npz", settings=np.array(Trap()))
    np.savez(tmp_path / "other.npz", weights=np.ones(3))
    for path in [*tmp_path.iterdir(), tmp_path / "missing.npz", tmp_path]:
        with pytest.raises(InputError, match=path.name):
            load_model(path)
    assert not (tmp_path / "sprung").exists()


@settings(max_examples=150)
@given(st.data())
def test_fuzzed_arrays_and_settings(saved, image, data):
    def change(arrays, options):
        if data.draw(st.booleans()):
            name = data.draw(st.sampled_from(sorted(set(arrays) - {"settings"})))
            array = arrays[name].copy()
            array.reshape(-1).view(np.uint8)[data.draw(st.integers(0, array.nbytes - 1))] = data.draw(
                st.integers(0, 255)
            )
            arrays[name] = data.draw(
                st.sampled_from([array, array, array[1:], array[None], array[:0], array != 0])
            )
        else:
            stage = options["stages"][0]
            part = data.draw(st.sampled_from([options, options["scan"], stage, stage["views"][0]]))
            odd = (
                st.none()
                | st.integers(-5, 50)
                | st.floats()
                | st.text(max_size=2)
                | st.lists(st.integers(-1, 70))
            )
            part[data.draw(st.sampled_from(sorted(part)))] = data.draw(odd)

    refused_or_harmless(rewritten(saved, change), image)


@given(st.floats(0, 1), st.integers(0, 255), st.booleans())
def test_fuzzed_bytes(saved, image, where, byte, cut_short):
    content = bytearray(saved.read_bytes())
    place = int(where * (len(content) - 1))
    content[place : None if cut_short else place + 1] = [byte]
    saved.with_name("fuzzed.npz").write_bytes(content)
    refused_or_harmless(saved.with_name("fuzzed.npz"), image)


def test_a_format_1_model_still_gives_what_it_gave_when_saved():
    answers = np.load(Path(__file__).with_name("format-1-answers.npz"))
    people = Detector.load(Path(__file__).with_name("format-1.npz"), threshold=0)(answers["image"])
    assert np.allclose(people.xyxy, answers["xyxy"]) and np.allclose(people.confidence, answers["confidence"])
