"""Penalised least squares with λ chosen by cross-validation, by the conventions of `cv.glmnet`."""

import numpy as np

from fieldcast.solvers.penalised.conventions import (
    DEFAULT_MAX_ITERATIONS,
    DEFAULT_TOLERANCE,
    PATH_LENGTH,
    ConvergenceMonitor,
    PathFit,
    compute_max_lambda,
    find_gaussian_path_length,
    get_lambda_ratios,
)
from fieldcast.solvers.penalised.folds import FoldedMarkers
from fieldcast.solvers.penalised.ridge_path import RidgePath
from fieldcast.solvers.penalised.sparse_path import SparsePath

# Early stopping, an empirical rule that glmnet lacks. The path stops once λ is below a ratio of the best λ and the
# cross-validated error exceeds its minimum by a fraction. With many lines the error curve is smoother, so the
# error of a fixed number of lines is enough.
_EARLY_STOP_LAMBDA_RATIO = 0.7
_EARLY_STOP_ERROR_FRACTION = 0.04
_EARLY_STOP_LINE_COUNT = 8
# Guards against division by zero in a fold whose response is constant or uncorrelated with every marker.
_MIN_RELATIVE_SD = 1e-9
_MIN_LAMBDA = 1e-12
# glmnet solves ridge's first step at a λ that is infinite in effect. The margin covers float64 rounding.
_NULL_MODEL_LAMBDA = 1e30
_MAX_LAMBDA_MARGIN = 1e-9


def cross_validate(
    markers: FoldedMarkers,
    y: np.ndarray,
    l1_ratio: float,
    penalty_factors: np.ndarray | None = None,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> PathFit:
    """Return the elastic-net fit at the λ with the least cross-validated error.

    Over standardised markers, it minimises RSS / 2n + λ Σ v_j (α |β_j| + (1 − α) β_j² / (2 sd(y))).
    Source: Friedman, Hastie and Tibshirani (2010), Journal of Statistical Software 33(1), section 2.

    Args:
        markers: The training markers and their inner folds.
        y: The response of each line.
        l1_ratio: α, from 0 (ridge) to 1 (lasso).
        penalty_factors: v_j, rescaled to a mean of 1 as in glmnet. A marker with an infinite factor is excluded.
        tolerance: The convergence threshold along the path, as glmnet's `thresh`. The returned fit is refined further.
        max_iterations: The limit on the descent sweeps at one λ. It also sets the limit on the Lanczos steps.
    """
    monitor = ConvergenceMonitor(tolerance, max_iterations)
    marker_count = markers.total_marker_count
    effects = np.zeros(marker_count)
    factors = np.ones(marker_count) if penalty_factors is None else penalty_factors
    included_mask = np.isfinite(factors)
    if not included_mask.all():
        markers = markers.select_markers(included_mask)
    if np.ptp(y) == 0 or not markers.scales[0].any():
        return PathFit(float(y.mean()), effects)
    factors = factors[included_mask] * marker_count / (factors[included_mask].sum() + np.sum(~included_mask))

    sizes = markers.training_sizes
    means = markers.training_masks @ y[:, None] / sizes
    deviations = (y - means) * markers.training_masks
    sds = np.maximum(np.sqrt(np.sum(deviations**2, axis=1, keepdims=True) / sizes), _MIN_RELATIVE_SD * y.std())
    responses = (deviations / sds).astype(np.float32)
    correlations = markers.correlate_residuals(responses)
    max_lambdas = np.maximum(compute_max_lambda(correlations, factors, l1_ratio), _MIN_LAMBDA)[:, None]
    lambdas = max_lambdas[0] * sds[0] * get_lambda_ratios(len(y), marker_count)
    # glmnet computes a separate path for each fold, and clips λ to that path's range.
    min_lambdas = max_lambdas * [[get_lambda_ratios(size, marker_count)[-1]] for size in sizes[:, 0]]
    fold_lambdas = np.maximum(lambdas / sds, min_lambdas)
    path: SparsePath | RidgePath
    if l1_ratio:
        fold_lambdas = np.hstack([max_lambdas, np.minimum(fold_lambdas, max_lambdas)[:, 1:]])
        path = SparsePath(markers, responses, fold_lambdas, factors, l1_ratio, monitor)
    else:
        is_null_model = fold_lambdas >= max_lambdas * (1 - _MAX_LAMBDA_MARGIN)
        path = RidgePath(
            markers, responses, np.where(is_null_model, _NULL_MODEL_LAMBDA, fold_lambdas), factors, monitor
        )

    holdout_fits = markers.training_masks.argmin(axis=0)
    targets = ((y - means[holdout_fits, 0]) / sds[0]).astype(np.float32)
    step = _find_best_step(path, responses[0], holdout_fits, targets, sds[holdout_fits, 0] / sds[0], lambdas)
    intercept, effects[included_mask] = markers.unstandardise_coefficients(
        y.mean(), path.compute_effects(step) * sds[0]
    )
    return PathFit(intercept, effects, lambdas[step], step, monitor.converged, monitor.iteration_count)


def _find_best_step(
    path: SparsePath | RidgePath,
    response: np.ndarray,
    holdout_fits: np.ndarray,
    targets: np.ndarray,
    scales: np.ndarray,
    lambdas: np.ndarray,
) -> int:
    """Solve `path` until it ends or stops early, and return the step with the least cross-validated error."""
    line_count = len(response)
    line_indices = np.arange(line_count)
    errors, deviance_ratios, step_count = np.empty(PATH_LENGTH), np.empty(PATH_LENGTH), 0
    while True:
        path.solve_next_steps()
        new_steps, step_count = slice(step_count, path.solved_count), path.solved_count
        cv_residuals = targets - scales * path.fitted[new_steps, holdout_fits, line_indices]
        residuals = (response - path.fitted[new_steps, 0]).astype(float)
        errors[new_steps] = np.vecdot(cv_residuals, cv_residuals)
        deviance_ratios[new_steps] = 1 - np.vecdot(residuals, residuals) / line_count
        path_length = find_gaussian_path_length(deviance_ratios[:step_count])
        best_step = int(errors[: path_length or step_count].argmin())
        max_error = errors[best_step] * (1 + min(_EARLY_STOP_ERROR_FRACTION, _EARLY_STOP_LINE_COUNT / line_count))
        min_lambda = _EARLY_STOP_LAMBDA_RATIO * lambdas[best_step]
        stops_early = lambdas[step_count - 1] < min_lambda and errors[step_count - 1] > max_error
        if path_length or stops_early or step_count == PATH_LENGTH:
            return best_step
