"""What pedigrees and the parents of hybrids add to accuracy, and what large ones cost."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data_sets import SHARED, get_settings
from benchmarks.in_memory import ingest
from benchmarks.measuring import Row, run_fieldcast
from fieldcast.config.columns import PhenotypeFile
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.parent_table import ParentTable
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.splits import Split
from fieldcast.execution.runner import run_batches
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.pedigree import read_pedigree
from fieldcast.io.phenotypes import read_phenotypes

FOLD_COUNT = 5
SOYNAM_FAMILY_COUNT = 10
LARGE_MARKER_COUNT = 2000


def read_parents(name: str, kind: str) -> ParentTable:
    """Read the `kind` (pedigree or hybrids) of the data set `name`."""
    return ParentTable(read_pedigree(SHARED / "data" / name / f"{kind}.csv.gz"), kind)


def select_plots(phenotypes: Phenotypes, mask: pd.Series) -> Phenotypes:
    """Return the rows of `phenotypes` in `mask`."""
    return replace(phenotypes, keys=phenotypes.keys[mask], values=phenotypes.values[mask])


def cross_validate(dataset: BreedingDataset, folds: pd.Series, scored_names: pd.Index) -> float:
    """Return `Auto`'s mean `cor` within environments for `scored_names`. `folds` has each held-out line's fold."""
    (trait,), names, tasks = dataset.traits, dataset.population.names, []
    observations = dataset.observations_by_trait[trait]
    for fold in range(FOLD_COUNT):
        is_hidden = names.isin(folds.index[folds == fold])
        test_cells = np.nonzero(observations.observed_mask & (is_hidden & names.isin(scored_names))[:, None])
        split = Split(trait, test_cells, np.flatnonzero(is_hidden), {"split": str(fold)})
        tasks.append([FitTask(split, "Auto", observations.observed_response_indices)])
    plan = CrossValidationPlan.from_batches("relatives", tasks, seed=1)
    predictions = collect_results(dataset, plan.tasks, [run_batches(BatchRunner(dataset, plan), 1)])["predictions"]
    by_environment = predictions.groupby("environment")
    return float(by_environment.apply(lambda cells: cells["observed"].corr(cells["predicted"])).mean())


def compare_single_step(name: str, trait: str) -> Row:
    """Keep the markers of every third tested line, and predict those lines with and without the others."""
    settings, label = get_settings(name), name
    genotypes = read_genotypes(settings["genotypes"])
    phenotypes = read_phenotypes([PhenotypeFile(path=settings["phenotypes"])], traits=[trait])
    phenotypes = select_plots(phenotypes, phenotypes.values[trait].notna())
    pedigree = read_parents(name, "pedigree")
    if name == "soynam":
        families = sorted(set(phenotypes.keys["family"]) - {""}, key=int)[:SOYNAM_FAMILY_COUNT]
        phenotypes = select_plots(phenotypes, phenotypes.keys["family"].isin(families))
        pedigree = replace(pedigree, rows=pedigree.rows[pedigree.rows["line"].isin(phenotypes.keys["line"])])
        label = f"{name} (its first {SOYNAM_FAMILY_COUNT} families)"
    tested = pd.Index(phenotypes.keys["line"].unique()).sort_values()
    kept = tested[tested.isin(genotypes.lines)][::3]
    genotypes = replace(
        genotypes, lines=kept, dosages=genotypes.dosages[genotypes.lines.get_indexer(kept)], families=None
    )
    folds = pd.Series(np.arange(len(tested)) % FOLD_COUNT, tested)
    dropped = cross_validate(
        ingest(genotypes, select_plots(phenotypes, phenotypes.keys["line"].isin(kept))), folds, kept
    )
    single_step = cross_validate(ingest(genotypes, phenotypes, pedigree=pedigree), folds, kept)
    work = f"{label}, {trait}: `cor` of {len(kept)} genotyped lines among {len(tested)}, single-step"
    return Row(
        work,
        f"{single_step:.3f}",
        f"without the others {dropped:.3f}",
        f"{single_step - dropped:+.3f}",
        "> 0",
        single_step > dropped,
    )


def score_hybrids() -> Row:
    """Predict hybrids from their parents' markers, in folds assigned cyclically in name order."""
    settings = get_settings("maize_technow")
    phenotypes = read_phenotypes([PhenotypeFile(path=settings["phenotypes"])], traits=["yield"])
    dataset = ingest(
        read_genotypes(settings["genotypes"]), phenotypes, hybrids=read_parents("maize_technow", "hybrids")
    )
    tested = pd.Index(phenotypes.keys["line"].unique()).sort_values()
    accuracy = cross_validate(dataset, pd.Series(np.arange(len(tested)) % FOLD_COUNT, tested), tested)
    return Row(
        "maize_technow, yield: `cor` of hybrids from their parents' markers",
        f"{accuracy:.3f}",
        target="0.88",
        met=accuracy >= 0.88,
    )


