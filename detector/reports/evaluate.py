"""The page of `detector evaluate`."""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detector.reports.charts import new_chart
from detector.reports.mistakes import Mistake, gallery, whole_frames
from detector.reports.pages import write_page

FALSE_ALARM_RATES = np.logspace(-3, 1, 600)  # per image
# Colours that no learner and no box has. The package's models keep theirs from one report to the next.
MODEL_COLOURS = frozendict({"shipped": "#332288", "upright": "#999933"})
OTHER_COLOURS = "#aa3344", "#117777", "#dd44dd", "#221100"
_DASHES = "-", "--", ":", "-."


class Curves(NamedTuple):
    """One detector's curves, as shares."""

    miss_rates: np.ndarray  # at each of FALSE_ALARM_RATES
    interval: np.ndarray  # their low and high ends, or NaN
    recall: np.ndarray
    precision: np.ndarray


def write_evaluate_page(
    path: Path,
    metrics: Mapping[str, Any],
    curves: Sequence[Curves],
    mistakes: Sequence[tuple[list[Mistake], list[Mistake]]],
    **sentences: list[str],
) -> None:
    """`metrics` are those of metrics.json. Each of its detectors has curves, and misses and false alarms."""
    galleries = [list(map(gallery, kinds)) for kinds in mistakes]
    write_page(
        path,
        "evaluate.html",
        **metrics,
        **sentences,
        miss_chart=_miss_chart(curves, metrics["detectors"]),
        precision_chart=_precision_chart(curves, metrics["detectors"]),
        galleries=galleries,
        frames=whole_frames([tile for kinds in galleries for tiles in kinds for tile in tiles]),
    )


def line_styles(names: Sequence[str]) -> list[dict[str, Any]]:
    spare = cycle(product(_DASHES, OTHER_COLOURS))
    styles = [("-", MODEL_COLOURS[name]) if name in MODEL_COLOURS else next(spare) for name in names]
    return [{"linestyle": dashes, "color": colour} for dashes, colour in styles]


def _miss_chart(curves: Sequence[Curves], detectors: list[dict[str, Any]]) -> Figure:
    figure, axes = new_chart("false alarms per image", "people missed, %")
    axes.axvspan(0.01, 1, color="0.95")
    for curve, style in zip(curves, line_styles([row["name"] for row in detectors]), strict=True):
        axes.plot(FALSE_ALARM_RATES, 100 * curve.miss_rates, clip_on=False, **style)
        low, high = 100 * curve.interval
        axes.fill_between(FALSE_ALARM_RATES, low, high, color=style["color"], alpha=0.15, lw=0)
    axes.set(xscale="log", xlim=(FALSE_ALARM_RATES[0], FALSE_ALARM_RATES[-1]), ylim=(0, 100))
    axes.xaxis.set_major_formatter("{x:g}")
    _add_legend(figure, axes, [(row["name"], row["log_average_miss_rate"]) for row in detectors])
    return figure


def _precision_chart(curves: Sequence[Curves], detectors: list[dict[str, Any]]) -> Figure:
    figure, axes = new_chart("recall, %", "precision, %")
    for curve, style in zip(curves, line_styles([row["name"] for row in detectors]), strict=True):
        axes.plot(100 * curve.recall, 100 * curve.precision, **style)
    axes.set(xlim=(0, 100), ylim=(0, 101))
    _add_legend(figure, axes, [(row["name"], row["average_precision"]) for row in detectors])
    return figure


def _add_legend(figure: Figure, axes: Axes, shares: list[tuple[str, float]]) -> None:
    labels = [
        f"{100 * share:.1f} %  {name if len(name) < 40 else '…' + name[-38:]}" for name, share in shares
    ]
    figure.set_figheight(figure.get_figheight() + 0.2 * len(labels))
    legend = figure.legend(axes.get_lines(), labels, loc="outside lower center", frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a file name may hold dollar signs
