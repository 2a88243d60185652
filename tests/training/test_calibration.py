import numpy as np
import pytest
from scipy.special import expit

from detector.detection.model import Model
from detector.evaluation.matching import match
from detector.training.calibration import _may_be_someone, with_confidence


def test_people_without_a_label_do_not_flatten_the_confidence():
    rng = np.random.default_rng(0)
    scores = rng.uniform(-5, 12, 20_000)
    is_labelled = (rng.random(20_000) < expit(1.5 * scores - 1)) & (rng.random(20_000) > 0.01)
    model = with_confidence(Model(None), scores[is_labelled], scores[~is_labelled])
    assert (model.slope, model.intercept) == pytest.approx((1.5, -1), abs=0.1)


def test_which_false_alarms_may_be_people():
    pair, ignored = np.array([[0.0, 0, 66, 100]]), np.array([[200.0, 0, 230, 40]])
    second_of_the_pair, legs = [30, 0, 70, 100], [20, 50, 40, 100]
    under_an_ignored_head, far_from_all = [195, 0, 236, 100], [400, 0, 441, 100]
    boxes = np.array([second_of_the_pair, legs, under_an_ignored_head, far_from_all], float)
    doubtful = _may_be_someone(match(boxes, np.ones(4), pair, ignored), ignored)
    assert doubtful.tolist() == [True, False, True, False]
