"""Fitting the gate of a dense search. It imitates the search's own windows, so it needs no labels."""

from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from detector.features.learned import NO_FLAGS, Maps
from detector.features.octaves import Octaves
from detector.search.dense.gate import Gate, gated_layer
from detector.search.dense.search import DenseSearch
from detector.search.dense.windows import voting_windows
from detector.training.recipe import MIN_HEIGHT
from detector.training.run import Run
from detector.training.scenes import Scene

_IMAGES = 1000
_CELLS = 60  # of an image: at most so many with a window that votes, and so many without
_LEAST_ROWS = 10  # of each kind, for each weight
_LOST = 0.02  # share of the voting windows' chances that the gate may shut out


def with_gate(search: DenseSearch, run: Run) -> DenseSearch:
    """If its network has a place for one, and its windows vote often enough to learn from."""
    network = search.network
    if (layer := gated_layer([layer.wiring for layer in network.layers])) is None:
        return search
    source, filters, _, _, plus, *_ = network.layers[layer].wiring

    def sample(scene: Scene, octaves: Octaves, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        views = search.views(octaves.size, MIN_HEIGHT, np.inf, None)[0]
        own = (maps := network(octaves, views))[source]
        places, _, log_odds = voting_windows(
            search.head, maps[-1], views, 1, search.least_log_odds, octaves.size, NO_FLAGS
        )
        places[:, 1:] >>= network.halvings[source] - network.halvings[-1]
        votes = np.bincount(_cells(own, *places.T), expit(log_odds), len(own.values))
        every = np.hstack(
            [np.indices((1, *grid[1:])).reshape(3, -1) + np.c_[[k, 0, 0]] for k, grid in enumerate(own.grids)]
        )
        votes = votes[_cells(own, *every)]
        rows = np.concatenate(
            [rng.permutation(np.flatnonzero(kind))[:_CELLS] for kind in (votes > 0, votes == 0)]
        )
        view, y, x = every[:, rows]
        coarse = maps[plus or 0]
        quarters = coarse.values.reshape(-1, 2, 2, filters)[
            _cells(coarse, view, y // 2, x // 2), y % 2, x % 2
        ]
        return np.hstack([own.values[_cells(own, view, y, x)], quarters]), votes[rows]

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


def _cells(maps: Maps, view: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    return maps.grids[view, 0] + (row + 1) * (maps.grids[view, 2] + 2) + column + 1
