import pytest

from detector.evaluation.cv.comparisons import compared, conclusion, questions
from detector.evaluation.cv.intervals import Estimate
from detector.evaluation.cv.settings import Settings

BOUNDARY, PLAIN = "boundary-adaboost", "adaboost"


@pytest.mark.parametrize(
    ("best", "other", "lead", "answer", "reason"),
    [
        (BOUNDARY, PLAIN, (0.01, 0.03, 0.01), "Yes.", "better (95 % interval: 1.0 better to 3.0 better)."),
        (PLAIN, BOUNDARY, (0.01, 0.03, 0.01), "No.", "worse (95 % interval: 3.0 worse to 1.0 worse)."),
        (
            PLAIN,
            BOUNDARY,
            (-0.01, 0.05, 0.2),
            "Not measurably.",
            "worse (95 % interval: 5.0 worse to 1.0 better).",
        ),
    ],
)
def test_a_question_is_answered_from_the_papers_side(best, other, lead, answer, reason):
    comparisons = compared({(best, other): Estimate(0.02, *lead)})
    merits = {best: 0.9, other: 0.88, "random-forest": 0.95}
    [asked] = questions(merits, comparisons, "accuracy", Settings())
    assert asked["question"] == "Does Boundary AdaBoost beat AdaBoost?"
    assert (asked["answer"], asked["reason"]) == (answer, f"Its accuracy is 2.0 points {reason}")


def test_only_a_papers_pair_is_spared_the_allowance_for_many_pairs():
    lead = Estimate(0.02, 0.001, 0.039, 0.04)
    comparisons = compared({(BOUNDARY, PLAIN): lead, (BOUNDARY, "linear-svm"): lead})
    assert [pair["p_holm"] for pair in comparisons] == [0.08, 0.08]
    assert conclusion(BOUNDARY, "the most", comparisons)[1:] == [
        "The lead over adaboost (2.0 points) is more than chance.",
        "The lead over linear-svm (2.0 points) could be chance.",
    ]


def test_a_question_names_what_departs_from_its_paper():
    merits = dict.fromkeys(Settings().learners, 0.9)
    boosting, forests = questions(merits, [], "accuracy", Settings(band=0.02, leaf_weights="joint"))
    assert boosting["question"].endswith(", with a band of 0.02?")
    assert forests["question"].endswith(", with joint leaf weights?")
    assert (forests["answer"], forests["reason"]) == (
        "There is too little data to tell.",
        "Its accuracy is the same.",
    )
