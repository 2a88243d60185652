from dataclasses import replace

import numpy as np
import pytest

from detector import Detector
from detector.boxes import iou
from detector.features import Channels
from detector.features.octaves import build_octaves
from detector.search.cascade.scan import Scan
from detector.training import gather, train
from detector.training.run import Run
from detector.training.scenes import Data, Kind, Scene
from detector.training.shortcut import SCREEN_TREES, budgeted_thresholds


@pytest.mark.parametrize(("depths", "work"), [([2] * 20, 200), ([2] * 8 + [6] * 8, 8 + 8 * 30)])
def test_the_budget_is_what_passes(clip_frames, random_trees, depths, work):
    rng, features = np.random.default_rng(0), Channels()
    image = np.ascontiguousarray(clip_frames[0][100:400, 200:600])
    trees = random_trees(rng, features.transform(clip_frames[:, 200:328, 300:364]), depths)
    scan = Scan(features, trees, np.empty(0), 3)

    class Unchanged(Run):
        def visit(self, *arguments):
            return super().visit(*arguments, augment=False)

    run = Unchanged(Data([], [Scene(Kind.BACKGROUND, image)], []), rng, 1, False)
    scan = replace(scan, rejection_thresholds=budgeted_thresholds(scan, run, 2e6, 30, ""))
    assert len(scan(build_octaves(image), 50)[1]) == pytest.approx(2e6 / work * 0.3 * 0.4, rel=0.2)


def test_a_screened_forest_finds_what_the_forest_alone_does(figures, quick_recipe, unseen_streets):
    model = train(gather([figures / "crops"]), learner="random-forest", recipe=quick_recipe)
    scan = model.search.scan
    forest = scan.trees._replace(roots=scan.trees.roots[SCREEN_TREES:])
    whole = replace(scan, trees=forest, rejection_thresholds=np.full(len(forest.roots), -np.inf, np.float32))
    for image, people in unseen_streets[:5]:
        octaves = build_octaves(image)
        (boxes, scores), (all_boxes, votes) = scan(octaves, 50), whole(octaves, 50)
        assert len(boxes) < len(all_boxes) / 20
        assert np.abs(scores - votes[iou(boxes, all_boxes).argmax(axis=1)]).max() < 0.2
        assert scores.max() == pytest.approx(votes.max(), abs=0.2)
        assert (iou(people, Detector.load(model, threshold=0)(image).xyxy[:3]).max(axis=1) > 0.5).all()
