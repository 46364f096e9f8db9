"""The real data sets, which are in the directory `shared` beside the checkout or in FIELDCAST_SHARED."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.in_memory import ingest
from fieldcast.config.columns import ColumnOptions, PhenotypeFile
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.evaluation.metrics import compute_metrics
from fieldcast.evaluation.plan import CrossValidationPlan
from fieldcast.evaluation.splits import Cells
from fieldcast.execution.runner import run_batches
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.kinship import read_kinship
from fieldcast.io.phenotypes import read_phenotypes

SHARED = Path(os.environ.get("FIELDCAST_SHARED", Path(__file__).resolve().parents[2] / "shared"))
WHEAT_SETS = [f"TPE_{region}_{year}_{year + 1}" for region in (1, 2, 3) for year in (2021, 2022)]


def get_settings(name: str) -> dict[str, Any]:
    """Return the dotted settings that read the data set `name`."""
    if name.startswith("Soybean"):
        path = SHARED / "data" / "soybean" / f"{name}.RData"
        return {"genotypes": path, "phenotypes": path, "columns.environment": "Loc"}
    if name in WHEAT_SETS:
        path = SHARED / "data" / "wheat_tpe" / f"{name}.RData"
        return {"kinship": path, "phenotypes": path, "sparse_testing.target": name.split("_")[1]}
    directory = SHARED / "data" / name
    key, file = ("kinship", "kinship.csv.gz") if name == "barley_s2met" else ("genotypes", "markers.csv.gz")
    return {key: directory / file, "phenotypes": directory / "phenotypes.csv.gz"}


def get_arguments(name: str) -> list[str]:
    """Return the command-line arguments that read the data set `name`."""
    return [word for key, value in get_settings(name).items() for word in ("--set", f"{key}={value}")]


@cache
def load_dataset(name: str, *traits: str) -> BreedingDataset:
    """Read the data set `name` with the default QC. Without `traits`, all are read."""
    settings = get_settings(name)
    columns = ColumnOptions(environment=settings.get("columns.environment"))
    return ingest(
        read_genotypes(settings["genotypes"]) if "genotypes" in settings else None,
        read_phenotypes([PhenotypeFile(path=settings["phenotypes"])], columns, traits=traits),
        [read_kinship(settings["kinship"])] if "kinship" in settings else [],
    )


def load_wheat_599_holdout() -> tuple[BreedingDataset, Cells]:
    """Return the data and the reference's test cells. As for BGLR, their near-identical lines stay in training."""
    dataset = load_dataset("wheat_599")
    lines = dataset.population.lines.assign(duplicate_group_id=np.arange(len(dataset.population)))
    dataset = replace(dataset, population=replace(dataset.population, lines=lines))
    cells = pd.read_csv(SHARED / "reference" / "wheat_599_hidden.csv", dtype="str")
    return dataset, (
        dataset.population.names.get_indexer(cells["line"]),
        dataset.environments.index.get_indexer(cells["environment"]),
    )


def score_plan(dataset: BreedingDataset, plan: CrossValidationPlan, jobs: int | None = None) -> pd.DataFrame:
    """Run the scored tasks of `plan`, and return the mean of each metric by trait and model."""
    plan = plan.select_tasks(plan.name, lambda task: task.split.test_count)
    predictions = collect_results(dataset, plan.tasks, [run_batches(BatchRunner(dataset, plan), jobs)])["predictions"]
    metrics = compute_metrics(predictions if "split" in predictions else predictions.assign(split=""))
    return metrics.groupby(["trait", "model"])[["cor", "nrmse_sd", "coverage"]].mean()
