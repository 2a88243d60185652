"""Files of formats 2 and 4 with every part give their recorded answers, on any processor. Never record
them again.

Each model is a small network and a few trees, trained on model-labelled frames of the sample clip.
"""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from detector import Detector, InputError
from detector.detection.model_file import describe, load_model, save_model

MODELS = {version: Path(__file__).with_name(f"format-{version}.npz") for version in (2, 4)}
ARRAYS = {version: dict(np.load(path)) for version, path in MODELS.items()}
ANSWERS = {version: dict(np.load(path.with_stem(f"{path.stem}-answers"))) for version, path in MODELS.items()}
IMAGE = ANSWERS[2]["image"]
each_version = pytest.mark.parametrize("version", MODELS)


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "changed.npz"

    def write(version, change):
        arrays = {name: array.copy() for name, array in ARRAYS[version].items()}
        options = json.loads(arrays["settings"].item())
        change(arrays, options)
        np.savez(path, **arrays | {"settings": json.dumps(options)})
        return path

    return write


@each_version
@pytest.mark.parametrize("threads", [1, 2])
def test_the_answers_are_the_recorded_ones(version, threads):
    people = Detector.load(MODELS[version], threshold=0, threads=threads)(IMAGE)
    np.testing.assert_allclose(people.xyxy, ANSWERS[version]["xyxy"], rtol=1e-5, atol=1e-8)
    np.testing.assert_allclose(people.confidence, ANSWERS[version]["confidence"], rtol=1e-5, atol=1e-8)


@each_version
def test_it_is_saved_again_whole(version, tmp_path):
    save_model(model := load_model(MODELS[version]), tmp_path / "again.npz")
    again = np.load(tmp_path / "again.npz")
    assert describe(model) == json.loads(ARRAYS[version]["settings"].item()) and set(again) == set(
        ARRAYS[version]
    )
    assert all(
        np.array_equal(again[name], ARRAYS[version][name]) for name in ARRAYS[version].keys() - {"settings"}
    )


@pytest.mark.parametrize(
    ("version", "name", "value"),
    [
        (2, "layer1.weights", 127),  # sums that would overflow on some processors
        (2, "layer0.factors", 1),  # a gain for an addend that it lacks
        (2, "layer2.factors", np.nan),
        (2, "head.factors", np.inf),
        (2, "rescorer0.scorer.feature", 35 + 32 + 48),  # the first of the later look's
        (2, "rescorer1.regressor.left", 1),
        (2, "rescorer1.look.scorer.feature", 10**6),
        (4, "gate.factors", np.nan),
        (4, "rescorer1.look.layer1.weights", 127),
        (4, "rescorer1.look.layer3.factors", 1),
        (4, "rescorer1.look.head.factors", np.inf),
    ],
)
def test_a_bad_index_or_value_is_refused(rewritten, version, name, value):
    with pytest.raises(InputError, match=rf"changed\.npz: damaged.*{name}"):
        load_model(rewritten(version, lambda arrays, _: arrays[name].fill(value)))


@each_version
@settings(max_examples=150)
@given(
    st.data(), st.sampled_from([None, -1, 0, 1, 2, 3, 4, 5, 16, 32, 1e9, 0.5, True, "1", [], [0], [1], [9]])
)
def test_any_changed_setting_is_refused_or_harmless(rewritten, version, data, value):
    def change(_, options):
        look = options["rescorers"][1]["look"]
        parts = [options, *options["layers"], *options["rescorers"], look, *look.get("layers", ())]
        part = data.draw(st.sampled_from(parts))
        part[data.draw(st.sampled_from(sorted(part)))] = value

    with suppress(InputError):
        people = Detector.load(rewritten(version, change), threshold=0, threads=1)(IMAGE[:90, :70])
        assert np.isfinite(people.xyxy).all() and np.isfinite(people.confidence).all()
