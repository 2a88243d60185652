"""Any still image as an upright (height, width, 3) BGR uint8 array."""

import io
import itertools
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
lazy import pillow_heif

from detector.errors import InputError
from detector.io.files import find_files
from detector.io.outputs import written_atomically

type ImageLike = str | os.PathLike | Image.Image | np.ndarray

MAX_PIXELS = 250_000_000
_STRIP_PIXELS = 500_000
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp"}
    | {".ppm", ".pgm", ".pbm", ".pnm", ".avif", ".jp2", ".heic", ".heif", ".hif"}
)
# EXIF orientations from 5 swap the axes. Then these mirror x (1), y (0) or both (-1), in OpenCV's codes.
_MIRRORS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
_MP_ENTRIES = 0xB002  # the tag that lists an MPO's pictures
_REDUCED_OR_MASK = 0b101  # bits of a TIFF page's NewSubfileType
# What Pillow's readers raise for a bad file.
_DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, KeyError, RuntimeError, struct.error)


def find_images(folder: str | os.PathLike) -> list[Path]:
    """The images in a folder and its subfolders, in natural order, without hidden files."""
    return list(find_files(Path(folder), IMAGE_SUFFIXES))


def read_image(path: str | os.PathLike) -> np.ndarray:
    """The file's picture, turned as its EXIF data asks."""
    return read_still(path)[0]


def read_still(source: str | os.PathLike | io.BytesIO, name: str | None = None) -> tuple[np.ndarray, int]:
    """What `read_image` gives, and how many further pages or frames the file holds."""
    with opened_still(source, name) as (picture, file):
        return decoded(picture, file)[0], _extra_pictures(picture)


def decoded(picture: Image.Image, file: BinaryIO) -> tuple[np.ndarray, int]:
    """The upright pixels of a picture just opened from `file`, and the EXIF orientation that made them so."""
    try:
        image = _from_pillow(picture)
    except OSError:
        if picture.format not in ("JPEG", "MPO"):
            raise
        image = _from_unfinished_jpeg(picture, _contents(file))
    # Pillow keeps the top 8 bits of 16-bit colour, where a camera's 10, 12 or 14 leave little.
    may_be_deep = picture.format in ("PNG", "TIFF", "PPM", "JPEG2000") and picture.mode in ("RGB", "RGBA")
    if may_be_deep and image.max() < 128:
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
        end = _PNG_END * (picture.format == "PNG")  # OpenCV needs one, and ignores a second
        deep = cv2.imdecode(np.frombuffer(_contents(file) + end, np.uint8), flags)
        image = image if deep is None else _from_array(deep)
    orientation = exif_orientation(picture)
    return upright(image, orientation), orientation


def read_geometry(path: Path) -> tuple[tuple[int, int], int]:
    """The (width, height) that `read_image` would give, and the EXIF orientation that it would apply."""
    with opened_still(path) as (picture, _):
        orientation = exif_orientation(picture)
        width, height = picture.size
        # Pillow gives a TIFF's size already turned.
        on_its_side = orientation in (5, 6, 7, 8) and picture.format != "TIFF"
        return (height, width) if on_its_side else (width, height), orientation


def as_image(image: ImageLike) -> np.ndarray:
    """A path, a PIL image, or a grey, BGR or BGRA array as C-contiguous BGR; no copy if it is so already."""
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if isinstance(image, Image.Image):
        with explained("the PIL image"):
            _check_size(*image.size)
            return upright(_from_pillow(image), exif_orientation(image))
    if isinstance(image, str | os.PathLike):
        return read_image(image)
    raise InputError(f"a {type(image).__name__} is no image: pass a path, a PIL image or a uint8 array")


def encode_jpeg(image: np.ndarray, quality: int = 90) -> bytes:
    done, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])
    if not done:
        raise InputError(f"{image.shape[1]} × {image.shape[0]} px is more than a JPEG can hold")
    return encoded.tobytes()


def write_image(path: Path, image: np.ndarray) -> None:
    """As a PNG if the path says so, and otherwise as a JPEG."""
    with written_atomically(path) as file:
        file.write(cv2.imencode(".png", image)[1].data if path.suffix == ".png" else encode_jpeg(image))


@contextmanager
def explained(name: object) -> Iterator[None]:
    """Whatever a bad image raises within becomes an InputError that starts with `name`."""
    try:
        yield
    except UnidentifiedImageError:
        raise InputError(f"{name}: not a readable image; save it as JPEG, PNG, WebP, TIFF or BMP") from None
    except (InputError, Image.DecompressionBombError) as error:
        raise InputError(f"{name}: {error}") from None
    except _DAMAGE as error:
        reason = getattr(error, "strerror", None) or f"damaged image ({error})"
        raise InputError(f"{name}: {' '.join(reason.split())}") from None


@contextmanager
def opened_still(
    source: str | os.PathLike | io.BytesIO, name: str | None = None
) -> Iterator[tuple[Image.Image, BinaryIO]]:
    # Given a name, Pillow maps a raw TIFF into memory and scrambles one that lies on its side.
    with (
        explained(name or source),
        source if isinstance(source, io.BytesIO) else Path(source).open("rb") as file,
        _identified(file) as picture,
    ):
        _check_size(*picture.size)
        yield picture, file


