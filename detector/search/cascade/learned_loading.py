"""A cascade on learned features, in a model file of format 3."""

from typing import Any

import numpy as np

from detector.features import Learned
from detector.search.cascade.loading import load_cascade
from detector.search.cascade.search import CascadeSearch
from detector.search.checks import require
from detector.search.dense.loading import load_head, load_network


def load_learned_cascade(settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> CascadeSearch:
    network = load_network(settings["scan"]["layers"], arrays)
    require(settings["scan"]["features"] == "learned" and network.halvings[-1] == 1, "scan")
    return load_cascade(settings, arrays, Learned(network), load_head(network, arrays))
