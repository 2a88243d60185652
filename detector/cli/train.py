"""`detector train`"""

import os
import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from detector.cli.info import print_summary
from detector.cli.messages import print_problems
from detector.cli.options import Classes, Labels, Scheduler, Threads
from detector.cli.startup import computing
from detector.errors import InputError
lazy from detector import training
lazy from detector.io.outputs import model_path
lazy from detector.training.trainer import check_choices

_POOR_F1 = 0.3  # under this, the labels are more likely wrong than the people hard


def train(
    sources: Annotated[
        list[Path], typer.Argument(metavar="DATA...", help="Crop folders (pos/, neg/) and labelled frames.")
    ],
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="The model file. [default: a new one under models/]")
    ] = None,
    backgrounds: Annotated[
        list[Path] | None, typer.Option(metavar="DIR", help="Images with nobody in them. May be repeated.")
    ] = None,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="MODEL", help="Adapt this model, shipped or upright, to the frames."),
    ] = None,
    learner: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="The scan's: real-adaboost, adaboost, boundary-adaboost, random-forest, "
            "weighted-random-forest, extra-trees, random-ferns or online-forest.",
        ),
    ] = "real-adaboost",
    features: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="learned, channels or hog. [default: learned for frames, else channels]"
        ),
    ] = None,
    stages: Annotated[bool, typer.Option(help="Follow the scan with refining stages, given frames.")] = True,
    map_steps: Annotated[
        int, typer.Option(metavar="N", help="First learn feature maps for this many steps. Needs PyTorch.")
    ] = 0,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the checkpoint of --map-steps.")
    ] = False,
    labels: Labels = None,
    classes: Classes = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same model.")] = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file at --out.")] = False,
) -> None:
    """Train a model, or adapt one to your camera."""
    if out is not None and out.endswith(("/", os.sep)):  # a Path would drop the slash, and make a file of it
        raise InputError(f"{out} is a folder; give --out a file name, such as {out}model.npz")
    learner, features = learner.lower(), features and features.lower()
    check_choices(learner, features, stages, map_steps)
    learn = partial(training.train, learner=learner, features=features, stages=stages)
    if start:
        if learner != "real-adaboost" or features is not None or not stages:
            raise InputError(
                "--from keeps the model's own search; leave out --learner, --features and --no-stages"
            )
        learn = partial(training.adapt, training.load_model(start))
    path = model_path(out, overwrite=overwrite)
    checkpoint = _checkpoint(path, map_steps, resume)
    data = training.gather(sources, backgrounds or (), labels=labels, classes=classes)
    print_problems(data.problems)
    with computing(scheduler):
        model = learn(
            data, map_steps=map_steps, checkpoint=checkpoint, seed=seed, threads=threads, progress=True
        )
    if path.exists() and not overwrite:  # another run took the name meanwhile
        path = model_path()
    training.save_model(model, path)
    if checkpoint:
        checkpoint.unlink()
    print_summary(model)
    print_problems(model.notes.get("remarks", []), "note")
    counts = data.summary()
    if not counts["labelled frames"] and features != "learned":
        print_problems(["--features learned would find far more people from these crops"], "note")
    if not counts["labelled frames"] and not counts["backgrounds"]:
        print_problems(
            ["--backgrounds, a folder of scenes with nobody in them, would cut false alarms"], "note"
        )
    if counts["labelled frames"] and model.notes.get("held back", {}).get("F1", 0) < _POOR_F1:
        print_problems(["the model does badly on held-back frames; see their boxes in `detector data check`"])
    print(f"Saved {path}. Try it: detector detect --model {shlex.quote(str(path))} IMAGE")


def _checkpoint(model: Path, map_steps: int, resume: bool) -> Path | None:
    path = model.with_name(f"{model.name}.checkpoint")
    if resume and not (map_steps and path.exists()):
        raise InputError(f"--resume needs {path}, and the --out and --map-steps of the run that wrote it")
    if map_steps and not resume and path.exists():
        raise InputError(f"{path} holds an unfinished run; add --resume, or give --out another name")
    return path if map_steps else None
