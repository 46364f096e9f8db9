"""A kernel as explicit features, exactly or by the Nyström approximation."""

from dataclasses import dataclass

import numpy as np

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.kernels import Kernel
from fieldcast.covariance.populations import count_stored_rows
from fieldcast.data.population import Population, PopulationSubset
from fieldcast.solvers.mixed.spectrum import Spectrum, approximate_kernel, decompose_kernel

# Time limit: the decomposition is cubic in this number. docs/benchmarks.md gives the cost in accuracy.
MAX_LANDMARKS = 3000


@dataclass(frozen=True, eq=False)
class KernelBasis:
    """Maps any line to features, through its kernel with the landmark lines.

    The centred kernel of two lines is the inner product of their features, plus a remainder that is independent of
    the training data.

    Attributes:
        kernel: The covariance function.
        landmarks: The lines that the features are computed against.
        projection: landmarks × rank.
        centre: The training lines' mean kernel with each landmark, or zeros if the basis is not centred.
        origin_weights: The weight of each landmark in the mean that the kernel is centred on.
        origin_variance: The prior variance of that mean.
    """

    kernel: Kernel
    landmarks: PopulationSubset
    projection: np.ndarray
    centre: np.ndarray
    origin_weights: np.ndarray
    origin_variance: float

    def compute_features(self, lines: PopulationSubset, cache: ComputationCache) -> tuple[np.ndarray, np.ndarray]:
        """Return the features of `lines` (lines × rank) and their prior variances."""
        block = self.kernel.compute_block(lines, self.landmarks, cache)
        variances = self._compute_variances(lines, block)
        block -= self.centre
        return block @ self.projection, variances

    def compute_variances(self, lines: PopulationSubset, cache: ComputationCache) -> np.ndarray:
        """Return the prior variances of `lines`."""
        return self._compute_variances(lines, self.kernel.compute_block(lines, self.landmarks, cache))

    def _compute_variances(self, lines: PopulationSubset, block: np.ndarray) -> np.ndarray:
        diagonal = self.kernel.compute_diagonal(lines).astype(float)
        return np.maximum(diagonal - 2 * (block @ self.origin_weights) + self.origin_variance, 0)


def select_landmarks(training: PopulationSubset, pool_indices: np.ndarray) -> PopulationSubset:
    """Return the `training` lines if that is cheap, and otherwise a sample of `pool_indices`, which folds share."""
    if len(training) <= MAX_LANDMARKS and training.population.kinship.is_dense:
        return training
    return training.population.select(subsample_evenly(pool_indices, MAX_LANDMARKS))


def estimate_basis_bytes(population: Population, training_line_count: int, max_rank: int) -> float:
    """Estimate the peak memory of `build_basis` for this many training lines of `population`."""
    landmark_count = float(min(training_line_count, MAX_LANDMARKS))
    kernel_bytes = 4 * landmark_count * (count_stored_rows(population) + training_line_count + 5 * landmark_count)
    return kernel_bytes + 16.0 * training_line_count * min(max_rank, landmark_count)


def build_basis(
    kernel: Kernel,
    training: PopulationSubset,
    landmarks: PopulationSubset,
    cache: ComputationCache,
    *,
    max_rank: int,
    is_centred: bool,
) -> tuple[KernelBasis, Spectrum]:
    """Decompose `kernel` over the `training` lines.

    Args:
        kernel: The covariance function.
        training: The lines whose kernel matrix is decomposed.
        landmarks: The result is exact if these are the training lines and `max_rank` is not reached.
        cache: The cache of the lines' population.
        max_rank: The number of leading eigenvalues to keep.
        is_centred: Whether to centre the kernel on the mean of the training lines.
    """
    block = kernel.compute_block(training, landmarks, cache)
    if np.array_equal(training.indices, landmarks.indices):
        spectrum = decompose_kernel(block, max_rank, is_centred)
    else:
        spectrum = approximate_kernel(block, kernel.compute_block(landmarks, landmarks, cache), max_rank, is_centred)
    is_training = np.isin(landmarks.indices, training.indices)
    origin_weights = (is_centred * is_training / max(int(is_training.sum()), 1)).astype(np.float32)
    origin_variance = float(spectrum.centre @ origin_weights)
    basis = KernelBasis(kernel, landmarks, spectrum.projection, spectrum.centre, origin_weights, origin_variance)
    return basis, spectrum
