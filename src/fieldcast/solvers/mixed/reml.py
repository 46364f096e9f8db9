"""Restricted maximum likelihood (REML) with priors, for the model in `variance_model`.

The gradient in a variance θ is (yᵀP V_θ P y − tr(P V_θ)) / 2. The trace is the expectation of the first term, and is
estimated from simulated values that use the same random numbers in every iteration (Matilainen et al. 2013, PLoS ONE
8, e80821). The estimating equations stay unbiased where the solver approximates P.

1. The variance components are fitted by average-information steps (Gilmour et al. 1995, Biometrics 51, 1440–1450).
2. If the residuals have heavy tails, outlying records get more variance, by Huber's weights (Huber 1964, Annals of
   Mathematical Statistics 35, 73–101).
3. Σ and each response's residual variance are freed, with the first fit as their prior.
"""

from dataclasses import dataclass

import numpy as np

from fieldcast.solvers.mixed import unstructured
from fieldcast.solvers.mixed.equations import MixedModelEquations, ModelEffects, Solution
from fieldcast.solvers.mixed.variance_model import MIN_VARIANCE, GeneticLikelihood, VarianceModel

DEFAULT_MAX_ITERATIONS = 30
DEFAULT_TOLERANCE = 0.004
# Huber's threshold, in SDs. It keeps 99% of the efficiency on normal data.
OUTLIER_THRESHOLD = 2.0
# The weights apply in full where the residuals' excess kurtosis, less one standard error, reaches this, and not at all
# to normal residuals. A convention: it is that of Student's t with 16 degrees of freedom.
HEAVY_TAIL_KURTOSIS = 0.5
# Time limit on simulations × cells. With s simulations, the estimates have 1 + 1/s times their sampling variance.
_MAX_SIMULATED_CELLS, _MIN_SIMULATION_COUNT, _MAX_SIMULATION_COUNT = 40_000, 2, 24
# Of conjugate gradients. Empirical: tighter ones change no accuracy figure in its third decimal.
_GRADIENT_TOLERANCE, _INFORMATION_TOLERANCE, _FINAL_TOLERANCE = 3e-3, 5e-2, 3e-4
# Of a standardised variance in a trial of a few hundred lines. The tolerance grows in proportion to larger ones.
_TYPICAL_STANDARD_ERROR = 0.05
# The trust region: the factors by which one step may change a variance.
_STEP_BOUNDS = 0.1, 4.0
# The information is computed again once a variance has changed by this much. Empirical: it saves a third of the solves.
_MAX_INFORMATION_DRIFT = 0.04
# A step that undoes more than this fraction of the previous one halves the step size.
_MAX_REVERSAL = 0.5


@dataclass(frozen=True, eq=False)
class OutlierVariances:
    """The effect of Huber's weights.

    Attributes:
        genetic_variances: The genetic part of the variance that they add to each record with a known error variance.
            It divides as that of a leave-one-out residual does, so a line that its replicates show to be extreme keeps
            its value without affecting its relatives.
        discounted_variances: What they remove from each response's residual variance.
    """

    genetic_variances: np.ndarray
    discounted_variances: np.ndarray


@dataclass(frozen=True, eq=False)
class RemlResult:
    """A fitted model.

    Attributes:
        equations: At the estimated covariances.
        effects: Their solution for the data, as one sample.
        components: The variance components of the first stage.
        genetic_likelihood: At those components.
        residual_variances: Of each response, beyond any known error variance.
        outliers: The effect of Huber's weights.
        feature_errors: samples × responses × features, simulated errors of the feature effects.
        converged: False if any loop reached its iteration limit.
        iteration_count: Of the longest stage.
    """

    equations: MixedModelEquations
    effects: ModelEffects
    components: np.ndarray
    genetic_likelihood: GeneticLikelihood
    residual_variances: np.ndarray
    outliers: OutlierVariances
    feature_errors: np.ndarray
    converged: bool
    iteration_count: int


