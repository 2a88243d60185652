"""Which learners really differ, and the answers to the papers' own questions."""

from collections.abc import Mapping
from typing import Any

from detector.evaluation.cv.intervals import Estimate
from detector.evaluation.cv.settings import Settings
from detector.evaluation.significance import LEVEL, holm

Record = dict[str, Any]

# Each paper's learner, and the one that it claims to improve on.
QUESTIONS = frozendict(
    {
        ("boundary-adaboost", "adaboost"): "Does Boundary AdaBoost beat AdaBoost",
        ("weighted-random-forest", "random-forest"): "Does the weighted random forest beat the plain one",
    }
)
_TIE = 1e-12


def compared(leads: Mapping[tuple[str, str], Estimate]) -> list[Record]:
    """A record of each pair's lead. A paper's pair was chosen before any result, so its own p decides."""
    records = []
    for (pair, lead), p_holm in zip(leads.items(), holm([lead.p for lead in leads.values()]), strict=True):
        is_planned = pair in QUESTIONS or pair[::-1] in QUESTIONS
        is_real = (lead.p if is_planned else p_holm) < LEVEL
        records.append(
            {"learner": pair[0], "against": pair[1], **lead._asdict()}
            | {"p_holm": p_holm, "is_planned": is_planned, "is_real": is_real}
        )
    return records


def questions(
    merits: Mapping[str, float], comparisons: list[Record], measure: str, settings: Settings
) -> list[Record]:
    """Those whose learners both took part. Of the learners' `merits`, which are shares, higher is better."""
    leads = {frozenset((lead["learner"], lead["against"])): lead for lead in comparisons}
    records = []
    for (learner, against), question in QUESTIONS.items():
        if learner in merits and against in merits:
            gain, lead = merits[learner] - merits[against], leads.get(frozenset((learner, against)))
            answer, reason = _answer(gain, lead, learner, measure)
            records.append(
                {"learner": learner, "against": against, "gain": gain}
                | {
                    "question": f"{question}{_variant(learner, settings)}?",
                    "answer": answer,
                    "reason": reason,
                }
            )
    return records


def conclusion(best: str, figure: str, comparisons: list[Record]) -> list[str]:
    """That the `best` learner has this `figure`, and which of its leads are real."""
    leads = [lead for lead in comparisons if lead["learner"] == best]
    level = [lead["against"] for lead in leads if lead["mean"] < _TIE]
    sentences = [f"{_listed([best, *level])} share {figure}." if level else f"{best} has {figure}."]
    for is_real, verdict in ((True, "is more than chance"), (False, "could be chance")):
        if rivals := [
            f"{lead['against']} ({100 * lead['mean']:.1f} points)"
            for lead in leads
            if lead["is_real"] == is_real and lead["against"] not in level
        ]:
            sentences.append(f"The lead over {_listed(rivals)} {verdict}.")
    return sentences


def _answer(gain: float, lead: Record | None, learner: str, measure: str) -> tuple[str, str]:
    size = f"Its {measure} is " + (
        f"{abs(100 * gain):.1f} points {_side(gain)}" if abs(gain) >= _TIE else "the same"
    )
    if lead is None:
        return "There is too little data to tell.", f"{size}."
    ends = (lead["low"], lead["high"]) if lead["learner"] == learner else (-lead["high"], -lead["low"])
    low, high = (f"{abs(100 * end):.1f} {_side(end)}" for end in ends)
    answer = ("Yes." if gain > 0 else "No.") if lead["is_real"] else "Not measurably."
    return answer, f"{size} (95 % interval: {low} to {high})."


def _side(gain: float) -> str:
    return "worse" if gain < 0 else "better"


def _variant(learner: str, settings: Settings) -> str:
    """Words for a learner that is not set as in its paper."""
    if learner == "boundary-adaboost" and settings.band != "fuzzy":
        return (
            ", with the grid's best band"
            if settings.band == "grid"
            else f", with a band of {settings.band:g}"
        )
    if learner == "weighted-random-forest" and settings.leaf_weights != "training":
        return f", with {settings.leaf_weights} leaf weights"
    return ""


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
