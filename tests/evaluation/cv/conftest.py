import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def textures():
    """Sixty unrelated crops. The first thirty have a faint upright bar, for a person."""
    coarse = np.random.default_rng(0).integers(0, 200, (60, 16, 8, 3), np.uint8)
    images = np.array([cv2.resize(image, (64, 128)) for image in coarse])
    images[:30, 14:114, 24:40] += 25
    return images


@pytest.fixture(scope="session")
def crop_folder(textures, tmp_path_factory):
    """The textures, with a mirror image of each person and no groups.csv."""
    folder = tmp_path_factory.mktemp("crops & co")
    for side, images in (("pos", [*textures[:30], *textures[:30, :, ::-1]]), ("neg", textures[30:])):
        (folder / side).mkdir()
        for number, image in enumerate(images):
            cv2.imwrite(str(folder / side / f"{number}&amp.jpg"), image)
    return folder
