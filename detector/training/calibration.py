"""What a score means, and the default threshold, both from held-back data."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from detector.boxes import areas, heights, intersections, share_inside
from detector.evaluation.learnable import is_learnable, is_upright
from detector.evaluation.matching import FALSE_ALARM, HIT, Curve, Matches, curve, log_average_miss_rate, match
from detector.evaluation.scores import average_precision
from detector.search.calibration import Calibration
from detector.training.collages import collages
from detector.training.recipe import MIN_HEIGHT
from detector.training.run import Run
from detector.training.scenes import Kind, Scene, of_kind

type Find = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_FALSE_ALARMS_PER_BACKGROUND = 0.1
_MARGIN = 0.8  # so that other backgrounds than the held-back ones stay under that
_ENOUGH_BACKGROUNDS = 20  # held back; among fewer, one poster of a person could set the threshold
_FALSE_ALARMS_PER_COLLAGE = 0.3  # real streets give about twice as many, and should stay under one an image
_LEAST_THRESHOLD = 0.4  # crops of one scene make easy collages, which would let any doubtful box through
_FLAT_F1 = 0.005
_ENOUGH_IMAGES = 100  # fewer are joined by augmented copies
_LEAST_COLLAGES = 30
_MAX_IMAGES = 2000
_UNLABELLED = 0.01  # share of people taken to have no label, or a misplaced one


def calibrate(run: Run, find: Find) -> tuple[Calibration, dict[str, float]]:
    """A search's calibration, and its figures on the held-back frames if it finds anyone there.

    `find` gives an image's boxes and scores.
    """
    held_back = run.data.held_back
    made = collages(held_back, min(_LEAST_COLLAGES + len(held_back) // 2, _ENOUGH_IMAGES), run.rng)
    in_frames = _search(find, run, of_kind(held_back, Kind.FRAME), Kind.FRAME.value)
    in_frames += _search(find, run, made, "collages", least=0)
    in_backgrounds = _search(find, run, of_kind(held_back, Kind.BACKGROUND), Kind.BACKGROUND.value)
    found = in_frames + in_backgrounds
    searched = [matches for matches, _ in found]
    hits = np.concatenate([[], *(matches.scores[matches.outcomes == HIT] for matches in searched)])
    line = fit_confidence(hits, np.concatenate([[], *(scores for _, scores in found)]))
    if made or not len(hits):
        quiet = _quiet_threshold(line, found, _FALSE_ALARMS_PER_COLLAGE) or line.threshold
        return line._replace(threshold=max(quiet, _LEAST_THRESHOLD)), {}

    totals = curve(searched)
    threshold = float(line.confidence(_steadiest_threshold(totals)))
    if run.any_pose and len(of_kind(held_back, Kind.BACKGROUND)) >= _ENOUGH_BACKGROUNDS:
        threshold = max(
            threshold, _quiet_threshold(line, in_backgrounds, _MARGIN * _FALSE_ALARMS_PER_BACKGROUND) or 0
        )
    figures = {"log-average miss rate": log_average_miss_rate(searched), "F1": totals.f1.max()}
    if run.any_pose:
        figures = {"average precision": average_precision(totals), "F1": figures["F1"]}
    return line._replace(threshold=threshold), {name: round(float(f), 3) for name, f in figures.items()}


def _quiet_threshold(line: Calibration, found: list[tuple[Matches, np.ndarray]], rate: float) -> float | None:
    """The least confidence with at most `rate` false alarms an image; None if any would do."""
    false_alarms, allowed = np.concatenate([[], *(scores for _, scores in found)]), int(len(found) * rate)
    if len(false_alarms) <= allowed:
        return None
    return float(np.nextafter(line.confidence(np.sort(false_alarms)[-1 - allowed]), 1))


def _steadiest_threshold(totals: Curve) -> np.ndarray:
    """The top of the F1 curve is flat and its summit a matter of luck, so this is the middle of that top."""
    top = 1 + np.flatnonzero(totals.f1[1:] >= totals.f1.max() - _FLAT_F1)
    scores = totals.thresholds[top]
    middle = top[np.abs(scores - (scores[0] + scores[-1]) / 2).argmin()]
    # Half way to the next score, which gives the same F1 with room to spare.
    return totals.thresholds[middle : middle + 2].mean()


def _search(
    find: Find, run: Run, scenes: list[Scene], name: str, least: int = _ENOUGH_IMAGES
) -> list[tuple[Matches, np.ndarray]]:
    """Each image's matches, and the scores of its plain false alarms. Copies make up the `least`."""

    def match_one(scene: Scene, rng: np.random.Generator) -> tuple[Matches, np.ndarray]:
        fair = (is_learnable if run.any_pose else is_upright)(scene.people)
        ignored = np.vstack([scene.ignored, scene.people[~fair]])
        matches = match(
            *find(scene.read()), scene.people[fair], ignored, MIN_HEIGHT, standard_width=not run.any_pose
        )
        return matches, matches.scores[(matches.outcomes == FALSE_ALARM) & ~_may_be_someone(matches, ignored)]

    title = f"calibrating on {name}"
    plain = run.map(title, run.draw(scenes, _MAX_IMAGES, 1), match_one, augment=False)
    copies = run.map(f"{title}' copies", run.draw(scenes, max(least - len(scenes), 0), 3), match_one)
    return [*plain, *copies]


def _may_be_someone(matches: Matches, ignored: np.ndarray) -> np.ndarray:
    """Which boxes touch an ignore region, or lie in a label about as tall, which may hold two people."""
    boxes, people = matches.boxes, matches.people
    is_inside = intersections(boxes, people) > 0.5 * areas(boxes)[:, None]
    is_as_tall = heights(boxes)[:, None] > 0.7 * heights(people)
    return (share_inside(boxes, ignored) > 0.1) | (is_inside & is_as_tall).any(axis=1)


def fit_confidence(right: np.ndarray, wrong: np.ndarray) -> Calibration:
    """Platt's scaling (1999). Its targets stop short of 0 and 1, which keeps a clean split's slope finite."""
    scores = np.r_[right, wrong]
    if not len(right) or not len(wrong) or not scores.std():
        return Calibration()
    targets = np.repeat([(len(right) + 1) / (len(right) + 2), 1 / (len(wrong) + 2)], [len(right), len(wrong)])
    standard = (scores - scores.mean()) / scores.std()

    def log_loss(line: np.ndarray) -> float:
        log_odds = line[0] * standard + line[1]
        # Without this term, a few sure people who lack a label would make every confidence too modest.
        called_wrong = np.logaddexp(0, log_odds + np.log(_UNLABELLED))
        return float(np.mean(np.logaddexp(0, log_odds) - targets * log_odds - (1 - targets) * called_wrong))

    # The bound keeps confidence rising with the score, whatever the data say.
    slope, intercept = minimize(log_loss, [1.0, 0.0], bounds=[(0.1, None), (None, None)]).x
    slope /= scores.std()
    return Calibration(float(slope), float(intercept - slope * scores.mean()))
