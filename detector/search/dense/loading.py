"""The dense search in a model file of format 2 or 4."""

from typing import Any

import numpy as np

from detector.errors import InputError
from detector.features.close_ups import CHANNELS, KEPT, Chain, Framing
from detector.features.convolution import GROUP, LARGEST_SUM, largest_sums
from detector.features.learned import INPUTS, Layer, Network, Wiring, halvings
from detector.search.cascade.loading import load_stage
from detector.search.checks import LARGEST, checked_array, checked_number, checked_trees, require
from detector.search.dense.candidates import N_OWN_FEATURES
from detector.search.dense.gate import Gate, gated_layer
from detector.search.dense.look import OUTPUTS as LOOK_OUTPUTS
from detector.search.dense.look import Look
from detector.search.dense.rescorer import N_LOOK_FEATURES, Rescorer
from detector.search.dense.search import DenseSearch
from detector.search.dense.views import MOST_HALVINGS, SIZES
from detector.search.dense.windows import OUTPUTS, Head

MAX_RESCORERS = 16
_MAX_LAYERS, _MAX_FILTERS, _MAX_READ = 64, 512, 4
_MAX_BYTES = 512  # of all the maps, for each cell of the input
_MAX_CLOSE_UP, _MAX_LOOK_FILTERS, _MAX_LOOK_BYTES = 256, 1024, 2**20  # pixels each way; of a layer; of a map


