import csv
import re

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from detector.cli.main import app
from detector.errors import InputError


def audit(folder, **sides):
    for side, images in sides.items():
        (folder / side).mkdir()
        for number, image in enumerate(images):
            cv2.imwrite(str(folder / side / f"{number}&lt.png"), image)
    words = ["data", "audit", str(folder), "--out", str(folder / "out")]
    printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    with (folder / "out" / "audit.csv").open() as file:
        return (
            printed,
            list(csv.DictReader(file)),
            (folder / "out" / "report.html").read_text(encoding="utf-8"),
        )


@pytest.fixture(scope="module")
def images():
    """300 blurred noises. The first 40 have a bright upright bar, for a person."""
    noise = np.random.default_rng(0).integers(0, 150, (300, 128, 64, 3), np.uint8)
    noise[:40, 14:114, 24:40] += 100
    return np.array([cv2.blur(image, (5, 5)) for image in noise])


def test_a_wrong_label_and_its_mirror_image_come_first_and_a_blank_is_odd(images, tmp_path):
    others = [images[0], images[0, :, ::-1], np.zeros_like(images[0]), *images[40:]]
    printed, rows, page = audit(tmp_path, pos=images[1:40], neg=others)
    assert {row["file"] for row in rows[:2]} == {"neg/0&lt.png", "neg/1&lt.png"}
    assert max(rows, key=lambda row: row["oddness"])["file"] == "neg/2&lt.png"
    assert "Likely wrong labels: 2 of 302" in printed
    assert "neg/2&amp;lt.png" in page
    assert len(re.findall("neg/[01]&", page.split("Unlike the rest")[0])) == 1, "both mirror images are shown"
    assert {source[:11] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/"}


@pytest.mark.parametrize("n_others", [0, 1])
def test_a_few_crops_of_nearly_one_class_are_still_ranked(n_others, images, tmp_path):
    printed, rows, _ = audit(tmp_path, pos=images[:10], neg=images[40 : 40 + n_others])
    assert len({row["oddness"] for row in rows}) == 10
    assert "Likely wrong labels" not in printed


def test_too_few_crops_are_refused_before_anything_is_written(images, tmp_path):
    with pytest.raises(InputError, match="10 different crops, not 2"):
        audit(tmp_path, pos=[images[0]] * 20, neg=images[50:51])
    assert not (tmp_path / "out").exists()
