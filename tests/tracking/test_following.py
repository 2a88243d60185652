"""Whole tracking, on films made by pasting one of the sample clip's walkers into its empty scene."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from detector import Detector, InputError
from detector.boxes import iou
from detector.counting import Line, TrackOptions, count, track
from detector.detection.following import followed
from detector.detection.regions import as_regions
from detector.io.frames import Frame
from detector.io.sources import Footage
from detector.search.dense.watching import DenseWatch

RATE = 10
CUT_OUT = slice(208, 300), slice(506, 548)
BODY = np.array([5, 3, 37, 89])  # within that; model-labelled


@pytest.fixture(scope="module")
def detect():
    return Detector.load(threads=1)


@pytest.fixture(scope="module")
def staged(clip_frames):
    """`staged(places)` gives a picture with a walker at each (left, top, scale), and their boxes."""
    empty = np.median(clip_frames, axis=0).astype(np.uint8)
    walker = clip_frames[0][CUT_OUT]
    is_walker = (cv2.absdiff(walker, empty[CUT_OUT]).max(axis=2) > 25).astype(np.uint8)
    is_walker = cv2.morphologyEx(is_walker, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))

    def stage(*places, view=(0, 0)):
        picture = empty[290 + view[1] :][:256, view[0] :][:, :384].copy()
        for number, (left, top, scale) in enumerate(places):
            move = np.array([[scale, 0, left], [0, scale, top]], float)
            clothes = walker if number == 0 else cv2.add(walker, (0, 0, 90, 0))
            pixels, mask = (cv2.warpAffine(each, move, (384, 256)) for each in (clothes, is_walker))
            picture[mask > 0] = pixels[mask > 0]
        return picture, np.reshape([BODY * scale + (left, top) * 2 for left, top, scale in places], (-1, 4))

    return stage


def follow(detect, film, rate=RATE, region=None, is_live=False, **options):
    frames = (Frame(picture, number, number / rate, "film") for number, (picture, _) in enumerate(film))
    footage = Footage(frames, Fraction(rate), is_live=is_live)
    return [seen.people for seen in followed(detect, footage, as_regions(region), **options)]


def ids_on(film, found, person=0, min_iou=0.5):
    """In each frame that has the person, the id whose box fits them, or 0."""
    return [
        int((people.id * (iou(boxes[[person]], people.xyxy)[0] > min_iou)).max(initial=0))
        for (_, boxes), people in zip(film, found, strict=True)
        if len(boxes) > person
    ]


def walking(staged, seconds=4, rate=RATE):
    return [staged((20 + 60 * number / rate, 100, 1)) for number in range(round(seconds * rate))]


@pytest.mark.parametrize(("rate", "model"), [(0.5, None), (2, None), (10, None), (60, None), (10, "upright")])
def test_a_walker_has_one_id_from_the_first_frame_to_the_last(staged, rate, model):
    film = walking(staged, 5, rate)
    found = follow(Detector.load(model, threads=1), film, rate)
    assert set(ids_on(film, found)) == {1} and {len(people) for people in found} == {1}


def test_two_who_pass_keep_their_ids(detect, staged):
    film = [staged((40 + 5 * step, 100, 1), (300 - 5 * step, 104, 1)) for step in range(50)]
    found = follow(detect, film)
    first, second = (set(ids[:20] + ids[32:]) for ids in (ids_on(film, found, each) for each in (0, 1)))
    assert sorted([*first, *second]) == [1, 2]


@pytest.mark.parametrize(("width", "is_filled"), [(70, True), (130, False)])
def test_someone_behind_a_wall_keeps_their_id(detect, staged, width, is_filled):
    film = [staged((20 + 3 * step, 100, 1)) for step in range(100)]
    for picture, _ in film:
        picture[:, 110 : 110 + width] = 120
    ids = ids_on(film, follow(detect, film))
    assert set(ids) == ({1} if is_filled else {0, 1}) and ids[0] == ids[-1] == 1


def test_someone_who_stands_still_for_ten_minutes_is_kept_at_little_cost(detect, staged, monkeypatch):
    searches, search = [], DenseWatch.__call__
    monkeypatch.setattr(DenseWatch, "__call__", lambda *given: searches.append(1) or search(*given))
    film = [staged((150, 100, 1))] * 3000
    assert set(ids_on(film, follow(detect, film, 5))) == {1}
    assert len(searches) < 70


def test_someone_who_creeps_in_is_tracked(detect, staged):
    """By a tenth of a pixel a frame, and before the first search of everything is due."""
    film = [staged((-45 + 0.1 * step, 100, 1)) for step in range(570)]
    assert set(ids_on(film[520:], follow(detect, film, 60)[520:])) == {1}


def test_someone_who_fades_in_is_tracked(detect, staged):
    (empty, _), (full, boxes) = staged(), staged((150, 100, 1))
    film = [(cv2.addWeighted(full, share, empty, 1 - share, 0), boxes) for share in np.linspace(0, 1, 90)]
    assert set(ids_on(film[-10:], follow(detect, film)[-10:])) == {1}


@pytest.mark.parametrize("start", [41, 42, 43, 44])
@pytest.mark.parametrize("place", [(320, 10, 0.65), (230, 5, 2.6)], ids=["small", "large"])
def test_a_newcomer_of_an_unusual_size_is_found_within_half_a_second(detect, staged, start, place):
    film = [staged((20 + 2 * step, 100, 1), *[place] * (step >= start)) for step in range(60)]
    found = follow(detect, film, is_live=True)
    assert set(ids_on(film, found, 1)[5:]) == {2} and set(ids_on(film, found)) == {1}


def test_someone_who_leaves_leaves_no_ghost(detect, staged):
    film = [staged((150, 100, 1))] * 20 + [staged()] * 30
    assert not any(follow(detect, film)[23:])


def lights(picture, step, rng):
    return cv2.convertScaleAbs(picture, alpha=(1, 0.3, 1, 0.85)[step // 7 % 4])


def rain(picture, step, rng):
    for x, y in rng.integers(0, (384, 256), (150, 2)).tolist():
        cv2.line(picture, (x, y), (x + 2, y + 12), (200, 200, 200))
    return picture


def noise(picture, step, rng):
    return (picture + rng.normal(0, 10, picture.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("trouble", [lights, rain, noise])
@pytest.mark.parametrize("speed", [0, 6])
def test_weather_and_light_lose_nobody(detect, staged, trouble, speed):
    rng, film = np.random.default_rng(0), [staged((60 + speed * step, 100, 1)) for step in range(40)]
    film = [(trouble(picture, step, rng), boxes) for step, (picture, boxes) in enumerate(film)]
    ids = ids_on(film, follow(detect, film))
    assert 0 not in ids and len(set(ids)) == 1


@pytest.mark.parametrize(
    "views",
    [
        np.random.default_rng(0).integers(0, 5, (40, 2)),
        np.c_[np.r_[np.zeros(15, int), 20 * np.arange(10), np.full(15, 180)], np.zeros(40, int)],
    ],
    ids=["shaking", "a sudden pan"],
)
def test_a_moving_camera_loses_nobody(detect, staged, views):
    film = [staged((250 - x, 100 - y, 1), view=(x, y)) for x, y in views.tolist()]
    # Between searches, the camera is taken to turn smoothly.
    assert set(ids_on(film, follow(detect, film), min_iou=0.3)) == {1}


def test_after_a_cut_to_another_scene_and_size_the_new_people_are_found(detect, staged):
    picture, boxes = staged((250, 20, 1.5), view=(300, 20))
    film = [*walking(staged, 2), *[(picture, boxes)] * 20, *[(picture[:200].copy(), boxes)] * 20]
    found = follow(detect, film)
    assert set(ids_on(film[:19], found[:19])) == {1} and set(ids_on(film[22:], found[22:])) == {2}
    assert {len(people) for people in found[22:]} == {1}


@pytest.mark.parametrize("size", [(576, 384), (288, 192), (512, 256)])
def test_ids_boxes_and_lines_outlast_a_change_of_resolution(detect, staged, tmp_path, size):
    film, path = walking(staged), tmp_path / "a.mjpeg"
    path.write_bytes(
        b"".join(
            cv2.imencode(".jpg", picture if number < 15 else cv2.resize(picture, size))[1].tobytes()
            for number, (picture, _) in enumerate(film)
        )
    )
    found = [people for _, people in detect.track(path)]
    assert set(ids_on(film, found)) == {1}
    run = track(detect, path, TrackOptions(lines=[Line("a", [220, 0, 220, 256])], out=tmp_path / "run"))
    for counts in (run.counts, count(run.folder, out=tmp_path / "again").counts):
        assert counts["people"] == 1 and counts["lines"]["a"]["directions"] == {"leftward": 0, "rightward": 1}


def test_the_box_of_someone_half_out_of_the_picture_reaches_past_its_edge(detect, staged):
    film = [staged((150, 120 + 2 * step, 1)) for step in range(36)]
    assert follow(detect, film)[-1].xyxy[0, 3] > 256 + 5


def test_a_region_keeps_its_own_people(detect, staged):
    film = [staged((40, 100, 1), (300, 100, 1))] * 10
    found = follow(detect, film, region=(200, 0, 384, 256))
    assert set(ids_on(film, found, 1)) == {1} and {len(people) for people in found} == {1}


def test_a_live_source_is_at_most_a_second_and_a_step_late(detect, staged):
    read = []

    def frames():
        for number, (picture, _) in enumerate(walking(staged)):
            read.append(number)
            yield Frame(picture, number, number / RATE, "camera")

    seen = followed(detect, Footage(frames(), Fraction(RATE), is_live=True), as_regions(None))
    assert max(read[-1] - each.frame.number for each in seen) <= 12


@pytest.mark.parametrize("threads", [1, 2])
def test_the_frames_before_a_fault_are_not_lost(staged, threads):
    def frames():
        yield from (Frame(each, n, n / RATE, "film") for n, (each, _) in enumerate(walking(staged, 1.2)))
        raise InputError("cut short")

    seen = []
    with pytest.raises(InputError, match="cut short"):
        seen.extend(
            followed(Detector.load(threads=threads), Footage(frames(), Fraction(RATE)), as_regions(None))
        )
    assert [len(each.people) for each in seen] == [1] * 12


def test_threads_change_nothing_and_the_shortcuts_little(detect, sample_clip):
    one, two, whole = (
        [people for _, people in Detector.load(threads=threads).track(sample_clip, whole_frames=whole)]
        for threads, whole in ((1, False), (2, False), (1, True))
    )
    assert one == two and len(one) == 80
    fits = np.concatenate([iou(a.xyxy, b.xyxy).max(axis=1) for a, b in zip(whole, one, strict=True)])
    assert len(fits) > 400 and (fits > 0.7).mean() > 0.9


def test_two_frames_a_second_split_hardly_any_track(detect, sample_clip):
    usual, sparse = (
        {*np.concatenate([each.id for _, each in detect.track(sample_clip, every=n)])} for n in (1, 5)
    )
    assert len(usual) == 8 and len(sparse) <= 10


def test_a_still_is_refused(detect, clip_frames, tmp_path):
    cv2.imwrite(tmp_path / "a.jpg", clip_frames[0])
    with pytest.raises(InputError, match=r"a\.jpg: a still image"):
        list(detect.track(tmp_path / "a.jpg"))
