import struct
import subprocess
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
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
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_colour_of_any_depth_in_sixteen_bits(tmp_path, scene, name, bits):
    cv2.imwrite(tmp_path / name, scene.astype(np.uint16) << (bits - 8))
    assert error(read_image(tmp_path / name), scene) <= (1 if (name, bits) == ("a.ppm", 16) else 0)


def test_deep_colour_with_alpha_or_on_its_side(tmp_path, scene):
    deep = scene.astype(np.uint16) << 4
    cv2.imwrite(tmp_path / "a.png", np.dstack([deep, np.full_like(deep[..., 0], 65535)]))
    tifffile.imwrite(tmp_path / "a.tif", np.rot90(deep[..., ::-1]), extratags=[(0x0112, "H", 1, 6)])
    assert error(read_image(tmp_path / "a.png"), scene) == error(read_image(tmp_path / "a.tif"), scene) == 0


def test_a_dark_picture_of_eight_bits_stays_dark(tmp_path, scene):
    cv2.imwrite(tmp_path / "a.png", scene // 8)
    assert error(read_image(tmp_path / "a.png"), scene // 8) == 0


def test_a_tiff_that_would_be_misread_is_refused(tmp_path, scene):
    planes = scene.transpose(2, 0, 1).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "b.tif", planes[0], photometric="miniswhite")
    for name in ("a.tif", "b.tif"):
        with pytest.raises(InputError, match="save it as PNG"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg"])
def test_a_phone_s_heic(tmp_path, scene, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    pillow_heif.from_pillow(pil(np.rot90(scene))).save(tmp_path / name, exif=exif.tobytes(), quality=90)
    assert error(read_image(tmp_path / name), scene) < 3
    assert read_geometry(tmp_path / name)[0] == (160, 120)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-999])
    with pytest.raises(InputError, match=f"{name}: damaged"):
        read_image(tmp_path / name)


def test_other_files_do_not_load_the_heic_library(tmp_path, scene):
    pil(scene).save(tmp_path / "a.jpg")
    code = "import sys, detector.io.images as i; i.read_image('a.jpg'); exit('pillow_heif' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_faulty_metadata_does_not_spoil_the_picture(tmp_path, scene, name):
    on_its_side, resolution_as_text = (0x0112, 3, 1, b"\6"), (0x011A, 2, 3, b"72")
    exif = struct.pack("<4sIH HHI4s HHI4s I", b"II*", 8, 2, *on_its_side, *resolution_as_text, 0)
    for stored, metadata in ((np.rot90(scene), exif), (scene, b"not EXIF at all")):
        pil(stored).save(tmp_path / name, exif=b"Exif\0\0" + metadata, quality=95)
        assert error(read_image(tmp_path / name), scene) < 3
        assert read_geometry(tmp_path / name)[0] == (160, 120)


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


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(tmp_path, scene, options):
    path = tmp_path / "a.jpg"
    Image.fromarray(scene).save(path, **options)
    whole, data = read_image(path), path.read_bytes()
    for missing in (1, 2):
        path.write_bytes(data[:-missing])
        assert np.array_equal(read_image(path), whole)
    for missing in (20, len(data) // 2):
        path.write_bytes(data[:-missing])
        with pytest.raises(InputError, match="truncated"):
            read_image(path)


def test_an_orientation_tag_with_no_value_is_passed_over(tmp_path):
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 274, 3, 0, 0, 0)
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=exif)
    assert read_image(tmp_path / "a.jpg").shape == (4, 8, 3)
