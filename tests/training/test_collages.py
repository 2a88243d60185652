import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.boxes import around, centres, heights
from detector.features.window import CROP_PERSON
from detector.training.collages import collages
from detector.training.labelling import is_background
from detector.training.scenes import Kind, Scene

PERSON = np.zeros((128, 64, 3), np.uint8)
PERSON[14:114, 12:52, 2] = 255
PEOPLE = [Scene(Kind.CROP, PERSON, CROP_PERSON)]
GREEN = np.full((128, 64, 3), (0, 255, 0), np.uint8)


@given(st.integers(0, 9999), st.sampled_from([Kind.CROP, Kind.BACKGROUND]))
def test_each_person_is_whole_and_under_their_label(seed, kind):
    [collage] = collages([*PEOPLE, Scene(kind, GREEN)], 1, np.random.default_rng(seed))
    image = collage.read()
    is_red, is_labelled = image[..., 2] > 127, np.zeros(image.shape[:2], bool)
    for left, top, right, bottom in np.rint(collage.people).astype(int):
        assert is_red[top + 1 : bottom - 1, left + 2 : right - 2].all()
        is_labelled[top - 1 : bottom + 1, left - 1 : right + 1] = True
    assert len(collage.people) and not is_red[~is_labelled].any()
    assert (image[..., 1] == 255).mean() > 0.3 and np.array_equal(image, collage.read())
    assert (GREEN == (0, 255, 0)).all()


def test_legs_are_background_but_an_unlabelled_companion_is_not():
    for collage in collages([*PEOPLE, Scene(Kind.CROP, GREEN)], 20, np.random.default_rng(0)):
        middle, height = centres(collage.people), heights(collage.people)
        legs = around(middle + height[:, None] * (0, 0.25), height / 2)
        companions = around(middle + height[:, None] * (0.3, 0), height)
        assert is_background(legs, collage, 0.45)[height.argmax()]
        assert not is_background(companions, collage, 0.45).any()


@pytest.mark.parametrize(
    "scenes",
    [
        PEOPLE,
        [Scene(Kind.CROP, GREEN)],
        [*PEOPLE, Scene(Kind.CROP, GREEN), Scene(Kind.FRAME, PERSON, CROP_PERSON)],
    ],
)
def test_there_are_none_without_both_kinds_of_crop_or_with_labelled_frames(scenes):
    assert collages(scenes, 5, np.random.default_rng(0)) == []
