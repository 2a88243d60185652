import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from detector.errors import InputError
from detector.io import images
from detector.io.images import as_image, find_images, read_geometry, read_image
from detector.io.outputs import new_run_folder


def pil(image):
    return Image.fromarray(image[..., ::-1])


def error(a, b):
    assert a.shape == b.shape and a.dtype == np.uint8 and a.flags.c_contiguous
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.PNG", "RGB", 0),
        ("a.bmp", "RGB", 0),
        ("a.ppm", "RGB", 0),
        ("街 é.Tiff", "RGB", 0),
        ("a.png", "RGBA", 0),
        ("a.tif", "CMYK", 0),
        ("a.JPG", "RGB", 3),
        ("a.jpg", "CMYK", 3),
        ("a.webp", "RGB", 3),
        ("a.png", "P", 3),
    ],
)
def test_every_kind_of_file_gives_the_clean_picture(tmp_path, scene, name, mode, tolerance):
    pil(scene).convert(mode, palette=Image.Palette.ADAPTIVE).save(tmp_path / name, quality=95)
    assert error(read_image(tmp_path / name), scene) <= tolerance


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_deep_grey_is_scaled_not_clipped(tmp_path, scene, name, bits):
    grey = scene[..., 1]
    cv2.imwrite(tmp_path / name, grey if bits == 8 else grey.astype(np.uint16) << (bits - 8))
    assert error(read_image(tmp_path / name), np.dstack([grey] * 3)) == 0


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
def test_sixteen_bit_colour(tmp_path, scene, name):
    cv2.imwrite(tmp_path / name, scene.astype(np.uint16) * 257)
    assert error(read_image(tmp_path / name), scene) == 0


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, scene, name, orientation):
    stored = {
        1: scene,
        2: scene[:, ::-1],
        3: scene[::-1, ::-1],
        4: scene[::-1],
        5: scene.transpose(1, 0, 2),
        6: np.rot90(scene),
        7: scene[::-1, ::-1].transpose(1, 0, 2),
        8: np.rot90(scene, -1),
    }[orientation]
    exif = Image.Exif()
    exif[0x0112] = orientation
    pil(stored).save(tmp_path / name, exif=exif, quality=95)
    assert error(read_image(tmp_path / name), scene) < 3
    assert read_geometry(tmp_path / name) == ((160, 120), orientation)
    with (tmp_path / name).open("rb") as file:
        assert error(as_image(Image.open(file)), scene) < 3


@given(
    st.sampled_from([1, 2, -1]),
    st.sampled_from([1, 3, -1]),
    st.sampled_from("CF"),
    st.sampled_from([0, 1, 3, 4]),
)
def test_arrays_of_any_strides(scene, down, across, order, channels):
    full = np.dstack([scene, scene[..., 0]])
    array = np.array(full[..., :channels] if channels else full[..., 0], order=order)[::down, ::across]
    expected = scene if channels >= 3 else scene[..., [0, 0, 0]]
    assert error(as_image(array), expected[::down, ::across]) == 0


def test_a_ready_array_is_not_copied(scene):
    assert as_image(scene) is scene


@pytest.mark.parametrize(
    ("image", "remedy"),
    [
        (np.zeros((9, 9, 3)), "uint8"),
        (np.zeros((3, 90, 90), np.uint8), r"transpose\(1, 2, 0\)"),
        (np.zeros((2, 9, 9, 3), np.uint8), "shape"),
        (np.zeros((0, 9, 3), np.uint8), "no pixels"),
        (None, "pass a path"),
    ],
)
def test_ambiguous_input_says_what_to_pass(image, remedy):
    with pytest.raises(InputError, match=remedy):
        as_image(image)


@given(st.sampled_from(["jpg", "png", "webp", "tif", "bmp", "ppm"]), st.floats(0, 0.9))
def test_a_file_cut_short_is_named(tmp_path_factory, scene, suffix, share):
    path = tmp_path_factory.mktemp("cut") / f"a.{suffix}"
    pil(scene).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        read_image(path)


def test_a_huge_image_is_refused_from_its_header(tmp_path, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    (tmp_path / "a.ppm").write_bytes(b"P6 20000 20000 255 ")
    with pytest.raises(InputError, match=f"{images.MAX_PIXELS // 10**6} megapixels"):
        read_image(tmp_path / "a.ppm")


def test_finding_passes_over_hidden_files_and_earlier_runs(tmp_path):
    new_run_folder(tmp_path / "run", "detect")
    for name in [
        "f10.JPG",
        "F2.png",
        "._f2.jpg",
        ".DS_Store",
        "n.txt",
        "z/a.webp",
        ".git/a.jpg",
        "run/a.jpg",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "z" / "loop").symlink_to(tmp_path)
    assert find_images(tmp_path) == [tmp_path / name for name in ("F2.png", "f10.JPG", "z/a.webp")]


def test_an_image_of_several_strips_is_whole():
    pixels = np.random.default_rng(0).integers(256, size=(1301, 997, 3), dtype=np.uint8)
    assert np.array_equal(as_image(Image.fromarray(pixels)), pixels[..., ::-1])
