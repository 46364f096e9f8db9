"""The additive part of a posterior of genetic values.

Genetic values are modelled as g = μ + u + r, with u ~ N(0, σ² G) additive and r ~ N(0, σ² δ I) the remainder. Given
g, the expectation of u at any line x is G(x, ·) (G + δ I)⁻¹ (g − μ): Fisher's regression of genetic values on
dosages. σ² and δ maximise the expected restricted log likelihood under the posterior of g. So a purely additive model
gives δ ≈ 0 and keeps its predictions, and a model with other terms gives the ratio of their variance to the additive.

Source for the equivalence with marker effects: Strandén and Garrick (2009), Journal of Dairy Science 92, 2971–2975.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

# δ relative to the mean eigenvalue. The lower end is above the rounding error of a float32 kinship.
_RELATIVE_RATIOS = np.geomspace(1e-4, 1e2, 61)


@dataclass(frozen=True, eq=False)
class KinshipDecomposition:
    """The eigenpairs of a kinship that is centred on its lines' mean, without the constant vector.

    Attributes:
        values: The eigenvalues.
        vectors: lines × eigenvalues.
        column_means: Of the kinship before centring.
    """

    values: np.ndarray
    vectors: np.ndarray
    column_means: np.ndarray

    @classmethod
    def from_kinship(cls, kinship: np.ndarray) -> KinshipDecomposition:
        """Decompose the square matrix `kinship`."""
        means = kinship.mean(axis=0, dtype=float)
        # A negative shift of the constant vector's eigenvalue makes it the first one.
        centred = (kinship - means - means[:, None] + means.mean() - 1 / len(kinship)).astype(np.float32)
        values, vectors = linalg.eigh(centred, driver="evd", overwrite_a=True, check_finite=False)
        return cls(np.maximum(values[1:], 0).astype(float), vectors[:, 1:], means)

    def solve(self, ratio: float, values: np.ndarray) -> np.ndarray:
        """Return (G + `ratio` I)⁻¹ times the centred columns of `values` (lines × columns)."""
        rotated = self.vectors.T @ (values - values.mean(axis=0)).astype(np.float32)
        return (self.vectors @ (rotated / (self.values + ratio)[:, None]).astype(np.float32)).astype(float)

    def estimate_variances(
        self, mean: np.ndarray, error_draws: np.ndarray, independent_variance: float
    ) -> tuple[float, float]:
        """Return σ² and δ.

        Args:
            mean: The posterior mean of each line's genetic value.
            error_draws: lines × draws, whose product with their transpose is the posterior covariance.
            independent_variance: A further posterior variance that is independent between lines.
        """
        if not self.values.any():
            return 0.0, 1.0
        columns = np.column_stack([mean - mean.mean(), error_draws]).astype(np.float32)
        moments = np.sum((self.vectors.T @ columns).astype(float) ** 2, axis=1) + independent_variance
        ratios = _RELATIVE_RATIOS * self.values.mean()
        shifted = self.values + ratios[:, None]
        variances = np.mean(moments / shifted, axis=1)
        best = np.argmin(np.log(np.maximum(variances, 1e-300)) + np.log(shifted).mean(axis=1))
        # Matching the total variance is unbiased even where the smallest ratio exceeds the true one.
        return float(moments.sum() / shifted[best].sum()), float(ratios[best])
