from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from detector.errors import InputError
from detector.io.crops import read_crops
from detector.io.plain_jpeg import plain_jpeg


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


@pytest.mark.parametrize(
    ("mode", "settings", "is_plain"),
    [
        ("RGB", {}, True),
        ("RGB", {"progressive": True, "subsampling": 0, "comment": "cut by us"}, True),
        ("RGB", {"subsampling": 1, "restart_marker_rows": 1}, True),
        ("RGB", {"keep_rgb": True}, False),
        ("RGB", {"exif": b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x03" + bytes(6)}, False),
        ("L", {}, False),
        ("CMYK", {}, False),
    ],
)
def test_every_kind_of_jpeg_gives_the_pixels_that_pillow_shows(
    tmp_path, clip_frames, mode, settings, is_plain
):
    (path := tmp_path / "pos" / "a.jpg").parent.mkdir()
    Image.fromarray(clip_frames[0][190:318, 495:559]).convert(mode).save(path, **settings)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    assert np.array_equal(read_crops(tmp_path).images[0], shown[..., ::-1])
    assert (plain_jpeg(path.read_bytes()) is not None) == is_plain


def test_a_jpeg_that_is_cut_short_anywhere_is_reported(folder, clip_frames):
    data = cv2.imencode(".jpg", clip_frames[0][:128, :64])[1].tobytes()
    cuts = [data[:end] for end in range(0, len(data) - 20, 50)]
    cuts += [data[:end] + b"\xff\xd9" for end in (2, 30, 160, 170)]
    for number, cut in enumerate(cuts):
        (folder / "neg" / f"cut{number}.jpg").write_bytes(cut)
    assert sum("cut" in Path(problem.split(": ")[0]).name for problem in read_crops(folder).problems) == len(
        cuts
    )


def test_groups_are_found_from_inside_the_folder(folder, monkeypatch):
    (folder / "groups.csv").write_text("file,group\npos/a.png,x\nb.png,y\nneg/a.png,x\n")
    monkeypatch.chdir(folder)
    assert read_crops(Path()).groups.tolist() == [0, 1, 0]
