"""`detector serve`"""

import gc
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from detector.cli.options import MaxHeight, MinHeight, ModelFile, Threads
from detector.cli.startup import computing, quick_imports, spare_blas_threads
from detector.errors import InputError
lazy from detector.detection.detector import Detector
lazy from detector.server import deepstack
lazy from detector.server.access import Access
lazy from detector.server.app import create_app
lazy from detector.server.listening import bound_socket, http_server, url_of
lazy from detector.server.warm_up import warm_up

_EXTRA = "httptools", "simplejpeg", "starlette", "uvicorn"


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs an API key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 5080,
    api_key: Annotated[
        str | None,
        typer.Option(
            metavar="KEY",
            envvar="DETECTOR_API_KEY",
            help="What clients must send. Other users can see a command line, so prefer the variable.",
        ),
    ] = None,
    model: ModelFile = None,
    min_height: MinHeight = 50,
    max_height: MaxHeight = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="P",
            help="Least confidence, if a request names none. [default: 0.4 for DeepStack's clients, "
            "and else the model's own]",
        ),
    ] = None,
    threads: Threads = None,
) -> None:
    """Find people for Frigate, Home Assistant and other programs, and in a browser."""
    if not all(map(find_spec, _EXTRA)):
        raise InputError('the server needs the serve extra; in the source folder: pip install ".[serve]"')
    spare_blas_threads()
    access = Access(api_key)
    with bound_socket(host, port, access) as listener, suppress(KeyboardInterrupt):
        with quick_imports():
            detector = Detector.load(
                model and model.expanduser(),
                min_height=min_height,
                max_height=max_height,
                threshold=threshold,
                threads=threads,
            )
            min_confidence = deepstack.MIN_CONFIDENCE if threshold is None else threshold
            server = http_server(create_app(detector, access, min_confidence))
        with computing():
            warm_up(detector)
        gc.collect()
        gc.freeze()  # or some request would wait while the collector went through the compiler's objects
        listener.listen()
        print(f"Try it at {url_of(listener)}/ and stop it with Ctrl-C.")
        print(f"For DeepStack's clients: {url_of(listener)}{deepstack.PATH}", flush=True)
        server.run([listener])
