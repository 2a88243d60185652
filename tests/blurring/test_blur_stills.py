"""Pillow reads what was written."""

import io
import struct

import cv2
import numpy as np
import pillow_heif
import pytest
import skimage.data
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from detector import InputError
from detector.blurring import blur, blur_image

SECRET = b"12 Larch Lane"


def pillow(image):
    return Image.fromarray(image[..., ::-1])


def result(source, options):
    summary = blur(source, options)
    assert not summary.problems
    return summary.files[0].path


def bgr(path):
    return np.asarray(Image.open(path))[..., ::-1]


def test_people_are_hidden_and_the_rest_is_kept(street, heads, is_grey, solid):
    hidden = blur_image(street[0], solid())
    assert all(is_grey(hidden[head]) and not is_grey(street[0][head]) for head in heads)
    assert (hidden == street[0]).all(axis=2).mean() > 0.6


def test_people_of_half_the_usual_least_height_are_hidden(street, heads, is_grey, solid):
    small = blur_image(cv2.resize(street[0], None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA), solid())
    hidden = cv2.resize(small, street[0].shape[1::-1], interpolation=cv2.INTER_NEAREST)
    assert all(is_grey(hidden[head]) for head in heads) and not is_grey(hidden)


@pytest.mark.parametrize("margin", [0, 15, 40])
def test_a_face_that_fills_the_picture_is_hidden(margin, is_grey, solid):
    face = skimage.data.astronaut()[70 - margin : 175 + margin, 178 - margin : 270 + margin, ::-1]
    hidden = blur_image(cv2.resize(face, None, fx=4, fy=4), solid())[::4, ::4]
    assert is_grey(hidden[margin + 15 : margin + 95, margin + 10 : margin + 82])


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_picture_on_its_side_is_searched_too(street, heads, is_grey, solid, turns):
    hidden = np.rot90(blur_image(np.rot90(street[0], turns), solid()), -turns)
    assert all(is_grey(hidden[head]) for head in heads) and not is_grey(hidden)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif", ".heic"])
def test_only_the_upright_pixels_are_kept(tmp_path, street, heads, is_grey, solid, suffix):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, SECRET.decode()
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: (51.0, 26.0, 17.0)}
    text.add_text("Location", SECRET.decode())
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes() + SECRET
    extras = {"exif": exif.tobytes(), "xmp": b"<x>%b</x>" % SECRET, "icc_profile": profile}
    source, sideways = tmp_path / f"a{suffix}", pillow(np.rot90(street[0]))
    if suffix == ".heic":
        pillow_heif.from_pillow(sideways).save(source, thumbnails=[64], **extras)
    else:
        sideways.save(source, comment=SECRET, pnginfo=text, **extras)
    before = source.read_bytes()
    path = result(source, solid())
    assert SECRET in before and SECRET not in path.read_bytes() and source.read_bytes() == before
    picture = Image.open(path)
    assert not picture.getexif() and not [key for key in picture.info if not key.startswith("jfif")]
    assert picture.size == (192, 208) and all(is_grey(bgr(path)[head]) for head in heads)
    assert picture.format == ("PNG" if suffix in (".png", ".tif") else "JPEG")


def test_a_thumbnail_and_a_motion_photos_video_are_dropped(tmp_path, street, sample_clip, solid):
    thumbnail = cv2.imencode(".jpg", street[0][::2, ::2])[1].tobytes()
    second_directory = struct.pack(">HHHIIHHIII", 2, 0x201, 4, 1, 44, 0x202, 4, 1, len(thumbnail), 0)
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHI", 8, 0, 14) + second_directory + thumbnail
    pillow(street[0]).save(photo := io.BytesIO(), "JPEG", exif=exif)
    (source := tmp_path / "a.jpg").write_bytes(photo.getvalue() + sample_clip.read_bytes())
    assert thumbnail in source.read_bytes()
    data = result(source, solid()).read_bytes()
    assert data.count(b"\xff\xd8") == 1 and data.index(b"\xff\xd9") == len(data) - 2


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".mpo"])
def test_further_pages_are_dropped_and_named(tmp_path, street, solid, suffix):
    first, *others = map(pillow, street[:3])
    first.save(source := tmp_path / f"a{suffix}", save_all=True, append_images=others)
    [file] = blur(source, solid()).files
    assert getattr(Image.open(file.path), "n_frames", 1) == 1
    # Pillow marks an MPO's further pictures as of no kind, as phones do their depth maps.
    assert file.left_out == ([] if suffix == ".mpo" else ["further pages"])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_what_was_made_transparent_does_not_come_back(tmp_path, street, solid, suffix):
    picture, exif = pillow(street[0]).convert("RGBA"), Image.Exif()
    picture.putalpha(Image.fromarray(np.uint8(255 * (np.mgrid[:208, :192][1] >= 48))))
    exif[ExifTags.Base.Orientation] = 6
    sideways = picture.transpose(Image.Transpose.ROTATE_90)
    sideways.save(source := tmp_path / f"a{suffix}", exif=exif, lossless=True, exact=True)
    written = bgr(result(source, solid()))
    for image in (written, blur_image(picture, solid()), blur_image(np.array(picture), solid())):
        assert image.shape == (208, 192, 3) and image[:, :32].min() > 250 and image[:, 56:].mean() < 200


def test_a_person_drawn_in_the_alpha_channel_is_hidden(street, heads, is_grey, solid):
    picture = Image.new("RGBA", (192, 208))
    picture.putalpha(pillow(255 - street[0]).convert("L"))
    assert all(is_grey(blur_image(picture, solid())[head]) for head in heads)


def test_colours_outlast_their_profile(tmp_path, solid):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    Image.new("RGB", (32, 32), (200, 100, 30)).save(tmp_path / "a.png", icc_profile=swapped)
    Image.new("RGB", (32, 32), (200, 100, 30)).save(tmp_path / "b.png", icc_profile=b"damaged")
    assert bgr(result(tmp_path / "a.png", solid()))[0, 0].tolist() == pytest.approx([200, 100, 30], abs=2)
    assert bgr(result(tmp_path / "b.png", solid()))[0, 0].tolist() == [30, 100, 200]


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3)])
def test_slivers_pass(shape, solid):
    assert blur_image(np.zeros(shape, np.uint8), solid()).shape == (*shape, 3)


def test_a_part_can_be_hidden_by_hand(street, is_grey, solid):
    assert is_grey(blur_image(street[0], solid(also=(0, 150, 30, 400)))[150:, :30])
    with pytest.raises(InputError, match="`also` lies outside this 192 × 208"):
        blur_image(street[0], solid(also=[(0, 0, 9, 9), (200, 0, 300, 50)]))
