"""Migrations of saved models. Each converts plain data to the next format version, and uses no current class."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np

from fieldcast.io.model_storage.schema import FORMAT_VERSION
from fieldcast.models.base import ModelState

_VERSION_1_ARRAY_KEYS = {
    "known": "response_has_data",
    "weighted_sets": "weighted_set_indices",
    "landmarks": "landmark_indices",
    "origin": "origin_weights",
    "expected": "posterior_mean",
    "estimates": "simulated_estimates",
    "errors": "simulated_errors",
    "genetic": "genetic_covariance",
}


def _migrate_version_1(state: ModelState) -> ModelState:
    """Version 1 has a kernel of five numbers, only the direction "lower", and no convergence status."""
    metadata = dict(state.metadata)
    metadata["reference"] = metadata["reference"] | {"relationships": ["additive"]}
    metadata["directions"] = dict.fromkeys(metadata.pop("lower_is_better"), "lower")
    columns = ["trait", "other_trait", "genetic_correlation", "residual_correlation", "lines"]
    metadata["trait_correlations"] = {"index": [], "columns": {name: [] for name in columns}, "types": {}}
    metadata["fits"] = [_migrate_version_1_fit(dict(fit)) for fit in metadata["fits"]]
    # Only `Auto` recorded its training lines for each trait.
    tested_for_any_trait = list(compress(metadata["lines"]["index"], metadata["lines"]["columns"]["tested"]))
    for fit in metadata["fits"]:
        names = [line_id.partition("\t")[0] for line_id in fit.get("training_line_ids", [])]
        fit["tested_lines"] = names or tested_for_any_trait
    arrays = {
        ".".join(_VERSION_1_ARRAY_KEYS.get(part, part) for part in key.split(".")): array
        for key, array in state.arrays.items()
    }
    for index, fit in enumerate(metadata["fits"]):
        if fit["type"] == "kernel":
            _migrate_version_1_kernel_arrays(arrays, f"fit{index}.")
    return ModelState(metadata, arrays)


def _migrate_version_1_kernel_arrays(arrays: dict[str, np.ndarray], prefix: str) -> None:
    """Version 1 has no cell effects, one variance for all line effects, and independent new environments."""
    for name in ("features", "lines"):
        arrays[f"{prefix}variance_sensitivity.{name}"] = arrays[f"{prefix}posterior_mean.{name}"][:, :0]
    for name in ("posterior_mean", "simulated_estimates", "simulated_errors", "variance_sensitivity"):
        arrays[f"{prefix}{name}.cells"] = arrays[f"{prefix}{name}.lines"][:0]
    arrays[f"{prefix}new_environment_covariance"] = np.diag(arrays.pop(f"{prefix}specific"))
    arrays[f"{prefix}line_variance_ratios"] = np.ones(len(arrays[f"{prefix}posterior_mean.lines"]))
    arrays[f"{prefix}cell_indices"] = np.zeros((2, 0), dtype=int)
    arrays[f"{prefix}cell_variances"] = np.zeros(len(arrays[f"{prefix}means"]))


def _migrate_version_1_fit(fit: dict[str, Any]) -> dict[str, Any]:
    fit |= {"type": fit.pop("kind"), "converged": True, "parameters": {}}
    if fit["type"] == "kernel":
        kernel = fit["kernel"]
        parameters = {
            "linear": {"weight": kernel["linear"], "relationship": "additive"},
            "rbf": {"weight": kernel["gaussian"], "decay": kernel["decay"], "relationship": "additive"},
            "family": {"weight": kernel["family"], "unlabelled_weight": kernel["unlabelled"]},
        }
        terms = [{"type": name, "parameters": values} for name, values in parameters.items() if values["weight"]]
        fit |= {"kernel": {"type": "sum", "parameters": {"terms": terms}}, "training_line_ids": fit.pop("trained")}
        fit |= {"environment_covariance": None, "reliability_factor": 1.0}
    return fit


# By the version that each one reads.
MIGRATIONS: dict[int, Callable[[ModelState], ModelState]] = {1: _migrate_version_1}


def migrate_state(state: ModelState, format_version: int) -> ModelState:
    """Convert `state` from `format_version` to the current version."""
    for version in range(format_version, FORMAT_VERSION):
        state = MIGRATIONS[version](state)
    return state
