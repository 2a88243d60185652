"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from detector.errors import InputError

Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A folder of labelled images, a video, a label file or a data.yaml."),
]
CropFolder = Annotated[Path, typer.Argument(metavar="CROPS", help="A folder that holds pos/ and neg/.")]
Labels = Annotated[
    Path | None, typer.Option(metavar="PATH", help="The label file or folder, if it lies elsewhere.")
]
Classes = Annotated[
    list[str] | None,
    typer.Option("--class", metavar="NAME", help="Count this class as the people. May be repeated."),
]
OutFolder = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="Where to write. [default: a new folder under runs/]"),
]
MinHeight = Annotated[float, typer.Option(metavar="PX", help="Search for people from this height.")]
MaxHeight = Annotated[float | None, typer.Option(metavar="PX", help="Search for people up to this height.")]
Threads = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Threads to work on. [default: all cores]")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share the work among this Dask scheduler's workers.")
]
Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE...", help="Images, videos, folders, globs, a camera's number or a URL."),
]
ModelFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Or upright, for people who walk. [default: any-pose, the shipped model]",
    ),
]
Threshold = Annotated[
    float | None, typer.Option(metavar="P", help="Least confidence, 0 to 1. [default: the model's own]")
]
Regions = Annotated[
    list[str] | None,
    typer.Option(
        "--region", metavar="X1,Y1,X2,Y2", help="Find only the people in this part. May be repeated."
    ),
]
Every = Annotated[int, typer.Option(metavar="N", help="Search one video frame in N.")]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format", metavar="NAME", help="Write jsonl, coco, yolo or mot beside csv. May be repeated."
    ),
]
Draw = Annotated[bool, typer.Option(help="Save images and videos with their boxes drawn.")]
Show = Annotated[bool, typer.Option("--show", help="Show the boxes in a window.")]
Reconnect = Annotated[
    float, typer.Option(metavar="SECONDS", min=0, help="How long to try a live source that has dropped.")
]
Insecure = Annotated[
    bool, typer.Option("--insecure", help="Accept any certificate, such as a camera's self-signed one.")
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Finish the interrupted run in --out, or else the last one.")
]


def parse_formats(arguments: list[str] | None) -> list[str]:
    return [name.strip().lower() for names in arguments or () for name in names.split(",")]


def parse_regions(arguments: list[str] | None, option: str = "--region") -> list[tuple[int, int, int, int]]:
    return [_parse_region(text, option) for text in arguments or ()]


def _parse_region(text: str, option: str) -> tuple[int, int, int, int]:
    try:
        left, top, right, bottom = (
            round(float(number)) for number in re.split(r"[,;\s]+", text.strip("()[] "))
        )
    except ValueError, OverflowError:
        raise InputError(f"{option} takes left,top,right,bottom in pixels, not {text!r}") from None
    return left, top, right, bottom
