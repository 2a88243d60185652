"""`detector cv`"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from detector.cli.messages import counted, print_problems
from detector.cli.options import Classes, Labels, OutFolder, Scheduler, Threads
from detector.cli.startup import computing
from detector.errors import InputError
lazy from detector.evaluation.cv.report import REPORT_FILES, write_report
lazy from detector.evaluation.cv.settings import Settings, learners_named
lazy from detector.evaluation.cv.study import Study
lazy from detector.io.crops import is_crop_folder, read_crops, read_unlabelled
lazy from detector.io.labels import LabelledSet, NoLabelsFound, read_labels
lazy from detector.io.outputs import new_run_folder
lazy from detector.training.cv.report import write_report as write_frames_report
lazy from detector.training.cv.settings import FrameSettings
lazy from detector.training.cv.study import FrameStudy
lazy from detector.training.scan import LEARNER_NAMES

_MOST_TREES = 20_000


def cv(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A crop folder (pos/, neg/), or labelled frames.")
    ],
    out: OutFolder = None,
    folds: Annotated[int, typer.Option(metavar="N", min=2, help="Parts that are each tested once.")] = 10,
    learners: Annotated[
        list[str] | None,
        typer.Option(
            "--learner",
            metavar="NAME",
            help="adaboost, boundary-adaboost, random-forest, weighted-random-forest, extra-trees, "
            "random-ferns, online-forest, semi-supervised-forest (crops), real-adaboost (frames), or all. "
            "May be repeated, or a list with commas. On crops, a linear SVM always takes part. [default: the "
            "first four; semi-supervised-forest too, given unlabelled/ or --labelled]",
        ),
    ] = None,
    rounds: Annotated[int, typer.Option(metavar="N", min=1, max=_MOST_TREES, help="Of boosting.")] = 100,
    trees: Annotated[int, typer.Option(metavar="N", min=1, max=_MOST_TREES, help="In a forest.")] = 200,
    features: Annotated[str, typer.Option(metavar="NAME", help="hog, channels or learned.")] = "hog",
    grid: Annotated[
        str | None, typer.Option(metavar="ROWSxCOLUMNS", help="The HOG's cells. [default: 3x6]")
    ] = None,
    noise: Annotated[
        float, typer.Option(metavar="SHARE", help="Crops: flip this share of the training labels.")
    ] = 0,
    labelled: Annotated[
        float, typer.Option(metavar="SHARE", help="Crops: keep only this share of the training labels.")
    ] = 1,
    band: Annotated[
        str, typer.Option(metavar="HOW", help="Boundary AdaBoost's band: fuzzy, grid, or a fixed width.")
    ] = "fuzzy",
    leaf_weights: Annotated[
        str, typer.Option(metavar="HOW", help="The weighted forest's: training, out-of-bag or joint.")
    ] = "training",
    min_height: Annotated[
        float | None,
        typer.Option(
            metavar="PX", help="Frames: search for and count people from this height. [default: 50]"
        ),
    ] = None,
    gap: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            help="Frames: keep this many beside a fold out of training. [default: a tenth of it]",
        ),
    ] = None,
    labels: Labels = None,
    classes: Classes = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same figures.")
    ] = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Compare the learners by cross-validation: on crops, or as whole detectors on labelled frames."""
    options: dict[str, Any] = {
        "rounds": rounds,
        "trees": trees,
        "folds": folds,
        "features": features.lower(),
        "grid": None if grid is None else _parse_grid(grid),
        "noise": noise,
        "labelled": labelled,
        "band": _parse_band(band),
        "leaf_weights": leaf_weights.lower(),
        "seed": seed,
    }
    given: dict[str, Any] = {"min_height": min_height, "gap": gap}
    for_frames = {name: value for name, value in given.items() if value is not None}
    if frames := _read_frames(data, labels, classes):
        names = learners_named(learners or (), every=LEARNER_NAMES)
        settings = FrameSettings(names, **options | for_frames)
        label_options = [
            *(["--labels", str(labels)] if labels else []),
            *(f"--class={name}" for name in classes or ()),
        ]
        folder = _on_frames(data, frames, label_options, settings, out, threads, scheduler)
    elif misplaced := [*for_frames, *["classes"] * bool(classes)]:
        raise InputError(f"`{misplaced[0]}` is for labelled frames, and {data} holds crops; leave it out")
    else:
        folder = _on_crops(data, learners or (), options, out, threads, scheduler)
    print("Report:", ", ".join(str(folder / name) for name in REPORT_FILES))