def write_inputs(directory: Path, markers: pd.DataFrame, parents: pd.DataFrame, values: pd.Series) -> list[object]:
    """Write simulated inputs with two environments. Return the arguments for the markers and the phenotypes."""
    rng = np.random.default_rng(0)
    markers.to_csv(directory / "markers.csv", index_label="line")
    parents.to_csv(directory / "parents.csv", index=False)
    plots = {name: values / values.std() + rng.standard_normal(len(values)) for name in ("north", "south")}
    pd.concat(plots, names=["environment", "line"]).rename("yield").to_csv(directory / "field.csv")
    return ["--genotypes", directory / "markers.csv", "--phenotypes", directory / "field.csv"]


def measure_large_pedigree(directory: Path, generation_size: int = 10_000) -> Row:
    """Simulate ten generations of random mating, which is the most costly kind of pedigree, and test the last."""
    rng, shape = np.random.default_rng(0), (generation_size, LARGE_MARKER_COUNT)
    dosages, names, tables = rng.binomial(2, 0.5, shape).astype(np.int8), pd.Index([]), []
    for generation in range(10):
        parent_names, names = names, f"G{generation}-" + pd.RangeIndex(generation_size).astype("str")
        tables.append(pd.DataFrame({"line": names}))
        if generation:
            females, males = rng.integers(0, generation_size, (2, generation_size))
            tables[-1] = tables[-1].assign(female=parent_names[females], male=parent_names[males])
            dosages = sum((dosages[side] + rng.integers(0, 2, shape, dtype=np.int8)) // 2 for side in (females, males))
    values = pd.Series(dosages[:3000] @ rng.standard_normal(LARGE_MARKER_COUNT), names[:3000])
    markers = pd.DataFrame(dosages[:1000], names[:1000]).add_prefix("M")
    inputs = write_inputs(directory, markers, pd.concat(tables), values)
    cost = run_fieldcast(directory, "predict", *inputs, "--pedigree", directory / "parents.csv")
    work = f"predict: {10 * generation_size:,} pedigree rows, 3,000 tested lines, 1,000 of them genotyped"
    return Row(work, str(cost), target="4 GB", met=cost.gigabytes < 4)


def measure_large_factorial(directory: Path, pool_size: int = 1000) -> Row:
    """Simulate two pools of inbreds, test one hybrid of each parent, and predict all combinations."""
    rng, names = np.random.default_rng(0), "P" + pd.RangeIndex(2 * pool_size).astype("str")
    dosages = 2 * rng.integers(0, 2, (2 * pool_size, LARGE_MARKER_COUNT))
    females, males = np.arange(pool_size), pool_size + rng.permutation(pool_size)
    hybrids = pd.DataFrame({"line": "H" + names[females], "female": names[females], "male": names[males]})
    values = pd.Series((dosages[females] + dosages[males]) @ rng.standard_normal(LARGE_MARKER_COUNT), hybrids["line"])
    inputs = write_inputs(directory, pd.DataFrame(dosages, names).add_prefix("M"), hybrids, values)
    cost = run_fieldcast(
        directory, "predict", *inputs, "--hybrids", directory / "parents.csv", "--set", "all_hybrids=true"
    )
    work = f"predict: all {pool_size**2:,} hybrids of two pools, {pool_size:,} of them tested"
    return Row(work, str(cost), target="4 GB", met=cost.gigabytes < 4)


def run(directory: Path) -> Iterator[Row]:
    yield compare_single_step("potato_wisconsin", "total_yield")
    yield compare_single_step("soynam", "yield")
    yield score_hybrids()
    yield measure_large_pedigree(directory)
    yield measure_large_factorial(directory)
