from dataclasses import dataclass, replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector import Detector
from detector.boxes import around, heights, iou
from detector.detection.model_file import load_model
from detector.search.cascade.second_person import with_second_people


@dataclass
class Head:
    """Sees a second person beside each box, `shift` of its height to the right."""

    shift: float
    evidence: float = 3.0

    def look(self, octaves, boxes, scores, threads):
        seconds = boxes + self.shift * heights(boxes)[:, None] * (1, 0, 1, 0)
        return np.arange(len(boxes)), seconds, np.full(len(boxes), self.evidence)


def standing_at(*xs):
    return around(np.c_[xs, np.full(len(xs), 100.0)], np.full(len(xs), 100.0))


def test_a_second_person_gets_a_box_however_well_the_first_hides_them():
    boxes, scores = with_second_people(Head(0.02), None, standing_at(50), np.array([6.0]))
    assert np.allclose(boxes, standing_at(50, 52))
    assert scores[0] == 6 and 1.49 < scores[1] < 1.5


def test_the_second_is_never_surer_than_the_first():
    _, scores = with_second_people(Head(0.02, evidence=50), None, standing_at(50), np.array([2.0]))
    assert scores[0] == 2 and 1.9 < scores[1] <= 2


def test_someone_who_has_a_box_gets_no_other():
    boxes, _ = with_second_people(Head(0.2), None, standing_at(50, 72), np.array([6.0, 5.0]))
    assert np.allclose(boxes, standing_at(50, 72, 92))


def test_a_weaker_box_gives_way():
    boxes, scores = with_second_people(Head(0.15), None, standing_at(50, 68), np.array([6.0, 0.9]))
    assert np.allclose(boxes, standing_at(50, 65)) and scores[1] > 1.4


def test_a_model_reports_whom_its_second_person_head_finds(clip_frames):
    model = load_model("upright")
    alone, doubled = (
        Detector.load(replace(model, search=replace(model.search, second_person_head=head)), threshold=0.9)(
            clip_frames[0]
        )
        for head in (None, Head(0.01, evidence=50))
    )
    assert len(doubled) == 2 * len(alone) > 0


def test_doubtful_boxes_get_no_second_look():
    for count in (0, 1):
        boxes, _ = with_second_people(None, None, standing_at(50)[:count], np.zeros(count))
        assert len(boxes) == count


@given(st.integers(0, 2**32 - 1), st.floats(-0.3, 0.3))
def test_in_a_crowd_everyone_stays_and_the_new_boxes_are_those_of_a_full_comparison(seed, shift):
    rng = np.random.default_rng(seed)
    people = around(rng.uniform(0, (600, 100), (30, 2)), rng.uniform(50, 150, 30))
    scores, second_person_head = np.sort(rng.uniform(2, 8, 30))[::-1], Head(shift)
    boxes, _ = with_second_people(second_person_head, None, people, scores)
    seconds, expected = second_person_head.look(None, people, scores, 1)[1], []
    for first, second in enumerate(seconds):
        if iou(second[None], np.vstack([np.delete(people, first, axis=0), *expected])).max() <= 0.4:
            expected.append(second)
    assert np.array_equal(boxes, np.vstack([people, *expected]))