def _read_frames(data: Path, labels: Path | None, classes: list[str] | None) -> LabelledSet | None:
    """None for a crop folder. Labels are sought first, since some sets keep whole frames in pos/ and neg/."""
    if not data.exists():
        raise InputError(f"{data}: no such folder or file")
    try:
        return read_labels(data, labels, classes)
    except InputError as error:
        if is_crop_folder(data) and not labels:
            return None
        if isinstance(error, NoLabelsFound):
            raise InputError(f"{error}; or put crops in pos/ and neg/") from None
        raise


def _on_crops(
    crops: Path,
    learners: Sequence[str],
    options: dict[str, Any],
    out: Path | None,
    threads: int | None,
    scheduler: str | None,
) -> Path:
    unlabelled, problems = read_unlabelled(crops)
    settings = Settings(learners_named(learners, len(unlabelled) > 0 or options["labelled"] < 1), **options)
    found = read_crops(crops)
    print_problems(found.problems + problems)
    with computing(scheduler):
        study = Study.prepare(found, settings, unlabelled)
        folder = new_run_folder(out, "cv", REPORT_FILES)
        trials = study.run(threads=threads, progress=True)
    _print_crop_results(write_report(study, trials, crops, folder))
    return folder


def _on_frames(
    source: Path,
    frames: LabelledSet,
    label_options: list[str],
    settings: FrameSettings,
    out: Path | None,
    threads: int | None,
    scheduler: str | None,
) -> Path:
    with computing(scheduler):
        study = FrameStudy.prepare(frames, settings)
        print_problems(study.problems)
        folder = new_run_folder(out, "cv", REPORT_FILES)
        trials = study.run(threads=threads, progress=True)
    _print_frame_results(write_frames_report(study, trials, source, folder, label_options))
    return folder


def _parse_grid(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*[xX×*, ]\s*(\d+)\s*", text)):
        raise InputError(f"--grid is rows by columns, such as 3x6, not {text!r}")
    return int(match[1]), int(match[2])


def _parse_band(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.lower()


def _print_crop_results(results: dict[str, Any]) -> None:
    data = results["data"]
    print(
        f"{counted(data['people'], 'person', 'people')} and {counted(data['others'], 'other crop')} in "
        f"{data['groups']:,} groups; {data['features']:,} features; {results['settings']['folds']} folds\n"
    )
    row = "{:<23}{:>9}{:>14}{:>10}{:>8}{:>7}{:>8}".format
    print(row("learner", "accuracy", "95% interval", "precision", "recall", "AUC", "fit, s"))
    for name, learner in results["learners"].items():
        accuracy, *others = (
            f"{100 * learner[key]['mean']:.1f}" for key in ("accuracy", "precision", "recall", "auc")
        )
        interval = f"{100 * learner['accuracy']['low']:.1f}-{100 * learner['accuracy']['high']:.1f}"
        print(row(name, accuracy, interval, *others, f"{learner['fit_seconds']:.2f}"))
    _print_answers(results)


def _print_frame_results(results: dict[str, Any]) -> None:
    data, settings = results["data"], results["settings"]
    print(
        f"{counted(data['frames'], 'frame')}, {counted(data['people'], 'person', 'people')} of "
        f"{settings['min_height']:g} px or more; {data['features']:,} features; {settings['folds']} folds\n"
    )
    row = "{:<23}{:>10}{:>14}{:>8}{:>14}{:>10}{:>12}".format
    print(row("learner", "miss rate", "95% interval", "recall", "false alarms", "train, s", "search, ms"))
    for name, learner in results["learners"].items():
        missed = learner["log_average_miss_rate"]
        print(
            row(
                name,
                f"{100 * missed['value']:.1f}",
                "" if missed["low"] is None else f"{100 * missed['low']:.1f}-{100 * missed['high']:.1f}",
                f"{100 * learner['recall']:.1f}",
                f"{learner['false_alarms_per_frame']:.2f}",
                f"{learner['train_seconds']:.1f}",
                f"{1000 * learner['scan_seconds_per_frame']:.1f}",
            )
        )
    _print_answers(results)
    print_problems(results["warnings"])


def _print_answers(results: dict[str, Any]) -> None:
    answers = [
        f"{asked['question']} {asked['answer']}\n  {asked['reason']}" for asked in results["questions"]
    ]
    print("", *answers, *results["conclusion"], sep="\n")
