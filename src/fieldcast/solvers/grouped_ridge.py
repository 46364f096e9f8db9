"""Generalised least squares with a Gaussian prior on each group of coefficients.

y = Xβ + u, where P is the REML projection of u, and β ~ N(0, D) with one variance in D for each group. With A = X′PX
and b = X′Py, the log marginal likelihood is ½ b′(A + D⁻¹)⁻¹b − ½ log|I + DA|, and β̂ = (A + D⁻¹)⁻¹b.

Source: Tipping and Faul (2003), Fast marginal likelihood maximisation for sparse Bayesian models, AISTATS.
"""

import numpy as np

# A group is used if it raises the log likelihood by this much. One unrelated coefficient does so in 2% of fits.
MIN_LOG_LIKELIHOOD_GAIN = 1.5
# The prior variance of a coefficient outside all groups. It is wide for standardised variables.
NUISANCE_VARIANCE = 4.0
NUISANCE_GROUP = -1
_VARIANCE_GRID = np.geomspace(1e-5, NUISANCE_VARIANCE, 40)
_SWEEP_COUNT = 3


def solve_grouped_ridge(information: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return β̂, which is exactly 0 in each group without evidence.

    Args:
        information: A.
        scores: b.
        groups: The group of each coefficient, or `NUISANCE_GROUP` for one that is always fitted.
    """
    variances = np.where(groups == NUISANCE_GROUP, NUISANCE_VARIANCE, 0.0)
    for group in np.tile(np.unique(groups[groups != NUISANCE_GROUP]), _SWEEP_COUNT):
        mask = groups == group
        variances[mask] = 0
        adjustment = information[mask] @ _compute_posterior_covariance(information, variances)
        eigenvalues, vectors = np.linalg.eigh(information[np.ix_(mask, mask)] - adjustment @ information[:, mask])
        rotated = vectors.T @ (scores[mask] - adjustment @ scores)
        factors = 1 + np.outer(_VARIANCE_GRID, eigenvalues.clip(0))
        gains = np.sum(_VARIANCE_GRID[:, None] * rotated**2 / factors - np.log(factors), axis=1) / 2
        variances[mask] = _VARIANCE_GRID[gains.argmax()] * (gains.max() > MIN_LOG_LIKELIHOOD_GAIN)
    return _compute_posterior_covariance(information, variances) @ scores


def _compute_posterior_covariance(information: np.ndarray, variances: np.ndarray) -> np.ndarray:
    scales = np.sqrt(np.outer(variances, variances))
    return scales * np.linalg.inv(np.eye(len(variances)) + scales * information)
