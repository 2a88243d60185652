"""`detector evaluate`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from detector.cli.messages import counted, print_problems
from detector.cli.options import Classes, Data, Labels, MaxHeight, MinHeight, OutFolder, Threads
from detector.cli.startup import computing
lazy from detector.evaluation import judging
lazy from detector.evaluation.conclusion import leads, training_warnings, unknown_training
lazy from detector.evaluation.detector_report import REPORT_FILES, write_report
lazy from detector.evaluation.judging import Evaluation, height_range
lazy from detector.io.labels import read_labels
lazy from detector.io.outputs import new_run_folder
lazy from detector.parallel import thread_count


def evaluate(
    data: Data,
    labels: Labels = None,
    models: Annotated[
        list[Path] | None,
        typer.Option(
            "--model",
            metavar="FILE",
            help="A model, shipped or upright. May be repeated. [default: shipped]",
        ),
    ] = None,
    results: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A detector's results, or a run's folder. May be repeated."),
    ] = None,
    min_height: MinHeight = 50,
    max_height: MaxHeight = None,
    ignore_below: Annotated[
        float | None,
        typer.Option(metavar="PX", min=0, help="Don't count shorter people. [default: the least searched]"),
    ] = None,
    ignore_above: Annotated[
        float | None,
        typer.Option(metavar="PX", min=1, help="Don't count taller people. [default: the most searched]"),
    ] = None,
    classes: Classes = None,
    out: OutFolder = None,
    threads: Threads = None,
) -> None:
    """Measure detectors on labelled images, and write a report."""
    threads = thread_count(threads)
    search = {"min_height": min_height, "max_height": max_height}
    models = models or ([] if results else [Path("shipped")])
    contenders = [judging.Contender.from_model(model, min_height, max_height, threads=1) for model in models]
    labelled = read_labels(data, labels, classes, split="val")
    contenders += [judging.Contender.from_results(file, labelled) for file in results or ()]
    folder = new_run_folder(out, "evaluate", REPORT_FILES)
    with computing():
        evaluation = judging.evaluate(
            labelled, contenders, ignore_below, progress=True, threads=threads, ignore_above=ignore_above
        )
    print_problems(evaluation.problems)
    _print_figures(evaluation)
    write_report(evaluation, folder, str(data), search if models else {})
    print("Report:", ", ".join(str(folder / name) for name in reversed(REPORT_FILES)))
    raise typer.Exit(1 if labelled.unreadable else 0)


def _print_figures(evaluation: Evaluation) -> None:
    tall = height_range(evaluation.ignore_below, evaluation.ignore_above)
    print(
        f"{counted(len(evaluation.images), 'image')}, {counted(evaluation.people, 'person', 'people')}{tall}"
    )
    if evaluation.left_out:
        everyone = "--ignore-below 0" + " --ignore-above inf" * (evaluation.ignore_above < math.inf)
        left_out = counted(evaluation.left_out, "person", "people")
        print(f"Left out {left_out} of other heights; {everyone} counts everyone.")
    for i, verdict in enumerate(evaluation.verdicts):
        scores, ends = verdict.scores, evaluation.uncertainty and evaluation.uncertainty.intervals[i]
        missed = _percent(scores.log_average_miss_rate, ends.log_average_miss_rate if ends else None)
        precision = _percent(scores.average_precision, ends.average_precision if ends else None)
        print(f"{verdict.name}: log-average miss rate {missed}, average precision {precision}")
        if at := scores.suggested:
            print(
                f"  suggested threshold {at.threshold}: finds {100 * at.recall:.1f} %, "
                f"with {at.false_alarms_per_image:.2f} false alarms per image"
            )
    for sentence in (*leads(evaluation), *training_warnings(evaluation), *unknown_training(evaluation)):
        print(sentence)


def _percent(share: float, ends: list[float] | None) -> str:
    return f"{100 * share:.1f} %" + (f" ({100 * ends[0]:.1f} to {100 * ends[1]:.1f})" if ends else "")
