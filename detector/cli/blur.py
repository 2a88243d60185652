"""`detector blur`"""

import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from detector.cli.messages import counted, print_problems
from detector.cli.options import MinHeight, ModelFile, OutFolder, Threads, parse_regions
from detector.cli.startup import computing, quick_imports, spare_blas_threads
lazy from detector import blurring


def blur(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Images, videos, folders or globs.")
    ],
    out: OutFolder = None,
    style: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="smudge and solid keep nothing of a person; mosaic keeps their colours."
        ),
    ] = "smudge",
    padding: Annotated[
        float, typer.Option(metavar="SHARE", help="Margin around each person, as a share of their height.")
    ] = 0.12,
    regions: Annotated[
        list[str] | None,
        typer.Option(
            "--also", metavar="X1,Y1,X2,Y2", help="Hide this part too, throughout. May be repeated."
        ),
    ] = None,
    mute: Annotated[bool, typer.Option("--mute", help="Leave the sound out.")] = False,
    numbered: Annotated[bool, typer.Option("--numbered", help="Name the files 1, 2, 3 and so on.")] = False,
    model: ModelFile = None,
    min_height: MinHeight = 25,
    threshold: Annotated[
        float, typer.Option(metavar="P", help="Least confidence, 0 to 1. Lower hides more.")
    ] = 0.3,
    threads: Threads = None,
) -> None:
    """Hide the people in images and videos, and drop their metadata."""
    spare_blas_threads()
    with quick_imports():
        options = blurring.BlurOptions(
            out=out and out.expanduser(),
            style=style.lower(),
            padding=padding,
            also=parse_regions(regions, "--also"),
            mute=mute,
            numbered=numbered,
            model=model and model.expanduser(),
            min_height=min_height,
            threshold=threshold,
            threads=threads,
            progress=True,
        )
    start = time.perf_counter()
    with computing():
        summary = blurring.blur(sources, options)
    print_problems(summary.problems, "error", limit=None)
    if summary.interrupted:
        print("Stopped. Only finished files were kept.")
    if summary.folder:
        _print_summary(summary, summary.folder, options, time.perf_counter() - start)
    raise typer.Exit(130 if summary.interrupted else 1 if summary.problems else 0)


def _print_summary(
    summary: blurring.BlurSummary, folder: Path, options: blurring.BlurOptions, seconds: float
) -> None:
    files, videos = summary.files, [file for file in summary.files if file.frames]
    done = [counted(len(files) - len(videos), "image")] if len(files) > len(videos) else []
    if videos:
        done.append(
            f"{counted(sum(file.frames for file in videos), 'frame')} of {counted(len(videos), 'video')}"
        )
    print(f"Blurred {' and '.join(done)} in {seconds:.1f} s: {files[0].path if len(files) == 1 else folder}")
    if untouched := [file.path for file in files if file.is_untouched]:
        print(f"Nobody was found or hidden in {counted(len(untouched), 'file')}, such as {untouched[0]}.")
    for part, count in Counter(part for file in files for part in dict.fromkeys(file.left_out)).items():
        example = next(file.source for file in files if part in file.left_out)
        print(f"Left out the {part} of {counted(count, 'file')}, such as {example}.")
    if passed := summary.passed_over:
        print(f"Passed over {counted(len(passed), 'file')} (no image or video by name), such as {passed[0]}.")
    if options.numbered:
        print(*(f"{file.path} is {file.source}" for file in files), sep="\n")
    kept = ["signs", "number plates"]
    kept += ["voices (see --mute)"] * (bool(videos) and not options.mute)
    kept += ["file names (see --numbered)"] * (not options.numbered)
    print("Someone must still check the result before it is shared: people can be missed.")
    print(f"Not hidden: {', '.join(kept)}.")
