"""What `detector serve` adds to a search, how it uses a second core, and whether its memory grows. For Linux.

python scripts/benchmark_server.py [--model FILE] [--only overhead cores memory]

`overhead` and `cores` want an idle machine, and take a minute together. `memory` takes several.
"""

import argparse
import io
import itertools
import os
import re
import selectors
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
import psutil
from measured_sets import print_row

from detector import Detector
from detector.io.images import encode_jpeg, read_still
from detector.server.deepstack import MIN_CONFIDENCE, PATH

CLIP = Path(__file__).parents[1] / "data" / "sample" / "walkers.mp4"
DECODERS = {
    "the package's reader": lambda data: read_still(io.BytesIO(data))[0],
    "cv2.imdecode": lambda data: cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR),
}
OVERHEAD_TURNS = 25  # each of 20 frames
CORE_TURNS, CORE_REQUESTS, CORE_CLIENTS = 5, 400, 8
MEMORY_REQUESTS, MEMORY_CLIENTS, MEMORY_READINGS = 100_000, 32, 10


class Server(NamedTuple):
    process: psutil.Process
    port: int

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port))

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


@contextmanager
def serving(model: str | None, cores: int) -> Iterator[Server]:
    """The real command, held to so many cores."""
    allowed = os.sched_getaffinity(0)
    command = [sys.executable, "-m", "detector", "serve", "--port=0", *[f"--model={model}"] * bool(model)]
    os.sched_setaffinity(0, sorted(allowed)[:cores])  # for it to inherit
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    os.sched_setaffinity(0, allowed)
    with process:
        try:
            yield Server(
                psutil.Process(process.pid), int(re.search(r":(\d+)/", process.stdout.readline())[1])
            )
        finally:
            process.terminate()


def post(
    body: bytes, path: str = PATH, header: str = "Content-Type: multipart/form-data; boundary=part"
) -> bytes:
    """Requests are written beforehand, and sent on bare sockets, so that clients take little time."""
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def form(**fields: bytes) -> bytes:
    parts = (
        f'--part\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'.encode() + value + b"\r\n"
        for name, value in fields.items()
    )
    return b"".join([*parts, b"--part--\r\n"])


def read_status(connection: socket.socket) -> int:
    """Of one reply, all of which is read."""
    reply = b""
    while not reply.endswith(b"}") or reply.count(b"{") != reply.count(b"}"):
        if not (piece := connection.recv(65536)):
            raise ConnectionError("the server hung up")
        reply += piece
    return int(reply.split(maxsplit=2)[1])


def send_all(server: Server, requests: Iterable[bytes], clients: int) -> Counter[int]:
    """The replies' statuses. Each client sends its next request as soon as it has an answer."""
    statuses, remaining = Counter[int](), iter(requests)
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        for request in itertools.islice(remaining, clients):
            connection = stack.enter_context(server.connect())
            connection.sendall(request)
            selector.register(connection, selectors.EVENT_READ, connection)
        while selector.get_map():
            for key, _ in selector.select():
                statuses[read_status(key.data)] += 1
                if request := next(remaining, None):
                    key.data.sendall(request)
                else:
                    selector.unregister(key.data)
    return statuses


def clip_frames() -> list[np.ndarray]:
    with av.open(CLIP) as video:
        return [frame.to_ndarray(format="bgr24") for frame in video.decode(video=0)][::4]


def jpegs() -> list[bytes]:
    return [
        encode_jpeg(cv2.resize(frame, (640, 480), interpolation=cv2.INTER_AREA)) for frame in clip_frames()
    ]


