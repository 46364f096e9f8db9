"""The weights of two kernels and a family effect, from how well they explain single environments.

In each environment, y ~ N(μ, σ² ((1 − s) K₁ + s K₂ + c ZZᵀ + r I)), where Z holds the families' indicators. The
restricted likelihood (Patterson and Thompson 1971, Biometrika 58, 545–554), with σ² profiled out, is summed over a grid
of r. Where replicates identify the error variance, σ² r is at least that. The estimates of s and c are
posterior means over their grids.
"""

import numpy as np
from scipy.linalg import blas, lapack
from scipy.special import logsumexp

from fieldcast.solvers.mixed.patterns import group_by_pattern

# The grid of c and its prior were chosen by validation on simulated and public trials.
FAMILY_WEIGHTS = np.array([0.0, 0.1, 0.4, 1.0, 3.0])
FAMILY_PRIOR = np.array([0.5, 0.2, 0.15, 0.1, 0.05])
# The grid of r, with a uniform prior: heritabilities from 0.87 to 0.06, and none.
NOISE_RATIOS = np.append(np.geomspace(0.15, 15, 6), 200)
# Environments share their lines, so their likelihoods are not independent. A convention: each is raised to this power.
LIKELIHOOD_WEIGHT = 0.5
# Time limit on the distinct sets of lines whose kernels are factorised.
_MAX_PATTERN_COUNT = 6
# A convention: fewer lines say nothing about the kernel.
_MIN_LINE_COUNT = 10


def estimate_kernel_weights(
    kernels: tuple[np.ndarray, np.ndarray],
    fractions: np.ndarray,
    fraction_prior: np.ndarray,
    family_codes: np.ndarray,
    table: np.ndarray,
    error_variances: np.ndarray,
) -> tuple[float, float]:
    """Return s and c.

    Args:
        kernels: K₁ and K₂, each lines × lines.
        fractions: The grid of s.
        fraction_prior: The prior probability of each of `fractions`.
        family_codes: Of each line, negative where unknown.
        table: lines × environments, with NaN where missing.
        error_variances: The mean one of each environment, or 0 where unknown.
    """
    log_posterior = np.log(np.outer(fraction_prior, FAMILY_PRIOR))
    observed_mask = np.isfinite(table)
    has_data = observed_mask.any(axis=1)
    if observed_mask.sum(axis=0).max() < has_data.sum() / 2:
        # In a sparse trial each environment has little information, so the lines' means count as one more.
        means = np.nansum(table, axis=1) / np.where(has_data, observed_mask.sum(axis=1), np.nan)
        table, error_variances = np.column_stack([table, means]), np.append(error_variances, 0)
    weight = LIKELIHOOD_WEIGHT if table.shape[1] > 1 else 1
    patterns = sorted(group_by_pattern(np.isfinite(table)), key=lambda group: -len(group[0]) * len(group[1]))
    for rows, columns in patterns[:_MAX_PATTERN_COUNT]:
        if len(rows) < _MIN_LINE_COUNT:
            continue
        codes = family_codes[rows]
        indicators = codes[:, None] == np.unique(codes[codes >= 0])
        right_hand_sides = np.column_stack([np.ones(len(rows)), table[np.ix_(rows, columns)], indicators])
        right_hand_sides = np.asfortranarray(right_hand_sides, dtype=np.float32)
        first, second = (kernel[np.ix_(rows, rows)] for kernel in kernels)
        for index, fraction in enumerate(fractions.astype(np.float32)):
            kernel = (1 - fraction) * first + fraction * second
            log_likelihoods = _compute_log_likelihoods(kernel, right_hand_sides, error_variances[columns])
            log_posterior[index] += weight * logsumexp(log_likelihoods, axis=0).sum(axis=1)
    posterior = np.exp(log_posterior - logsumexp(log_posterior))
    # Averaged on a log scale, weak evidence gives a small weight, which costs little if it is wrong.
    unit = FAMILY_WEIGHTS[1]
    family_weight = unit * np.expm1(posterior.sum(axis=0) @ np.log1p(FAMILY_WEIGHTS / unit))
    return float(posterior.sum(axis=1) @ fractions), float(family_weight)


def _compute_log_likelihoods(
    kernel: np.ndarray, right_hand_sides: np.ndarray, error_variances: np.ndarray
) -> np.ndarray:
    """Return noise ratios × family weights × responses, for the columns 1, the responses and Z."""
    response_count, degrees = len(error_variances), len(right_hand_sides) - 1
    ratios, products, log_determinants = [], [], []
    for ratio in NOISE_RATIOS:
        covariance = kernel.copy()
        covariance.flat[:: len(kernel) + 1] += ratio
        factor, status = lapack.spotrf(covariance.T, lower=1, overwrite_a=1, clean=0)
        if status == 0:
            whitened = blas.strsm(1.0, factor, right_hand_sides, lower=1).astype(float)
            ratios.append(ratio)
            products.append(whitened.T @ whitened)
            log_determinants.append(2 * np.log(factor.diagonal(), dtype=float).sum() + np.log(products[-1][0, 0]))
    gram = np.array(products)
    centred = gram[:, 1:, 1:] - gram[:, 1:, :1] * gram[:, :1, 1:] / gram[:, :1, :1]
    # The family effect enters by the Woodbury identity, in the eigenvectors of its small Gram matrix.
    values, vectors = np.linalg.eigh(centred[:, response_count:, response_count:])
    factors = 1 + FAMILY_WEIGHTS[:, None] * np.maximum(values, 0)[:, None]
    explained = (FAMILY_WEIGHTS[:, None] / factors) @ (vectors.mT @ centred[:, response_count:, :response_count]) ** 2
    squares = np.maximum(centred.diagonal(axis1=1, axis2=2)[:, None, :response_count] - explained, 1e-12)
    log_determinant = np.array(log_determinants)[:, None] + np.log(factors).sum(axis=2)
    scales = np.maximum(squares / degrees, error_variances / np.array(ratios)[:, None, None])
    return -0.5 * (log_determinant[..., None] + degrees * np.log(scales) + squares / scales)
