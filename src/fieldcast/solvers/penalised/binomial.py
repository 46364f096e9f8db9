"""Penalised logistic regression at the middle of glmnet's λ path."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fieldcast.solvers.penalised.conventions import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    MAX_DEVIANCE_RATIO,
    MIN_DEVIANCE_GAIN,
    MIN_PATH_LENGTH,
    PATH_LENGTH,
    ConvergenceMonitor,
    PathFit,
    compute_max_lambda,
    get_lambda_ratios,
)
from fieldcast.solvers.penalised.descent import run_coordinate_descent
from fieldcast.solvers.penalised.folds import FoldedMarkers

# The search for the path's end skips steps while the deviance gain per step is well above glmnet's minimum.
# These three are empirical, and affect only speed.
_SEARCH_STRIDE = 7
_MIN_STRIDED_GAIN = 2 * MIN_DEVIANCE_GAIN
_MIN_CANDIDATE_COUNT = 60
# Descent thresholds relative to the null deviance, at the default tolerance. Near the path's end, the deviance must
# be accurate to well below MIN_DEVIANCE_GAIN.
_STRIDED_TOLERANCE = 1e-6
_SINGLE_STEP_TOLERANCE = 1e-3 * _STRIDED_TOLERANCE
_FINAL_TOLERANCE = 1e-10
# A Newton step sums many coordinate updates, so its threshold is an empirical multiple of theirs. The lower bound is
# the float32 error of the step.
_NEWTON_TOLERANCE_FACTOR = 300
_MIN_NEWTON_TOLERANCE = 1e-10
# Four times glmnet's mxitnr, since the warm starts here are several steps apart.
_MAX_NEWTON_STEPS = 100
# glmnet's pmin, as a lower bound on p (1 − p).
_MIN_WEIGHT = 1e-9
# A Newton step that changes no logit by this much changes no weight by a factor of 2, so it decreases the objective.
_MAX_UNCHECKED_LOGIT_CHANGE = 0.5
# Ends the line search after ten halvings.
_MIN_STEP_LENGTH = 1e-3
# A relative difference below this is float32 rounding error.
_FLOAT32_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class _Solution:
    intercept: float
    effects: np.ndarray
    deviance_ratio: float


def fit_mid_path(
    centred: np.ndarray,
    labels: np.ndarray,
    l1_ratio: float,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> PathFit:
    """Return the logistic fit at step floor(length / 2) of the path, counting from 1.

    Over standardised markers, it minimises −loglik / n + λ Σ (α |β_j| + (1 − α) β_j² / 2) by proximal Newton steps,
    each solved by coordinate descent on a weighted Gram matrix.
    Source: Friedman, Hastie and Tibshirani (2010), Journal of Statistical Software 33(1), section 3.

    Args:
        centred: lines × markers. Each marker's mean must be small relative to its range.
        labels: The class of each line, 0 or 1.
        l1_ratio: α, from 0 (ridge) to 1 (lasso).
        tolerance: The convergence thresholds are proportional to this.
        max_iterations: The limit on the descent sweeps of one Newton step. It also sets the limit on the Newton steps.
    """
    monitor = ConvergenceMonitor(tolerance, max_iterations)
    markers = FoldedMarkers.from_centred(centred)
    labels, (line_count, marker_count) = labels.astype(float), centred.shape
    max_lambda = compute_max_lambda(markers.correlate_residuals(labels - labels.mean())[0], 1.0, l1_ratio)
    if max_lambda < _FLOAT32_TOLERANCE:
        return PathFit(float(logit(labels.mean())), np.zeros(marker_count))
    lambdas = max_lambda * get_lambda_ratios(line_count, marker_count)

    # Ridge is invariant to rotation, so it is solved on the principal components, at most one for each line.
    features, is_rotated = markers, l1_ratio == 0 and marker_count > line_count
    if is_rotated:
        standardised = markers.standardise_markers(np.arange(marker_count))
        eigenvalues, eigenvectors = np.linalg.eigh((standardised.T @ standardised).astype(float))
        nonzero_mask = eigenvalues > _FLOAT32_TOLERANCE * eigenvalues[-1]
        eigenvectors, singular_values = eigenvectors[:, nonzero_mask], np.sqrt(eigenvalues[nonzero_mask])
        features = FoldedMarkers.from_centred(eigenvectors * singular_values).remove_scaling()

    problem = _LogisticProblem(features, labels, l1_ratio, monitor)
    path_length, solutions = _find_path_length(problem, lambdas)
    step = path_length // 2 - 1
    warm_start = solutions[max(solved_step for solved_step in solutions if solved_step <= step)]
    solution = problem.solve(warm_start, lambdas[step], _FINAL_TOLERANCE)
    effects = standardised @ (eigenvectors @ (solution.effects / singular_values)) if is_rotated else solution.effects
    intercept, effects = markers.unstandardise_coefficients(solution.intercept, effects)
    return PathFit(intercept, effects, lambdas[step], step, monitor.converged, monitor.iteration_count)


def _find_path_length(problem: _LogisticProblem, lambdas: np.ndarray) -> tuple[int, dict[int, _Solution]]:
    """Return the path's length and the solutions by step. Consecutive steps are solved only near the end."""
    solutions, step, stride = {0: problem.null_solution}, 0, _SEARCH_STRIDE
    while step < PATH_LENGTH - 1:
        next_step = min(step + stride, PATH_LENGTH - 1)
        tolerance = _STRIDED_TOLERANCE if stride > 1 else _SINGLE_STEP_TOLERANCE
        solution = problem.solve(solutions[step], lambdas[next_step], tolerance)
        gain = (solution.deviance_ratio - solutions[step].deviance_ratio) / (next_step - step)
        is_saturated = solution.deviance_ratio > MAX_DEVIANCE_RATIO
        if stride > 1 and (is_saturated or gain < _MIN_STRIDED_GAIN):
            stride = 1
            continue
        solutions[next_step], step = solution, next_step
        if step + 1 >= MIN_PATH_LENGTH and (is_saturated or gain < MIN_DEVIANCE_GAIN):
            break
    return step + 1, solutions


