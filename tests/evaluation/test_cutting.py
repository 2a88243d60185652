"""Cutting crops from frames, and checking both."""

import cv2
import numpy as np
import pytest

from detector.evaluation.cutting import cut_crops
from detector.evaluation.data_check import check_data
from detector.io.crops import read_crops
from detector.io.labels import read_labels


@pytest.fixture
def frames(tmp_path):
    """Ten scenes of four frames: a white person, a tiny one and a white ignore region on dark noise."""
    folder = tmp_path / "frames"
    folder.mkdir()
    rows = ["file,label,x1,y1,x2,y2"]
    for number in range(40):
        noise = np.random.default_rng(number // 4).integers(0, 100, (15, 40), np.uint8)
        image = cv2.resize(noise, (400, 150), interpolation=cv2.INTER_NEAREST)
        for label, x1, y1, x2, y2 in [
            ("person", 20, 5, 40, 55),
            ("person", 200, 0, 204, 10),
            ("crowd", 380, 0, 400, 20),
        ]:
            image[y1:y2, x1:x2] = 255 if label == "crowd" or y2 > 10 else 130
            rows.append(f"{number}.png,{label},{x1},{y1},{x2},{y2}")
        cv2.imwrite(folder / f"{number}.png", image)
    (folder / "boxes.csv").write_text("\n".join(rows))
    return folder


def test_crops_centre_the_person_avoid_labels_and_group_neighbours(frames, tmp_path):
    counts = cut_crops(read_labels(frames), tmp_path / "crops", negatives=2)
    crops = read_crops(tmp_path / "crops")
    assert counts == {"pos": 40, "neg": 80, "too small": 40, "groups": 20} and not crops.problems
    assert cv2.boundingRect((crops.images[0, ..., 0] > 170).astype(np.uint8)) == (12, 14, 40, 100)
    assert crops.images[~crops.labels].max() < 120
    assert crops.groups[crops.labels].tolist() == [number // 2 for number in range(40)]
    findings, _ = check_data(tmp_path / "crops")
    assert (findings.images, findings.people, findings.groups) == (120, 40, 20)


def test_the_check_counts_and_finds_a_file_cut_short(frames):
    (frames / "3.png").write_bytes((frames / "3.png").read_bytes()[:-200])
    findings, sheet = check_data(frames)
    assert (findings.images, findings.people, findings.ignored, findings.unreadable) == (39, 78, 39, 1)
    assert findings.heights == {"min": 10, "median": 30, "max": 50}
    assert "3.png" in findings.problems[0] and sheet.shape[0] > sheet.shape[1] > 1000
