"""Rebuild the any-pose model from the public training sets. Its second look is the upright model's.

python scripts/train_any_pose.py DATA [--keep-maps] [--seed N] [--out FILE]

DATA is laid out as data/README.md says. The crops stay out: they show the people of inria-train again, and
would leak into the held-back scenes. Run it again to go on from the maps' checkpoint.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from train_upright import SETS as STREETS

from detector.cli.info import print_summary
from detector.detection.model_file import ANY_POSE
from detector.parallel import thread_count
from detector.search.cascade.stage import Stage
from detector.training import Data, Recipe, gather, load_model, save_model
from detector.training.run import Run
from detector.training.trainer import with_new_trees
lazy from detector.training.maps.learning import learn_maps

SETS = *STREETS, "bdd-train", "coco-train", "dark-train", "thermal-train", "voc-train", "wider-train"
MAP_STEPS = 24_000
CHECKPOINT = Path("runs", "any-pose-maps.checkpoint")


def training_data(folder: Path, sets: tuple[str, ...] = SETS) -> Data:
    """Its held-back frames lie within those that the upright model held back."""
    empty = [folder / "backgrounds", folder / "frames" / "nobody-train" / "images"]
    return gather([folder / "frames" / name for name in sets], empty, share=1 / 16)


def second_look() -> Stage:
    """The upright model's last stage, made to score every box."""
    stage = load_model("upright").search.stages[-1]
    return replace(stage, rejection_thresholds=np.full_like(stage.rejection_thresholds, -np.inf), carry=0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep-maps", action="store_true", help="learn the trees alone")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=ANY_POSE)
    args = parser.parse_args()

    start, old = time.perf_counter(), load_model(ANY_POSE)
    search, maps = old.search, old.notes["maps"]
    data = training_data(args.data)
    run = Run(data, np.random.default_rng(args.seed), thread_count(None), True, any_pose=True)
    if not args.keep_maps:
        network, head = learn_maps(run, MAP_STEPS, CHECKPOINT)
        search, maps = replace(search, network=network, head=head), {"steps": MAP_STEPS}
    notes = {"seed": args.seed, "data": data.summary(), "maps": maps}
    model = with_new_trees(search, second_look(), run, Recipe(), notes)
    save_model(model, args.out)
    if not args.keep_maps:
        CHECKPOINT.unlink()
    print_summary(model)
    minutes, peak = (time.perf_counter() - start) / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{args.out.stat().st_size / 1e6:.1f} MB, in {minutes:.1f} minutes and {peak / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
