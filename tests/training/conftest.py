"""A set of drawn stick figures: small enough to train on in seconds, with boxes that are known exactly."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from detector.features.patches import View
from detector.training import Recipe
from detector.training.recipe import PRUNE, SEEKER, JudgeRecipe, RescorerRecipe, ScanRecipe


def clutter(rng, height, width):
    image = cv2.resize(rng.integers(90, 220, (4, 5, 3), np.uint8), (width, height))
    for _ in range(height * width // 4000):
        corners = rng.integers(0, (width, height), (2, 2)).tolist()
        rng.choice([cv2.line, cv2.rectangle])(image, *corners, rng.integers(0, 256, 3).tolist(), 2)
    return image


def draw_figure(image, x, top, height, rng):
    def point(across, down):
        return round(x + across * height), round(top + down * height)

    colour, stride = rng.integers(0, 60, 3).tolist(), rng.uniform(0.07, 0.15)
    cv2.circle(image, point(0, 0.08), round(0.08 * height), colour, -1)
    cv2.rectangle(image, point(-0.12, 0.18), point(0.12, 0.55), colour, -1)
    for side in (-stride, stride):
        cv2.line(image, point(side / 2, 0.55), point(side, 0.97), colour, round(0.07 * height))
    return [x - 0.17 * height, top, x + 0.17 * height, top + height]


def street(seed):
    """An image with two figures, and their boxes."""
    rng = np.random.default_rng(seed)
    image, sizes = clutter(rng, 160, 240), rng.uniform(55, 130, 2)
    places = zip(rng.uniform((30, 150), (90, 210)), rng.uniform(0, 160 - sizes), sizes, strict=True)
    return image, np.array([draw_figure(image, *place, rng) for place in places])


@pytest.fixture(scope="session")
def square():
    """Makes a fixed camera's frame and boxes, given each figure's middle and top, from back to front."""

    def frame(rng, places):
        image = np.full((180, 300, 3), 170, np.uint8)
        return image, np.array([draw_figure(image, x, top, 80, rng) for x, top in places])

    return frame


@pytest.fixture(scope="session")
def unseen_streets():
    return [street(seed) for seed in range(1000, 1020)]


@pytest.fixture
def many_unseen_streets():
    """Among the few, one sure mistake can treble a miss rate."""
    return [street(seed) for seed in range(1000, 1300)]


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """A folder with frames/ (COCO), crops/ and backgrounds/."""
    root, rng = tmp_path_factory.mktemp("figures"), np.random.default_rng(0)
    for folder in ("frames", "backgrounds", "crops/pos", "crops/neg"):
        (root / folder).mkdir(parents=True)
    coco = {"images": [], "annotations": [], "categories": [{"id": 1, "name": "person"}]}
    for number in range(32):
        image, boxes = street(number)
        cv2.imwrite(root / "frames" / f"{number}.png", image)
        cv2.imwrite(root / "backgrounds" / f"{number}.png", clutter(rng, 160, 240))
        coco["images"].append({"id": number, "file_name": f"{number}.png", "width": 240, "height": 160})
        for x1, y1, x2, y2 in boxes:
            coco["annotations"].append(
                {"image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            )
    (root / "frames" / "annotations.json").write_text(json.dumps(coco))
    for number in range(64):
        person, other = (clutter(rng, 160, 240)[:128, 80:144].copy() for _ in range(2))
        draw_figure(person, 32, 14, 100, rng)
        cv2.imwrite(root / "crops" / "pos" / f"{number}.png", person)
        cv2.imwrite(root / "crops" / "neg" / f"{number}.png", other)
    return root


@pytest.fixture(scope="session")
def quick_recipe():
    stage = replace(
        PRUNE,
        views=(View(16, 8, 52), View(8, 8, 90, 0.2), View(8, 4, 30)),
        widths=(32, 32),
        rounds=2,
        epochs=3,
        images=150,
        false_boxes=0,
        trees=64,
        mover_trees=48,
    )
    scan = ScanRecipe(trees=(8, 40), images=60, negatives=1500, n_tests=512, false_boxes=0, collages=10)
    rescorer, adapting = JudgeRecipe(images=60, trees=8), replace(stage, name="adapt", carry=1.0)
    second_person_head = replace(SEEKER, images=60, trees=8, mover_trees=8)
    learned = replace(scan, images=20, negatives=600, scales_per_octave=1, deep_cost=10)
    return Recipe(
        scan,
        scan,
        (stage,),
        rescorer,
        adapting,
        stage,
        people_for_judge=0,
        seeker=second_person_head,
        rescorers=(RescorerRecipe(400, 48), RescorerRecipe(100, 16, look=True)),
        learned_scan=learned,
        learned_forest_scan=learned,
    )
