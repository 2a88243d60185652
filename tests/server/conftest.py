import threading
from contextlib import ExitStack
from types import SimpleNamespace

import cv2
import pytest

from detector import Detector
from detector.server import workers
from detector.server.access import Access
from detector.server.app import create_app
from detector.server.listening import bound_socket, http_server, url_of
from detector.server.warm_up import warm_up


@pytest.fixture(scope="session")
def detect():
    detect = Detector.load("any-pose", threads=1)
    warm_up(detect)
    return detect


@pytest.fixture(scope="session")
def street(clip_frames):
    """A JPEG of 320 × 240 px with five walkers."""
    return cv2.imencode(".jpg", clip_frames[0, 90:330, 440:760])[1].tobytes()


@pytest.fixture
def serve(detect):
    """Starts a server on loopback, in this process."""

    def start(api_key=None):
        access = Access(api_key)
        listener = stack.enter_context(bound_socket("127.0.0.1", 0, access))
        listener.listen()
        url, server = url_of(listener), http_server(create_app(detect, access, 0.4))
        place = SimpleNamespace(url=url, deepstack=f"{url}/v1/vision/detection", plain=f"{url}/detect")
        place.address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return place

    with ExitStack() as stack:
        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def gate(server, monkeypatch):
    """Searches wait until `open` is set. `uploads` lists those begun."""
    gate = SimpleNamespace(open=threading.Event(), reached=threading.Event(), uploads=[])
    find_people = workers.find_people

    def held(detect, upload):
        gate.uploads.append(upload)
        gate.reached.set()
        gate.open.wait()
        return find_people(detect, upload)

    monkeypatch.setattr(workers, "find_people", held)
    yield gate
    gate.open.set()
