"""Array and table helpers that several packages use."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

type Tables = dict[str, pd.DataFrame]


def subsample_evenly(indices: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` evenly spaced elements of `indices`."""
    if len(indices) <= max_count:
        return indices
    return indices[np.linspace(0, len(indices) - 1, max_count).round().astype(int)]


def find_nonconstant_columns(values: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `values` that contain two different values, ignoring NaN."""
    return np.fmax.reduce(values, axis=0, initial=-np.inf) > np.fmin.reduce(values, axis=0, initial=np.inf)


def concatenate_with_key(tables: Mapping[str, pd.DataFrame], key_column: str) -> pd.DataFrame:
    """Concatenate `tables`, with each one's key in a new first column named `key_column`."""
    return pd.concat(tables, names=[key_column]).reset_index(level=0).reset_index(drop=True)


def concatenate_by_name(named_tables: Iterable[tuple[str, pd.DataFrame]]) -> Tables:
    """Concatenate the tables of each name in `named_tables`, in their order."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for name, table in named_tables:
        parts.setdefault(name, []).append(table)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}
