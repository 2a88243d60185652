"""A format-3 file gives its recorded answers, on any processor. Never record them again.

The model is a small forest on the network of format-2.npz, and the image is that file's.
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

MODEL = Path(__file__).with_name("format-3.npz")
ARRAYS = dict(np.load(MODEL))
IMAGE = np.load(MODEL.with_name("format-2-answers.npz"))["image"]


@pytest.fixture(scope="module")
def with_settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "changed.npz"

    def write(change):
        change(options := json.loads(ARRAYS["settings"].item()))
        np.savez(path, **ARRAYS | {"settings": json.dumps(options)})
        return path

    return write


@pytest.mark.parametrize("threads", [1, 2])
def test_the_recorded_answers_come_from_a_copy_too(threads, tmp_path):
    save_model(model := load_model(MODEL), tmp_path / "copy.npz")
    assert describe(model) == json.loads(ARRAYS["settings"].item())
    answers = np.load(MODEL.with_name("format-3-answers.npz"))
    for path in (MODEL, tmp_path / "copy.npz"):
        people = Detector.load(path, threshold=0, threads=threads)(IMAGE)
        np.testing.assert_allclose(
            np.c_[people.xyxy, people.confidence], np.column_stack([*answers.values()]), 1e-5, 1e-8
        )


def test_it_cannot_pass_for_format_1(with_settings):
    with pytest.raises(InputError, match="bad features"):
        load_model(with_settings(lambda options: options.update(version=1)))


@settings(max_examples=100)
@given(st.data(), st.sampled_from([None, -1, 0, 1, 2, 3, 16, 32, 1e9, 0.5, True, "hog", []]))
def test_any_changed_setting_is_refused_or_harmless(with_settings, data, value):
    def change(options):
        part = data.draw(st.sampled_from([options, options["scan"], *options["scan"]["layers"]]))
        part[data.draw(st.sampled_from(sorted(part)))] = value

    with suppress(InputError):
        people = Detector.load(with_settings(change), threshold=0, threads=1)(IMAGE[:90, :70])
        assert np.isfinite(np.c_[people.xyxy, people.confidence]).all()
