"""Rebuild the upright model from the public training sets.

python scripts/train_upright.py DATA [--seed N] [--out FILE]

DATA is laid out as data/README.md says. The crops stay out: they show the people of inria-train again, and
would leak into the held-back scenes.
"""

import argparse
import resource
import time
from pathlib import Path

from detector.cli.info import print_summary
from detector.detection.model_file import UPRIGHT
from detector.training import Data, gather, save_model, train

SETS = ("camvid-train", "inria-train", "mot-train", "prw-train", "tud-train")


def training_data(folder: Path) -> Data:
    return gather([folder / "frames" / name for name in SETS], [folder / "backgrounds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=UPRIGHT)
    args = parser.parse_args()

    start = time.perf_counter()
    model = train(training_data(args.data), features="channels", seed=args.seed, progress=True)
    save_model(model, args.out)
    print_summary(model)
    minutes, peak = (time.perf_counter() - start) / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{args.out.stat().st_size / 1e6:.1f} MB, in {minutes:.1f} minutes and {peak / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
