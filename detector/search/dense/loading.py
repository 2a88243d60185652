"""The dense search in a model file of format 2."""

from typing import Any

import numpy as np

from detector.features.convolution import GROUP, LARGEST_SUM, largest_sums
from detector.features.learned import INPUTS, Layer, Network, Wiring, halvings
from detector.search.cascade.loading import load_stage
from detector.search.checks import LARGEST, checked_array, checked_number, checked_trees, require
from detector.search.dense.candidates import N_OWN_FEATURES
from detector.search.dense.rescorer import N_LOOK_FEATURES, Rescorer
from detector.search.dense.search import DenseSearch
from detector.search.dense.views import MOST_HALVINGS, SIZES
from detector.search.dense.windows import OUTPUTS, Head

MAX_RESCORERS = 16
_MAX_LAYERS, _MAX_FILTERS, _MAX_READ = 64, 512, 4
_MAX_BYTES = 512  # of all the maps, for each cell of the input


def load_dense(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> DenseSearch:
    network, read = load_network(settings["layers"], arrays), settings["read"]
    require(1 <= len(read) <= _MAX_READ and len(settings["rescorers"]) <= MAX_RESCORERS, "settings")
    for number in read:
        require(type(number) is int and 1 <= number <= len(network.layers), "read")
        require(network.halvings[number] >= network.halvings[-1], "read")
    n_features, rescorers = N_OWN_FEATURES + sum(network.channels[number] for number in read), []
    for number, rescorer in enumerate(settings["rescorers"]):
        n_features += N_LOOK_FEATURES * bool(rescorer["look"])
        rescorers.append(_rescorer(rescorer, arrays, f"rescorer{number}", n_features))
    return DenseSearch(
        network,
        load_head(network, arrays),
        tuple(read),
        checked_number(settings, "shown_height", 16, SIZES[1]),
        checked_number(settings, "least_log_odds", -20, 20),
        tuple(rescorers),
    )


def load_head(network: Network, arrays: dict[str, np.ndarray]) -> Head:
    return Head(
        checked_array(arrays, "head.weights", np.int16, (OUTPUTS, network.channels[-1])),
        _factors(arrays, "head.factors", (2, OUTPUTS)),
    )


def load_network(layers: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> Network:
    require(1 <= len(layers) <= _MAX_LAYERS, "layers")
    wirings = [_wiring(layer, number) for number, layer in enumerate(layers)]
    channels, levels, loaded = [INPUTS, *(wiring.filters for wiring in wirings)], halvings(wirings), []
    require(max(levels) <= MOST_HALVINGS, "layers")
    require(
        sum(count / 4**level for count, level in zip(channels, levels, strict=True)) <= _MAX_BYTES, "layers"
    )
    for number, wiring in enumerate(wirings):
        source, filters, side, _, plus = wiring
        if plus is not None:
            level = levels[number + 1]
            require((channels[plus], levels[plus]) in ((filters, level), (4 * filters, level + 1)), "plus")
        name, shape = f"layer{number}", (filters // GROUP, side, side * channels[source] // 4, GROUP, 4)
        weights = checked_array(arrays, f"{name}.weights", np.int8, shape)
        require(largest_sums(weights).max() <= LARGEST_SUM, f"{name}.weights")
        loaded.append(
            Layer(wiring, weights, _factors(arrays, f"{name}.factors", (filters // GROUP, 3, GROUP)))
        )
        require(plus is not None or not loaded[-1].factors[:, 2].any(), f"{name}.factors")
    return Network(tuple(loaded))


def _wiring(settings: dict[str, Any], number: int) -> Wiring:
    wiring = Wiring(
        checked_number(settings, "source", 0, number, int),
        checked_number(settings, "filters", GROUP, _MAX_FILTERS, int),
        checked_number(settings, "side", 1, 3, int),
        checked_number(settings, "stride", 1, 2, int),
        None if settings["plus"] is None else checked_number(settings, "plus", 1, number, int),
    )
    require(wiring.filters % GROUP == 0, "filters")
    require(wiring.side == 1 or (wiring.side == 3 and wiring.source > 0), "side")  # the input has no border
    return wiring


def _factors(arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    factors = checked_array(arrays, name, np.float32, shape)
    require((abs(factors) <= LARGEST).all(), name)
    return factors


def _rescorer(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], name: str, n_features: int
) -> Rescorer:
    return Rescorer(
        checked_trees(arrays, f"{name}.scorer", n_features, outputs=1),
        checked_trees(arrays, f"{name}.regressor", n_features, outputs=4) if settings["regressor"] else None,
        load_stage(settings["look"], arrays, f"{name}.look") if settings["look"] else None,
        (
            checked_number(settings, "low", -LARGEST, LARGEST),
            checked_number(settings, "high", -LARGEST, LARGEST),
        ),
    )
