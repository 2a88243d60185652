"""`detector serve`, as a process."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest
import requests
from typer.testing import CliRunner

from detector import InputError
from detector.cli import serve as command
from detector.cli.main import app

FIRST_USES = """
import sys, av, cv2
from numba.core.dispatcher import Dispatcher
from detector import Detector
from detector.server.pictures import find_people
from detector.server.warm_up import warm_up

def loaded():
    modules = {name: module for name, module in sys.modules.items() if name.startswith(("detector", "PIL"))}
    values = [value for module in modules.values() for value in vars(module).values()]
    kernels = [value for value in values if issubclass(type(value), Dispatcher)]
    return {*modules, *((kernel, signature) for kernel in kernels for signature in kernel.signatures)}

detect = Detector.load(sys.argv[1], threshold=0.1, threads=2)
warm_up(detect)
before = loaded()
assert sum(isinstance(each, tuple) for each in before) > 8
frame = next(av.open(sys.argv[2]).decode(video=0)).to_ndarray(format="bgr24")
crops = frame[90:410, 440:760], frame[200:310, 490:560], frame[:1, :1]
for image in (frame, frame // 4, frame[..., 0], cv2.resize(frame, (1920, 1080)), *crops):
    find_people(detect, cv2.imencode(".jpg", image)[1].tobytes())
print(loaded() - before)
"""


@pytest.mark.parametrize("model", ["any-pose.npz", "pedestrians.npz"])
def test_warming_up_leaves_nothing_for_a_request_to_compile(model, sample_clip):
    path = sample_clip.parents[2] / "detector" / "weights" / model
    done = subprocess.run(
        [sys.executable, "-c", FIRST_USES, path, sample_clip], capture_output=True, text=True
    )
    assert done.stdout == "set()\n", done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGTERM")
def test_it_keeps_nothing_and_finishes_its_requests_on_sigterm(street, tmp_path):
    line = [sys.executable, "-m", "detector", "serve", "--port=0", "--model=any-pose", "--threshold=0.99999"]
    variables = os.environ | {"DETECTOR_API_KEY": "secret", "TMPDIR": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(line, env=variables, cwd=tmp_path, **pipes) as process:
        try:
            announcement = next(line for line in process.stdout if line.startswith("Try it"))
            url, port = re.search(r"(http://127\.0\.0\.1:(\d+))", announcement).groups()
            address, files = f"{url}/v1/vision/detection", {"image": ("private.jpg", street + bytes(2**21))}
            assert requests.post(address, {"api_key": "secret"}, files=files).json()["predictions"] == []
            for _ in range(3):
                assert (
                    requests.post(f"{address}?secret", {"api_key": "secrets"}, files=files).status_code == 401
                )

            with closing(http.client.HTTPConnection("127.0.0.1", int(port))) as connection:
                headers = {"Content-Length": len(street), "Authorization": "Bearer secret"}
                connection.request("POST", "/detect?threshold=0.7", street[:100], headers)
                assert requests.get(f"{url}/health").ok  # so the first has been taken in hand
                process.send_signal(signal.SIGTERM)
                with pytest.raises(requests.ConnectionError):
                    while True:
                        requests.get(f"{url}/health")
                connection.send(street[100:])
                assert len(json.load(connection.getresponse())["people"]) == 5
            assert process.wait(20) == 0
        finally:
            process.kill()
        log = process.stdout.read().splitlines()
    assert log == [f"For DeepStack's clients: {address}", "Refused 127.0.0.1 with 401: Incorrect api key"]
    assert not list(tmp_path.iterdir())


def problem(*arguments):
    error = CliRunner().invoke(app, ["serve", *arguments], env={"DETECTOR_API_KEY": None}).exception
    assert isinstance(error, InputError)
    return str(error)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "[::]", "0"])
def test_any_address_but_loopback_needs_a_key(host):
    assert "needs a key" in problem("--host", host, "--port=0")


@pytest.mark.parametrize("key", ["", " ", "clé"])
def test_a_key_must_be_one_that_clients_can_send(key):
    assert "`api_key` must be" in problem("--api-key", key, "--port=0")


def test_an_address_that_cannot_be_used_is_explained():
    assert "an address alone" in problem("--host", "a..b")
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "choose another `port`" in problem("--port", str(other.getsockname()[1]))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    assert '".[serve]"' in problem()
