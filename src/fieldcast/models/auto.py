"""`Auto`: a composite kernel between lines, times a learned covariance between environments."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.arrays import find_nonconstant_columns
from fieldcast.cache import ComputationCache
from fieldcast.covariance.basis import KernelBasis, build_basis, estimate_basis_bytes, select_landmarks
from fieldcast.covariance.environments import (
    SPECIFIC,
    EnvironmentCovariance,
    compute_environment_kernels,
    compute_prior_fractions,
    select_descriptions,
)
from fieldcast.data.observations import get_environments
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.auto_effects import AutoPosterior
from fieldcast.models.auto_tables import compute_realised_covariance, tabulate_environments, tabulate_stability
from fieldcast.models.base import FitContext, FitSummary, Model, Prediction, TrainingData
from fieldcast.models.cohorts import assign_cohorts
from fieldcast.models.fitted_kernel import FittedKernelModel
from fieldcast.models.kernel_selection import select_kernel
from fieldcast.models.large_effects import add_large_effects
from fieldcast.solvers.mixed.equations import Design
from fieldcast.solvers.mixed.records import Records
from fieldcast.solvers.mixed.reml import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, fit_reml
from fieldcast.solvers.mixed.variance_model import COHORT, VarianceModel

# Time limit. docs/benchmarks.md gives the cost in accuracy.
DEFAULT_MAX_RANK = 1500
# An environment's SD is moved half-way to the median one on the log scale, within these factors, so that an
# environment in other units keeps its own. Chosen by validation on simulated and public trials.
SCALE_ADJUSTMENT_BOUNDS = 0.7, 1.4
# The median variance counts as this many further values in each environment.
SCALE_PRIOR_COUNT = 2
# An error variance from few replicates can exceed the variance of the means. It is limited to this fraction of that.
MAX_ERROR_FRACTION = 1.0
# Empirical: the memory of a batch of simulations and the solver's vectors, and that for each pair of environments.
_SOLVER_BYTES, _BYTES_PER_RECORD, _BYTES_PER_ENVIRONMENT_PAIR = 1.5e8, 400, 250


@dataclass(frozen=True)
class Auto(Model):
    """y = μ + g + c + l + ε with cov(g) = K ⊗ Σ, where K and Σ are learned; see docs/auto.md.

    Attributes:
        max_rank: The number of the kernel's eigenvalues that are kept.
        tolerance: The root mean square change in the standardised covariances at convergence.
        max_iterations: The limit on REML iterations in each stage.
    """

    max_rank: int = DEFAULT_MAX_RANK
    tolerance: float = DEFAULT_TOLERANCE
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    @property
    def is_multi_environment(self) -> bool:
        return True

    def estimate_bytes(self, population: Population, observed_mask: np.ndarray, draw_count: int) -> float:
        line_count, environment_count = int(observed_mask.any(axis=1).sum()), observed_mask.shape[1]
        solver_bytes = _SOLVER_BYTES + _BYTES_PER_RECORD * observed_mask.sum()
        solver_bytes += _BYTES_PER_ENVIRONMENT_PAIR * environment_count**2
        draw_bytes = 16 * min(self.max_rank, line_count) * draw_count * environment_count
        return estimate_basis_bytes(population, line_count, self.max_rank) + solver_bytes + draw_bytes

    def fit(self, data: TrainingData, context: FitContext) -> FittedKernelModel:
        return self.fit_posterior(data, context, with_tables=True)[0]

    def fit_predict(
        self, data: TrainingData, context: FitContext, test_lines: PopulationSubset
    ) -> tuple[Prediction, FitSummary]:
        """The summary has no tables."""
        fitted = self.fit_posterior(data, context, with_tables=False)[0]
        return fitted.predict(test_lines, context.cache), fitted.summary

    def fit_posterior(
        self, data: TrainingData, context: FitContext, *, with_tables: bool
    ) -> tuple[FittedKernelModel, AutoPosterior]:
        """Return the fit to `data` and its solved equations. The summary has tables if `with_tables`."""
        observations, lines = data.observations, data.training_lines
        has_data = observations.response_has_data
        table = observations.values[np.ix_(lines.indices, has_data)]
        is_variable = find_nonconstant_columns(table)
        centres, scales = np.nanmean(table, axis=0), _estimate_scales(table, is_variable)
        table = (table - centres) / scales
        records = Records.from_mask(np.isfinite(table))
        values = table[records.line_indices, records.response_indices]

        record_errors = _standardise_error_variances(data, records, values, scales)
        mean_errors = records.average_by_response(np.nan_to_num(record_errors))
        basis, features, remainders, parameters = self._build_features(data, table, mean_errors, context)
        environments, kernels = _describe_environments(data.environments[has_data], context.cache)
        model = VarianceModel(
            design=Design(records, features, assign_cohorts(table, environments)),
            response_kernels=np.stack(list(kernels.values())),
            prior_fractions=compute_prior_fractions(kernels),
            error_variances=record_errors,
            remainder_variances=remainders,
        )
        result = fit_reml(model, values, context.seed, self.tolerance, self.max_iterations)
        posterior = AutoPosterior(model, result, scales)
        effects, simulations = (
            posterior.convert_effects(result.effects),
            posterior.simulate(context.draw_count, context.seed),
        )
        sensitivity, sensitivity_converged = posterior.compute_variance_sensitivity()
        means = centres + posterior.estimate_means(values[:, None], result.effects)[0]

        responses, covariances = observations.responses[has_data], result.equations.covariances
        realised, error_variances = (
            compute_realised_covariance(posterior, values),
            posterior.error_variances * scales**2,
        )
        variances = dict(zip(kernels, result.components[:COHORT].tolist(), strict=True))
        parameters |= {f"{name}_fraction": variance / sum(variances.values()) for name, variance in variances.items()}
        parameters |= {
            "genetic_variance": float(realised.diagonal().mean()),
            "residual_variance": float(error_variances.mean()),
            "heritable_probability": posterior.variance_posterior.heritable_probability,
            "cohorts": model.design.cohort_count,
            "iterations": result.iteration_count,
        }
        tables = {}
        if with_tables:
            names, counts = get_environments(responses), records.counts_by_response
            tables = tabulate_environments(names, counts, realised, error_variances, is_variable)
            tables |= tabulate_stability(posterior, effects, lines.names, means)
        return FittedKernelModel(
            responses=responses,
            response_has_data=has_data[has_data],
            means=means,
            summary=FitSummary(
                result.converged and simulations.converged and sensitivity_converged, parameters, tables
            ),
            basis=basis,
            training_line_ids=lines.line_ids,
            posterior_mean=effects,
            simulated_estimates=simulations.estimates,
            simulated_errors=simulations.errors,
            variance_sensitivity=sensitivity,
            mean_errors=simulations.mean_errors,
            genetic_covariance=(covariances.genetic + posterior.variance_posterior.undetected_variance)
            * np.outer(scales, scales),
            new_environment_covariance=np.zeros_like(realised),
            line_sds=posterior.line_sd * scales,
            line_variance_ratios=(covariances.lines + simulations.cohort_variance) / posterior.line_sd**2,
            cell_indices=np.stack([records.line_indices, records.response_indices])[:, posterior.cell_records],
            cell_variances=posterior.cell_variances * scales**2,
            error_variances=error_variances,
            environment_covariance=EnvironmentCovariance(environments, variances, scales)
            if SPECIFIC in kernels
            else None,
            reliability_factor=posterior.variance_posterior.heritable_probability,
        ).extend_environments(data.environments), posterior

    def _build_features(
        self, data: TrainingData, table: np.ndarray, error_variances: np.ndarray, context: FitContext
    ) -> tuple[KernelBasis, np.ndarray, np.ndarray, dict[str, float]]:
        """Return the basis, the training lines' features and remaining kernel variances, and the kernel weights."""
        lines, cache = data.training_lines, context.cache
        landmarks = select_landmarks(lines, context.get_pool_indices(data))
        kernel, parameters = select_kernel(lines, landmarks, table, error_variances, cache)
        kernel, large_effects = add_large_effects(kernel, lines, landmarks, table, cache)
        parameters |= large_effects

        def decompose() -> tuple[KernelBasis, np.ndarray, np.ndarray]:
            basis, spectrum = build_basis(kernel, lines, landmarks, cache, max_rank=self.max_rank, is_centred=True)
            features = spectrum.features
            return basis, features, np.maximum(basis.compute_variances(lines, cache) - np.vecdot(features, features), 0)

        key = kernel, lines.indices.tobytes(), landmarks.indices.tobytes(), self.max_rank
        return *cache.get_or_compute("mixed basis", key, decompose), parameters


