import cv2
import numpy as np
import pytest

from detector.errors import InputError
from detector.io.crops import read_crops


@pytest.fixture
def folder(tmp_path):
    shapes = {
        "Pos/a.png": (128, 64),
        "Pos/b.png": (256, 128),
        "Pos/square.png": (64, 64),
        "neg/a.png": (96, 48),
    }
    for shade, (name, shape) in enumerate(shapes.items()):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(tmp_path / name, np.full(shape, shade, np.uint8))
    return tmp_path


def test_other_sizes_are_resized_and_a_wrong_aspect_is_reported(folder):
    crops = read_crops(folder)
    assert crops.images.shape == (3, 128, 64, 3)
    assert crops.images.mean(axis=(1, 2, 3)).tolist() == [0, 1, 3]
    assert crops.labels.tolist() == [True, True, False]
    assert crops.groups.tolist() == [0, 1, 2]
    assert len(crops.problems) == 1 and "square.png: 64 × 64" in crops.problems[0]


@pytest.mark.parametrize(
    "table",
    [
        "file,group\npos/a.png,x\npos/b.png,y\nneg/a.png,x\n",
        "\ufeffMy crops\r\n\r\nGroup;File\r\nx; POS\\a.png\r\n;\r\nx;./neg/a.png\r\n",
    ],
)
def test_groups(folder, table):
    (folder / "groups.csv").write_bytes(table.encode())
    assert read_crops(folder).groups.tolist() == [0, 1, 0]


def test_groups_without_a_header_are_refused(folder):
    (folder / "groups.csv").write_text("pos/a.png,x\n")
    with pytest.raises(InputError, match="file,group"):
        read_crops(folder)
