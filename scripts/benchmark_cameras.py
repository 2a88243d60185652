"""How many live streams one process keeps up with, from a real RTSP server on loopback. Linux only.

python scripts/benchmark_cameras.py VIDEO [--server PATH]

The server is MediaMTX (conda-forge has it). The busy stream is the start of VIDEO at 15 frames a second,
in a loop; the empty one is its background with sensor noise. Both are H.264 at about 2 bits a pixel a second,
which is 4 Mbit/s at 1080p. Nothing is drawn. A run keeps up if every camera has 95 % of its frames searched.
The delay is from a frame's sending to its results. The server shares the machine's cores.
"""

import _thread
import argparse
import itertools
import math
import multiprocessing
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from measured_sets import print_row

from detector import Detector
from detector.counting import TrackOptions, track
from detector.detection.pipeline import Observation
from detector.detection.runs import RunOptions, run
from detector.io.frames import Frame
from detector.io.video import Video

RATE, LOOP_FRAMES, NOISE, KEEPS_UP = 15, 150, 3, 0.95
SETTLING_SECONDS, LONGEST_START_SECONDS = 2.0, 5.0
COLUMNS = "command", "scene", "cameras", "keeps up", "frames, worst camera", "delay", "95th percentile"
COLUMNS += "cores", "memory", "each further camera"


class Stream(NamedTuple):
    """Frame n is sent at `start` + n / RATE, and in each later loop. `places` has n by fingerprint."""

    url: str
    start: float
    places: dict[int, int]
    length: int


class Trial(NamedTuple):
    cameras: int
    least_share: float
    delay: float
    late_delay: float
    cores: float
    megabytes: float


def fingerprint(frame: Frame) -> int:
    return zlib.crc32(frame.picture.planes.luma[::7, : frame.size[0] : 7].tobytes())


def busy_images(video: Path) -> Iterator[np.ndarray]:
    with Video(video) as source:
        step = max(round(source.rate / RATE), 1)
        yield from (
            frame.image for frame in itertools.islice(source.frames(lambda n: n % step == 0), LOOP_FRAMES)
        )


