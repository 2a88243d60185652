"""Rebuild the any-pose model from the public training sets.

python scripts/train_any_pose.py DATA [--keep-maps] [--keep-look] [--seed N] [--out FILE]

DATA is laid out as data/README.md says. The crops stay out: they show the people of inria-train again, and
would leak into the held-back scenes. Run it again to go on from its checkpoints.
The second look starts from weights that mobilenet.py downloads, with huggingface_hub and safetensors.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from train_upright import SETS as STREETS
lazy import mobilenet
lazy import torch

from detector.cli.info import print_summary
from detector.detection.model_file import ANY_POSE
from detector.parallel import thread_count
from detector.search.dense.look import Look
from detector.search.dense.search import DenseSearch
from detector.training import Data, Recipe, gather, load_model, save_model
from detector.training.gate import with_gate
from detector.training.run import Run
from detector.training.trainer import with_new_trees
lazy from detector.training.maps.close_ups import CloseUpSampler, candidates_of
lazy from detector.training.maps.learning import learn_maps
lazy from detector.training.maps.second_look import learn_look

SETS = *STREETS, "bdd-train", "coco-train", "dark-train", "thermal-train", "voc-train", "wider-train"
MAP_STEPS, LOOK_STEPS = 24_000, 14_000
MAP_CHECKPOINT, LOOK_CHECKPOINT = (Path("runs", f"any-pose-{part}.checkpoint") for part in ("maps", "look"))


def training_data(folder: Path, sets: tuple[str, ...] = SETS) -> Data:
    """Its held-back frames lie within those that the upright model held back."""
    empty = [folder / "backgrounds", folder / "frames" / "nobody-train" / "images"]
    return gather([folder / "frames" / name for name in sets], empty, share=1 / 16)


def second_look(search: DenseSearch, run: Run) -> Look:
    """It learns from what the first rescorer leaves. That one reads no maps, so it serves new ones too."""
    candidates = candidates_of(replace(search, rescorers=search.rescorers[:1]), run)
    sampler = CloseUpSampler(run.data.fitted, candidates, mobilenet.FRAMING)
    torch.manual_seed(run.seed())
    network = mobilenet.network_from(mobilenet.downloaded())
    return learn_look(network, sampler, run, LOOK_STEPS, LOOK_CHECKPOINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep-maps", action="store_true", help="those of the package's model")
    parser.add_argument("--keep-look", action="store_true", help="likewise")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=ANY_POSE)
    args = parser.parse_args()

    start, old = time.perf_counter(), load_model(ANY_POSE)
    search, maps = old.search, old.notes["maps"]
    data = training_data(args.data)
    run = Run(data, np.random.default_rng(args.seed), thread_count(None), True, any_pose=True)
    if not args.keep_maps:
        network, head = learn_maps(run, MAP_STEPS, MAP_CHECKPOINT)
        search, maps = replace(search, network=network, head=head), {"steps": MAP_STEPS}
    search = with_gate(replace(search, gate=None), run)
    notes = {"seed": args.seed, "data": data.summary(), "maps": maps}
    look = search.looks[0] if args.keep_look else second_look(search, run)
    model = with_new_trees(search, look, run, Recipe(), notes)
    save_model(model, args.out)
    for checkpoint, is_kept in (MAP_CHECKPOINT, args.keep_maps), (LOOK_CHECKPOINT, args.keep_look):
        if not is_kept:
            checkpoint.unlink()
    print_summary(model)
    minutes, peak = (time.perf_counter() - start) / 60, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{args.out.stat().st_size / 1e6:.1f} MB, in {minutes:.1f} minutes and {peak / 2**20:.1f} GB")


if __name__ == "__main__":
    main()
