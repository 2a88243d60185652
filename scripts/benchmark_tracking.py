"""The speed and the quality of `track`, beside other trackers.

python scripts/benchmark_tracking.py VIDEO ... --peers PYTHON WEIGHTS [--only speed empty quality]

tracking_peer.py says what PYTHON needs. For quality, MOTChallenge labels lie beside each VIDEO, as NAME.txt.
Times are processor time on one thread.
"""

import argparse
import itertools
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import cv2
import numpy as np
from measured_sets import print_row
from tracking_peer import Peers, mot_rows

from detector import Detector
from detector.counting import TrackOptions, track
from detector.features.learned import Network
from detector.io.decoding import Decoder
from detector.io.video import Video
from detector.search.dense.look import Look
from detector.tracking.lookout import Lookout
from detector.tracking.tracker import Tracker

SAMPLE = Path(__file__).parents[1] / "data" / "sample" / "walkers.mp4"
PEER_FRAMES = 40  # its time hardly depends on the frame
TURNS = 5  # of each, of which the quickest counts
EMPTY_RATE, EMPTY_SECONDS, EMPTY_NOISE, EMPTY_BITS = 15, 20, 4, 4_000_000
STEPS = {
    "decoding": [(Decoder, "_decode")],
    "search": [(Lookout, "__call__")],
    "of that: feature maps": [(Network, "fill")],
    "second looks": [(Look, "__call__")],
    "tracker": [(Tracker, "update"), (Tracker, "people")],
}


def print_head(*columns: str) -> None:
    print()
    print_row(*columns)
    print("|---" * len(columns) + "|")


def decoding_alone(video: Path) -> float:
    """Seconds a frame."""
    with av.open(video) as file:
        file.streams.video[0].codec_context.thread_count, start = 1, time.process_time()
        count = sum(1 for _ in file.decode(video=0))
    return (time.process_time() - start) / count


def tracking(detect: Detector, video: Path) -> float:
    """Seconds a frame of `track --no-draw`."""
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        frames = track(detect, video, TrackOptions(out=Path(out), draw=False)).frames
        return (time.process_time() - start) / frames


def shares(detect: Detector, video: Path) -> np.ndarray:
    """Of that time, in each of STEPS. Taking them slows the run a little."""
    spent = Counter[str]()

    def timed(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start, result = time.thread_time(), method(*arguments)
            spent[name] += time.thread_time() - start
            return result

        return call

    with ExitStack() as stack:
        for name, methods in STEPS.items():
            for owner, method in methods:
                stack.enter_context(patch.object(owner, method, timed(name, getattr(owner, method))))
        start = time.process_time()
        tracking(detect, video)
        return np.array([spent[name] for name in STEPS]) / (time.process_time() - start)


def in_turns(detect: Detector, video: Path, *peers: Callable[[], float]) -> list[float]:
    """Ms a frame: decoding alone, `track`, each of STEPS, and each peer."""
    jobs = partial(decoding_alone, video), partial(tracking, detect, video), *peers
    alone, ours, *theirs = 1000 * np.min([[job() for job in jobs] for _ in range(TURNS)], axis=0)
    return [alone, ours, *ours * shares(detect, video), *theirs]


def speed(detect: Detector, videos: list[Path], peers: Peers) -> None:
    print_head("ms a frame", "decoding alone", "`track`", *STEPS, "YOLOX-nano and BoT-SORT", "ratio")
    for video in videos:
        times = in_turns(detect, video, lambda video=video: peers.yolox(video, PEER_FRAMES)[0])
        print_row(video.stem, *(f"{each:.1f}" for each in times), f"{times[-1] / times[1]:.1f}×")


def write_empty_scene(path: Path, seconds: int, **options: str) -> None:
    """The sample clip's road without its people, at 1080p, as a camera would encode it."""
    with Video(SAMPLE) as video:
        scene = np.median([frame.image for frame in video.frames(lambda number: number % 8 == 0)], axis=0)
    scene, rng = cv2.resize(scene[-360:, :640], (1920, 1080)), np.random.default_rng(0)
    planes = cv2.cvtColor(scene.astype(np.uint8), cv2.COLOR_BGR2YUV_I420)
    noise = rng.normal(0, EMPTY_NOISE, (2 * len(planes), 1920)).round().astype(np.int16)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", EMPTY_RATE, {"preset": "superfast", "g": "30"} | options)
        codec = stream.codec_context
        codec.width, codec.height, codec.bit_rate = 1920, 1080, EMPTY_BITS
        for first in rng.integers(len(planes), size=seconds * EMPTY_RATE):
            noisy = (planes + noise[first : first + len(planes)]).clip(0, 255).astype(np.uint8)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "yuv420p")))
        file.mux(stream.encode())


def empty(detect: Detector, seconds: int) -> None:
    print_head("an empty scene, ms a frame", "decoding alone", "`track`", *STEPS, "against decoding")
    with tempfile.TemporaryDirectory() as folder:
        for name, b_frames in ("without B-frames", "0"), ("with them", "3"):
            write_empty_scene(video := Path(folder, "empty.mp4"), seconds, bf=b_frames)
            times = in_turns(detect, video)
            print_row(name, *(f"{each:.1f}" for each in times), f"{times[1] / times[0]:.2f}×")


def quality(detect: Detector, videos: list[Path], peers: Peers) -> None:
    table = {}
    for video in videos:
        tracks, sightings = {"`track`": [], "`--whole-frames`": []}, []
        for frame, people in detect.track(video):
            tracks["`track`"] += mot_rows(frame.number, people.id, people.xyxy)

        def kept(observations: Any, sightings: list = sightings) -> Any:
            for seen in observations:
                sightings.append(np.c_[seen.sighted.xyxy, seen.sighted.confidence].tolist())
                yield seen

        with tempfile.TemporaryDirectory() as out:
            options = TrackOptions(
                out=Path(out), draw=False, whole_frames=True, formats=["mot"], steps=[kept]
            )
            track(detect, video, options)
            rows = np.loadtxt(Path(out, "mot", f"{video.stem}.txt"), delimiter=",", ndmin=2)
        tracks |= {"`--whole-frames`": rows[:, :6].tolist(), **peers.trackers(video, sightings)}
        table[video.stem] = list(map(partial(peers.hota, video.with_suffix(".txt")), tracks.values()))
    print_head("HOTA", *tracks)
    for name, scores in itertools.chain(table.items(), [("mean", np.mean(list(table.values()), axis=0))]):
        print_row(name, *(f"{score:.1f}" for score in scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="*", metavar="VIDEO")
    parser.add_argument("--peers", type=Path, nargs=2, metavar=("PYTHON", "WEIGHTS"))
    parser.add_argument("--only", nargs="+", choices=(parts := ["speed", "empty", "quality"]), default=parts)
    parser.add_argument("--seconds", type=int, default=EMPTY_SECONDS, help="of the empty scene")
    parser.add_argument("--model")
    args = parser.parse_args()
    if args.only != ["empty"] and not (args.videos and args.peers):
        parser.error("speed and quality need videos and --peers")

    cv2.setNumThreads(1)
    detect, peers = Detector.load(args.model, threads=1), args.peers and Peers(*args.peers)
    for video in SAMPLE, *args.videos[-1:]:  # loads the kernels
        tracking(detect, video)
    if "speed" in args.only:
        speed(detect, args.videos, peers)
    if "empty" in args.only:
        empty(detect, args.seconds)
    if "quality" in args.only:
        quality(detect, args.videos, peers)


if __name__ == "__main__":
    main()
