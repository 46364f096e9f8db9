"""Coordinate descent on a Gram matrix: the inner loop of the Gaussian and binomial paths."""

import numba
import numpy as np

# Guards the division for a constant marker without an L2 penalty.
_MIN_CURVATURE = 1e-30
# Exceeds the float32 error of the gradient, which would otherwise activate the duplicate of an active marker.
_ACTIVATION_MARGIN = 1.0001
# An update below this fraction of the tolerance is skipped. Empirical: it saves a pass over the gradient.
_MIN_UPDATE_FRACTION = 0.02


# With full fastmath, the rounding of divisions would depend on the arrays' alignment, and so differ between runs.
@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def run_coordinate_descent(
    gram: np.ndarray,
    gradient: np.ndarray,
    effects: np.ndarray,
    l1: np.ndarray,
    l2: np.ndarray,
    tolerance: float,
    max_iterations: int,
) -> tuple[int, bool]:
    """Minimise ½ βᵀAβ − cᵀβ + Σ l1_j |β_j| + ½ Σ l2_j β_j² in place, in float32.

    The update is β_j ← S(c_j − Σ_{k≠j} A_jk β_k, l1_j) / (A_jj + l2_j), where S is soft thresholding: the covariance
    update of Friedman, Hastie and Tibshirani (2010), Journal of Statistical Software 33(1), section 2.2.

    Args:
        gram: A. It may be larger than the other arrays.
        gradient: c − Aβ, updated in place.
        effects: β, updated in place.
        l1: The L1 penalty of each effect.
        l2: The L2 penalty of each effect.
        tolerance: As in glmnet, the descent has converged when every A_jj Δβ_j² of a sweep is below this.
        max_iterations: The maximum number of sweeps.

    Returns:
        The number of sweeps, and whether the descent converged.
    """
    size = len(effects)
    diagonal = np.empty(size, dtype=np.float32)
    for j in range(size):
        diagonal[j] = gram[j, j]
    inverse = np.float32(1) / (diagonal + l2 + np.float32(_MIN_CURVATURE))
    for sweep in range(max_iterations):
        max_change = np.float32(0)
        for j in range(size):
            partial_gradient = gradient[j] + diagonal[j] * effects[j]
            if effects[j] == 0 and abs(partial_gradient) <= l1[j] * np.float32(_ACTIVATION_MARGIN):
                continue
            new_effect = np.copysign(max(abs(partial_gradient) - l1[j], np.float32(0)), partial_gradient) * inverse[j]
            delta = new_effect - effects[j]
            change = diagonal[j] * delta * delta
            if change < np.float32(_MIN_UPDATE_FRACTION * tolerance) and new_effect != 0:
                continue
            max_change = max(max_change, change)
            effects[j] = new_effect
            row = gram[j]
            for k in range(size):
                gradient[k] -= delta * row[k]
        if max_change < tolerance:
            return sweep + 1, True
    return max_iterations, False
