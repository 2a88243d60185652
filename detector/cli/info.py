"""`detector info`"""

import json
from pathlib import Path
from typing import Annotated

import typer

lazy from detector.detection.model_file import describe, load_model, model_source
lazy from detector.evaluation.sketch import without_hashes
lazy from detector.search.model import Model


def info(
    model: Annotated[
        Path | None, typer.Argument(help="A model file, or upright. [default: the shipped model]")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every setting, as JSON.")] = False,
) -> None:
    """Say what a model is and how it was made."""
    path = model_source(model)
    loaded = load_model(path)
    if as_json:
        print(json.dumps(describe(loaded) | {"notes": without_hashes(loaded.notes)}, indent=2))
    else:
        print(f"{path}, {path.stat().st_size / 1e6:.1f} MB")
        print_summary(loaded)


def print_summary(model: Model) -> None:
    for part, text in model.search.summary().items():
        print(f"{part}: {text}")
    print(f"default threshold: {model.threshold:.3f}")
    for name in ("learner", "seed", "data", "held back, before", "held back"):
        if (note := model.notes.get(name)) is not None:
            text = (
                ", ".join(f"{key} {value}" for key, value in note.items()) if isinstance(note, dict) else note
            )
            print(f"{name}: {text}")