def _describe_environments(table: pd.DataFrame, cache: ComputationCache) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return the descriptions in `table` and their kernels, which consecutive folds often share."""

    def compute_kernels() -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        descriptions = select_descriptions(table)
        return descriptions, compute_environment_kernels(descriptions, len(descriptions))

    key = repr([table.index.tolist(), table.columns.tolist(), table.to_numpy().tolist()])
    return cache.get_or_compute("environment kernels", key, compute_kernels)


def _estimate_scales(table: np.ndarray, is_variable: np.ndarray) -> np.ndarray:
    """Return each environment's SD, shrunk towards the median one."""
    counts, variances = np.isfinite(table).sum(axis=0), np.nanvar(table, axis=0)
    median = np.median(variances[is_variable]) if is_variable.any() else 1e-12
    sds = np.sqrt((counts * variances + SCALE_PRIOR_COUNT * median) / (counts - 1 + SCALE_PRIOR_COUNT))
    return sds * np.clip(np.sqrt(np.sqrt(median) / sds), *SCALE_ADJUSTMENT_BOUNDS)


def _standardise_error_variances(
    data: TrainingData, records: Records, values: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return each record's error variance. It is known for all records of a response, or NaN for all."""
    observations, indices = data.observations, records.response_indices
    if observations.error_variances is None:
        return np.full(len(records), np.nan)
    cells = observations.observed_line_indices[records.line_indices], observations.observed_response_indices[indices]
    variances = observations.error_variances[cells] / scales[indices] ** 2
    is_known = np.isfinite(variances)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = records.average_by_response(np.where(is_known, variances, 0)) / records.average_by_response(is_known)
        means[means == 0] = np.nan
        limits = MAX_ERROR_FRACTION * np.maximum(records.average_by_response(values**2), 0.5)
        return np.where(is_known, variances, means[indices]) * np.minimum(limits / means, 1)[indices]
