"""General combining ability (GCA), and the parents of ranked hybrids.

A parent's GCA is the mean predicted value of its hybrids with a fixed set of testers, less that mean for the tested
parents of its pool (Sprague and Tatum 1942, Agronomy Journal 34, 923–932). It is thus defined for every model.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.arrays import concatenate_with_key, subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.config.predict import PredictOptions
from fieldcast.covariance.extension import create_hybrids
from fieldcast.covariance.populations import get_pedigree
from fieldcast.data.parent_table import PARENT_COLUMNS
from fieldcast.data.pedigree import Pedigree
from fieldcast.models.artifact import Candidates, ModelArtifact
from fieldcast.selection.merit import Merit, compute_trait_merit
from fieldcast.selection.ranking import get_environment_weights

COLUMNS = ["trait", "parent", "pool", "gca", "sd", "tested_hybrids"]
# Time limit on the hybrids of one pool, and the range of its tester count. With 20 testers, SCA adds a twentieth of its
# variance to a GCA.
_MAX_TEST_CROSSES, _MIN_TESTER_COUNT, _MAX_TESTER_COUNT = 20_000, 3, 20


@dataclass(frozen=True, eq=False)
class _Pool:
    """Members of a pedigree: the `parents`, and the `testers` that each is crossed with."""

    name: str
    parents: np.ndarray
    testers: np.ndarray


def estimate_combining_abilities(model: ModelArtifact, candidates: Candidates, options: PredictOptions) -> pd.DataFrame:
    """Return `COLUMNS` for the parents of the hybrids that `model` knows or `candidates` has, highest GCA first.

    The values are averaged over the target environments of `options`. The table is empty without such hybrids.
    """
    population, tables = candidates.lines.population, {}
    pedigree = get_pedigree(population)[0]
    if not (pedigree.hybrid_parents >= 0).any():
        return pd.DataFrame(columns=COLUMNS)
    # A parent that was genotyped anew is represented by its last member.
    pairs = np.append(pedigree.get_member_indices(pedigree.names), -1)[pedigree.hybrid_parents]
    for trait, fit in model.fits.items():
        tested_pairs = pairs[model.is_tested(pedigree.names, trait) & (pairs[:, 0] >= 0)]
        tested_counts, parts = np.bincount(tested_pairs.ravel(), minlength=len(pedigree)), []
        for pool in _define_pools(pairs[pairs[:, 0] >= 0], tested_counts > 0):
            crosses = np.column_stack(
                [np.repeat(pool.parents, len(pool.testers)), np.tile(pool.testers, len(pool.parents))]
            )
            lines, weights = (
                create_hybrids(population, crosses).select(),
                get_environment_weights(model, trait, options),
            )
            merit = compute_trait_merit(fit, lines, weights, ComputationCache())
            counts = tested_counts[pool.parents]
            gca, sd = _average_test_crosses(merit, pool.parents[:, None] != pool.testers, counts > 0)
            columns = {"parent": pedigree.names[pool.parents], "pool": pool.name, "gca": gca, "sd": sd}
            parts.append(pd.DataFrame(columns | {"tested_hybrids": counts}))
        tables[trait] = pd.concat(parts).sort_values(["pool", "gca", "parent"], ascending=[True, False, True])
    return concatenate_with_key(tables, "trait")


def add_hybrid_parents(ranking: pd.DataFrame, model: ModelArtifact, candidates: Candidates) -> pd.DataFrame:
    """Return `ranking` with `female`, `male` and `tested_parents`, if any of `candidates` is a hybrid."""
    pedigree, members = get_pedigree(candidates.lines.population)
    if not (pedigree.hybrid_parents[members] >= 0).any():
        return ranking
    pairs = pedigree.hybrid_parents[pedigree.get_member_indices(ranking["line"])]
    counts = np.zeros(len(ranking), dtype=int)
    for trait, rows in ranking.groupby("trait").indices.items():
        counts[rows] = _find_tested_parents(pedigree, model.is_tested(pedigree.names, trait))[pairs[rows]].sum(axis=1)
    names = pedigree.names.append(pd.Index([""]))
    parents = {column: names[side] for column, side in zip(PARENT_COLUMNS, pairs.T, strict=True)}
    return ranking.assign(**parents, tested_parents=pd.arrays.IntegerArray(counts, pairs[:, 0] < 0))


def _find_tested_parents(pedigree: Pedigree, is_tested: np.ndarray) -> np.ndarray:
    """Return a mask of the members that were tested, or have the name of a tested hybrid's parent."""
    parents = pedigree.hybrid_parents[is_tested]
    return is_tested | pedigree.names.isin(pedigree.names[np.unique(parents[parents >= 0])])


def _define_pools(pairs: np.ndarray, is_tested: np.ndarray) -> list[_Pool]:
    """There are two pools unless a parent serves on both sides. The testers are tested parents, if there are any."""
    females, males = np.unique(pairs[:, 0]), np.unique(pairs[:, 1])
    sides = [("female", females, males), ("male", males, females)]
    if np.isin(females, males).any():
        sides = [("both", np.unique(pairs), np.unique(pairs))]
    pools = []
    for name, parents, mates in sides:
        count = int(np.clip(_MAX_TEST_CROSSES // len(parents), _MIN_TESTER_COUNT, _MAX_TESTER_COUNT))
        testers = mates[is_tested[mates]] if is_tested[mates].any() else mates
        pools.append(_Pool(name, parents, subsample_evenly(testers, count)))
    return pools


def _average_test_crosses(merit: Merit, is_cross: np.ndarray, is_tested: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each parent's GCA and its SD.

    Args:
        merit: Of parents × testers, flattened.
        is_cross: parents × testers, False where the parent is the tester.
        is_tested: A mask of the parents whose mean is the origin. If none is tested, all are used.
    """
    origin_mask = is_cross & (is_tested if is_tested.any() else ~is_tested)[:, None]
    tester_weights = is_cross / np.maximum(is_cross.sum(axis=1, keepdims=True), 1)
    origin_weights = origin_mask / np.maximum(origin_mask.sum(axis=0), 1)

    def average(values: np.ndarray) -> np.ndarray:
        table = values.reshape(*is_cross.shape, values.shape[1])
        return np.einsum("pt,ptd->pd", tester_weights, table - np.einsum("pt,ptd->td", origin_weights, table))

    # What the draws do not cover is each hybrid's own for a tested parent. Any excess is the parent's, and is shared.
    variances = np.sum(tester_weights * merit.independent_sd.reshape(is_cross.shape) ** 2, axis=1)
    own_variances = np.minimum(variances, np.median(variances[origin_mask.any(axis=1)]))
    variances -= own_variances * (1 - tester_weights.max(axis=1))
    errors = average(merit.error_draws)
    return average(merit.value[:, None])[:, 0], np.sqrt(np.vecdot(errors, errors) + variances)
