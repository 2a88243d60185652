from detector.evaluation.cv.settings import ALL_LEARNERS, BASELINE
from detector.reports.cv_charts import LEARNER_COLOURS
from detector.training.scan import LEARNER_NAMES


def test_every_learner_has_a_colour_of_its_own():
    assert LEARNER_COLOURS.keys() == {*ALL_LEARNERS, *LEARNER_NAMES, BASELINE}
    assert len(set(LEARNER_COLOURS.values())) == len(LEARNER_COLOURS)
