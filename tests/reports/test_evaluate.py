from detector.reports.cv_charts import LEARNER_COLOURS
from detector.reports.evaluate import line_styles


def test_detectors_lines_differ_from_each_other_and_from_the_learners():
    styles = line_styles(["shipped", "upright", *"abcdefghij"])
    assert len({tuple(style.values()) for style in styles}) == 12
    assert {style["color"] for style in styles}.isdisjoint(LEARNER_COLOURS.values())
    assert line_styles(["mine", "upright", "shipped"])[1:] == styles[1::-1]
