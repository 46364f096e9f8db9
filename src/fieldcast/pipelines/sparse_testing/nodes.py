"""Nodes of the sparse-testing study."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.arrays import Tables
from fieldcast.config.execution import DaskOptions
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.covariance.relationships import attach_dense_kinship
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.cross_validation import BatchRunner, collect_results
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.sparse_testing import TargetPartitions, draw_partitions, plan_sparse_testing
from fieldcast.execution.runner import run_batches
from fieldcast.models.registry import MODELS
from fieldcast.pipelines.results import select_tables
from fieldcast.preprocessing.observations import find_usable_traits

RESULT_TABLES = ("predictions", "fits", "variance_components", "heritability", "genetic_correlations")


def partition_targets(
    dataset: BreedingDataset, named_traits: Sequence[str], options: SparseTestingOptions, seed: int
) -> list[TargetPartitions]:
    """Draw the cells to hold out in each target."""
    find_usable_traits(dataset, named_traits)
    return draw_partitions(dataset, options, seed)


def build_training_sets(
    dataset: BreedingDataset,
    partitions: list[TargetPartitions],
    model_names: Sequence[str],
    options: SparseTestingOptions,
    seed: int,
) -> tuple[CrossValidationPlan, CrossValidationPlan, pd.DataFrame]:
    """Return the fits that train on the target alone, those with enriched training sets, and the skipped splits."""
    plan, skipped = plan_sparse_testing(dataset, partitions, model_names, options, seed)

    def is_enriched(task: FitTask) -> bool:
        return MODELS[task.model_name].is_multi_environment

    target = plan.select_tasks("sparse_testing (target)", lambda task: not is_enriched(task))
    return target, plan.select_tasks("sparse_testing (enriched)", is_enriched), skipped


def fit_models(
    dataset: BreedingDataset,
    kinship: np.ndarray,
    plan: CrossValidationPlan,
    checkpoint_directory: Path,
    jobs: int | None,
    dask: DaskOptions,
) -> Tables:
    """Fit each task of `plan`, and predict its held-out cells."""
    return run_batches(
        BatchRunner(attach_dense_kinship(dataset, kinship), plan), jobs, dask.scheduler, checkpoint_directory
    )


def collect_predictions(
    dataset: BreedingDataset, target_plan: CrossValidationPlan, enriched_plan: CrossValidationPlan, *results: Tables
) -> Tables:
    """Join the predictions of `results` to the held-out values."""
    return select_tables(collect_results(dataset, target_plan.tasks + enriched_plan.tasks, results), RESULT_TABLES)
