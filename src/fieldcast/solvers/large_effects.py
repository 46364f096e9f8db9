"""Large marker effects on top of a polygenic background, by repeated Bayesian single-effect regression.

The model is y = μ + Σ_l z_(l) b_l + u, with cov(u) = σ² (h K + (1 − h) D). Each b_l belongs to one of the m markers,
which are equally probable. With P as in REML, d_j = z_jᵀ P z_j and t_j = z_jᵀ P y, a prior variance s_j gives marker j
the posterior variance v_j = 1 / (1 / s_j + d_j), the mean v_j t_j and the Bayes factor √(v_j / s_j) exp(v_j t_j² / 2).
Effects are added one at a time, each on the residuals of the earlier ones, while the mean Bayes factor over all markers
supports one more. That mean is a ratio of marginal likelihoods, so it pays for the search among the markers.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, special

# The conventional threshold for decisive evidence. At 10, the accuracy in public families fell slightly.
MIN_BAYES_FACTOR = 100.0
# A convention: the prior fraction of the variance of y that a large effect explains.
PRIOR_EXPLAINED_FRACTION = 0.05
HERITABILITY_GRID = (0.15, 0.4, 0.7)
# Time limits. Markers beyond the candidates count with a Bayes factor of 0, which only lowers the evidence.
_MAX_EFFECT_COUNT, _CANDIDATE_COUNT = 10, 100
# Markers that are less probable than this fraction of the most probable one are omitted.
_MIN_RELATIVE_PROBABILITY = 0.02


@dataclass(frozen=True, eq=False)
class CentredDosages:
    """The matrix Z, lines × markers, which is not formed.

    Attributes:
        variances: The variance of each column.
        multiply_transposed: Maps a vector v to Zᵀv.
        select_columns: Maps marker indices to those columns of Z.
    """

    variances: np.ndarray
    multiply_transposed: Callable[[np.ndarray], np.ndarray]
    select_columns: Callable[[np.ndarray], np.ndarray]


def estimate_effect_variances(
    y: np.ndarray, kernel: np.ndarray, error_ratios: np.ndarray, dosages: CentredDosages
) -> np.ndarray:
    """Return each marker's posterior mean squared large effect, over the polygenic variance σ² h. Most are 0.

    Args:
        y: One value for each line.
        kernel: K, with a variance near 1.
        error_ratios: The diagonal of D, with a mean near 1.
        dosages: Z.
    """
    background = max(
        (_Background(y, kernel, error_ratios, heritability) for heritability in HERITABILITY_GRID),
        key=lambda candidate: candidate.log_likelihood,
    )
    marker_variances = np.where(dosages.variances > 0, dosages.variances, np.inf)
    squares, residuals = np.zeros(len(marker_variances)), background.whiten(y[:, None])[:, 0]
    for _ in range(_MAX_EFFECT_COUNT):
        scores = dosages.multiply_transposed(background.multiply_whitening_transposed(residuals))
        candidates = np.argsort(-(scores**2) / marker_variances, kind="stable")[:_CANDIDATE_COUNT]
        candidates = candidates[np.isfinite(marker_variances[candidates])]
        columns, variance = background.whiten(dosages.select_columns(candidates)), residuals @ residuals / (len(y) - 1)
        priors = PRIOR_EXPLAINED_FRACTION * y.var() / marker_variances[candidates]
        posterior_variances = 1 / (1 / priors + np.square(columns).sum(axis=0) / variance)
        means = posterior_variances * (residuals @ columns) / variance
        log_factors = (np.log(posterior_variances / priors) + means**2 / posterior_variances) / 2
        if special.logsumexp(log_factors) < np.log(MIN_BAYES_FACTOR * len(marker_variances)):
            break
        probabilities = special.softmax(log_factors)
        probabilities[probabilities < _MIN_RELATIVE_PROBABILITY * probabilities.max()] = 0
        probabilities /= probabilities.sum()
        squares[candidates] += probabilities * (means**2 + posterior_variances)
        residuals = residuals - columns @ (probabilities * means)
    return squares / (background.heritability * (residuals @ residuals) / (len(y) - 1))


class _Background:
    """The whitening W with WᵀW = P for σ² = 1, and the restricted log likelihood of `y` at the best σ²."""

    def __init__(self, y: np.ndarray, kernel: np.ndarray, error_ratios: np.ndarray, heritability: float) -> None:
        covariance = np.float32(heritability) * kernel.astype(np.float32, copy=False)
        covariance.flat[:: len(y) + 1] += (1 - heritability) * error_ratios
        self.heritability = heritability
        self._root = linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        ones = self._solve(np.ones(len(y)))
        self._intercept = ones / np.linalg.norm(ones)
        log_determinant = 2 * np.log(self._root.diagonal().astype(float)).sum() + np.log(ones @ ones)
        self.log_likelihood = -(log_determinant + (len(y) - 1) * np.log(np.sum(self.whiten(y[:, None]) ** 2))) / 2

    def whiten(self, columns: np.ndarray) -> np.ndarray:
        solved = self._solve(columns)
        return solved - np.outer(self._intercept, self._intercept @ solved)

    def multiply_whitening_transposed(self, whitened: np.ndarray) -> np.ndarray:
        return self._solve(whitened, "T")

    def _solve(self, values: np.ndarray, transposition: str = "N") -> np.ndarray:
        single = values.astype(np.float32)
        return linalg.solve_triangular(self._root, single, transposition, lower=True, check_finite=False).astype(float)
