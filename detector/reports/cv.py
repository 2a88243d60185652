"""The page of `detector cv`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from detector.ensemble.fuzzy import SET_NAMES, FuzzyTable
from detector.features import WindowFeatures
from detector.io.crops import Crops
from detector.reports import cv_charts
from detector.reports.galleries import top_rows
from detector.reports.pages import write_page

_METRICS = frozendict(accuracy="accuracy", precision="precision", recall="recall", auc="AUC")
_GALLERY_SIZE = 16


class Band(NamedTuple):
    """Boundary AdaBoost's band width in each round, and the fuzzy table that chose it, if one did."""

    widths: np.ndarray
    table: FuzzyTable | None


class _Mistake(NamedTuple):
    picture: np.ndarray
    file: str
    score: float


def write_cv_page(
    path: Path,
    results: Mapping[str, Any],
    crops: Crops,
    *,
    source: Path,
    groups: np.ndarray,
    extractor: WindowFeatures,
    errors: Mapping[str, Mapping[str, np.ndarray]],
    rocs: Mapping[str, tuple[np.ndarray, np.ndarray]],
    band: Band | None,
) -> None:
    """`results` are those of results.json. `errors` has learners' curves in %, by rounds and by trees."""
    best = next(iter(results["learners"]))
    files, scores = results["crops"]["file"], np.array(results["crops"]["scores"][best])
    is_wrong = (scores > 0) != crops.labels
    person = crops.images[crops.labels].mean(axis=(0, 3))
    write_page(
        path,
        "cv.html",
        **results,
        source=str(source),
        best=best,
        metrics=_METRICS,
        set_names=SET_NAMES,
        lead_chart=cv_charts.leads(results["comparisons"], "accuracy") if results["comparisons"] else None,
        error_charts=[cv_charts.by_stage(curves, unit, "test error, %") for unit, curves in errors.items()],
        trade_offs=cv_charts.trade_offs(rocs, results["data"]["others"]),
        importance_maps={
            name: cv_charts.importance_map(np.array(record["importances"]), extractor, person)
            for name, record in results["learners"].items()
            if "importances" in record
        },
        band_charts=_band_charts(band) if band else [],
        mistakes=[
            [
                _Mistake(crops.images[i], files[i], scores[i])
                for i in top_rows(np.abs(scores), is_wrong & side, groups, _GALLERY_SIZE)
            ]
            for side in (crops.labels, ~crops.labels)
        ],
    )


def _band_charts(band: Band) -> list[Figure]:
    sets = [cv_charts.fuzzy_sets(band.table)] if band.table else []
    return [*sets, cv_charts.band_widths(*band)]
