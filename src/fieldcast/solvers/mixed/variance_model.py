"""The variance components of the model in `equations`, and their priors. Each response has a variance near 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldcast.solvers.mixed.equations import Covariances, Design

# Gamma priors, as (mode, weight): the log density is weight × (log θ − θ / mode), which keeps an estimate off 0
# (Chung et al. 2013, Psychometrika 78, 685–709). A weight of 1 is the information of two observations.
# The modes are typical of yield trials. The weights were chosen by validation on simulated and public trials.
GENETIC_PRIOR = 0.3, 0.1
LINE_PRIOR = 0.07, 0.1
RESIDUAL_PRIOR = 0.7, 1.0
# Of a line × environment effect that replicates separate from the error.
CELL_PRIOR = 0.1, 0.1
# With this weight, the difference between two cohorts is nearly a fixed effect, while many cohorts are shrunk.
COHORT_PRIOR = 0.25, 0.5
# The weight of the Dirichlet prior on how the genetic variance divides among the kernels between responses.
PARTITION_WEIGHT = 5.0
# Keeps the equations well conditioned in single precision.
MIN_VARIANCE = 1e-4
MIN_RESIDUAL_VARIANCE = 2e-3
# Keeps a standard error finite where the data have no information.
_MIN_INFORMATION = 1e-6

# The indices of the components that follow those of the kernels between responses.
COHORT, LINE, CELL, RESIDUAL = -4, -3, -2, -1


@dataclass(frozen=True)
class GeneticLikelihood:
    """A normal approximation to the likelihood of the total genetic variance.

    Attributes:
        maximum: Its location, which may be negative.
        standard_error: Its SD.
        log_ratio_slope: The derivative of log(genetic variance / residual variance) in the genetic variance.
    """

    maximum: float
    standard_error: float
    log_ratio_slope: float


@dataclass(frozen=True, eq=False)
class VarianceModel:
    """Σ = Σ_m θ_m S_m, and one variance each for cohorts, lines, cells with replicates, and other records.

    Attributes:
        design: The records and the lines' features.
        response_kernels: The S_m, each responses × responses. The first is all ones, and the last is the identity.
        prior_fractions: The prior mode of each kernel's fraction of the genetic variance.
        error_variances: Of each record, where replicates identify it, and otherwise NaN.
        remainder_variances: Each line's kernel variance that its features do not reach.
    """

    design: Design
    response_kernels: np.ndarray
    prior_fractions: np.ndarray
    error_variances: np.ndarray
    remainder_variances: np.ndarray

    @cached_property
    def is_replicated(self) -> np.ndarray:
        """A mask of the records whose error variance is known."""
        return np.isfinite(self.error_variances)

    @cached_property
    def response_is_replicated(self) -> np.ndarray:
        """A mask of the responses of those records."""
        return self.design.records.average_by_response(self.is_replicated) > 0

    @cached_property
    def mean_error_variances(self) -> np.ndarray:
        """Of each response, and 0 where they are unknown."""
        return self.design.records.average_by_response(np.nan_to_num(self.error_variances))

    @cached_property
    def is_estimated(self) -> np.ndarray:
        """A mask of the components that the design can identify. The others stay at `MIN_VARIANCE`."""
        has_several, has_replicates = self.design.records.response_count > 1, self.is_replicated.any()
        others = [self.design.cohort_count > 1, has_several or has_replicates, has_several and has_replicates]
        return np.array([*[True] * len(self.response_kernels), *others, not self.is_replicated.all()])

    def initialize_components(self) -> np.ndarray:
        """Return the prior modes."""
        others = [prior[0] for prior in (COHORT_PRIOR, LINE_PRIOR, CELL_PRIOR, RESIDUAL_PRIOR)]
        return np.where(self.is_estimated, np.r_[GENETIC_PRIOR[0] * self.prior_fractions, others], MIN_VARIANCE)

    def compute_genetic_covariance(self, components: np.ndarray) -> np.ndarray:
        """Return Σ at `components`."""
        return np.tensordot(components[:COHORT], self.response_kernels, 1)

    def get_residual_variances(self, components: np.ndarray) -> np.ndarray:
        """Return each response's residual variance at `components`, beyond any known error variance."""
        return np.where(self.response_is_replicated, components[CELL], components[RESIDUAL])

    def create_covariances(
        self, components: np.ndarray, genetic: np.ndarray, residuals: np.ndarray, outlier_variances: np.ndarray
    ) -> Covariances:
        """Combine `components` with Σ, the `residuals` of each response and the `outlier_variances` of each record."""
        variances = residuals[self.design.records.response_indices] + np.nan_to_num(self.error_variances)
        return Covariances(
            genetic=genetic,
            specific=components[COHORT - 1],
            cohort=components[COHORT],
            lines=components[LINE] + components[0] * self.remainder_variances,
            residuals=np.maximum(variances, MIN_RESIDUAL_VARIANCE) + outlier_variances,
        )

    def differentiate_prior(self, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log prior's gradient and a positive definite curvature, in relative changes of `components`."""
        modes, weights = np.array([COHORT_PRIOR, LINE_PRIOR, CELL_PRIOR, RESIDUAL_PRIOR]).T
        (mode, weight), total = GENETIC_PRIOR, components[:COHORT].sum()
        fractions = components[:COHORT] / total
        genetic = PARTITION_WEIGHT * (self.prior_fractions - fractions) + weight * (1 - total / mode) * fractions
        curvature = np.diag(np.r_[PARTITION_WEIGHT * np.maximum(fractions, self.prior_fractions), weights])
        curvature[:COHORT, :COHORT] -= (PARTITION_WEIGHT - weight) * np.outer(fractions, fractions)
        return np.r_[genetic, weights * (1 - components[COHORT:] / modes)], curvature

    def approximate_genetic_likelihood(
        self, components: np.ndarray, gradient: np.ndarray, information: np.ndarray
    ) -> GeneticLikelihood:
        """Return the likelihood of a common factor of the genetic components, with the others profiled out.

        Args:
            components: The current estimates.
            gradient: Of the log likelihood, in relative changes of the estimated components.
            information: In the same changes.
        """
        is_genetic = np.ones(len(components), dtype=bool)
        is_genetic[[COHORT, RESIDUAL]] = False
        is_genetic, estimates = is_genetic[self.is_estimated], components[self.is_estimated]
        directions = np.column_stack([is_genetic, np.eye(len(estimates))[:, ~is_genetic]])
        covariance = np.linalg.inv(
            directions.T @ information @ directions + _MIN_INFORMATION * np.eye(directions.shape[1])
        )
        total = estimates[is_genetic].sum()
        maximum = total * (1 + covariance[0] @ directions.T @ gradient)
        residual_slope = covariance[0, -1] / covariance[0, 0] if self.is_estimated[RESIDUAL] else 0
        return GeneticLikelihood(maximum, total * np.sqrt(covariance[0, 0]), (1 - residual_slope) / total)
