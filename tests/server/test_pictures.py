import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from detector.io.images import read_still
from detector.server.pictures import find_people


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@given(
    size=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    orientation=st.integers(1, 8),
    settings=st.fixed_dictionaries({"subsampling": st.integers(0, 2), "progressive": st.booleans()}),
    padding=st.sampled_from([0, 30]),
)
def test_a_jpeg_gives_the_same_pixels_as_its_file_would(mode, size, orientation, settings, padding):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    noise = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    Image.fromarray(noise).convert(mode).save(file := io.BytesIO(), "JPEG", exif=exif, **settings)
    upload = file.getvalue()[:-2] + bytes(padding) + b"\xff\xd9"  # some cameras pad theirs
    searched = find_people(lambda image: image, upload).people
    assert np.array_equal(searched, read_still(io.BytesIO(upload))[0])
