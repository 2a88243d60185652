"""An audit as report.html and audit.csv."""

from pathlib import Path

import numpy as np

from detector.boxes import CROP_WIDTH
from detector.evaluation.audit import LEAST_CROPS, Audit
from detector.evaluation.pages import gallery, write_page
from detector.io.crops import Crops
from detector.io.outputs import written_atomically
from detector.io.tables import as_cell, csv_lines

AUDIT_FILES = ("report.html", "audit.csv")
_SURE = 0.8  # of the votes; hardly a crop with the right label has so many against it
_GALLERY_SIZE = 24
_MAP_ROWS = 8  # at most; there are three times as many columns
_BAR = 8  # pixels under each thumbnail of the map
_BGR = {True: (178, 114, 0), False: (0, 159, 230)}


def write_audit(crops: Crops, audit: Audit, source: Path, folder: Path) -> str:
    """Write both files into `folder`, and return the conclusion. `source` is where the crops came from."""
    files = [path.relative_to(source).as_posix() for path in crops.paths]
    rows = [["file", "doubt", "oddness", "map_x", "map_y"]]
    for i in np.lexsort([-audit.oddness, -audit.doubt]):
        figures = audit.doubt[i], audit.oddness[i], *audit.places[i]
        rows.append([as_cell(files[i]), *("" if np.isnan(value) else f"{value:.4f}" for value in figures)])
    with written_atomically(folder / AUDIT_FILES[1]) as file:
        file.write(csv_lines(rows).encode(errors="backslashreplace"))

    def galleries(scores: np.ndarray, is_shown: np.ndarray) -> dict[str, list[tuple[np.ndarray, str, float]]]:
        return {
            name: [
                (crops.images[i], files[i], scores[i])
                for i in gallery(scores, side & is_shown, audit.copy_sets, _GALLERY_SIZE)
            ]
            for name, side in (("pos", crops.labels), ("neg", ~crops.labels))
            if side.any()
        }

    is_doubted, has_votes = audit.doubt > 0.5, not np.isnan(audit.doubt).all()
    n_sure = (audit.doubt >= _SURE).sum()
    conclusion = (
        f"Likely wrong labels: {n_sure:,} of {len(files):,}, with {100 * _SURE:.0f} % of the votes against. "
        f"Doubtful, with over half: {is_doubted.sum() - n_sure:,} more."
        if has_votes
        else f"Labels were not checked: that takes {LEAST_CROPS} different crops in each of pos/ and neg/."
    )
    write_page(
        folder / AUDIT_FILES[0],
        "audit.html",
        source=str(source),
        conclusion=conclusion,
        doubted=galleries(audit.doubt, is_doubted) if has_votes else {},
        odd=galleries(audit.oddness, np.ones(len(files), bool)),
        map=_map(crops, audit),
        problems=crops.problems,
    )
    return conclusion


def _map(crops: Crops, audit: Audit) -> np.ndarray:
    """A grid of thumbnails in the map's order. Each is the middle one of an equal share of the crops."""
    _, distinct = np.unique(audit.copy_sets, return_index=True)
    n_rows = min(int(np.sqrt(len(distinct) / 3)), _MAP_ROWS)
    x, y = audit.places.T
    columns = []
    for column in np.array_split(distinct[x[distinct].argsort()], 3 * n_rows):
        shown = [cell[len(cell) // 2] for cell in np.array_split(column[y[column].argsort()], n_rows)]
        bars = [np.full((_BAR, CROP_WIDTH, 3), _BGR[crops.labels[i]], np.uint8) for i in shown]
        columns.append(np.concatenate([crops.images[shown], bars], axis=1).reshape(-1, CROP_WIDTH, 3))
    return np.hstack(columns)
