"""The positions of a model's markers, from a linkage map or from their genotype file."""

import re

import numpy as np
import pandas as pd

from fieldcast.data.genetic_map import GeneticMap
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.name_matching import match_names

# A convention, as for new genotypes: a map that places fewer of the markers is for another marker set.
MIN_MAPPED_FRACTION = 0.5


def locate_markers(marker_table: pd.DataFrame, genetic_map: GeneticMap | None) -> pd.DataFrame:
    """Return `marker_table` with `position_cm` (NaN where unknown) and the rank `genome_order` of each marker.

    A `genetic_map` replaces the chromosomes, since it may name them differently.

    Raises:
        InputError: `genetic_map` places less than `MIN_MAPPED_FRACTION` of the markers.
    """
    table = marker_table.reset_index(drop=True).assign(position_cm=np.nan)
    if genetic_map is not None:
        positions = genetic_map.positions
        mapped = positions.reindex(table["marker"].map(match_names(list(table["marker"]), list(positions.index))))
        is_mapped = mapped["position_cm"].notna().to_numpy()
        if is_mapped.mean() < MIN_MAPPED_FRACTION:
            raise InputError(
                f"{genetic_map.source} places only {is_mapped.sum()} of the {len(table)} markers. It names "
                f"{quote_names(positions.index)}, and lacks {quote_names(table['marker'][~is_mapped])}. Give a map "
                "with the marker names of the genotype file."
            )
        table = table.assign(chromosome=mapped["chromosome"].fillna("").array, position_cm=mapped["position_cm"].array)
    names = sorted(set(table["chromosome"]), key=_get_natural_key)
    keys = table.assign(chromosome=table["chromosome"].map({name: rank for rank, name in enumerate(names)}))
    order = keys.sort_values(["chromosome", "position_cm", "position", "file_order"]).index
    return table.assign(genome_order=np.argsort(order))


def _get_natural_key(chromosome: str) -> tuple[bool, str]:
    """Sort 2 before 10, and the unnamed chromosome last."""
    return not chromosome, re.sub(r"\d+", lambda digits: digits[0].zfill(12), chromosome)
