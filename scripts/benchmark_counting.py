"""What `track` costs around the tracker: drawing, recounting, and memory over a day. Linux only.

python scripts/benchmark_counting.py [VIDEO ...] [--hours N]

Times are processor time on one thread. Drawing is measured on each VIDEO, and the rest on the sample clip.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import numpy as np
from measured_sets import print_row

from detector import Detector
from detector.counting import Line, TrackOptions, Zone, track
from detector.detection.sinks.drawings import pixels
from detector.io.movie import MovieWriter
from detector.io.video import Video

SAMPLE = Path(__file__).parents[1] / "data" / "sample" / "walkers.mp4"
SHAPES = "--line", "a=60,0,60,500", "--line", "b=540,0,540,500", "--zone", "c=30,30,500,330"
PERIOD = 80  # seconds from one showing of the sample clip to the next
TURNS = 3  # of drawing, of which the quickest counts
ROWS = 5_000, 1_000_000
# Prints the peak memory in kB at the end. What getrusage gives would include the parent's.
PEAK = "import atexit, re; peak = lambda: re.findall(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())"
PEAK += "; atexit.register(lambda: print(*peak()))"


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def command(*arguments: object) -> tuple[float, float]:
    """Its processor time in seconds, start-up included, and its peak memory in MB."""
    program, before = f"{PEAK}; from detector.cli.main import main; main()", os.times()
    done = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], stdout=subprocess.PIPE, check=True
    )
    return sum(os.times()[2:4]) - sum(before[2:4]), int(done.stdout.split()[-1]) / 1000


def transcode(video: Path, target: Path) -> None:
    with Video(video) as source, MovieWriter(target, source.rate) as movie:
        for frame in source.frames():
            movie.write(pixels(frame), frame.time)


def drawing(videos: list[Path], folder: Path) -> None:
    print_row("video", "decoding and encoding", "`track --no-draw`", "`track`", "against the first")
    print("|---" * 5 + "|")
    detect = Detector.load(threads=1)
    track(detect, SAMPLE, TrackOptions(out=folder / "warm"))
    shapes = {"lines": [Line("a", [300, 0, 300, 2000])], "zones": [Zone("b", [100, 100, 600, 400])]}

    def tracked(video: Path, draw: bool) -> None:
        track(detect, video, TrackOptions(out=Path(tempfile.mkdtemp(dir=folder)), draw=draw, **shapes))

    for video in videos:
        jobs = [
            partial(transcode, video, folder / "copy.mp4"),
            *(partial(tracked, video, d) for d in (False, True)),
        ]
        alone, bare, drawn = np.min([list(map(cpu_seconds, jobs)) for _ in range(TURNS)], axis=0)
        print_row(video.stem, *(f"{each:.1f} s" for each in (alone, bare, drawn)), f"{drawn / alone:.2f}×")


def recounting(folder: Path) -> None:
    """The sample clip's tracks, over and over under new ids."""
    print_row("rows of tracks.csv", "`count`", "memory")
    print("|---" * 3 + "|")
    run = folder / "warm"
    header, *rows = (line.rsplit(",", 8) for line in (run / "tracks.csv").read_text().splitlines())
    people = json.loads((run / "summary.json").read_text())["people"]
    for size in ROWS:
        with (run / "tracks.csv").open("w") as file:
            print(*header, sep=",", file=file)
            for lap, row in itertools.islice(((lap, row) for lap in itertools.count() for row in rows), size):
                later = (
                    int(row[1]) + 80 * lap,
                    round(float(row[2]) + 8 * lap, 3),
                    int(row[3]) + 2 * people * lap,
                )
                print(row[0], *later, *row[4:], sep=",", file=file)
        seconds, megabytes = command("count", run, *SHAPES, "--out", folder / f"count-{size}")
        print_row(f"{size:,}", f"{seconds:.1f} s", f"{megabytes:.0f} MB")


def memory(hours: float, folder: Path) -> None:
    """A recorder that wakes every PERIOD seconds for a 128 × 128 px part of the sample clip."""
    print_row("recording", "frames", "people", "memory of `track --clips`")
    print("|---" * 4 + "|")
    with Video(SAMPLE) as source, MovieWriter(folder / "part.mp4", Fraction(10)) as movie:
        for frame in source.frames():
            movie.write(frame.image[196:324, 470:598], frame.time)
    for length in (hours / 24, hours):
        laps, long = max(round(3600 * length / PERIOD), 1), folder / f"{length}.mp4"
        with av.open(long, "w") as file:
            for lap in range(laps):
                with av.open(folder / "part.mp4") as part:
                    stream = file.streams[0] if lap else file.add_stream_from_template(part.streams[0])
                    for packet in filter(lambda packet: packet.size, part.demux()):
                        packet.pts = packet.dts = packet.pts + round(lap * PERIOD / float(packet.time_base))
                        packet.stream = stream
                        file.mux(packet)
        out = folder / f"track-{length}"
        _, megabytes = command(
            "track", long, *SHAPES[:2], *SHAPES[4:], "--clips", "--threads", 1, "--out", out
        )
        people = json.loads((out / "summary.json").read_text())["people"]
        print_row(f"{length:.3g} h", f"{80 * laps:,}", f"{people:,}", f"{megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("videos", type=Path, nargs="*")
    parser.add_argument("--hours", type=float, default=24, help="of the long recording; 0 leaves it out")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        drawing(args.videos, Path(folder))
        print()
        recounting(Path(folder))
        if args.hours:
            print()
            memory(args.hours, Path(folder))


if __name__ == "__main__":
    main()
