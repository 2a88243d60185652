"""Progress bars that pass without a trace."""

from collections.abc import Iterable
from typing import Any


def progress_bar(items: Iterable[Any] | None, unit: str, wanted: bool, **settings: Any) -> Any:
    """A tqdm that shows only if it is `wanted` and there is a terminal, and is wiped at its end."""
    from tqdm import tqdm  # only now: a single image need not wait for it

    return tqdm(items, unit=unit, leave=False, disable=None if wanted else True, **settings)
