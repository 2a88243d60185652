"""What the endpoints answer, against the detector called directly and DeepStack's own client."""

import io
from dataclasses import replace

import cv2
import deepstack.core
import jsonschema
import numpy as np
import openapi_spec_validator
import pytest
import requests
from PIL import ExifTags, Image

from detector.boxes import iou

WALKERS = np.array([[71.0, 121, 103, 207], [121, 39, 143, 103], [146, 43, 169, 107]])  # model-labelled


def corners(predictions):
    return np.array([[each[key] for key in ("x_min", "y_min", "x_max", "y_max")] for each in predictions])


def opened(data):
    return Image.open(io.BytesIO(data))


def saved(picture, kind="JPEG", **settings):
    picture.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def predictions(server, image, **fields):
    return requests.post(server.deepstack, data=fields, files={"image": image}).json()["predictions"]


def test_deepstack_python_gets_the_detectors_people(serve, detect, street):
    client = deepstack.core.DeepstackObject(*serve("secret").address, api_key="secret", min_confidence=0.1)
    found, expected = client.detect(street), replace(detect, threshold=0.1)(opened(street))
    assert [each["confidence"] for each in found] == expected.confidence.tolist()
    assert corners(found).dtype == int and corners(found) == pytest.approx(expected.xyxy, abs=0.5)
    assert iou(WALKERS, corners(found)).max(axis=1).min() > 0.6
    assert deepstack.core.get_objects_summary(found) == {"person": len(expected)}


def test_deepstack_python_reports_a_wrong_key(serve, street):
    with pytest.raises(deepstack.core.DeepstackException, match="401"):
        deepstack.core.DeepstackObject(*serve("secret").address, api_key="wrong").detect(street)


def test_a_form_without_a_confidence_gets_deepstacks_default(server, detect, street):
    for width in range(80, 30, -2):  # until someone is doubtful
        blurred = saved(opened(street).resize((width, width * 3 // 4)).resize((320, 240)))
        confidences = replace(detect, threshold=0)(opened(blurred)).confidence
        if has_doubt := ((confidences > 0.4) & (confidences < detect.threshold)).any():
            break
    assert has_doubt and (confidences < 0.4).any()
    for fields in ({"api_key": ""}, {"api_key": "unasked for", "min_confidence": ""}):
        found = predictions(server, blurred, **fields)
        assert [each["confidence"] for each in found] == confidences[confidences >= 0.4].tolist()


def test_frigate_gets_the_surest_twenty_and_others_get_everyone(server, street):
    walker = np.asarray(opened(street))[115:213, 66:108]
    crowd = saved(Image.fromarray(np.tile(walker, (3, 8, 1))))
    everyone = predictions(server, crowd, min_confidence=0.4)
    confidences = [each["confidence"] for each in everyone]
    assert len(everyone) >= 24 and confidences == sorted(confidences, reverse=True)
    reply = requests.post(server.deepstack, data={"api_key": ""}, files={"image": crowd}).json()
    assert reply["predictions"] == everyone[:20] and reply["left_out"] == len(everyone) - 20


@pytest.mark.parametrize("height", [48, 100, 237, 320])
def test_someone_small_or_filling_a_square_crop_is_found_inside_it(server, clip_frames, height):
    scale = height / 86
    moved = np.array([[scale, 0, 160 - 527 * scale], [0, scale, 160 - 254 * scale]])
    crop = cv2.warpAffine(clip_frames[0], moved, (320, 320))
    found = predictions(server, saved(Image.fromarray(crop[..., ::-1])))
    person = 160 + scale * np.array([[-16, -43, 16, 43]])
    sure = corners(each for each in found if each["confidence"] > 0.7)  # Frigate's default
    assert iou(person, sure).max() > 0.6
    assert corners(found).min() >= 0 and corners(found).max() <= 320


@pytest.mark.parametrize(
    ("orientation", "turn"),
    [
        (2, Image.Transpose.FLIP_LEFT_RIGHT),
        (3, Image.Transpose.ROTATE_180),
        (4, Image.Transpose.FLIP_TOP_BOTTOM),
        (5, Image.Transpose.TRANSPOSE),
        (6, Image.Transpose.ROTATE_90),
        (7, Image.Transpose.TRANSVERSE),
        (8, Image.Transpose.ROTATE_270),
    ],
)
def test_a_turned_photo_is_searched_upright(server, street, orientation, turn):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright, turned = saved(opened(street), "PNG"), saved(opened(street).transpose(turn), "PNG", exif=exif)
    plain, expected = (requests.post(server.plain, image).json() for image in (turned, upright))
    assert plain | {"duration": 0} == expected | {"duration": 0}

    mask = Image.new("1", (320, 240))
    mask.paste(1, tuple(corners(predictions(server, upright))[0].tolist()))
    assert tuple(corners(predictions(server, turned))[0]) == mask.transpose(turn).getbbox()


@pytest.mark.parametrize(("kind", "mode"), [("JPEG", "L"), ("PNG", "RGBA"), ("WEBP", "RGB"), ("BMP", "P")])
@pytest.mark.parametrize("threshold", [None, 0])
def test_the_plain_endpoint_answers_as_python_does(server, detect, street, kind, mode, threshold):
    image = saved(opened(street).convert(mode), kind)
    expected = (detect if threshold is None else replace(detect, threshold=0))(opened(image))
    reply = requests.post(server.plain, image, params={"threshold": threshold}).json()
    assert (reply["width"], reply["height"]) == (320, 240) and len(expected)
    rows = [[each[key] for key in ("x1", "y1", "x2", "y2", "confidence")] for each in reply["people"]]
    assert rows == np.c_[expected.xyxy, expected.confidence].tolist()


def test_a_cameras_jpeg_may_lack_its_end_and_come_in_chunks(server, street):
    whole = requests.post(server.plain, street).json()
    assert (
        requests.post(server.plain, iter([street[:999], street[999:-2]])).json()["people"] == whole["people"]
    )


def test_a_single_pixel_holds_nobody(server):
    assert predictions(server, saved(Image.new("RGB", (1, 1)))) == []


def test_the_openapi_description_is_valid_and_true(server, street):
    description = requests.get(f"{server.url}/openapi.json").json()
    openapi_spec_validator.validate(description)
    replies = [
        requests.get(f"{server.url}/health"),
        *(requests.post(server.plain, image) for image in (street, b"text")),
        *(requests.post(server.deepstack, files={"image": image}) for image in (street, b"text")),
    ]
    assert [reply.status_code for reply in replies] == [200, 200, 400, 200, 400]
    assert {reply.request.path_url for reply in replies} == description["paths"].keys()
    for reply in replies:
        operation = description["paths"][reply.request.path_url][reply.request.method.lower()]
        schema = operation["responses"][str(reply.status_code)]["content"]["application/json"]["schema"]
        closed = {"components": description["components"], "unevaluatedProperties": False}
        jsonschema.validate(reply.json(), schema | closed)
