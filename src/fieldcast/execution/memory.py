"""Memory estimates, which reject work that cannot fit before it starts."""

from pathlib import Path

import psutil

from fieldcast.covariance.relationships import MAX_DENSE_KINSHIP_LINES
from fieldcast.data.dataset import BreedingDataset
from fieldcast.errors import InputError
from fieldcast.evaluation.plan import CrossValidationPlan
from fieldcast.models.base import MAX_FOLD_DRAW_COUNT
from fieldcast.models.registry import MODELS

# Measured: an interpreter with the libraries loaded.
_PROCESS_BYTES = 3e8
# Measured: one row of predictions, through its table, its scores and its file.
PREDICTION_ROW_BYTES = 150
_CGROUP_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


def get_usable_bytes() -> float:
    """Return the free memory plus this process's own, within a container's limit."""
    limit = _CGROUP_LIMIT_PATH.read_text().strip() if _CGROUP_LIMIT_PATH.exists() else ""
    usable = psutil.virtual_memory().available + psutil.Process().memory_info().rss
    return min(usable, int(limit)) if limit.isdigit() else usable


def estimate_resident_bytes(dataset: BreedingDataset) -> float:
    """Estimate the memory of a process that holds `dataset` and its kinship."""
    population = dataset.population
    marker_bytes = population.markers.dosages.nbytes if population.markers else 0
    is_dense = population.kinship.is_dense or len(population) <= MAX_DENSE_KINSHIP_LINES
    return (
        _PROCESS_BYTES + marker_bytes + 4.0 * len(population) ** 2 * is_dense + 16.0 * dataset.observations.values.size
    )


def check_memory(required_bytes: float, operation: str, advice: str) -> None:
    """Raise an `InputError` that names `operation` and gives `advice` if `required_bytes` are not available."""
    if required_bytes > (usable := get_usable_bytes()):
        raise InputError(
            f"{operation} needs about {required_bytes / 1e9:.1f} GB of memory, and {usable / 1e9:.1f} GB is free. "
            + advice
        )


def get_max_worker_count(dataset: BreedingDataset, plan: CrossValidationPlan, requested_count: int) -> int:
    """Return how many of `requested_count` workers fit in memory. Raise an `InputError` if `plan` itself does not."""
    tasks, by_trait = plan.tasks, dataset.observations_by_trait
    distinct = {(task.split.trait, task.model_name, task.environment_indices.tobytes()): task for task in tasks}
    fit_bytes = max(
        MODELS[task.model_name].estimate_bytes(
            dataset.population,
            by_trait[task.split.trait].observed_mask[:, task.environment_indices],
            MAX_FOLD_DRAW_COUNT,
        )
        for task in distinct.values()
    )
    resident_bytes = estimate_resident_bytes(dataset)
    result_bytes = PREDICTION_ROW_BYTES * sum(task.split.test_count for task in tasks)
    advice = "Name fewer traits, models, partitions or targets, or thin the markers."
    check_memory(resident_bytes + max(fit_bytes, result_bytes), f"The {plan.name} study", advice)
    spare_bytes = get_usable_bytes() - resident_bytes - result_bytes
    return int(max(1, min(requested_count, spare_bytes // (resident_bytes + fit_bytes))))
