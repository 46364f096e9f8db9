"""Trials, environments and years that no shared line connects with the others."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fieldcast.data.phenotypes import Phenotypes
from fieldcast.preprocessing.field_layout import FieldLayout, combine_codes
from fieldcast.solvers.mixed.plot_effects import Codes

UNCONNECTED_COLUMNS = ["trait", "level", "year", "environment", "trial"]


def find_unconnected(plots: Phenotypes) -> pd.DataFrame:
    """Tabulate what is outside the largest connected set, for each trait of `plots`.

    Returns:
        `UNCONNECTED_COLUMNS`. `level` is "year", "environment" or "trial", and the narrower columns are empty. A trial
        is compared with the trials of its environment. The environments of an unconnected year are not listed again.
    """
    keys, layout, tables = plots.keys, FieldLayout(plots.keys), []
    year_codes = layout.encode_labels("year")
    trial_codes = layout.design_codes.get("trial")
    for trait, values in plots.values.items():
        rows = np.flatnonzero(values.notna())
        lines, environments = layout.line_codes[rows], layout.environment_codes[rows]
        is_dated = year_codes[rows] >= 0
        is_year = np.zeros(len(rows), dtype=bool)
        is_year[is_dated] = _find_minor_components(year_codes[rows[is_dated]], lines[is_dated])
        masks = {"year": is_year, "environment": _find_minor_components(environments, lines) & ~is_year}
        if trial_codes is not None:
            trials, entries = (combine_codes([environments, codes]) for codes in (trial_codes[rows], lines))
            masks["trial"] = _find_minor_components(trials, entries, environments)
        for depth, (level, mask) in enumerate(masks.items(), start=1):
            if mask.any():
                names = keys.iloc[rows[mask]].filter(UNCONNECTED_COLUMNS[2 : 2 + depth]).drop_duplicates()
                tables.append(names.sort_values(list(names)).assign(trait=trait, level=level))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
    return table.reindex(columns=UNCONNECTED_COLUMNS).astype("str").fillna("")


def _find_minor_components(unit_codes: Codes, line_codes: Codes, scope_codes: Codes | None = None) -> np.ndarray:
    """Return a mask of the plots outside the largest component of their scope, in the graph of units and lines."""
    if not len(unit_codes):
        return np.zeros(0, dtype=bool)
    unit_count = unit_codes.max() + 1
    size = unit_count + line_codes.max() + 1
    graph = sparse.coo_array((np.ones(len(unit_codes)), (unit_codes, unit_count + line_codes)), shape=(size, size))
    components = connected_components(graph, directed=False)[1][unit_codes]
    scopes = np.zeros_like(unit_codes) if scope_codes is None else scope_codes
    # Of equally large components, the first wins.
    ranks = np.bincount(components)[components] * size - components
    best_ranks = np.zeros(scopes.max() + 1, dtype=ranks.dtype)
    np.maximum.at(best_ranks, scopes, ranks)
    return ranks < best_ranks[scopes]