def _contents(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()


def _from_unfinished_jpeg(picture: Image.Image, data: bytes) -> np.ndarray:
    """A JPEG that lacks only its end marker, as some cameras write them.

    The decoder reads ahead, so it needs some bytes there. If the picture is whole, it doesn't matter which.
    """
    data, end, is_whole = data.removesuffix(b"\xff"), b"", True
    if picture.info.get("progressive"):  # decoded only once the marker has come
        scan = data[data.rfind(b"\xff\xda") :]
        # The last scan is of one component, and gives the last bit of its coefficients up to 63.
        end, is_whole = b"\xff\xd9", scan[4:5] == b"\1" and scan[8:10] in (b"\x3f\0", b"\x3f\x10")
    if is_whole:
        one, other = (
            _from_pillow(Image.open(io.BytesIO(data + filler * 16 + end))) for filler in (b"\0", b"\xd5")
        )
        if np.array_equal(one, other):
            return one
    raise OSError("image file is truncated")


def _identified(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        file.seek(0)
        if not pillow_heif.is_supported(file):
            raise
        return pillow_heif.HeifImageFile(file)


def _extra_pictures(picture: Image.Image) -> int:
    """Thumbnails, masks, depth maps and gain maps don't count. It may leave `picture` on another page."""
    if picture.format == "MPO":
        entries = getattr(picture, "mpinfo", {})[_MP_ENTRIES][1:]
        return sum(entry["Attribute"]["MPType"].startswith(("Multi-Frame", "Baseline")) for entry in entries)
    if picture.format != "TIFF":
        return getattr(picture, "n_frames", 1) - 1
    count = 0
    with suppress(*_DAMAGE):  # the end of the pages is an EOFError, and a bad page doesn't spoil the first
        for page in itertools.count(1):
            picture.seek(page)
            count += not picture.getexif().get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_OR_MASK
    return count


def exif_orientation(picture: Image.Image) -> int:
    """Pillow turns a TIFF as it loads it, and from then on this is 1."""
    try:
        return picture.getexif().get(ExifTags.Base.Orientation, 1)
    except SyntaxError, IndexError, struct.error:  # damaged metadata doesn't spoil the picture
        return 1


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """The picture turned and mirrored as an EXIF orientation asks."""
    # Pillow's `exif_transpose` also rewrites the metadata, and fails on a camera's mistyped tag.
    if orientation in (5, 6, 7, 8):
        image = cv2.transpose(image)
    return cv2.flip(image, _MIRRORS[orientation]) if orientation in _MIRRORS else image


def as_stored(boxes: np.ndarray, size: tuple[int, int], orientation: int) -> np.ndarray:
    """Where boxes on an upright picture of `size` (width, height) were before `upright` turned it."""
    mirror = _MIRRORS.get(orientation)
    corners = boxes.reshape(-1, 2, 2)
    corners = np.where([mirror in (1, -1), mirror in (0, -1)], size - corners[:, ::-1], corners)
    return (corners[..., ::-1] if orientation in (5, 6, 7, 8) else corners).reshape(-1, 4)


def _check_size(width: int, height: int) -> None:
    if not width * height:
        raise InputError("it has no pixels")
    if width * height > MAX_PIXELS:
        raise InputError(f"{width} × {height} px is over {MAX_PIXELS // 10**6} megapixels; shrink it")


def _from_pillow(picture: Image.Image) -> np.ndarray:
    tags = getattr(picture, "tag_v2", {})
    in_planes = tags.get(ExifTags.Base.PlanarConfiguration) == 2 and picture.mode in ("RGB", "RGBA", "CMYK")
    is_negative = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    if 16 in tags.get(ExifTags.Base.BitsPerSample, ()) and (in_planes or is_negative):  # decoded wrongly
        raise InputError("a 16-bit TIFF in separate planes, or with 0 for white, is not read; save it as PNG")
    picture.load()
    if picture.mode == "F":
        raise InputError("floating-point pixels have no fixed range; save the image with 8 or 16 bits")
    if picture.mode.startswith("I"):  # Pillow's own conversion clips these at 255
        return _from_array(np.asarray(picture).clip(0, 65535).astype(np.uint16))
    if picture.mode == "P" and picture.has_transparency_data:  # Pillow warns if these go straight to RGB
        picture = picture.convert("RGBA")
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    # Pillow hands its pixels over through two copies. In strips, those stay in the cache.
    width, height = picture.size
    image, rows = np.empty((height, width, 3), np.uint8), max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height))) if rows < height else picture
        image[top : top + rows] = np.frombuffer(strip.tobytes("raw", "BGR"), np.uint8).reshape(-1, width, 3)
    return image


def _from_array(array: np.ndarray) -> np.ndarray:
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels not in (1, 3, 4):
        remedy = "; for channels first, pass array.transpose(1, 2, 0)" if array.ndim == 3 else ""
        raise InputError(f"an image's shape is (h, w), (h, w, 3) or (h, w, 4), not {array.shape}{remedy}")
    if array.size == 0:
        raise InputError(f"the image has no pixels: its shape is {array.shape}")
    _check_size(array.shape[1], array.shape[0])
    if array.dtype == np.uint16:
        # Cameras put 10, 12 or 14 bits in these 16: keep the top 8 of those in use.
        array = (array >> max(int(np.atleast_3d(array)[..., :3].max()).bit_length() - 8, 0)).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise InputError(
            f"a {array.dtype} image has no fixed range: pass BGR uint8 from 0 to 255, "
            "such as (array * 255).astype('uint8') for values from 0 to 1"
        )
    array = np.ascontiguousarray(array)
    if channels == 3:
        return array
    return cv2.cvtColor(array, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)


def resized(image: np.ndarray, size: np.ndarray) -> np.ndarray:
    """To a width and height, by way of halvings: those are much quicker than other averaging."""
    while image.shape[0] >= 2 * size[1] and image.shape[1] >= 2 * size[0]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size.tolist())