def load_dense(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> DenseSearch:
    network, read = load_network(settings["layers"], arrays), settings["read"]
    require(1 <= len(read) <= _MAX_READ and len(settings["rescorers"]) <= MAX_RESCORERS, "settings")
    for number in read:
        require(type(number) is int and 1 <= number <= len(network.layers), "read")
        require(network.halvings[number] >= network.halvings[-1], "read")
    n_features, rescorers = N_OWN_FEATURES + sum(network.channels[number] for number in read), []
    for number, rescorer in enumerate(settings["rescorers"]):
        n_features += N_LOOK_FEATURES * bool(rescorer["look"])
        rescorers.append(_rescorer(rescorer, arrays, f"rescorer{number}", n_features, settings["version"]))
    return DenseSearch(
        network,
        load_head(network, arrays),
        tuple(read),
        checked_number(settings, "shown_height", 16, SIZES[1]),
        checked_number(settings, "least_log_odds", -20, 20),
        tuple(rescorers),
        _gate(network, arrays) if settings["version"] == 4 and "gate.weights" in arrays else None,
    )


def _gate(network: Network, arrays: dict[str, np.ndarray]) -> Gate:
    layer = gated_layer(wirings := [layer.wiring for layer in network.layers])
    if layer is None:
        raise InputError("bad gate")
    inputs = network.channels[wirings[layer].source] + wirings[layer].filters
    weights = checked_array(arrays, "gate.weights", np.int16, (inputs,))
    return Gate(layer, weights, _factors(arrays, "gate.factors", (2,)))


def load_head(network: Network, arrays: dict[str, np.ndarray]) -> Head:
    return _head(arrays, "head", OUTPUTS, network.channels[-1])


def load_network(layers: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> Network:
    wirings = _wirings(layers, _MAX_FILTERS, 3)
    channels, levels = [INPUTS, *(wiring.filters for wiring in wirings)], halvings(wirings)
    require(max(levels) <= MOST_HALVINGS, "layers")
    require(
        sum(count / 4**level for count, level in zip(channels, levels, strict=True)) <= _MAX_BYTES, "layers"
    )
    for (source, filters, side, _, plus, depthwise, signed), level in zip(wirings, levels[1:], strict=True):
        require(not depthwise and not signed, "layers")
        require(side == 1 or source > 0, "side")  # the input has no border
        if plus is not None:
            require((channels[plus], levels[plus]) in ((filters, level), (4 * filters, level + 1)), "plus")
    return Network(_layers(wirings, INPUTS, arrays, "layer"))


def _look(settings: dict[str, Any], arrays: dict[str, np.ndarray], name: str) -> Look:
    framing = Framing(*(checked_number(settings, key, 8, _MAX_CLOSE_UP, int) for key in Framing._fields))
    wirings = _wirings(settings["layers"], _MAX_LOOK_FILTERS, 5)
    chain = Chain(_layers(wirings, CHANNELS, arrays, f"{name}.layer"), framing)
    require(chain.shapes.prod(axis=1).max() <= _MAX_LOOK_BYTES, "layers")
    for number, (source, _, side, _, plus, depthwise, _) in enumerate(wirings):
        require(source == number, "source")
        if plus is not None:
            is_kept = number + 1 - plus < KEPT
            require(
                is_kept and not depthwise and (chain.shapes[plus] == chain.shapes[number + 1]).all(), "plus"
            )
        if side > 1 and not depthwise:  # it reads the border, which must be there and stand for 0
            before = wirings[number - 1]
            require(side == 3 and not (number and (before.depthwise or before.signed)), "side")
    return Look(chain, _head(arrays, f"{name}.head", LOOK_OUTPUTS, int(chain.shapes[-1].prod())))


def _wirings(layers: list[dict[str, Any]], most_filters: int, widest: int) -> list[Wiring]:
    require(1 <= len(layers) <= _MAX_LAYERS, "layers")
    wirings = [
        Wiring(
            checked_number(settings, "source", 0, number, int),
            checked_number(settings, "filters", GROUP, most_filters, int),
            checked_number(settings, "side", 1, widest, int),
            checked_number(settings, "stride", 1, 2, int),
            None if settings["plus"] is None else checked_number(settings, "plus", 1, number, int),
            settings.get("depthwise") is True,
            settings.get("signed") is True,
        )
        for number, settings in enumerate(layers)
    ]
    require(all(wiring.filters % GROUP == 0 for wiring in wirings), "filters")
    require(all(wiring.side % 2 for wiring in wirings), "side")
    return wirings


def _layers(
    wirings: list[Wiring], inputs: int, arrays: dict[str, np.ndarray], stem: str
) -> tuple[Layer, ...]:
    channels, layers = [inputs, *(wiring.filters for wiring in wirings)], []
    for number, wiring in enumerate(wirings):
        name, groups, side = f"{stem}{number}", wiring.filters // GROUP, wiring.side
        if wiring.depthwise:
            require(wiring.filters == channels[wiring.source], "filters")
            weights = checked_array(arrays, f"{name}.weights", np.int8, (side, side, wiring.filters))
        else:
            shape = groups, side, side * channels[wiring.source] // 4, GROUP, 4
            weights = checked_array(arrays, f"{name}.weights", np.int8, shape)
            require(largest_sums(weights).max() <= LARGEST_SUM, f"{name}.weights")
        factors = _factors(arrays, f"{name}.factors", (groups, 3, GROUP))
        require(wiring.plus is not None or not factors[:, 2].any(), f"{name}.factors")
        layers.append(Layer(wiring, weights, factors))
    return tuple(layers)


def _head(arrays: dict[str, np.ndarray], name: str, outputs: int, inputs: int) -> Head:
    return Head(
        checked_array(arrays, f"{name}.weights", np.int16, (outputs, inputs)),
        _factors(arrays, f"{name}.factors", (2, outputs)),
    )


def _factors(arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    factors = checked_array(arrays, name, np.float32, shape)
    require((abs(factors) <= LARGEST).all(), name)
    return factors


def _rescorer(
    settings: dict[str, Any], arrays: dict[str, np.ndarray], name: str, n_features: int, version: int
) -> Rescorer:
    load_look = load_stage if version == 2 else _look
    return Rescorer(
        checked_trees(arrays, f"{name}.scorer", n_features, outputs=1),
        checked_trees(arrays, f"{name}.regressor", n_features, outputs=4) if settings["regressor"] else None,
        load_look(settings["look"], arrays, f"{name}.look") if settings["look"] else None,
        (
            checked_number(settings, "low", -LARGEST, LARGEST),
            checked_number(settings, "high", -LARGEST, LARGEST),
        ),
    )