def empty_images(video: Path) -> Iterator[np.ndarray]:
    with Video(video) as source:
        step = max((source.frame_count or 0) // 15, 1)
        background = np.median([frame.image for frame in source.frames(lambda n: n % step == 0)], axis=0)
    background = background.astype(np.uint8)
    for x1, y1, x2, y2 in Detector.load()(background).xyxy.clip(0).astype(int):  # those who never moved
        background[y1:y2, x1:x2] = background[y1:y2, x1:x2].mean(axis=(0, 1))
    height = len(background)
    rng = np.random.default_rng(0)
    noise = (
        rng.normal(0, NOISE, (2 * height, background.shape[1], 1)).round().astype(np.int8).repeat(3, axis=2)
    )
    for top in rng.permutation(height)[:LOOP_FRAMES]:
        yield cv2.add(background, noise[top : top + height], dtype=cv2.CV_8U)


def encode(images: Iterator[np.ndarray], path: Path) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", RATE, {"preset": "veryfast", "bf": "0", "g": str(RATE)})
        for number, image in enumerate(images):
            if not number:
                codec = stream.codec_context
                codec.height, codec.width = image.shape[:2]
                codec.bit_rate = 2 * codec.height * codec.width
            file.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        file.mux(stream.encode())


@contextmanager
def rtsp_server(program: str, folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = [f"rtspAddress: {address}", "rtspTransports: [tcp]", "paths: {all_others: }"]
    settings += [f"{protocol}: false" for protocol in ("rtmp", "hls", "webrtc", "srt")]
    (folder / "server.yml").write_text("\n".join(settings))
    with subprocess.Popen([program, "server.yml"], cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not any(address in line for line in server.stdout):
                raise SystemExit(f"{program} did not start")
            threading.Thread(target=server.stdout.read, daemon=True).start()
            yield f"rtsp://{address}"
        finally:
            server.terminate()


@contextmanager
def published(path: Path, url: str) -> Iterator[Stream]:
    with Video(path) as video:
        prints = [fingerprint(frame) for frame in video.frames()]
    with av.open(path) as file, av.open(url, "w", format="rtsp", options={"rtsp_transport": "tcp"}) as server:
        packets = [(bytes(packet), packet.is_keyframe) for packet in file.demux() if packet.size]
        stream, stop = server.add_stream_from_template(file.streams.video[0]), threading.Event()
        server.start_encoding()
        start = time.time()

        def send() -> None:
            for number, (data, is_keyframe) in enumerate(itertools.cycle(packets)):
                if stop.wait(start + number / RATE - time.time()):
                    return
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, stream.time_base, is_keyframe
                packet.pts = packet.dts = round(number / RATE / float(stream.time_base))
                server.mux(packet)

        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield Stream(url, start, {mark: place for place, mark in enumerate(prints)}, len(prints))
        finally:
            stop.set()
            sender.join()


def watch(command: str, stream: Stream, cameras: int, seconds: float) -> Trial:
    """In a process of its own, for its memory's sake."""
    delays, window, shares, loads = defaultdict(list), [], [], []

    def noting(observations: Iterator[Observation]) -> Generator[Observation]:
        for seen in observations:
            sent = stream.start + stream.places.get(fingerprint(seen.frame), math.nan) / RATE
            delays[seen.frame.source].append((time.time() - sent) % (stream.length / RATE))
            yield seen

    def measure() -> None:
        deadline = time.time() + LONGEST_START_SECONDS
        while len(delays) < cameras and time.time() < deadline:
            time.sleep(0.05)
        time.sleep(SETTLING_SECONDS)
        before, cpu, start = [len(delays[url]) for url in urls], time.process_time(), time.time()
        time.sleep(seconds)
        elapsed = time.time() - start
        loads.append((time.process_time() - cpu) / elapsed)
        for url, count in zip(urls, before, strict=True):
            window.extend(own := delays[url][count:])
            shares.append(len(own) / (elapsed * RATE))
        _thread.interrupt_main()

    urls, detect = [f"{stream.url}?camera={number}" for number in range(cameras)], Detector.load()
    do, options = (track, TrackOptions) if command == "track" else (run, RunOptions)
    threading.Thread(target=measure, daemon=True).start()
    with tempfile.TemporaryDirectory() as out:
        if problems := do(detect, urls, options(out=Path(out), draw=False, steps=[noting])).problems:
            raise RuntimeError(problems[0])
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
    return Trial(cameras, min(shares), *np.nanpercentile(window or [math.nan], (50, 95)), loads[0], peak)


def trials(command: str, stream: Stream, count: int, seconds: float) -> Iterator[Trial]:
    """One camera, and then guesses between the most that kept up and the fewest that did not."""
    cameras, most, too_many = 1, 0, math.inf
    for _ in range(count):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield (trial := pool.submit(watch, command, stream, cameras, seconds).result())
        if trial.least_share >= KEEPS_UP:
            most = cameras
        else:
            too_many = cameras
        if most + 1 >= too_many:
            return
        filling = int(0.8 * os.process_cpu_count() * cameras / trial.cores)
        if too_many == math.inf:
            guess = filling
        else:  # after a near miss, only a little lower
            is_near = KEEPS_UP > trial.least_share > 0.8
            guess = int(max((most + too_many) / 2, 0.8 * too_many * is_near))
        cameras = max(guess, most + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("--server", default="mediamtx")
    parser.add_argument("--seconds", type=float, default=4, help="of each trial that are measured")
    parser.add_argument("--trials", type=int, default=4, help="at most, for each command and scene")
    parser.add_argument("--commands", nargs="+", default=["track", "detect"])
    args = parser.parse_args()

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        address = stack.enter_context(rtsp_server(args.server, folder))
        print_row(*COLUMNS)
        print("|---" * len(COLUMNS) + "|")
        for scene, images in (("empty", empty_images), ("busy", busy_images)):
            encode(images(args.video), path := folder / f"{scene}.mp4")
            list(itertools.islice(Detector.load().track(path), 1))  # compiles the kernels
            with published(path, f"{address}/{scene}") as stream:
                for command in args.commands:
                    alone = None
                    for trial in trials(command, stream, args.trials, args.seconds):
                        alone = alone or trial
                        each = (trial.megabytes - alone.megabytes) / max(trial.cameras - 1, 1)
                        cells = (
                            command,
                            scene,
                            trial.cameras,
                            "yes" if trial.least_share >= KEEPS_UP else "no",
                        )
                        cells += (
                            f"{100 * min(trial.least_share, 1):.0f} %",
                            f"{trial.delay:.2f} s",
                            f"{trial.late_delay:.2f} s",
                        )
                        cells += (
                            f"{trial.cores:.2f}",
                            f"{trial.megabytes:.0f} MB",
                            f"{each:.0f} MB" * (trial is not alone),
                        )
                        print_row(*cells)


if __name__ == "__main__":
    main()
