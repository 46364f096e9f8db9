"""Yield with secondary traits, on lines whose yield is hidden."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.data_sets import get_settings, load_dataset
from benchmarks.in_memory import ingest
from benchmarks.measuring import Row
from fieldcast.config.columns import ColumnOptions, PhenotypeFile
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.splits import Split
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.phenotypes import read_phenotypes

# The yield trait, the secondary traits and the lowest acceptable correlation.
CASES = {
    "maize_drops": ("grain.yield", ("anthesis", "silking", "plant.height", "ear.height"), 0.645),
    "barley_s2met": ("GrainYield", ("HeadingDate", "PlantHeight"), 0.44),
    "soynam": ("yield", ("height", "R8", "protein", "oil"), 0.555),
}
_MIN_ENVIRONMENT_LINES = 40
_SOYNAM_YEAR, _SOYNAM_FAMILIES = "2012", [str(family) for family in range(2, 11)]


def run(_directory: Path) -> Iterator[Row]:
    for name, (trait, secondary_traits, target) in CASES.items():
        baseline, start = _score_hidden_lines(_load_lines(name, trait)), time.process_time()
        dataset = replace(_load_lines(name, trait, *secondary_traits), secondary_traits=secondary_traits)
        correlation = _score_hidden_lines(dataset)
        yield Row(
            f"cor: {name} yield on every second line, with secondary traits",
            f"{correlation:.3f} in {time.process_time() - start:.0f} s",
            f"without {baseline:.3f}",
            f"{correlation - baseline:+.3f}",
            f"{target}",
            correlation >= target,
        )


def _load_lines(name: str, *traits: str) -> BreedingDataset:
    """Read `traits` of the data set `name`. Of soynam, one year and nine families are kept."""
    if name != "soynam":
        return load_dataset(name, *traits)
    settings = get_settings(name)
    phenotypes = read_phenotypes([PhenotypeFile(path=settings["phenotypes"])], ColumnOptions(), traits=traits)
    rows = (phenotypes.keys["year"] == _SOYNAM_YEAR) & phenotypes.keys["family"].isin(_SOYNAM_FAMILIES)
    keys, values = (table[rows].reset_index(drop=True) for table in (phenotypes.keys, phenotypes.values))
    return ingest(read_genotypes(settings["genotypes"]), replace(phenotypes, keys=keys, values=values))


def _score_hidden_lines(dataset: BreedingDataset) -> float:
    """Hide the yield of every second genotyped line in name order, and return the mean correlation by environment."""
    (trait,), population = dataset.traits, dataset.population
    # The protocol hides single lines, so their near-identical lines stay in training.
    lines = population.lines.assign(duplicate_group_id=np.arange(len(population)))
    dataset = replace(dataset, population=replace(population, lines=lines))
    mask = dataset.observations_by_trait[trait].observed_mask & population.is_related[:, None]
    environment_indices = np.flatnonzero(mask.sum(axis=0) >= _MIN_ENVIRONMENT_LINES)
    indices = np.flatnonzero(mask.any(axis=1))
    hidden = indices[population.names[indices].argsort()][1::2]
    rows, columns = np.nonzero(mask[np.ix_(hidden, environment_indices)])
    split = Split(trait, (hidden[rows], environment_indices[columns]), hidden)
    plan = CrossValidationPlan.from_batches("traits", [[FitTask(split, "Auto", environment_indices)]], 0)
    predictions = collect_results(dataset, plan.tasks, [BatchRunner(dataset, plan).run_batch(0)])["predictions"]
    groups = predictions.groupby("environment")
    return float(np.mean([table["observed"].corr(table["predicted"]) for _, table in groups]))
