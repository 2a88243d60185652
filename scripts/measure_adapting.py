"""Adapt a model on `factory-adapt`, and measure it on `factory-test`: later frames of the same cameras.

python scripts/measure_adapting.py DATA [--model FILE] [--seed N]
"""

import argparse
import time
from functools import partial
from pathlib import Path

from benchmark import seconds
from measured_sets import print_row, read_test_sets

from detector import Detector
from detector.io.images import read_image
from detector.training import adapt, gather, load_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="shipped")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    later, model = read_test_sets(args.data, any_pose=True)["factory-test"], load_model(args.model)
    start = time.perf_counter()
    data = gather(args.data / "frames" / "factory-adapt")
    models = model, adapt(model, data, seed=args.seed)
    print(f"adapted on {data.summary()['labelled frames']} frames in {time.perf_counter() - start:.0f} s")
    print_row("average precision", *(later.figure(later.matches(each)) for each in models))
    detectors = [Detector.load(each, threads=1) for each in models]
    times = [[seconds(partial(d, read_image(image.path))) for d in detectors] for image in later.images]
    before, after = map(sum, zip(*times, strict=True))
    print_row("time to search", "1×", f"{after / before:.2f}×")


if __name__ == "__main__":
    main()
