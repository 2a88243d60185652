from dataclasses import replace

import numpy as np
import pytest

from detector import Detector
from detector.boxes import iou, standardised
from detector.features.octaves import build_octaves
from detector.training import Data, load_model
from detector.training.budget import within_budget
from detector.training.examples import stage_inputs
from detector.training.run import Run
from detector.training.scenes import Kind, Scene


@pytest.mark.parametrize("n_stages", [0, 1])
def test_rejection_thresholds_drop_until_the_budget_of_false_boxes_is_used(clip_frames, n_stages):
    model = load_model("upright").search
    model = replace(model, stages=model.stages[:n_stages], rescorer=None)
    scenes = [Scene(Kind.FRAME, frame, Detector.load()(frame).xyxy) for frame in clip_frames]

    def false_boxes_a_megapixel(model):
        count = 0
        for scene in scenes:
            boxes, _ = stage_inputs(model, build_octaves(scene.source), 0.6)
            count += (iou(standardised(boxes), standardised(scene.people)).max(axis=1) < 0.5).sum()
        return count / (clip_frames[..., 0].size / 1e6)

    def after(budget, scenes=scenes, threads=2):
        run = Run(Data([], scenes, []), np.random.default_rng(0), threads, False)
        return false_boxes_a_megapixel(within_budget(model, run, budget, ""))

    before = false_boxes_a_megapixel(model)
    assert 1.1 * before < after(1.2 * before) == after(1.2 * before, threads=1) < 1.2 * before
    assert after(before / 2) == after(2 * before, scenes[:2]) == before
