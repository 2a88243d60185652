"""Fitting the gates of a dense search. They imitate the search's own windows, so they need no labels."""

from dataclasses import replace

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from detector.features.learned import NO_FLAGS, Maps
from detector.features.octaves import Octaves
from detector.search.dense.gate import Gate, last_gated
from detector.search.dense.search import DenseSearch
from detector.search.dense.windows import voting_windows
from detector.training.recipe import MIN_HEIGHT
from detector.training.run import Run
from detector.training.scenes import Scene

_IMAGES = 1000
_CELLS = 60  # of an image: at most so many with a window that votes, and so many without
_LEAST_ROWS = 10  # of each kind, for each weight
# Shares of the voting windows' chances whose cells' guesses fall short. An early gate's neighbours save most.
_LOST, _LOST_EARLY = 0.02, 0.1


def with_gates(search: DenseSearch, run: Run) -> DenseSearch:
    """If its network has a place for them, and its windows vote often enough to learn from."""
    network, search = search.network, replace(search, gates=())
    if (last := last_gated([layer.wiring for layer in network.layers])) is None:
        return search
    if (gate := _fitted(search, run, last, is_early=False)) is None:
        return search
    layer = network.halvings.index(network.halvings[last + 1])  # the first to read cells of that gate's size
    has_place = layer < last and network.layers[layer].wiring.source == layer
    early = _fitted(search, run, layer, is_early=True) if has_place else None
    return replace(search, gates=(early, gate) if early else (gate,))


def _fitted(search: DenseSearch, run: Run, layer: int, is_early: bool) -> Gate | None:
    network, (source, filters, _, _, plus, *_) = search.network, search.network.layers[layer].wiring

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
        if is_early:
            parts = [own.values[_cells(own, view, y + i - 1, x + j - 1)] for i, j in np.ndindex(3, 3)]
        else:
            quarters = maps[plus or 0].values.reshape(-1, 2, 2, filters)
            under = _cells(maps[plus or 0], view, y // 2, x // 2)
            parts = [own.values[_cells(own, view, y, x)], quarters[under, y % 2, x % 2]]
        return np.hstack(parts), votes[rows]

    sampled = run.visit("gate: sampling", run.draw(run.data.fitted, _IMAGES, 1), sample)
    X, votes = map(np.concatenate, zip(*sampled, strict=True))
    if min(np.count_nonzero(votes), np.count_nonzero(votes == 0)) < _LEAST_ROWS * X.shape[1]:
        return None
    line = LogisticRegression(alpha=1e-2, solver="newton-cholesky").fit(X, votes > 0, np.maximum(votes, 0.5))
    # So that each weight fits in 16 bits, and any sum in 32.
    gain = max(abs(line.coef_).max() / np.iinfo(np.int16).max, abs(line.coef_).sum() / 2**23)
    weights = (line.coef_[0] / gain).round().astype(np.int16)
    lost = _LOST_EARLY if is_early else _LOST
    bar = np.quantile(X @ (weights * gain), lost, weights=votes, method="inverted_cdf")
    return Gate(layer, is_early, weights, np.array([gain, search.least_log_odds - bar], np.float32))


def _cells(maps: Maps, view: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
    return maps.grids[view, 0] + (row + 1) * (maps.grids[view, 2] + 2) + column + 1
