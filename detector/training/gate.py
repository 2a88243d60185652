"""Fitting the gate of a dense search. It imitates the search's own windows, so it needs no labels."""

from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from detector.features.learned import Maps
from detector.features.octaves import Octaves
from detector.search.dense.gate import Gate, gated_layer
from detector.search.dense.search import DenseSearch
from detector.training.recipe import MIN_HEIGHT
from detector.training.run import Run
from detector.training.scenes import Scene

_IMAGES = 1000
_CELLS = 60  # of an image: at most so many with a window that votes, and so many without
_LEAST_ROWS = 10  # of each kind, for each weight
_LOST = 0.02  # share of the voting windows' chances that the gate may shut out


def with_gate(search: DenseSearch, run: Run) -> DenseSearch:
    """If its network has a place for one, and its windows vote often enough to learn from."""
    wirings = [layer.wiring for layer in search.network.layers]
    if (layer := gated_layer(wirings)) is None:
        return search
    source, filters, _, _, plus, *_ = wirings[layer]

    def sample(scene: Scene, octaves: Octaves, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        views = search.views(octaves.size, MIN_HEIGHT, np.inf, None)[0]
        maps, features, chances = search.network(octaves, views), [], []
        for view in range(len(views.sizes)):
            own, coarse, last = (_cells(maps[number], view) for number in (source, plus or 0, -1))
            y, x = np.indices(own.shape[:2]).reshape(2, -1)
            quarters = coarse.reshape(*coarse.shape[:2], 2, 2, filters)
            features.append(np.hstack([own[y, x], quarters[y // 2, x // 2, y % 2, x % 2]]))
            log_odds = last @ (search.head.weights[0] * search.head.factors[0, 0]) + search.head.factors[1, 0]
            votes = expit(log_odds) * (log_odds >= search.least_log_odds)
            for axis in (0, 1):
                firsts = (
                    np.arange(own.shape[axis])
                    << search.network.halvings[source] - search.network.halvings[-1]
                )
                votes = np.add.reduceat(votes, firsts, axis)
            chances.append(votes.ravel())
        votes = np.concatenate(chances)
        rows = np.concatenate(
            [rng.permutation(np.flatnonzero(kind))[:_CELLS] for kind in (votes > 0, votes == 0)]
        )
        return np.vstack(features)[rows], votes[rows]

    sampled = run.visit("gate: sampling", run.draw(run.data.fitted, _IMAGES, 1), sample)
    X, votes = map(np.concatenate, zip(*sampled, strict=True))
    if min(np.count_nonzero(votes), np.count_nonzero(votes == 0)) < _LEAST_ROWS * X.shape[1]:
        return search
    line = LogisticRegression(alpha=1e-2, solver="newton-cholesky").fit(X, votes > 0, np.maximum(votes, 0.5))
    gain = abs(line.coef_).max() / np.iinfo(np.int16).max
    weights = (line.coef_[0] / gain).round().astype(np.int16)
    bar = np.quantile(X @ (weights * gain), _LOST, weights=votes, method="inverted_cdf")
    return replace(
        search, gate=Gate(layer, weights, np.array([gain, search.least_log_odds - bar], np.float32))
    )


def _cells(maps: Maps, view: int) -> np.ndarray:
    first, rows, columns = maps.grids[view]
    return maps.values[first : first + (rows + 2) * (columns + 2)].reshape(rows + 2, columns + 2, -1)[
        1:-1, 1:-1
    ]
