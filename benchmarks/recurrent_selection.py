"""Simulated cycles of selection, with parents from the mating plan or from truncation at the same coancestry."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.in_memory import ingest
from benchmarks.measuring import Row
from fieldcast.config.cross import CrossOptions
from fieldcast.config.predict import PredictOptions
from fieldcast.crossing.linkage import Linkage
from fieldcast.crossing.mating_plan import choose_crosses
from fieldcast.crossing.parents import list_candidate_crosses
from fieldcast.crossing.usefulness import compute_coancestry, predict_crosses
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.simulation import Simulation, simulate, simulate_doubled_haploids
from fieldcast.models.training import select_candidates, train_model
from fieldcast.preprocessing.marker_positions import locate_markers
from fieldcast.selection.breeding_values import AdditiveModel, multiply_dosages
from fieldcast.solvers.threads import limit_to_one_thread

CYCLE_COUNT, CROSS_COUNT, FAMILY_SIZE, PROGRAMME_COUNT = 5, 6, 25, 20


def run(_directory: Path) -> Iterator[Row]:
    results = np.array(
        [[simulate_cycles(seed, uses_plan) for uses_plan in (True, False)] for seed in range(PROGRAMME_COUNT)]
    )
    (plan, plan_variance), (truncation, truncation_variance) = results.mean(axis=0)
    differences = results[:, 0, 0] - results[:, 1, 0]
    yield Row(
        f"Gain in genetic SDs after {CYCLE_COUNT} simulated cycles, and the marker variance that remains",
        f"{plan:.2f}, {plan_variance:.0%}",
        f"crossing the best lines {truncation:.2f}, {truncation_variance:.0%}",
        f"{differences.mean():+.2f} (SE {differences.std(ddof=1) / np.sqrt(len(differences)):.2f})",
        "above 0",
        differences.mean() > 0,
    )


def simulate_cycles(seed: int, uses_plan: bool) -> tuple[float, float]:
    """Return the gain in the founders' genetic SDs, and the fraction of their marker variance that remains.

    In each cycle, all lines get one plot, and GBLUP trains on them. Truncation pairs the best twelve lines at random.
    The plan has as many crosses, and its limit is the coancestry of those twelve lines.
    """
    founders = simulate(
        families=15, family_size=10, markers=300, regions=1, sites=1, traits=1, missing_calls=0, seed=seed
    )
    rng, dosages, positions = np.random.default_rng(seed), founders.genotypes.dosages, founders.genetic_map.positions
    distances = positions.groupby("chromosome")["position_cm"].diff().fillna(np.inf).to_numpy() / 100
    true_effects = rng.normal(size=dosages.shape[1]) * (rng.random(dosages.shape[1]) < 0.4)
    true_effects /= (dosages @ true_effects).std()
    for _ in range(CYCLE_COUNT):
        values = pd.DataFrame({"yield": 50 + dosages @ true_effects + rng.normal(size=len(dosages))})
        genotypes = replace(founders.genotypes, dosages=dosages)
        with limit_to_one_thread():
            pairs = _choose_pairs(
                genotypes, replace(founders, phenotypes=replace(founders.phenotypes, values=values)), uses_plan, rng
            )
        dosages = np.vstack([simulate_doubled_haploids(*dosages[pair], FAMILY_SIZE, distances, rng) for pair in pairs])
    gain = (dosages.mean(axis=0) - founders.genotypes.dosages.mean(axis=0)) @ true_effects
    return gain, dosages.var(axis=0).sum() / founders.genotypes.dosages.var(axis=0).sum()


def _choose_pairs(
    genotypes: Genotypes, simulation: Simulation, uses_plan: bool, rng: np.random.Generator
) -> np.ndarray:
    dataset = ingest(genotypes, simulation.phenotypes)
    model, lines = train_model("GBLUP", dataset, ["yield"]), select_candidates(dataset, []).lines
    effects = AdditiveModel(model, PredictOptions()).estimate_marker_effects()
    merits = multiply_dosages(dataset.population.markers, effects["yield"].effects[:, None])[lines.indices, 0]
    best = lines.names[rng.permutation(np.argsort(-merits)[: 2 * CROSS_COUNT])]
    if not uses_plan:
        return genotypes.lines.get_indexer(best).reshape(-1, 2)
    candidates = list_candidate_crosses(lines, merits, None, CrossOptions(progeny="dh"))
    linkage = Linkage.from_positions(locate_markers(model.reference.markers.table, simulation.genetic_map))
    coancestry = pd.DataFrame(compute_coancestry(candidates.markers), candidates.parents, candidates.parents)
    options = CrossOptions(count=CROSS_COUNT, max_coancestry=coancestry.loc[best, best].mean(axis=None))
    plan, _ = choose_crosses(predict_crosses(candidates, effects, {"yield": 1}, linkage, 0.1), 1, coancestry, options)
    return np.column_stack([genotypes.lines.get_indexer(plan[key]) for key in ("female", "male")])
