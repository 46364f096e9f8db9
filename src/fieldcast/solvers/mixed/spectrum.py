"""The eigenvectors of a kernel over the training lines, and their extension to any other line.

Nyström's approximation is K ≈ C W⁻¹ Cᵀ, where C is the kernel with the landmarks and W that among them (Williams and
Seeger 2001, Advances in Neural Information Processing Systems 13, 682–688).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

# Single-precision rounding explains eigenvalues below these: a fraction of the largest, and an absolute value.
_MIN_RELATIVE_EIGENVALUE, _MIN_EIGENVALUE = 2e-6, 1e-7
# Relative to the mean diagonal. Rounding a kinship to three decimals explains pivots below it.
_PIVOT_TOLERANCE = 1e-3
_LINES_PER_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Spectrum:
    """K ≈ U diag(d) Uᵀ, with d descending. The lines' features F satisfy FFᵀ ≈ K.

    Attributes:
        vectors: U, training lines × rank, float32.
        values: d.
        projection: landmarks × rank. F = (kernel with the landmarks − `centre`) @ `projection`.
        centre: Zero, or the training lines' mean kernel with each landmark.
    """

    vectors: np.ndarray
    values: np.ndarray
    projection: np.ndarray
    centre: np.ndarray

    @property
    def features(self) -> np.ndarray:
        """F of the training lines, as a new array."""
        return self.vectors * np.sqrt(self.values, dtype=np.float32)


def decompose_kernel(kernel: np.ndarray, max_rank: int, is_centred: bool) -> Spectrum:
    """Return the `max_rank` largest terms of the square `kernel`, centred on the lines' mean if `is_centred`."""
    centre = kernel.mean(axis=0) if is_centred else np.zeros(len(kernel), dtype=np.float32)
    values, vectors = compute_leading_eigenpairs(kernel - centre - centre[:, None] + centre.mean(), max_rank)
    if is_centred:
        vectors -= vectors.mean(axis=0)
    return Spectrum(vectors, values, vectors / np.sqrt(values, dtype=np.float32), centre)


def approximate_kernel(
    cross_kernel: np.ndarray, landmark_kernel: np.ndarray, max_rank: int, is_centred: bool
) -> Spectrum:
    """Return the largest terms of Nyström's approximation.

    Args:
        cross_kernel: C, lines × landmarks. It is overwritten.
        landmark_kernel: W, landmarks × landmarks.
        max_rank: The number of terms.
        is_centred: Whether to centre the kernel on the lines' mean.
    """
    # A rounded kinship may be slightly indefinite, so the Cholesky factorisation pivots and stops at its rank.
    tolerance = _PIVOT_TOLERANCE * landmark_kernel.diagonal().mean()
    factor, pivots, rank, _ = linalg.lapack.dpstrf(landmark_kernel, tol=tolerance, lower=1)
    whitening = np.zeros((len(landmark_kernel), rank), dtype=np.float32)
    whitening[pivots[:rank] - 1] = np.triu(linalg.lapack.dtrtri(factor[:rank, :rank], lower=1)[0].T.astype(np.float32))
    del factor
    centre = cross_kernel.mean(axis=0, dtype=float).astype(np.float32) * np.float32(is_centred)
    cross_kernel -= centre
    gram = np.zeros((rank, rank), dtype=np.float32)
    for start in range(0, len(cross_kernel), _LINES_PER_BLOCK):
        whitened = cross_kernel[start : start + _LINES_PER_BLOCK] @ whitening
        gram += whitened.T @ whitened
    values, rotation = compute_leading_eigenpairs(gram, max_rank)
    projection = whitening @ rotation
    vectors = cross_kernel @ (projection / np.sqrt(values, dtype=np.float32))
    return Spectrum(vectors, values, projection, centre)


def compute_leading_eigenpairs(matrix: np.ndarray, max_count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `max_count` eigenvalues above rounding error, descending, and their vectors. Overwrites `matrix`."""
    if not matrix.size:
        return np.zeros(0), matrix
    values, vectors = linalg.eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
    indices = np.flatnonzero(values > max(_MIN_RELATIVE_EIGENVALUE * values[-1], _MIN_EIGENVALUE))[::-1][:max_count]
    return values[indices].astype(float), np.ascontiguousarray(vectors[:, indices])