def fit_reml(
    model: VarianceModel,
    values: np.ndarray,
    seed: int,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> RemlResult:
    """Fit `model`.

    Args:
        model: The design and the variance components.
        values: One for each record, with a mean near 0 and a variance near 1 in each response.
        seed: Of the simulations.
        tolerance: The root mean square change in the variances at convergence.
        max_iterations: The limit in each stage.
    """
    optimizer = _RemlOptimizer(model, values, seed, tolerance, max_iterations)
    optimizer.fit_components()
    outliers = optimizer.apply_huber_weights()
    if unstructured.is_identifiable(model.design.records):
        optimizer.fit_unstructured()
    elif outliers.discounted_variances.any():
        optimizer.fit_components()
    return optimizer.create_result(outliers)


class _RemlOptimizer:
    """The state of a fit. In each solution, the first sample is the data and the others are simulated."""

    def __init__(self, model: VarianceModel, values: np.ndarray, seed: int, tolerance: float, max_iterations: int):
        self._model, self._design, self._records = model, model.design, model.design.records
        self._values, self._tolerance, self._max_iterations = (
            values.astype(np.float32)[:, None],
            tolerance,
            max_iterations,
        )
        cell_count = self._records.line_count * self._records.response_count
        count = int(np.clip(_MAX_SIMULATED_CELLS // cell_count, _MIN_SIMULATION_COUNT, _MAX_SIMULATION_COUNT))
        self._noise = self._design.draw_noise(count, np.random.default_rng(seed))
        self._sample_weights = np.r_[1, np.full(count, -1 / count)].astype(np.float32)
        self._outlier_variances = np.zeros(len(values))
        self._genetic: np.ndarray
        self._residuals: np.ndarray
        self._set_components(model.initialize_components())
        self._solution: Solution | None = None
        self._equations: MixedModelEquations
        self._simulated: ModelEffects
        self._converged, self._iteration_count = True, 0

    def fit_components(self) -> None:
        model, is_estimated = self._model, self._model.is_estimated
        selection = np.ix_(is_estimated, is_estimated)
        step_size, previous_change, reference = 1.0, np.zeros(is_estimated.sum()), self._components
        for iteration in range(self._max_iterations):
            duals, projections = self._solve()
            components = self._components
            gradient, curvature = model.differentiate_prior(components)
            likelihood_gradient = (components * self._compute_gradient(duals, projections))[is_estimated]
            ratios = components[is_estimated] / reference[is_estimated]
            if not iteration or np.abs(components - reference).max() > _MAX_INFORMATION_DRIFT:
                reference, ratios = components, np.ones(len(ratios))
                reference_information = self._compute_average_information(duals[:, :1], projections[:1])
            information = reference_information * np.outer(ratios, ratios)
            self._genetic_likelihood = model.approximate_genetic_likelihood(
                components, likelihood_gradient, information
            )
            gradient, curvature = gradient[is_estimated] + likelihood_gradient, curvature[selection] + information
            # The added curvature lets a variance near 0 approach its mode without overshooting.
            factors = np.ones(len(components))
            factors[is_estimated] += step_size * np.linalg.solve(
                curvature + np.diag(np.maximum(-gradient, 0)), gradient
            )
            factors = 1 + (factors - 1) / max(1, (factors.max() - 1) / (_STEP_BOUNDS[1] - 1))
            self._set_components(np.maximum(components * factors.clip(*_STEP_BOUNDS), MIN_VARIANCE))
            change = (self._components - components)[is_estimated]
            # A change that is small beside the standard error does not matter, however large the variance.
            standard_errors = components[is_estimated] * np.sqrt(np.linalg.inv(curvature).diagonal())
            change /= np.maximum(standard_errors / _TYPICAL_STANDARD_ERROR, 1)
            if self._record_iteration(iteration, np.sqrt(np.mean(change**2))):
                break
            # Average information can underestimate the curvature, and the steps then oscillate.
            if change @ previous_change < -_MAX_REVERSAL * previous_change @ previous_change:
                step_size /= 2
            previous_change = change

    def apply_huber_weights(self) -> OutlierVariances:
        """Add variance to records far from what all others predict."""
        assert self._solution is not None
        records, duals = self._records, self._solution.duals
        indices, errors = records.response_indices, np.nan_to_num(self._model.error_variances)
        # The variance of a leave-one-out residual is 1 / P_ii, and the simulated duals have the variance P_ii.
        typical = 1 / np.maximum(records.average_by_response(np.mean(duals[:, 1:] ** 2, axis=1)), 1e-2)
        variances = np.maximum(typical - self._model.mean_error_variances, MIN_VARIANCE)[indices] + errors
        squares = duals[:, 0] ** 2 * variances
        squares /= np.maximum(records.average_by_response(squares), 1e-12)[indices]
        excess = np.maximum(np.sqrt(squares) / OUTLIER_THRESHOLD - 1, 0)
        excess_kurtosis = np.mean(squares**2) - 3 - np.sqrt(24 / len(squares))
        excess *= np.clip(excess_kurtosis / HEAVY_TAIL_KURTOSIS, 0, 1)
        self._outlier_variances = excess * variances
        discounted = records.average_by_response(squares * excess / (1 + excess)) * self._residuals
        return OutlierVariances(excess * (variances - errors), discounted)

    def fit_unstructured(self) -> None:
        records, errors = self._records, self._model.mean_error_variances
        scoring = unstructured.UnstructuredScoring(self._design, self._genetic, self._residuals, errors)
        for iteration in range(self._max_iterations):
            duals, projections = self._solve()
            weighted = projections * self._sample_weights[:, None, None]
            genetic_gradient = np.sum(weighted @ projections.mT, axis=0, dtype=float)
            self._genetic, self._residuals, change = scoring.update(
                self._genetic,
                self._residuals,
                genetic_gradient,
                records.average_by_response(duals**2),
                self._equations.precision.mean_precision,
            )
            if self._record_iteration(iteration, change):
                break

    def create_result(self, outliers: OutlierVariances) -> RemlResult:
        last = self._solution
        assert last is not None
        errors = self._simulated.features - self._equations.estimate_effects(last).features[1:]
        equations = self._create_equations()
        start = Solution(last.duals[:, :1], last.scores[:1], last.specific_effects[:1], last.loadings, True)
        solution = equations.solve(self._values, _FINAL_TOLERANCE, start)
        return RemlResult(
            equations=equations,
            effects=equations.estimate_effects(solution),
            components=self._components,
            genetic_likelihood=self._genetic_likelihood,
            residual_variances=self._residuals,
            outliers=outliers,
            feature_errors=errors,
            converged=self._converged and solution.converged,
            iteration_count=self._iteration_count,
        )

    def _set_components(self, components: np.ndarray) -> None:
        self._components = components
        self._genetic = self._model.compute_genetic_covariance(components)
        self._residuals = self._model.get_residual_variances(components)

    def _record_iteration(self, iteration: int, change: float) -> bool:
        """Return whether `change` is within the tolerance."""
        is_converged = bool(change < self._tolerance)
        self._iteration_count = max(self._iteration_count, iteration + 1)
        self._converged &= is_converged or iteration + 1 < self._max_iterations
        return is_converged

    def _create_equations(self) -> MixedModelEquations:
        covariances = self._model.create_covariances(
            self._components, self._genetic, self._residuals, self._outlier_variances
        )
        return MixedModelEquations(self._design, covariances)

    def _solve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Py for the data and the simulations, and its projections on the features in each response."""
        self._equations = self._create_equations()
        self._simulated = self._equations.covariances.scale_noise(self._noise)
        values = np.hstack([self._values, self._design.sum_effects(self._simulated)])
        self._solution = self._equations.solve(values, _GRADIENT_TOLERANCE, self._solution)
        self._converged &= self._solution.converged
        return self._solution.duals, self._records.project_values(self._design.features, self._solution.duals)

    def _compute_gradient(self, duals: np.ndarray, projections: np.ndarray) -> np.ndarray:
        model, weights = self._model, self._sample_weights
        scatter = np.sum((projections * weights[:, None, None]) @ projections.mT, axis=0, dtype=float)
        squares = duals**2 @ weights
        others = [
            np.sum((self._design.cohort_incidence @ duals) ** 2 @ weights),
            np.sum((self._records.line_incidence @ duals) ** 2 @ weights),
            squares[model.is_replicated].sum(),
            squares[~model.is_replicated].sum(),
        ]
        return np.r_[np.tensordot(model.response_kernels, scatter, 2), others] / 2

    def _compute_average_information(self, duals: np.ndarray, projections: np.ndarray) -> np.ndarray:
        """Return wᵀPw / 2 for the working variates w = θ V_θ P y of the estimated components."""
        model, design, records = self._model, self._design, self._records
        is_replicated = model.is_replicated[:, None]
        variates = [
            records.expand_effects(design.features, model.response_kernels.astype(np.float32) @ projections),
            (design.cohort_incidence @ duals)[design.cohort_indices[records.line_indices]],
            (records.line_incidence @ duals)[records.line_indices],
            duals * is_replicated,
            duals * ~is_replicated,
        ]
        working = np.ascontiguousarray((np.hstack(variates) * self._components)[:, model.is_estimated], np.float32)
        solution = self._equations.solve(working, _INFORMATION_TOLERANCE)
        self._converged &= solution.converged
        information = working.T.astype(float) @ solution.duals
        values, vectors = np.linalg.eigh((information + information.T) / 4)
        return (vectors * np.abs(values)) @ vectors.T
