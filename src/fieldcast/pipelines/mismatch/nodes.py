"""Nodes of the mismatch study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables
from fieldcast.cache import ComputationCache
from fieldcast.config.execution import DaskOptions
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.covariance.basis import select_landmarks
from fieldcast.covariance.distance import compute_family_distances
from fieldcast.covariance.relationships import attach_dense_kinship
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.evaluation.marker_weighting import DiscriminatorRunner, WeightedFitRunner, tabulate_marker_weights
from fieldcast.evaluation.mismatch import label_splits, plan_mismatch
from fieldcast.evaluation.plan import CrossValidationPlan
from fieldcast.execution.runner import run_batches
from fieldcast.models.registry import get_weighted_model
from fieldcast.pipelines.results import select_tables
from fieldcast.preprocessing.observations import find_usable_traits

RESULT_TABLES = ("predictions", "fits", "heritability", "genetic_correlations")


def hold_out_families(
    dataset: BreedingDataset, model_names: Sequence[str], options: MismatchOptions, seed: int
) -> tuple[CrossValidationPlan, pd.DataFrame]:
    """Plan one fit for each held-out family and model. Also return the skipped splits."""
    find_usable_traits(dataset)
    return plan_mismatch(dataset, model_names, options, seed)


def fit_discriminators(
    dataset: BreedingDataset, plan: CrossValidationPlan, checkpoint_directory: Path, jobs: int | None, dask: DaskOptions
) -> tuple[Tables, pd.DataFrame]:
    """Discriminate each held-out family from its training lines. Return the fits, and their marker weights by name."""
    runner = DiscriminatorRunner(dataset, _select_tasks(plan, "discriminators", is_weighted=True))
    discriminators, markers = (
        run_batches(runner, jobs, dask.scheduler, checkpoint_directory),
        dataset.population.markers,
    )
    tables = (
        {"marker_weights": tabulate_marker_weights(discriminators, markers.table)} if discriminators and markers else {}
    )
    return discriminators, select_tables(tables, ["marker_weights"])["marker_weights"]


def fit_weighted_models(
    dataset: BreedingDataset,
    plan: CrossValidationPlan,
    discriminators: Tables,
    checkpoint_directory: Path,
    jobs: int | None,
    dask: DaskOptions,
) -> Tables:
    """Fit the penalised regressions whose penalty factors come from `discriminators`."""
    runner = WeightedFitRunner(dataset, _select_tasks(plan, "weighted models", is_weighted=True), discriminators)
    return run_batches(runner, jobs, dask.scheduler, checkpoint_directory)


def fit_unweighted_models(
    dataset: BreedingDataset,
    kinship: np.ndarray,
    plan: CrossValidationPlan,
    checkpoint_directory: Path,
    jobs: int | None,
    dask: DaskOptions,
) -> Tables:
    """Fit the baseline, the plain penalised regressions and the mixed models."""
    runner = BatchRunner(
        attach_dense_kinship(dataset, kinship), _select_tasks(plan, "unweighted models", is_weighted=False)
    )
    return run_batches(runner, jobs, dask.scheduler, checkpoint_directory)


def collect_predictions(dataset: BreedingDataset, plan: CrossValidationPlan, *results: Tables) -> Tables:
    """Join the predictions of `results` to the held-out values."""
    tables = select_tables(collect_results(dataset, plan.tasks, results), RESULT_TABLES)
    return tables | {"predictions": label_splits(tables["predictions"])}


def measure_family_distances(dataset: BreedingDataset, kinship: np.ndarray) -> pd.DataFrame:
    """Return each family's distance from the tested lines of the other families."""
    population = attach_dense_kinship(dataset, kinship).population
    tested = population.select(dataset.observations.observed_line_indices)
    landmarks = select_landmarks(tested, tested.indices)
    return compute_family_distances(population, landmarks, ComputationCache(), exclude_own_family=True)


def _select_tasks(plan: CrossValidationPlan, stage: str, is_weighted: bool) -> CrossValidationPlan:
    return plan.select_tasks(
        f"{plan.name} ({stage})", lambda task: bool(get_weighted_model(task.model_name)) == is_weighted
    )
