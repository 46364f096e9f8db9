"""A cache for intermediate results that consecutive fits share."""

from collections.abc import Callable, Hashable
from typing import Any


class ComputationCache:
    """Holds the most recently used result of each kind of computation.

    The results are large arrays, and consecutive folds repeat the same key, so the capacity is one entry per name.
    A cache serves one population: keys need not identify it. It is empty after pickling.
    """

    def __init__(self) -> None:
        self._entries: dict[str, tuple[Hashable, Any]] = {}

    def __reduce__(self) -> tuple[type[ComputationCache], tuple[()]]:
        return ComputationCache, ()

    def get_or_compute[T](self, cache_name: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the entry of `cache_name` if it has this `key`, and otherwise replace it with `compute()`."""
        if cache_name not in self._entries or self._entries[cache_name][0] != key:
            # Release the old result before allocating the new one.
            self._entries.pop(cache_name, None)
            self._entries[cache_name] = key, compute()
        return self._entries[cache_name][1]

    def clear(self) -> None:
        """Remove all entries."""
        self._entries.clear()