class _LogisticProblem:
    def __init__(
        self, markers: FoldedMarkers, labels: np.ndarray, l1_ratio: float, monitor: ConvergenceMonitor
    ) -> None:
        self._markers, self._labels, self._l1_ratio, self._monitor = markers, labels, l1_ratio, monitor
        null_effects = np.zeros(markers.total_marker_count, dtype=np.float32)
        self.null_solution = _Solution(float(logit(labels.mean())), null_effects, 0.0)
        self._null_loss = self._compute_loss(np.full(len(labels), self.null_solution.intercept))

    def solve(self, warm_start: _Solution, lambda_: float, tolerance: float) -> _Solution:
        """Minimise the objective at `lambda_` from `warm_start`. `tolerance` is relative to the null deviance."""
        markers, monitor = self._markers, self._monitor
        line_count, l1_penalty = len(self._labels), lambda_ * self._l1_ratio
        intercept, effects = warm_start.intercept, warm_start.effects.copy()
        active_indices = np.flatnonzero(effects)
        logits = intercept + (effects[active_indices] @ markers.standardise_markers(active_indices)).astype(float)
        tolerance *= 2 * self._null_loss * monitor.tolerance_scale
        newton_tolerance = max(_NEWTON_TOLERANCE_FACTOR * tolerance, _MIN_NEWTON_TOLERANCE)
        step_count, converged = 0, False
        while not converged and step_count < monitor.get_iteration_limit(_MAX_NEWTON_STEPS):
            probabilities = expit(logits)
            residuals = ((self._labels - probabilities) / line_count).astype(np.float32)
            weights = (np.maximum(probabilities * (1 - probabilities), _MIN_WEIGHT) / line_count).astype(np.float32)
            gradient_magnitudes = line_count * np.abs(markers.correlate_residuals(residuals - residuals.mean())[0])
            indices = _select_working_set(effects, gradient_magnitudes, l1_penalty)
            # Centring on the weighted means eliminates the intercept from the descent.
            block = markers.standardise_markers(indices)
            weighted_means = block @ weights / weights.sum()
            block -= weighted_means[:, None]
            weighted_block = block * np.sqrt(weights)
            gram, new_effects = weighted_block @ weighted_block.T, effects[indices]
            l1, l2 = (np.full(len(indices), penalty, np.float32) for penalty in (l1_penalty, lambda_ - l1_penalty))
            monitor.record_loop(
                *run_coordinate_descent(gram, block @ residuals, new_effects, l1, l2, tolerance, monitor.max_iterations)
            )
            direction, mean_change = new_effects - effects[indices], float(residuals.sum() / weights.sum())
            logit_change = mean_change + direction @ block
            step_length = self._find_step_length(logits, logit_change, effects[indices], direction, lambda_)
            effects[indices] += step_length * direction
            intercept += step_length * (mean_change - float(direction @ weighted_means))
            logits += step_length * logit_change
            step_count, converged = step_count + 1, weights @ logit_change**2 < newton_tolerance
        monitor.record_loop(step_count, converged)
        return _Solution(intercept, effects, 1 - self._compute_loss(logits) / self._null_loss)

    def _find_step_length(
        self, logits: np.ndarray, logit_change: np.ndarray, effects: np.ndarray, direction: np.ndarray, lambda_: float
    ) -> float:
        """Halve the step along `direction` until it does not increase the objective."""

        def compute_objective(step_length: float) -> float:
            beta = (effects + step_length * direction).astype(float)
            penalty = self._l1_ratio * np.abs(beta).sum() + (1 - self._l1_ratio) * (beta @ beta) / 2
            return self._compute_loss(logits + step_length * logit_change) + lambda_ * penalty

        if np.abs(logit_change).max() < _MAX_UNCHECKED_LOGIT_CHANGE:
            return 1.0
        step_length, initial_objective = 1.0, compute_objective(0.0)
        while compute_objective(step_length) > initial_objective and step_length > _MIN_STEP_LENGTH:
            step_length /= 2
        return step_length

    def _compute_loss(self, logits: np.ndarray) -> float:
        return float(np.mean(np.logaddexp(0, logits) - self._labels * logits))


def _select_working_set(effects: np.ndarray, gradient_magnitudes: np.ndarray, l1_penalty: float) -> np.ndarray:
    """Return the sorted indices of the active markers and of the largest violators of the optimality condition."""
    inactive_magnitudes, threshold = np.where(effects == 0, gradient_magnitudes, 0), l1_penalty
    candidate_count = max(_MIN_CANDIDATE_COUNT, int(np.count_nonzero(effects)))
    if threshold and np.count_nonzero(inactive_magnitudes > threshold) > candidate_count:
        cutoff = np.partition(inactive_magnitudes, -candidate_count)[-candidate_count]
        threshold = float(cutoff) * (1 - _FLOAT32_TOLERANCE)
    return np.flatnonzero((effects != 0) | (inactive_magnitudes > threshold))
