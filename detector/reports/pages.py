"""Self-contained HTML pages: a template, with its figures and pictures inside the file."""

from base64 import b64encode
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
lazy from matplotlib.figure import Figure

from detector.io.images import encode_jpeg
from detector.io.outputs import written_atomically


def embedded(picture: Figure | np.ndarray | bytes) -> str:
    """A figure, a BGR or grey image, or a JPEG, as the address of an <img>."""
    if isinstance(picture, bytes):
        kind, content = "jpeg", picture
    elif isinstance(picture, np.ndarray):
        kind, content = "jpeg", encode_jpeg(picture)
    else:
        buffer = BytesIO()
        picture.savefig(buffer, format="png", dpi=160)
        kind, content = "png", buffer.getvalue()
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("detector.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(embedded=embedded, percent=lambda share: f"{100 * share:.1f}\u00a0%")
    return environment


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template of `templates/`. Text is escaped; the filters `embedded` and `percent` are at hand."""
    page = _environment().get_template(template).render(values)
    with written_atomically(path) as file:
        file.write(page.encode(errors="replace"))  # a file name need not be valid Unicode
