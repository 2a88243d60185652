"""The charts of a cross-validation report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from detector.ensemble.fuzzy import N_SETS, SET_NAMES, FuzzyTable
from detector.features import Hog, WindowFeatures
from detector.reports.charts import COLOURS, new_chart

# A learner keeps its colour in every chart, and nothing else has it.
LEARNER_COLOURS = frozendict(
    {
        "adaboost": COLOURS[0],
        "boundary-adaboost": COLOURS[1],
        "random-forest": COLOURS[2],
        "weighted-random-forest": COLOURS[3],
        "extra-trees": COLOURS[5],
        "random-ferns": COLOURS[6],
        "online-forest": "#8c510a",
        "semi-supervised-forest": "#5e3c99",
        "real-adaboost": "#000000",
        "linear-svm": COLOURS[4],
    }
)


def _add_legend(axes: Axes) -> None:
    axes.legend(frameon=False, fontsize=9)


def by_stage(curves: Mapping[str, np.ndarray], x_label: str, y_label: str) -> Figure:
    """Values after each round or tree. A single value is drawn as a level line."""
    figure, axes = new_chart(x_label, y_label)
    for name, values in curves.items():
        if len(values) == 1:
            axes.axhline(values[0], color=LEARNER_COLOURS.get(name), ls="--", lw=1, label=name)
        else:
            axes.plot(
                np.arange(1, len(values) + 1), values, color=LEARNER_COLOURS.get(name), lw=1.2, label=name
            )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    _add_legend(axes)
    return figure


def leads(comparisons: Sequence[Mapping[str, Any]], measure: str) -> Figure:
    """The best learner's lead over each other, with its interval."""
    best = comparisons[0]["learner"]
    own = [lead for lead in comparisons if lead["learner"] == best]
    figure, axes = new_chart(f"lead in {measure}, points", "", (4.8, 1 + 0.5 * len(own)))
    for row, lead in enumerate(own):
        reach = 100 * np.abs([[lead["mean"] - lead["low"]], [lead["high"] - lead["mean"]]])
        axes.errorbar(
            100 * lead["mean"],
            row,
            xerr=reach,
            fmt="o",
            capsize=3,
            color=LEARNER_COLOURS.get(lead["against"]),
        )
    axes.axvline(0, color="black", lw=0.8)
    axes.set_yticks(range(len(own)), [lead["against"] for lead in own])
    axes.set_ylim(len(own) - 0.5, -0.5)
    figure.suptitle(f"{best} against the others", fontsize=10)
    return figure


def trade_offs(rocs: Mapping[str, tuple[np.ndarray, np.ndarray]], n_others: int) -> tuple[Figure, Figure]:
    """ROC curves, from (false, true) positive rates; and as miss rates, on a logarithmic axis."""
    roc, roc_axes = new_chart("false alarms, % of other crops", "people found, %")
    misses, miss_axes = new_chart("false alarms, % of other crops", "people missed, %")
    for name, (false_alarms, found) in rocs.items():
        for axes, values in ((roc_axes, found), (miss_axes, 1 - found)):
            axes.plot(100 * false_alarms, 100 * values, color=LEARNER_COLOURS.get(name), lw=1.2, label=name)
    miss_axes.set(xscale="log", xlim=(min(100 / n_others, 10), 100))
    miss_axes.xaxis.set_major_formatter("{x:g}")
    _add_legend(roc_axes)
    _add_legend(miss_axes)
    return roc, misses


def miss_rates(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], rates: np.ndarray) -> Figure:
    """Each detector's shares of people missed at these false alarms per frame, with low and high ends."""
    figure, axes = new_chart("false alarms per frame", "people missed, %")
    axes.axvspan(0.01, 1, color="0.95")
    for name, (missed, (low, high)) in curves.items():
        axes.plot(rates, 100 * missed, color=LEARNER_COLOURS[name], lw=1.4, label=name)
        axes.fill_between(rates, 100 * low, 100 * high, color=LEARNER_COLOURS[name], alpha=0.15, lw=0)
    axes.set(xscale="log", xlim=(rates[0], rates[-1]), ylim=(0, 101))
    axes.xaxis.set_major_formatter("{x:g}")
    _add_legend(axes)
    return figure


def importance_map(importances: np.ndarray, extractor: WindowFeatures, person: np.ndarray) -> Figure:
    """Each cell's importance as a tint on the grey `person`; for a HOG, each orientation's as a stroke."""
    by_feature = importances.reshape(extractor.shape)
    by_cell = by_feature.sum(axis=2 if isinstance(extractor, Hog) else 0)
    height, width = np.array(person.shape) // by_cell.shape
    figure = Figure((1.6, 3.2))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(
        person, cmap="gray", extent=(0, person.shape[1], person.shape[0], 0), interpolation="bilinear"
    )
    tint = np.empty((*by_cell.shape, 4))
    tint[..., :3], tint[..., 3] = (0.75, 0.15, 1), 0.6 * by_cell / (by_cell.max() or 1)
    axes.imshow(
        tint, extent=(0, width * by_cell.shape[1], height * by_cell.shape[0], 0), interpolation="nearest"
    )
    if isinstance(extractor, Hog):
        row, column, orientation = np.indices(by_feature.shape).reshape(3, -1)
        strength = importances / (importances.max() or 1)
        angle = (orientation + 0.5) * np.pi / by_feature.shape[2]  # of the gradient; its edge runs across it
        stroke = np.array([-np.sin(angle), np.cos(angle)]) * np.sqrt(strength) * 0.7 * min(height, width)
        centre = np.array([(column + 0.5) * width, (row + 0.5) * height])
        ends = np.stack([centre - stroke, centre + stroke]).transpose(2, 0, 1)
        axes.add_collection(LineCollection(list(ends), colors="#fff35c", linewidths=0.2 + 1.6 * strength))
    axes.set(xlim=(0, person.shape[1]), ylim=(person.shape[0], 0))
    axes.set_axis_off()
    return figure


def band_widths(widths: np.ndarray, table: FuzzyTable | None) -> Figure:
    figure, axes = new_chart("round", "band width s")
    axes.plot(
        np.arange(len(widths)) + 1,
        widths,
        color=LEARNER_COLOURS["boundary-adaboost"],
        lw=1.2,
        label="the model",
    )
    if table:
        best = table.examples[:, 2]
        axes.plot(np.arange(len(best)) + 1, best, ".", color="black", ms=4, label="the pre-test's best")
        figure.legend(loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    return figure


def fuzzy_sets(table: FuzzyTable) -> Figure:
    """The five sets of each variable, with a tick for each of the pre-test's examples."""
    figure = Figure((4.8, 3.8), layout="constrained")
    names = "weighted error ε", "share of rows in the band r", "band width s"
    for k, (name, centres) in enumerate(zip(names, table.centres, strict=True)):
        axes = figure.add_subplot(3, 1, k + 1, xlabel=name, ylim=(0, 1.35), yticks=(0, 1))
        axes.spines[["top", "right"]].set_visible(False)
        for centre, label, peak in zip(centres, SET_NAMES, np.eye(N_SETS), strict=True):
            axes.plot(centres, peak, color="black", lw=0.9)
            axes.text(centre, 1.05, label, ha="center", fontsize=9)
        axes.plot(table.examples[:, k], np.full(len(table.examples), 0.07), "|", color="black", alpha=0.4)
    return figure
