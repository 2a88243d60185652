"""The `detector` command."""

import os
import sys
import warnings
from typing import Annotated, NoReturn
lazy from importlib import metadata

import typer
lazy from PIL import Image

from detector.cli import audit, blur, cv, data, detect, evaluate, info, serve, track, train
from detector.cli.messages import print_problems
from detector.cli.startup import stop_on_signals
from detector.errors import OUT_OF_MEMORY, InputError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(detect.detect)
app.command()(track.track)
app.command()(track.count)
app.command()(blur.blur)
app.command()(serve.serve)
app.command()(train.train)
app.command()(cv.cv)
app.command()(evaluate.evaluate)
app.command()(info.info)

data_app = typer.Typer(help="Check labelled data, cut crops from it, or audit crops.")
data_app.command()(data.check)
data_app.command()(data.crops)
data_app.command()(audit.audit)
app.add_typer(data_app, name="data")


@data_app.callback(invoke_without_command=True)
def _help_if_bare(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the release.")] = False,
) -> None:
    """Find people in images and video on a plain CPU."""
    if version:
        print("detector", metadata.version("detector"))
        raise typer.Exit
    _help_if_bare(context)
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # its failures reach the user as our own errors
    warnings.filterwarnings("ignore", module="PIL")  # remarks on metadata that we don't use
    Image.MAX_IMAGE_PIXELS = None  # Pillow's limit is under a phone's 200 megapixels; read_image has its own


def main() -> NoReturn:
    """Run the command. What a user can put right ends in one line, not a traceback."""
    stop_on_signals()
    try:
        # On Windows, Typer stands in for the shell. `detect` must see its globs and URLs as they were typed.
        sys.exit(
            app(
                standalone_mode=False,
                windows_expand_args=sys.argv[1:2] not in (["detect"], ["track"], ["blur"]),
            )
            or 0
        )
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail(OUT_OF_MEMORY)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)", status=2)


def _fail(message: str, status: int = 1) -> NoReturn:
    print_problems([message], "error")
    sys.exit(status)
