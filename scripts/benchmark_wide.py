"""Time every command and public function, small and large, and print tables for docs/benchmarks.md.

python scripts/benchmark_wide.py DATA [--opencv PYTHON] [--only PART ...]
"""

import argparse
import compileall
import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from opencv_peer import PERSON_HEIGHT, Peer
from skimage.feature import hog

from detector import Detector, training
from detector.blurring import BlurOptions, blur_image
from detector.detection.runs import RunOptions, run
from detector.evaluation.cv.settings import Settings
from detector.evaluation.cv.study import Study
from detector.features import Channels, Hog
from detector.io.crops import read_crops
from detector.io.images import find_images, read_image, write_image
from detector.io.labels import read_labels
from detector.io.movie import MovieWriter
from detector.io.video import Video
from detector.opencv import HOGDescriptor
from detector.training.run import Run

CLIP = Path(__file__).resolve().parents[1] / "data" / "sample" / "walkers.mp4"
SIZES = {"320 × 240": (320, 240), "1080p": (1920, 1080), "4K": (3840, 2160), "24 megapixels": (6000, 4000)}
# Parts of the clip's first frame, to be tiled: two walkers, and bare road and grass.
SCENES = {"crowd": np.s_[112:208, 548:616], "empty": np.s_[280:576, 0:400]}
FEW_CROPS, MANY_CROPS = 100, 50_000
FRAME_SETS = ("mot-train", "inria-train")  # a small and a large one
COMMAND = [sys.executable, "-c", "from detector.cli.main import main; main()"]

Row = list[str]
Work = Callable[[], object]


