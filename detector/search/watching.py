"""Searches that remember a video's earlier frames."""

from collections.abc import Callable

import numpy as np

from detector.planes import Searchable
from detector.search.checks import check_searchable
from detector.search.dense.search import DenseSearch
from detector.search.dense.watching import DenseWatch
from detector.search.model import Glance, Search

# As `Search.find`, on so many threads. Boxes outside the mask may be among its results.
type Watch = Callable[[Glance, int], tuple[np.ndarray, np.ndarray]]


def watch(
    search: Search, first: Searchable, min_height: float, max_height: float, mask: np.ndarray | None
) -> Watch:
    """For frames of the `first` one's size. A cascade has nothing to keep, and searches each whole."""
    if not isinstance(search, DenseSearch):
        return lambda glance, threads: search.find(glance.image, min_height, max_height, mask, threads)
    check_searchable(first, min_height, search.shown_height)
    return DenseWatch(search, search.views(first.shape[1::-1], min_height, max_height, mask), max_height)
