"""Bad input, strangers and overload."""

import gc
import http.client
import io
import json
import socket
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import numpy as np
import pytest
import requests
from PIL import Image

from detector.server import pictures, uploads, workers


def refusal(reply):
    assert reply.json()["success"] is False and reply.json()["detail"]
    return reply.status_code, reply.json()["error"]


def blank(kind, size=(64, 64)):
    Image.new("RGB", size).save(file := io.BytesIO(), kind)
    return file.getvalue()


def begun(server, length, start=b""):
    """A connection whose request is sent only so far."""
    connection = http.client.HTTPConnection(*server.address, timeout=20)
    connection.request("POST", "/detect", start, {"Content-Length": length})
    return closing(connection)


def answer(connection):
    reply = connection.getresponse()
    return reply.status, json.load(reply).get("error")


@pytest.mark.parametrize(
    ("value", "error"),
    [
        ("80", "min_confidence cannot be greater than 1"),
        *((value, "Invalid value for min_confidence") for value in ("0,4", "nan", "-0.1", b"\xff")),
    ],
)
def test_a_bad_confidence_is_refused(server, street, value, error):
    reply = requests.post(server.deepstack, {"min_confidence": value}, files={"image": street})
    assert refusal(reply) == (400, error)


def test_each_mistaken_request_is_told_its_mistake(server, street):
    post, no_image = requests.post, (400, "No valid image file found")
    assert refusal(post(server.deepstack, files={"file": street})) == no_image
    assert refusal(post(server.deepstack, street)) == no_image
    assert refusal(post(server.plain)) == (400, "invalid image file")
    assert refusal(post(server.plain, files={"image": street})) == (415, "This endpoint takes no form")
    assert refusal(post(f"{server.plain}?min_confidence=0.5", street)) == (400, "Unknown parameter")
    assert refusal(post(f"{server.plain}?threshold=high", street)) == (400, "Invalid value for threshold")
    assert refusal(post(f"{server.url}/v1/vision/face", files={"image": street})) == (404, "Not Found")
    assert refusal(requests.get(server.deepstack)) == (405, "Method Not Allowed")
    upgrade = {"Connection": "Upgrade", "Upgrade": "h2c"}
    assert refusal(post(server.plain, b"short", headers=upgrade)) == (400, "Only HTTP/1.1 is spoken")


def test_only_the_pixels_of_common_formats_are_taken(server, street, tmp_path):
    (path := tmp_path / "street.jpg").write_bytes(street)
    for image in (str(path), path.as_uri(), f"{server.url}/", street[:2000], blank("EPS"), blank("TIFF")):
        assert refusal(requests.post(server.deepstack, files={"image": image})) == (400, "invalid image file")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", pictures.FORMATS)
def test_damaged_images_never_fail_the_server(server, street, kind):
    rng, statuses = np.random.default_rng(0), set()
    exif = Image.Exif()
    exif[274] = 6
    Image.open(io.BytesIO(street)).resize((24, 24)).save(file := io.BytesIO(), kind, exif=exif)
    with requests.Session() as session:
        for _ in range(60):
            data = np.frombuffer(file.getvalue(), np.uint8).copy()
            data[rng.integers(200, size=2)] = rng.integers(256, size=2)
            statuses.add(session.post(server.plain, data.tobytes()).status_code)
    assert 400 in statuses and statuses <= {200, 400, 413}


@pytest.mark.parametrize("size", [(6001, 6000), (16_385, 1), (60_000, 60_000)])
def test_a_huge_image_is_refused_by_its_header(server, size, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)  # as the command sets it
    header = blank("BMP")[:54]  # with no pixels to decode
    reply = requests.post(server.plain, header[:18] + struct.pack("<2i", *size) + header[26:])
    assert refusal(reply) == (413, "The image is too large")


def test_a_huge_body_is_refused_before_it_is_sent(server):
    with begun(server, 20_000_001) as connection:
        assert answer(connection) == (413, "The request is too large")


def test_a_huge_body_of_unstated_length_is_refused(server):
    reply = requests.post(server.plain, (bytes(10**6) for _ in range(21)))
    assert refusal(reply) == (413, "The request is too large")


def test_endless_headers_are_cut_off(server):
    with socket.create_connection(server.address, timeout=20) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nLong: " + 30_000_000 * b"a")


