"""The conversion of `Auto`'s REML fit to genetic effects in the trait's units, with simulations of their errors."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldcast.models.fitted_kernel import Effects
from fieldcast.solvers.mixed.equations import Design, ModelEffects
from fieldcast.solvers.mixed.reml import RemlResult
from fieldcast.solvers.mixed.variance_model import LINE, VarianceModel
from fieldcast.solvers.mixed.variance_posterior import VariancePosterior, compute_variance_posterior

# Of conjugate gradients: well below the Monte Carlo error of the simulations.
_TOLERANCE = 0.02
# Memory limit on the values of one batch of simulations.
_MAX_BATCH_VALUES = 2**22
# The ridge that regresses cohorts on the features, for a kernel of variance 1. A convention: a heritability of 0.9.
_COHORT_RIDGE = 0.1


@dataclass(frozen=True, eq=False)
class Simulations:
    """Simulated `estimates` and `errors` of the effects, and `mean_errors` (draws × responses).

    `cohort_variance` is the mean square error of the lines' standardised cohort effects, and `converged` is false if a
    solve reached its iteration limit.
    """

    estimates: Effects
    errors: Effects
    mean_errors: np.ndarray
    cohort_variance: float
    converged: bool


@dataclass(frozen=True, eq=False)
class AutoPosterior:
    """The `result` of fitting `model` to values that were divided by their response's `scales`."""

    model: VarianceModel
    result: RemlResult
    scales: np.ndarray

    @cached_property
    def line_sd(self) -> float:
        """The standardised SD of the line effect."""
        return float(np.sqrt(self.result.components[LINE]))

    @cached_property
    def cell_records(self) -> np.ndarray:
        """The indices of the records whose residual has a genetic part."""
        return np.flatnonzero(self.model.is_replicated)

    @cached_property
    def cell_variances(self) -> np.ndarray:
        """The standardised variance of that part in each response."""
        return self.result.residual_variances * self.model.response_is_replicated

    @cached_property
    def error_variances(self) -> np.ndarray:
        """The standardised error variance of a typical value of each response."""
        result = self.result
        unreplicated = result.residual_variances + result.outliers.discounted_variances
        return np.where(self.model.response_is_replicated, self.model.mean_error_variances, unreplicated)

    @cached_property
    def variance_posterior(self) -> VariancePosterior:
        """The posterior of the total genetic variance."""
        return compute_variance_posterior(self.result.genetic_likelihood)

    def estimate_means(self, values: np.ndarray, effects: ModelEffects) -> np.ndarray:
        """Return samples × responses in the trait's units, for standardised `values` and their estimated `effects`."""
        design = self._design
        means = design.records.average_by_response(values - design.sum_effects(effects))
        return (means + effects.cohorts[design.cohort_indices].mean(axis=0)).T * self.scales

    def convert_effects(self, effects: ModelEffects, cells: np.ndarray | None = None) -> Effects:
        """Convert standardised `effects`. The `cells` default to the expected genetic part of the residuals.

        A cohort's effect goes to the features as far as they explain it, so that untested relatives share it.
        """
        design, features, lines = self._design, effects.features, effects.lines
        if design.cohort_count > 1:
            cohorts = effects.cohorts[design.cohort_indices]
            cohorts -= cohorts.mean(axis=0)
            coefficients = cohorts.T @ design.features / (design.eigenvalues + _COHORT_RIDGE).astype(np.float32)
            features, lines = features + coefficients[:, None], lines + cohorts - design.features @ coefficients.T
        if cells is None:
            cells = effects.residuals[self.cell_records] * self._genetic_fractions
        scales = self.scales.astype(np.float32)
        return Effects(
            np.ascontiguousarray(features.transpose(2, 0, 1)) * scales,
            lines / np.float32(self.line_sd),
            cells * scales[design.records.response_indices[self.cell_records], None],
        )

    def simulate(self, draw_count: int, seed: int) -> Simulations:
        """Draw `draw_count` sets of effects and values from the fitted model, and estimate the effects again."""
        design, rng = self._design, np.random.default_rng([seed, 1])
        values_per_draw = len(design.records) + design.records.response_count * design.features.shape[1]
        batch_size = max(_MAX_BATCH_VALUES // values_per_draw, 4)
        counts = [min(batch_size, draw_count - start) for start in range(0, max(draw_count, 1), batch_size)]
        batches = [self._simulate_batch(count, rng) for count in counts]
        return Simulations(
            _concatenate_draws([batch.estimates for batch in batches]),
            _concatenate_draws([batch.errors for batch in batches]),
            np.concatenate([batch.mean_errors for batch in batches]),
            sum(batch.cohort_variance * count for batch, count in zip(batches, counts, strict=True))
            / max(draw_count, 1),
            all(batch.converged for batch in batches),
        )

    def compute_variance_sensitivity(self) -> tuple[Effects, bool]:
        """Return the change in the effects for one posterior SD of the variances, and whether its solve converged.

        Their derivative in log(genetic variance / residual variance) is the fit of the residuals. Its square adds to
        the prediction error variance (Kackar and Harville 1984, Journal of the American Statistical Association 79,
        853–862).
        """
        equations, sd = self.result.equations, self.variance_posterior.log_ratio_sd
        errors = self.result.effects.residuals * np.float32(sd)
        errors[self.cell_records] *= 1 - self._genetic_fractions
        solution = equations.solve(errors, _TOLERANCE)
        return self.convert_effects(equations.estimate_effects(solution)), solution.converged

    @property
    def _design(self) -> Design:
        return self.model.design

    @cached_property
    def _genetic_fractions(self) -> np.ndarray:
        """Of the residual variance of each of `cell_records`."""
        records, covariances = self.cell_records, self.result.equations.covariances
        own = self.cell_variances[self._design.records.response_indices[records]]
        outlying = self.result.outliers.genetic_variances[records]
        return np.minimum((own + outlying) / covariances.residuals[records], 1).astype(np.float32)[:, None]

    def _simulate_batch(self, count: int, rng: np.random.Generator) -> Simulations:
        design, equations = self._design, self.result.equations
        truth = equations.covariances.scale_noise(design.draw_noise(count, rng))
        if not count:
            empty = self.convert_effects(truth)
            return Simulations(empty, empty, np.zeros((0, len(self.scales)), dtype=np.float32), 0.0, True)
        values = design.sum_effects(truth)
        solution = equations.solve(values, _TOLERANCE)
        estimates = equations.estimate_effects(solution)
        errors = truth - estimates
        true_means = truth.cohorts[design.cohort_indices].mean(axis=0)[:, None] * self.scales
        mean_errors = (true_means - self.estimate_means(values, estimates)).astype(np.float32)

        # The genetic part of a residual is drawn given that residual.
        fractions = self._genetic_fractions
        conditional_sds = np.sqrt(
            fractions * (1 - fractions) * equations.covariances.residuals[self.cell_records, None]
        )
        cells = fractions * errors.residuals[self.cell_records]
        cells += conditional_sds * rng.standard_normal(cells.shape, dtype=np.float32)
        undetected = rng.standard_normal((count, 1, design.features.shape[1]), dtype=np.float32)
        errors = replace(
            errors,
            features=errors.features + np.float32(np.sqrt(self.variance_posterior.undetected_variance)) * undetected,
        )
        # Differences between cohorts count as error only: their wide prior would inflate every reliability.
        return Simulations(
            self.convert_effects(replace(estimates, cohorts=np.zeros_like(estimates.cohorts))),
            self.convert_effects(errors, cells),
            mean_errors,
            float(errors.cohorts[design.cohort_indices].var(axis=0).mean()),
            solution.converged,
        )


def _concatenate_draws(batches: list[Effects]) -> Effects:
    parts = zip(*((batch.features, batch.lines, batch.cells) for batch in batches), strict=True)
    return Effects(*(np.concatenate(part, axis=1) for part in parts))
