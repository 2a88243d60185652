"""An evaluation as metrics.json and report.html."""

import heapq
import json
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detector.boxes import centres, heights, widths
from detector.detection.drawing import BLUE, GREEN, GREY, ORANGE, cut_out, draw_boxes
from detector.evaluation.judging import Evaluation, Verdict
from detector.evaluation.matching import FALSE_ALARM, curve
from detector.evaluation.pages import new_chart, write_page
from detector.evaluation.scores import finder_scores
from detector.io.images import read_image
from detector.io.labels import LabelledImage
from detector.io.outputs import written_atomically

REPORT_FILES = ("metrics.json", "report.html")
_GALLERY_SIZE = 16
_TILE = 150, 200


class _Tile(NamedTuple):
    picture: np.ndarray
    file: str
    height: float
    score: float


def write_report(evaluation: Evaluation, folder: Path, title: str, settings: dict[str, float | None]) -> None:
    """`title` names the data, and `settings` are those that the models searched with."""
    metrics = {
        "data": title,
        "images": len(evaluation.images),
        "people": evaluation.people,
        "ignore_below": evaluation.ignore_below,
        **settings,
        "detectors": [{"name": verdict.name, **asdict(verdict.scores)} for verdict in evaluation.verdicts],
        "problems": evaluation.problems,
    }
    with written_atomically(folder / REPORT_FILES[0]) as file:
        file.write(json.dumps(metrics, indent=2).encode() + b"\n")
    write_page(
        folder / REPORT_FILES[1],
        "evaluate.html",
        **metrics,
        miss_chart=_miss_chart(evaluation.verdicts),
        precision_chart=_precision_chart(evaluation.verdicts),
        galleries=[_galleries(evaluation.images, verdict) for verdict in evaluation.verdicts],
    )


def _miss_chart(verdicts: list[Verdict]) -> Figure:
    figure, axes = new_chart("false alarms per image", "people missed, %")
    rates = np.logspace(-3, 1, 600)
    axes.axvspan(0.01, 1, color="0.95")
    for verdict in verdicts:
        axes.plot(rates, 100 * curve(verdict.matches).miss_rates(rates), clip_on=False)
    axes.set(xscale="log", xlim=(rates[0], rates[-1]), ylim=(0, 100))
    axes.xaxis.set_major_formatter("{x:g}")
    _add_legend(figure, axes, verdicts, [verdict.scores.log_average_miss_rate for verdict in verdicts])
    return figure


def _precision_chart(verdicts: list[Verdict]) -> Figure:
    figure, axes = new_chart("recall, %", "precision, %")
    for verdict in verdicts:
        totals = curve(verdict.as_drawn)
        axes.plot(100 * totals.recall[1:], 100 * totals.precision[1:])
    axes.set(xlim=(0, 100), ylim=(0, 101))
    _add_legend(figure, axes, verdicts, [verdict.scores.average_precision for verdict in verdicts])
    return figure


def _add_legend(figure: Figure, axes: Axes, verdicts: list[Verdict], shares: list[float]) -> None:
    labels = [
        f"{100 * share:.1f} %  {verdict.name if len(verdict.name) < 40 else '…' + verdict.name[-38:]}"
        for verdict, share in zip(verdicts, shares, strict=True)
    ]
    figure.set_figheight(figure.get_figheight() + 0.2 * len(labels))
    legend = figure.legend(axes.get_lines(), labels, loc="outside lower center", frameon=False, fontsize=9)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a file name may hold dollar signs


def _galleries(images: list[LabelledImage], verdict: Verdict) -> tuple[list[_Tile], list[_Tile]]:
    """The tallest people missed at the suggested threshold, and the surest false alarms."""
    threshold = verdict.scores.suggested.threshold if verdict.scores.suggested else np.inf
    misses, alarms = [], []
    for i, image in enumerate(verdict.matches):
        found_at = finder_scores(image)
        misses += [
            (box[3] - box[1], i, box, at)
            for box, at in zip(image.people, found_at, strict=True)
            if at < threshold
        ]
        alarms += [
            (image.scores[j], i, image.boxes[j], image.scores[j])
            for j in np.flatnonzero(image.outcomes == FALSE_ALARM)
        ]

    def tiles(errors: list) -> list[_Tile]:
        worst = heapq.nlargest(_GALLERY_SIZE, errors, key=lambda error: error[0])
        return [
            _Tile(
                _picture(images[i], box, verdict.matches[i].boxes[verdict.matches[i].scores >= threshold]),
                images[i].path.name,
                box[3] - box[1],
                score,
            )
            for _, i, box, score in worst
        ]

    return tiles(misses), tiles(alarms)


def _picture(image: LabelledImage, box: np.ndarray, detections: np.ndarray) -> np.ndarray:
    """The box in its surroundings, with the labels and the other detections, which often explain it."""
    box = box[None]
    scale = 1 / (1.3 * max(heights(box)[0] / _TILE[1], widths(box)[0] / _TILE[0]))
    tile, origin = cut_out(read_image(image.path), centres(box)[0], scale, _TILE)
    for boxes, ink in ((image.ignored, GREY), (image.people, BLUE), (detections, GREEN), (box, ORANGE)):
        draw_boxes(tile, (boxes - np.tile(origin, 2)) * scale, ink)
    return tile
