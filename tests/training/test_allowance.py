from dataclasses import replace

import numpy as np
import pytest

from detector.features.octaves import build_octaves
from detector.training import Data, load_model
from detector.training.allowance import within_allowance
from detector.training.examples import stage_inputs
from detector.training.run import Run
from detector.training.scenes import Kind, Scene


@pytest.mark.parametrize("n_stages", [0, 1])
def test_floors_drop_until_the_allowance_of_false_boxes_is_used(clip_frames, n_stages):
    frames, model = clip_frames[:4], load_model()
    model = replace(model, stages=model.stages[:n_stages])
    run = Run(
        Data([], [Scene(Kind.BACKGROUND, frame) for frame in frames], []), np.random.default_rng(0), 2, False
    )

    def boxes_a_megapixel(model):
        return (
            np.mean([len(stage_inputs(model, build_octaves(frame), 0.6)[0]) for frame in frames]) / 0.442368
        )

    before = boxes_a_megapixel(model)
    assert 1.1 * before < boxes_a_megapixel(within_allowance(model, run, 1.2 * before, "")) < 1.2 * before
    assert boxes_a_megapixel(within_allowance(model, run, before / 2, "")) == before
