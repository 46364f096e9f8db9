"""Result tables that only some models produce."""

from collections.abc import Iterable

import pandas as pd

from fieldcast.arrays import Tables

_OPTIONAL_TABLE_COLUMNS = {
    "heritability": ["environment", "heritability"],
    "genetic_correlations": ["environment", "other_environment", "correlation"],
    "similar_environments": ["environment", "other_environment", "correlation"],
    "stability": ["line", "environments", "mean_deviation", "slope", "interaction_sd"],
    "variance_components": ["component", "estimate", "lower", "upper"],
    "marker_weights": ["held_out", "environment", "marker", "weight"],
}


def select_tables(tables: Tables, names: Iterable[str]) -> Tables:
    """Return the `tables` with these `names`. One that no model produced is empty, with its header."""
    return {
        name: tables[name]
        if name in tables
        else pd.DataFrame(columns=["trait", "model", *_OPTIONAL_TABLE_COLUMNS[name]])
        for name in names
    }
