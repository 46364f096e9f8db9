"""The sparse-testing paper's Bayesian GBLUP."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammainccinv

from fieldcast.covariance.basis import KernelBasis, build_basis, estimate_basis_bytes, select_landmarks
from fieldcast.covariance.kernels import LinearKernel
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.models.base import FitContext, FitSummary, Model, Prediction, TrainingData
from fieldcast.models.fitted_kernel import Effects, FittedKernelModel
from fieldcast.solvers.mixed.gblup import (
    COMPONENTS,
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    GblupPosterior,
    compute_prior_scales,
)
from fieldcast.solvers.mixed.patterns import group_by_pattern
from fieldcast.solvers.mixed.rotation import Rotator

# Time limit: above this many lines, the kinship is truncated. docs/benchmarks.md gives the cost in accuracy.
MAX_EXACT_LINES = 1500
DEFAULT_MAX_RANK = 750
_INTERVAL_QUANTILES = np.array([0.05, 0.95])
_HERITABILITY_DRAW_COUNT = 4000


@dataclass(frozen=True)
class BayesianGblup(Model):
    """y = μ + E + g + gE + ε, with g ~ N(0, σg² G), gE ~ N(0, σgE² G) in each environment, and BGLR's default priors.

    Source: Montesinos-López et al. (2025), Genes 16, 827.

    Attributes:
        is_enriched: Whether the studies add the other environments to its training set.
        max_rank: The number of the kinship's eigenvalues that are kept above `MAX_EXACT_LINES` lines.
        tolerance: The largest step in a log variance at convergence.
        max_iterations: The limit on average-information steps.
    """

    needs_relationship = True

    is_enriched: bool = False
    max_rank: int = DEFAULT_MAX_RANK
    tolerance: float = DEFAULT_TOLERANCE
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    @property
    def is_multi_environment(self) -> bool:
        return self.is_enriched

    def fit(self, data: TrainingData, context: FitContext) -> FittedKernelModel:
        basis, posterior = self._solve(data, context)
        rng = np.random.default_rng(context.seed)
        true_effects, estimates, mean_errors = posterior.simulate(context.draw_count, rng)
        _, genetic, interaction, residual = posterior.variances
        count, has_data = len(posterior.means), data.observations.response_has_data
        components = _tabulate_components(posterior, data.training_lines, context.seed)

        def create_effects(features: np.ndarray) -> Effects:
            empty = np.zeros((0, features.shape[1]), dtype=np.float32)
            return Effects(features.astype(np.float32), empty, empty)

        return FittedKernelModel(
            responses=data.observations.responses[has_data],
            response_has_data=has_data[has_data],
            means=posterior.means,
            summary=_summarise_posterior(posterior, {"variance_components": components}),
            basis=basis,
            training_line_ids=pd.Index([], dtype="str"),
            posterior_mean=create_effects(posterior.effects[:, None]),
            simulated_estimates=create_effects(estimates),
            simulated_errors=create_effects(true_effects - estimates),
            variance_sensitivity=create_effects(estimates[:, :0]),
            mean_errors=mean_errors.astype(np.float32),
            genetic_covariance=genetic + interaction * np.eye(count),
            new_environment_covariance=np.zeros((count, count)),
            line_sds=np.zeros(count),
            line_variance_ratios=np.zeros(0),
            cell_indices=np.zeros((2, 0), dtype=int),
            cell_variances=np.zeros(count),
            error_variances=np.full(count, residual),
        ).extend_environments(data.environments)

    def fit_predict(
        self, data: TrainingData, context: FitContext, test_lines: PopulationSubset
    ) -> tuple[Prediction, FitSummary]:
        """For responses with data, the SD is the exact posterior SD, which is faster than simulation."""
        mask, has_data = context.prediction_mask, data.observations.response_has_data
        if mask is None or not has_data[mask.any(axis=0)].all():
            return super().fit_predict(data, context, test_lines)
        basis, posterior = self._solve(data, context)
        features, prior_variances = basis.compute_features(test_lines, context.cache)
        _, genetic, interaction, residual = posterior.variances
        remainder = np.maximum(prior_variances - np.vecdot(features, features), 0) * (genetic + interaction)
        variance = posterior.compute_variance(features, mask[test_lines.indices][:, has_data]) + remainder[:, None]
        extension = data.extension_matrix
        predicted, variance = (features @ posterior.effects + posterior.means) @ extension, variance @ extension
        return Prediction(predicted, np.sqrt(variance), np.sqrt(variance + residual)), _summarise_posterior(
            posterior, {}
        )

    def estimate_bytes(self, population: Population, observed_mask: np.ndarray, draw_count: int) -> float:
        line_count, environment_count = int(observed_mask.any(axis=1).sum()), observed_mask.shape[1]
        rank = self._get_rank_limit(line_count)
        rotated_count = float(sum(min(len(rows), rank) for rows, _ in group_by_pattern(observed_mask)))
        solver_bytes = (
            rotated_count * (24 * rank + 400 * environment_count) + 32.0 * rank * draw_count * environment_count
        )
        return estimate_basis_bytes(population, line_count, rank) + solver_bytes

    def _get_rank_limit(self, line_count: int) -> int:
        return line_count if line_count <= MAX_EXACT_LINES else self.max_rank

    def _solve(self, data: TrainingData, context: FitContext) -> tuple[KernelBasis, GblupPosterior]:
        pool, observations = data.population.select(context.get_pool_indices(data)), data.observations
        kinship, rank_limit = data.population.kinship, self._get_rank_limit(len(pool))

        def decompose_kinship() -> tuple[KernelBasis, Rotator]:
            landmarks = select_landmarks(pool, pool.indices)
            basis, spectrum = build_basis(
                LinearKernel(), pool, landmarks, context.cache, max_rank=rank_limit, is_centred=False
            )
            return basis, Rotator(spectrum)

        key = pool.indices.tobytes(), rank_limit
        basis, rotator = context.cache.get_or_compute("linear basis", key, decompose_kinship)
        # BGLR scales its priors with kernels over all records, including those to predict.
        record_mask = observations.observed_mask
        if context.prediction_mask is not None:
            record_mask = record_mask | context.prediction_mask
        rank = max(len(rotator.spectrum.values), 1)
        if rank == rank_limit < len(pool):
            rank = kinship.max_rank
        trace = max(float(kinship.diagonal @ record_mask.sum(axis=1)), 1e-6)
        mean_eigenvalues = [
            record_mask.sum() / record_mask.any(axis=0).sum(),
            trace / min(rank, int(record_mask.any(axis=1).sum())),
            trace / np.minimum(rank, record_mask.sum(axis=0)).sum(),
        ]
        table = observations.values[np.ix_(pool.indices, observations.response_has_data)]
        values = table[np.isfinite(table)]
        variance = float(np.sum((values - values.mean()) ** 2) / max(len(values) - 1, 1)) or 1e-12
        scales = compute_prior_scales(variance, np.array(mean_eigenvalues))
        return basis, GblupPosterior(rotator, table, scales, self.tolerance, self.max_iterations)


def _summarise_posterior(posterior: GblupPosterior, tables: dict[str, pd.DataFrame]) -> FitSummary:
    variances = {f"{name}_variance": float(value) for name, value in zip(COMPONENTS, posterior.variances, strict=True)}
    return FitSummary(posterior.converged, variances | {"iterations": posterior.iteration_count}, tables)


def _tabulate_components(posterior: GblupPosterior, training_lines: PopulationSubset, seed: int) -> pd.DataFrame:
    """Means and 90% intervals, with each variance as the inverse gamma that has the posterior's mode and curvature."""
    shape = 1 / posterior.log_covariance.diagonal()
    scale = shape * posterior.variances
    bounds = scale[:, None] / gammainccinv(shape[:, None], _INTERVAL_QUANTILES)
    estimates = np.column_stack([scale / np.maximum(shape - 1, 0.5), bounds])

    log_variances = np.random.default_rng(seed).multivariate_normal(
        np.log(posterior.variances), posterior.log_covariance, _HERITABILITY_DRAW_COUNT, method="eigh"
    )
    mean_diagonal = training_lines.get_diagonal().mean()
    genetic, interaction, residual = (np.exp(log_variances[:, 1:]) * [mean_diagonal, mean_diagonal, 1]).T
    heritabilities = {
        "heritability in one environment": (genetic + interaction) / (genetic + interaction + residual),
        "heritability of line means": genetic / (genetic + (interaction + residual) / len(posterior.means)),
    }
    ratios = [[draws.mean(), *np.quantile(draws, _INTERVAL_QUANTILES)] for draws in heritabilities.values()]
    names = pd.Index([*COMPONENTS, *heritabilities], name="component")
    return pd.DataFrame(np.vstack([estimates, ratios]), names, ["estimate", "lower", "upper"]).reset_index()
