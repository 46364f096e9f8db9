"""Simulated programmes with a known pedigree, from unlinked markers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import Genotypes, create_marker_table
from fieldcast.data.parent_table import ParentTable
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.data.simulation import simulate

_PLOT_KEYS = simulate(families=1, family_size=2, regions=1, traits=1).phenotypes.keys.iloc[[0]]


@dataclass(frozen=True)
class Programme:
    """`genotypes` and `true_values` include the founders, which have no row in `parents`."""

    genotypes: Genotypes
    parents: ParentTable
    true_values: pd.Series

    def select_genotypes(self, names):
        indices = self.genotypes.lines.get_indexer(names)
        return replace(self.genotypes, lines=self.genotypes.lines[indices], dosages=self.genotypes.dosages[indices])

    def draw_phenotypes(self, names, error_sd=0.7):
        rng, names = np.random.default_rng(0), np.tile(names, 2)
        keys = _PLOT_KEYS.iloc[[0] * len(names)].reset_index(drop=True)
        keys = keys.assign(line=names, family="", environment=np.repeat(["north", "south"], len(names) // 2))
        values = 10 + self.true_values[names].to_numpy() + error_sd * rng.standard_normal(len(names))
        return Phenotypes(keys.astype("str"), pd.DataFrame({"yield": values}))


def create_parent_table(rows, source="pedigree.csv"):
    return ParentTable(pd.DataFrame(rows, columns=["line", "female", "male"], dtype="str"), source)


def simulate_programme(crosses, family_size, ploidy=2, is_inbred=False, is_hybrid=False, dominance_sd=0.0):
    """Simulate `family_size` progeny of each pair of founder indices in `crosses`."""
    rng, marker_count, crosses = np.random.default_rng(1), 300, np.repeat(crosses, family_size, axis=0)
    shape, frequencies = (crosses.max() + 1, marker_count), rng.uniform(0.2, 0.8, marker_count)
    has_inbred_founders = is_inbred or is_hybrid
    founders = (
        ploidy * rng.binomial(1, frequencies, shape)
        if has_inbred_founders
        else rng.binomial(ploidy, frequencies, shape)
    )
    progeny = sum(rng.hypergeometric(founders[side], ploidy - founders[side], ploidy // 2) for side in crosses.T)
    dosages = np.vstack([founders, ploidy * rng.binomial(1, progeny / ploidy) if is_inbred else progeny])
    additive, dominance = (
        values @ rng.standard_normal(marker_count)
        for values in (dosages, (ploidy - dosages) * dosages - 2 * (1 - 2 * frequencies) * dosages * (ploidy - 1) / 2)
    )
    values = sum(
        sd * (part - part[len(founders) :].mean()) / part[len(founders) :].std()
        for sd, part in ((1, additive), (dominance_sd, dominance))
    )
    names = pd.Index(
        [f"P{index:02d}" for index in range(len(founders))] + [f"L{index:03d}" for index in range(len(progeny))]
    )
    table = create_marker_table([f"M{index}" for index in range(marker_count)], ref="A", alt="G")
    parents = create_parent_table(zip(names[len(founders) :], *(names[side] for side in crosses.T), strict=True))
    return Programme(Genotypes(names, table, dosages.astype(np.int8), ploidy), parents, pd.Series(values, names))
