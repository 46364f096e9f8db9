"""The genetic distance of families from the tested lines."""

import numpy as np
import pandas as pd

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.data.population import Population, PopulationSubset

DISTANCE_SCALE = (
    "A distance of 0 means identical to the nearest tested lines, and 1 as far from them as two tested lines "
    "typically are from each other."
)
# A convention: enough neighbours that one duplicate does not determine the distance.
_NEIGHBOUR_COUNT = 5
# Time limit: a larger family's mean comes from this many of its lines.
_MAX_LINES_PER_FAMILY = 10_000
_LINES_PER_BLOCK = 2048


def compute_family_distances(
    population: Population, tested: PopulationSubset, cache: ComputationCache, *, exclude_own_family: bool
) -> pd.DataFrame:
    """Return each family's mean squared distance to the nearest tested lines, on `DISTANCE_SCALE`.

    Args:
        population: The lines whose families are measured.
        tested: The tested lines, in `population` or in a saved model's reference population.
        cache: The cache of `population`.
        exclude_own_family: Whether a line's neighbours must come from other families.
    """
    tested_diagonal = tested.get_diagonal()
    tested_kinship = tested.compute_relationship(
        tested, cache if tested.population is population else ComputationCache()
    )
    mean_distance = max(2 * float(tested_diagonal.mean() - tested_kinship.mean(dtype=float)), 1e-9)
    codes, families = pd.factorize(population.families, sort=True)
    sizes, tested_codes = np.bincount(codes), pd.Index(families).get_indexer(tested.families)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(sizes)[:-1])
    sample = np.concatenate([subsample_evenly(indices, _MAX_LINES_PER_FAMILY) for indices in members])
    count, nearest = min(_NEIGHBOUR_COUNT, len(tested)), []
    for indices in np.array_split(sample, len(sample) // _LINES_PER_BLOCK + 1):
        block = population.select(indices)
        distances = block.get_diagonal()[:, None] + tested_diagonal - 2 * block.compute_relationship(tested, cache)
        if exclude_own_family:
            distances[codes[indices, None] == tested_codes] = np.nan
        nearest.append(pd.DataFrame(np.partition(distances, count - 1, axis=1)[:, :count]).mean(axis=1).to_numpy(float))
    means = pd.Series(np.concatenate(nearest)).groupby(codes[sample]).mean().clip(lower=0)
    return pd.DataFrame({"family": families, "lines": sizes, "distance": means.to_numpy() / mean_distance})