def once(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds(work: Work, patience: float = 0.3) -> float:
    """The least wall time of the calls within `patience` seconds. One under 2 s is always repeated."""
    times: list[float] = []
    while not times or sum(times) < patience or (len(times) == 1 and times[0] < 2):
        times.append(once(work))
    return min(times)


def in_turns(jobs: Sequence[Work], rounds: int) -> np.ndarray:
    """Each job's least wall time. They take turns, so that a busy moment slows all alike."""
    return np.min([[once(job) for job in jobs] for _ in range(rounds)], axis=0)


def shown(time: float) -> str:
    return f"{time:.3g} s" if time >= 0.9995 else f"{1000 * time:.3g} ms"


def beside(job: str, size: str, ours: float, peer: str = "", theirs: float = 0) -> Row:
    return [job, size, shown(ours), peer, *([shown(theirs), f"{theirs / ours:.1f}×"] if peer else ["", ""])]


def drain(items: Iterable[object]) -> None:
    deque(items, maxlen=0)


def decode(path: Path) -> None:
    with Video(path) as video:
        drain(frame.image for frame in video.frames())


@cache
def clip() -> list[np.ndarray]:
    with Video(CLIP) as video:
        return [frame.image for frame in video.frames()]


@cache
def scene(kind: str, size: str) -> Path:
    (width, height), tile = SIZES[size], clip()[0][SCENES[kind]]
    margins = (0, max(height - len(tile), 0)), (0, width - min(tile.shape[1], width)), (0, 0)
    write_image(path := Path(f"{kind} {size}.jpg"), np.pad(tile, margins, "symmetric")[:height, :width])
    return path


def write_video(path: Path, images: Iterable[np.ndarray]) -> Path:
    with MovieWriter(path, Fraction(10)) as movie:
        for number, image in enumerate(images):
            movie.write(image, number / 10)
    return path


@cache
def crop_folder(data: Path, count: int) -> Path:
    """The public crops, repeated if there are too few."""
    for side in ("pos", "neg"):
        (folder := Path(f"{count} crops", side)).mkdir(parents=True)
        crops = itertools.cycle(find_images(data / "crops" / side))
        for number, crop in enumerate(itertools.islice(crops, count // 2)):
            shutil.copyfile(crop, folder / f"{number}{crop.suffix}")
    return folder.parent


def detecting(data: Path, peer: Peer) -> Iterator[Row]:
    yield ["image", "scene", "people", "one thread", "two", "drop-in", "OpenCV's HOG", "ratio"]
    one, two, drop_in = Detector.load(threads=1), Detector.load(threads=2), HOGDescriptor(threads=1)
    drop_in.setSVMDetector(drop_in.getDefaultPeopleDetector())
    one(clip()[0])
    hog_seconds = {size: peer.seconds(scene("crowd", size).absolute(), PERSON_HEIGHT) for size in SIZES}
    for size, kind in itertools.product(SIZES, SCENES):
        image = read_image(scene(kind, size))
        ours = [seconds(partial(detect, image)) for detect in (one, two, drop_in.detectMultiScale)]
        theirs = hog_seconds[size]
        yield [size, kind, f"{len(two(image)):,}", *map(shown, [*ours, theirs]), f"{theirs / ours[-1]:.0f}×"]


def functions(data: Path, peer: Peer) -> Iterator[Row]:
    yield ["function", "size", "time", "peer", "its time", "ratio"]
    detect = Detector.load(threads=1)
    yield beside("`Detector.load`", "shipped", seconds(Detector.load))
    yield beside(
        "`save_model`", "shipped", seconds(partial(training.save_model, detect.model, Path("m.npz")))
    )
    for size in ("320 × 240", "24 megapixels"):
        yield from _image_functions(detect, size)
    for size, count in (("320 × 240", 60), ("4K", 10)):
        yield from _video_functions(detect, size, count)
    for count in (FEW_CROPS, MANY_CROPS):
        yield from _crop_functions(crop_folder(data, count), f"{count:,} crops")
    for name in FRAME_SETS:
        read = partial(read_labels, data / "frames" / name)
        yield beside("`read_labels`", f"{len(read().images)} images", seconds(read))


def _image_functions(detect: Detector, size: str) -> Iterator[Row]:
    path, out = scene("crowd", size), Path("out.jpg")
    image = read_image(path)
    people = detect(image)
    ours, theirs = seconds(lambda: read_image(path)), seconds(lambda: cv2.imread(path))
    yield beside("`read_image`", size, ours, "`cv2.imread`", theirs)
    ours = seconds(lambda: write_image(out, image))
    theirs = seconds(lambda: cv2.imwrite(out, image, [cv2.IMWRITE_JPEG_QUALITY, 90]))
    yield beside("`write_image`", size, ours, "`cv2.imwrite`", theirs)
    yield beside("`Detections.draw`", f"{size}, crowd", seconds(lambda: people.draw(image)))
    options = BlurOptions(threads=1)
    blur_image(clip()[0], options)  # loads its model
    yield beside("`blur_image`", f"{size}, crowd", seconds(lambda: blur_image(image, options)))
    for convert in (people.to_pandas, people.to_supervision):
        convert()  # imports its library
        yield beside(f"`Detections.{convert.__name__}`", f"{len(people):,} people", seconds(convert))


def _video_functions(detect: Detector, size: str, count: int) -> Iterator[Row]:
    images, path = [cv2.resize(image, SIZES[size]) for image in clip()[:count]], Path(f"{size}.mp4")
    each = f"{size}, a frame"

    def theirs() -> None:
        video = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        while video.read()[0]:
            pass

    yield beside("`MovieWriter.write`", each, seconds(lambda: write_video(path, images)) / count)
    ours = seconds(partial(decode, path))
    yield beside("`Video.frames`", each, ours / count, "`cv2.VideoCapture`", seconds(theirs) / count)
    yield beside("`Detector.stream`", each, seconds(lambda: drain(detect.stream(path))) / count)
    yield beside("`Detector.track`", each, seconds(lambda: drain(detect.track(path))) / count)


def _crop_functions(folder: Path, size: str) -> Iterator[Row]:
    """The peers take the first 500 crops, and their times are scaled up."""
    found = []
    ours = seconds(lambda: found.append(read_crops(folder)))
    images, paths = found[0].images, found[0].paths[:500]
    times = len(images) / len(paths)
    yield beside(
        "`read_crops`", size, ours, "`cv2.imread`", times * seconds(lambda: drain(map(cv2.imread, paths)))
    )
    greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in images[: len(paths)]]
    theirs = times * seconds(lambda: [hog(grey, 8, (42, 10), (3, 6), "L2") for grey in greys])
    for features, peer in ((Hog(), "scikit-image"), (Channels(), "")):
        features.transform(images[:1])
        ours = seconds(partial(features.transform, images))
        yield beside(f"`{type(features).__name__}.transform`", size, ours, peer, theirs)


def cores(data: Path, peer: Peer) -> Iterator[Row]:
    yield ["job", "one thread", "two", "ratio"]
    # JPEGs, since decoding AVIF would hide the rest. They are only timed: nothing is learned from them.
    frames, video = data / "frames" / "iitd-test", write_video(Path("long.mp4"), clip() * 2)
    with Video(video) as opened:
        images = [frame.image for frame in opened.frames()]
    scenes, study = (
        training.gather([frames]),
        Study.prepare(read_crops(data / "crops"), Settings(rounds=50, trees=25)),
    )
    model, one = training.load_model(), Detector.load(threads=1)
    cascade = training.load_model("upright").search
    one(clip()[0])
    study.run({"adaboost": study.settings.estimators()["adaboost"].set_params(n_estimators=2)})

    def search(source: Path, draw: bool, threads: int) -> None:
        run(Detector.load(model, threads=threads), source, RunOptions(draw=draw))

    def mine(threads: int) -> None:
        def hardest(scene: object, octaves: object, rng: object) -> np.ndarray:
            return cascade.scan.features.cut(octaves, cascade.propose(octaves, 50)[0][:20])

        drain(Run(scenes, np.random.default_rng(0), threads, False).visit("", scenes.fitted, hardest))

    jobs = {
        f"a folder of {len(find_images(frames))} images": partial(search, frames, True),
        "the same, `--no-draw`": partial(search, frames, False),
        "mining the folder's images": mine,
        f"cross-validating {len(study.folds):,} crops, `--rounds 50 --trees 25`": partial(study.run, None),
        f"{len(images)} frames of 768 × 576 video": partial(search, video, True),
    }
    for name, job in jobs.items():
        alone, shared = in_turns([partial(job, 1), partial(job, 2)], 2)
        yield [name, shown(alone), shown(shared), f"{alone / shared:.2f}×"]
    searches = [partial(search, video, False, threads) for threads in (1, 2)]
    *both, decoding, detection = in_turns(
        [*searches, partial(decode, video), lambda: drain(map(one, images))], 2
    )
    yield ["the same video, `--no-draw`", *map(shown, both), f"{both[0] / both[1]:.2f}×"]
    yield [
        "that, over its decoding plus its detection",
        *(f"{t / (decoding + detection):.2f}×" for t in both),
        "",
    ]


def commands(data: Path, peer: Peer) -> Iterator[Row]:
    yield ["command", "input", "time", "over `import numba, cv2`"]

    def timed(*line: object, **settings: str) -> float:
        environment = os.environ | settings
        return seconds(
            partial(subprocess.run, [*map(str, line)], env=environment, capture_output=True, check=True), 0
        )

    compileall.compile_dir(Path(training.__file__).parents[1], quiet=1)  # as installing does
    write_image(Path("one.jpg"), clip()[0])
    first = timed(*COMMAND, "detect", "one.jpg", NUMBA_CACHE_DIR="cache")
    yield ["`detect`, compiling", "768 × 576", shown(first), ""]
    starts = [sys.executable, "-c", "import numba, cv2"], [*COMMAND, "detect", "one.jpg"]
    bare, second = np.min(
        [[timed(*line, NUMBA_CACHE_DIR="cache") for line in starts] for _ in range(3)], axis=0
    )
    yield ["`detect`", "768 × 576", shown(second), f"{second / bare:.2f}×"]
    timed(*COMMAND, "detect", "one.jpg")  # fills the usual cache
    for name in ("--help", "info"):
        yield [f"`{name}`", "", shown(time := timed(*COMMAND, name)), f"{time / bare:.2f}×"]
    sets = [data / "frames" / name for name in FRAME_SETS]
    for name in ("blur", "track"):
        timed(*COMMAND, name, CLIP)  # may have to compile
    jobs = [
        ("detect", "24 megapixels, crowd", scene("crowd", "24 megapixels")),
        ("detect", "the sample clip", CLIP),
        ("track", "the sample clip", CLIP),
        (
            "track",
            "the same in 4K",
            write_video(Path("large.mp4"), (cv2.resize(each, SIZES["4K"]) for each in clip())),
        ),
        ("blur", "768 × 576", "one.jpg"),
        ("blur", "24 megapixels, crowd", scene("crowd", "24 megapixels")),
        ("blur", "the sample clip", CLIP),
    ]
    for name in ("evaluate", "data check", "data crops"):
        jobs += [(name, f"{len(find_images(frames))} images", frames) for frames in sets]
    few, public, repeated = (
        (f"{len(find_images(folder)):,} crops", folder)
        for folder in (crop_folder(data, FEW_CROPS), data / "crops", crop_folder(data, MANY_CROPS))
    )
    for name, large in (("data audit", public), ("cv", public), ("train", repeated)):
        timed(*COMMAND, *name.split(), few[1])  # may have to compile
        jobs += [(name, *few), (name, *large)]
    for name, size, source in jobs:
        yield [f"`{name}`", size, shown(timed(*COMMAND, *name.split(), source)), ""]


PARTS = {part.__name__: part for part in (detecting, functions, cores, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument(
        "--opencv", type=Path, help="a Python with OpenCV 4; by default one is set up in runs/"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    cv2.setNumThreads(1)
    data = args.data.resolve()
    with tempfile.TemporaryDirectory() as folder:
        peer = Peer(args.opencv)
        with contextlib.chdir(folder):
            for name in args.only:
                rows = PARTS[name](data, peer)
                header = next(rows)
                print(f"## {name.capitalize()}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
                for row in rows:
                    print(f"| {' | '.join(row)} |", flush=True)
                print()


if __name__ == "__main__":
    main()
