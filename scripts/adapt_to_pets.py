"""Adapt a model on 40 frames from the first half of PETS 2009 S2.L1, and measure it on the second half.

python scripts/adapt_to_pets.py vtest.avi gt.txt [--model FILE]
"""

import argparse
import tempfile
import time
from pathlib import Path

from judged_sets import JudgedSet, miss_rate

from detector.io.labels import read_labels
from detector.training import adapt, gather, load_model

HALF = 397  # frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("labels", type=Path, help="MOTChallenge's")
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()

    second_half = JudgedSet(read_labels(args.video, args.labels).images[HALF:], 50, 50)
    model = load_model(args.model)
    print("before:", miss_rate(second_half.matches(model)))
    with tempfile.TemporaryDirectory() as folder:
        chosen, lines = range(1, HALF, 10), args.labels.read_text().splitlines()
        Path(folder, "gt.txt").write_text(
            "\n".join(line for line in lines if int(line.split(",")[0]) in chosen)
        )
        start = time.perf_counter()
        data = gather([args.video], labels=Path(folder, "gt.txt"))
        adapted = adapt(model, data)
    print(f"adapted on {data.summary()['labelled frames']} frames in {time.perf_counter() - start:.0f} s")
    print("after:", miss_rate(second_half.matches(adapted)))


if __name__ == "__main__":
    main()