def test_a_stalled_upload_is_given_up_and_blocks_nobody(server, street, monkeypatch):
    monkeypatch.setattr(uploads, "UPLOAD_SECONDS", 0.5)
    with begun(server, 1000, b"start") as stalled:
        assert requests.post(server.plain, street).ok
        assert answer(stalled) == (408, "The upload is too slow")


@pytest.mark.parametrize("limit", ["requests", "bytes"])
def test_a_full_queue_answers_503_and_recovers(server, gate, street, monkeypatch, limit):
    if limit == "requests":
        monkeypatch.setattr(workers, "MAX_WAITING", 2)
    else:
        monkeypatch.setattr(uploads, "MAX_HELD", 3 * len(street))
    with ThreadPoolExecutor(4) as pool:
        replies = as_completed([pool.submit(requests.post, server.plain, street) for _ in range(4)], 20)
        try:
            first = next(replies).result()
            assert requests.get(f"{server.url}/health").ok
        finally:
            gate.open.set()
        assert refusal(first) == (503, "The queue is full") and first.headers["Retry-After"] == "1"
        assert [reply.result().status_code for reply in replies] == [200] * 3
    assert requests.post(server.plain, street).ok


def test_a_queued_image_is_not_searched_once_its_client_has_left(server, gate, street):
    with begun(server, len(street), street) as patient:
        assert gate.reached.wait(20)
        with pytest.raises(requests.Timeout):
            requests.post(server.plain, b"forsaken", timeout=0.3)
        requests.get(f"{server.url}/health")  # by now the server has seen it leave
        gate.open.set()
        assert answer(patient) == (200, None)
    assert requests.post(server.plain, street).ok and gate.uploads == [street, street]


def test_refused_uploads_are_freed_without_the_collector(server, street):
    bodies = 5 * [bytes(10**6), blank("BMP", (1000, 1000))[: 10**6]]
    requests.post(server.plain, bodies[0])
    gc.disable()
    tracemalloc.start()
    try:
        for body in bodies:
            with begun(server, len(body), body) as connection:
                assert answer(connection) == (400, "invalid image file")
        assert tracemalloc.get_traced_memory()[0] < 3 * 10**6
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_failure_is_answered_in_json_and_spares_the_worker(server, street, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pictures, "upright", lambda *_: 1 / 0)
        assert refusal(requests.post(server.plain, street)) == (500, "The server failed")
    assert requests.post(server.plain, street).ok


def test_the_key_is_needed_in_the_form_or_as_a_bearer_token(serve, street):
    server, files, wrong = serve("secret\n"), {"image": street}, (401, "Incorrect api key")
    assert requests.post(server.deepstack, {"api_key": "secret"}, files=files).ok
    assert requests.post(server.deepstack, files=files, headers={"Authorization": "Bearer secret"}).ok
    assert requests.post(server.plain, street, headers={"Authorization": "bearer secret"}).ok
    for key in ("", "secre", "secrets", "sécret"):
        assert refusal(requests.post(server.deepstack, {"api_key": key}, files=files)) == wrong
        assert (
            refusal(requests.post(server.plain, street, headers={"Authorization": f"Bearer {key}"})) == wrong
        )
    assert refusal(requests.post(f"{server.deepstack}?api_key=secret", files=files)) == wrong
    for path in ("/", "/health", "/openapi.json"):
        reply = requests.get(server.url + path)
        assert reply.ok and "secret" not in reply.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:5080", "Origin": "http://localhost:5080"}, 200),
        ({"Host": "[::1]:5080", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:5080", "Origin": "http://localhost:8000"}, 403),
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        # DNS rebinding: to the browser, it is all one site.
        ({"Host": "example.com", "Origin": "http://example.com"}, 403),
        ({"Host": "127.0.0.1.example.com"}, 403),
        ({"Host": "localhost.example.com:5080"}, 403),
    ],
)
def test_other_sites_cannot_call_it(server, street, headers, status):
    reply = requests.post(server.deepstack, files={"image": street}, headers=headers)
    assert reply.status_code == status and "Access-Control-Allow-Origin" not in reply.headers


def test_with_a_key_it_answers_to_any_name_but_still_not_to_other_sites(serve, street):
    server, headers = serve("secret"), {"Host": "detector.example", "Authorization": "Bearer secret"}
    assert requests.post(server.plain, street, headers=headers | {"Origin": "http://detector.example"}).ok
    reply = requests.post(server.plain, street, headers=headers | {"Origin": "http://example.com"})
    assert refusal(reply) == (403, "Request from another site")