def overhead(model: str | None) -> None:
    images = jpegs()
    print_row("ms for a 640 × 480 JPEG", "a request", *(f"over Python with {name}" for name in DECODERS))
    for cores in (1, 2):
        detect = Detector.load(model, threshold=MIN_CONFIDENCE, threads=cores)
        with serving(model, cores) as server, server.connect() as connection:
            turns = [one_turn(images, detect, server, connection) for _ in range(OVERHEAD_TURNS + 1)]
        times = 1000 * np.array(turns[1:]) / len(images)
        times[:, 1:] = times[:, :1] - times[:, 1:]
        # Another process's CPU time comes in coarse ticks, which a mean evens out.
        for name, row in (("elapsed", np.median(times[..., 0], axis=0)), ("CPU", times[..., 1].mean(axis=0))):
            print_row(f"{name}, {cores} core{'s' * (cores > 1)}", *(f"{cell:.2f}" for cell in row))


def one_turn(images: list[bytes], detect: Detector, server: Server, connection: socket.socket) -> list:
    """Elapsed and CPU seconds of the server, then of each decoder. Turns even out the machine's load."""
    requests = [post(form(api_key=b"", image=image)) for image in images]
    start = time.perf_counter(), server.cpu_seconds()
    for request in requests:
        connection.sendall(request)
        assert read_status(connection) == 200
    times = [np.subtract((time.perf_counter(), server.cpu_seconds()), start)]
    for decode in DECODERS.values():
        start = time.perf_counter(), time.process_time()
        for image in images:
            detect(decode(image))
        times.append(np.subtract((time.perf_counter(), time.process_time()), start))
    return times


def cores(model: str | None) -> None:
    requests = list(
        itertools.islice(itertools.cycle(post(form(image=each)) for each in jpegs()), CORE_REQUESTS)
    )

    def rate(server: Server) -> float:
        start = time.perf_counter()
        assert send_all(server, requests, CORE_CLIENTS) == {200: len(requests)}
        return len(requests) / (time.perf_counter() - start)

    with serving(model, 1) as one, serving(model, 2) as two:
        start = time.perf_counter(), time.process_time()
        rates = np.median([[rate(one), rate(two)] for _ in range(CORE_TURNS)], axis=0)
        share = (time.process_time() - start[1]) / (time.perf_counter() - start[0])
    print_row(f"{CORE_CLIENTS} clients", "one core", "two cores", "ratio", "the clients' share of a core")
    print_row("requests a second", *(f"{x:.1f}" for x in rates), f"{rates[1] / rates[0]:.2f}", f"{share:.1%}")


def memory(model: str | None) -> None:
    """Small crops around a walker, of many sizes, to both endpoints. Every tenth request is bad."""
    frame = clip_frames()[0]
    images = [encode_jpeg(frame[205 : 300 + k % 9, 495 : 555 + k]) for k in range(45)]
    good = [
        request for image in images for request in (post(form(image=image)), post(image, "/detect", "A: b"))
    ]
    huge = cv2.imencode(".png", np.zeros((1, 20_000), np.uint8))[1].tobytes()
    bad = [
        *(post(form(image=image)) for image in (b"no image", images[0][:1000], huge)),
        post(form(image=images[0], min_confidence=b"80")),
        post(form(image=images[0])[:-20]),
        post(images[0], "/detect", "Origin: https://example.com"),
        post(images[0], "/nowhere"),
    ]
    goods, bads = itertools.cycle(good), itertools.cycle(bad)
    requests = (next(bads if number % 10 == 9 else goods) for number in itertools.count())
    statuses = Counter[int]()
    print_row("requests", "answered", "refused", "resident MB")
    with serving(model, 2) as server:
        for _ in range(MEMORY_READINGS):
            batch = itertools.islice(requests, MEMORY_REQUESTS // MEMORY_READINGS)
            statuses += send_all(server, batch, MEMORY_CLIENTS)
            refused = sum(count for status, count in statuses.items() if 400 <= status < 500)
            megabytes = server.process.memory_info().rss / 1e6
            print_row(f"{statuses.total():,}", f"{statuses[200]:,}", f"{refused:,}", f"{megabytes:.1f}")


def main() -> None:
    parts = {part.__name__: part for part in (overhead, cores, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.model)
        print()


if __name__ == "__main__":
    main()
