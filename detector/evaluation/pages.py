"""Self-contained HTML pages: a template, with its figures and pictures inside the file."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detector.io.images import encode_jpeg
from detector.io.outputs import written_atomically

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555", "#e69f00", "#56b4e9")


def new_chart(x_label: str, y_label: str, size: tuple[float, float] = (4.8, 3.4)) -> tuple[Figure, Axes]:
    """One pair of axes, of a size in inches whose text can still be read on a phone."""
    figure = Figure(size, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def gallery(scores: np.ndarray, among: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """Of the rows in the mask `among`, those that score highest, with only one of each group."""
    ranked = np.flatnonzero(among)[np.argsort(-scores[among], kind="stable")]
    _, firsts = np.unique(groups[ranked], return_index=True)
    return ranked[np.sort(firsts)[:size]]


def embedded(picture: Figure | np.ndarray) -> str:
    """A figure, or a BGR or grey image, as the address of an <img>."""
    if isinstance(picture, np.ndarray):
        kind, content = "jpeg", encode_jpeg(picture)
    else:
        buffer = BytesIO()
        picture.savefig(buffer, format="png", dpi=160)
        kind, content = "png", buffer.getvalue()
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template of `templates/`. Text is escaped; the filters `embedded` and `percent` are at hand."""
    environment = Environment(
        loader=PackageLoader("detector.evaluation"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(embedded=embedded, percent=lambda share: f"{100 * share:.1f}\u00a0%")
    page = environment.get_template(template).render(values)
    with written_atomically(path) as file:
        file.write(page.encode(errors="replace"))  # a file name need not be valid Unicode
