"""Train each learner as a detector on each kind of features, and print its miss rate and speed.

python scripts/compare_detectors.py DATA [LEARNER...] [--features NAME...] [--opencv PYTHON] [--models DIR]
"""

import argparse
import time
from pathlib import Path

from benchmark import race
from measured_sets import miss_rate, print_row, read_test_sets
from opencv_peer import Peer

from detector import Detector
from detector.features import FEATURES
from detector.training import gather, load_model, save_model, train
from detector.training.scan import LEARNER_NAMES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("learners", nargs="*", default=LEARNER_NAMES)
    parser.add_argument("--features", nargs="+", default=list(FEATURES))
    parser.add_argument("--opencv", type=Path, help="a Python with OpenCV 4")
    parser.add_argument("--models", type=Path, help="keep the models here, and reuse those that are")
    args = parser.parse_args()

    data, peer = gather([args.data / "crops"], [args.data / "backgrounds"]), Peer(args.opencv)
    sets = read_test_sets(args.data)
    timed = [image.path for image in sets["iitd-test"].images[::5]]
    if args.models:
        args.models.mkdir(parents=True, exist_ok=True)
    print_row("learner", "features", "miss rate, inria-test", "speed", "training")
    for learner in args.learners:
        for features in args.features:
            path, start = args.models and args.models / f"{learner}-{features}.npz", time.perf_counter()
            if path and path.exists():
                model, training = load_model(path), ""
            else:
                model = train(data, learner=learner, features=features)
                training = f"{time.perf_counter() - start:.0f} s"
                if path:
                    save_model(model, path)
            ours, theirs = race(Detector.load(model, min_height=100, threads=1), [peer], timed)
            print_row(
                learner,
                features,
                miss_rate(sets["inria-test"].matches(model)),
                f"{theirs / ours:.1f}×",
                training,
            )


if __name__ == "__main__":
    main()
