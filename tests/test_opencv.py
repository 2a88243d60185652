import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from detector import InputError
from detector.boxes import iou
from detector.io.video import Video
from detector.opencv import HOGDescriptor, HOGDescriptor_getDefaultPeopleDetector

# A program written for OpenCV 4. `api` is cv2, or the drop-in.
PROGRAM = """
import json, sys, cv2, numpy as np
import {} as api
image = cv2.imread(sys.argv[1])
hog = api.HOGDescriptor()
answers = [hog.detectMultiScale(image[:200, :200])]
hog.setSVMDetector(api.HOGDescriptor.getDefaultPeopleDetector())
answers += [
    hog.detectMultiScale(image, winStride=(8, 8), padding=(8, 8), scale=1.05),
    hog.detectMultiScale(image[..., 1], 0.3, (8, 8), (0, 0), 1.1, 2, False),
    hog.detectMultiScale(img=cv2.UMat(image), hitThreshold=0.1, groupThreshold=1, useMeanshiftGrouping=False),
    hog.detectMultiScale(image, None, None, None, None, None),
    hog.detectMultiScale(image, hitThreshold=100),
    hog.detectMultiScale(np.zeros((200, 200, 3), np.uint8)),
]
forms = [[[type(x).__name__, np.shape(x)[1:], str(np.asarray(x).dtype)] for x in a] for a in answers]
svms = api.HOGDescriptor_getDefaultPeopleDetector(), api.HOGDescriptor_getDaimlerPeopleDetector()
forms += [[svm.shape, str(svm.dtype)] for svm in svms]
print(json.dumps([forms, answers[1][0].tolist(), [svm.tolist() for svm in svms]]))
"""
# What OpenCV 4.14 finds in `image`.
OPENCV_S_WINDOWS = [[700, 199, 111, 222], [802, 35, 88, 176], [982, 44, 91, 182], [421, 139, 107, 213]]


@pytest.fixture(scope="module")
def image(sample_clip):
    with Video(sample_clip) as video:
        return cv2.resize(next(video.frames()).image, None, fx=2, fy=2)[200:800, 300:1400]


@pytest.fixture(scope="module")
def hog():
    hog = HOGDescriptor()
    hog.setSVMDetector(HOGDescriptor_getDefaultPeopleDetector())
    return hog


def overlaps(theirs, ours):
    theirs, ours = (np.reshape(boxes, (-1, 2, 2)).cumsum(axis=1).reshape(-1, 4) for boxes in (theirs, ours))
    return iou(theirs, ours).max(axis=1)


def test_windows_are_padded_like_opencv_s(hog, image):
    windows, weights = hog.detectMultiScale(image, winStride=(4, 4), padding=(8, 8), finalThreshold=2)
    assert (windows.dtype, weights.dtype, weights.shape) == (np.int32, np.float64, (len(windows),))
    assert overlaps(OPENCV_S_WINDOWS, windows).min() > 0.65  # a box that fits the person scores under 0.5
    assert np.median(windows[:, 3] / windows[:, 2]) == pytest.approx(2, abs=0.03)


def test_windows_end_at_the_image_s_edge(hog, image):
    x, y, width, height = OPENCV_S_WINDOWS[0]
    tight = image[y + height // 14 : y + height * 15 // 16, x - width : x + 2 * width]
    _, top, _, tall = hog.detectMultiScale(tight)[0][0]
    assert (top, tall) == (0, len(tight))


def test_the_hit_threshold_is_the_least_weight(hog, image):
    _, weights = hog.detectMultiScale(image, -50)
    for least in (0, weights[1]):
        assert hog.detectMultiScale(image, least)[1].tolist() == weights[weights >= least].tolist()
    assert hog.detectMultiScale(image, None, scale=None)[1].tolist() == weights[weights >= 0].tolist()
    assert hog.detectMultiScale(image, 100) == ((), ())


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda hog: hog.setSVMDetector(np.ones(3781)), "detector train"),
        (lambda hog: hog.setSVMDetector(hog.getDaimlerPeopleDetector()), "another window"),
        (lambda hog: hog.compute(np.zeros((128, 64), np.uint8)), "skimage"),
        (lambda hog: hog.detect(np.zeros((128, 64), np.uint8)), "detectMultiScale"),
        (lambda hog: hog.detectMultiScale(None), "no image"),
        (lambda _: HOGDescriptor("mine.xml"), "model=FILE"),
        (lambda _: HOGDescriptor((20, 20), (10, 10), (5, 5), (10, 10), 9), "no arguments"),
    ],
)
def test_what_cannot_be_honoured_says_what_to_use(hog, call, remedy):
    with pytest.raises(InputError, match=remedy):
        call(hog)


@pytest.mark.skipif(
    "DETECTOR_OPENCV4" not in os.environ, reason="set DETECTOR_OPENCV4 to a Python with OpenCV 4"
)
def test_one_program_runs_on_both(image, tmp_path):
    cv2.imwrite(tmp_path / "image.png", image)
    (forms, windows, svms), (our_forms, our_windows, _) = (
        json.loads(subprocess.check_output([python, "-c", PROGRAM.format(api), tmp_path / "image.png"]))
        for python, api in ((os.environ["DETECTOR_OPENCV4"], "cv2"), (sys.executable, "detector.opencv"))
    )
    assert our_forms == forms
    assert overlaps(windows, our_windows).min() > 0.65
    for window, svm in zip([(64, 128), (48, 96)], svms, strict=True):
        hog = HOGDescriptor(window, (16, 16), (8, 8), (8, 8), 9)
        hog.setSVMDetector(svm)
        assert overlaps(windows, hog.detectMultiScale(image)[0]).min() > 0.65
