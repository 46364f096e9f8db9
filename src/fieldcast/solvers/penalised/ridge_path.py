"""The ridge path. One Lanczos basis for each fit serves every λ, and no Gram matrix is formed."""

import math

import numpy as np

from fieldcast.solvers.penalised.conventions import ConvergenceMonitor
from fieldcast.solvers.penalised.folds import FoldedMarkers

# Relative residual norms at the default tolerance. Empirical: the first ranks the λ values as glmnet does, and the
# second matches the four digits of the quantized markers.
_PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-3, 1e-4
# Bounds the memory of the basis, which is fits × vectors × lines.
_MAX_LANCZOS_STEPS = 500
# A small λ needs a large basis, so a large problem is solved in batches of steps. The sizes affect only speed.
_FIRST_BATCH_SIZE, _BATCH_SIZE = 50, 5
_MIN_BATCHED_MATRIX_SIZE = 2_000_000
# Guards the division for a constant response.
_MIN_NORM = 1e-30


class RidgePath:
    """Solves (Z V⁻¹ Zᵀ / n + λI) a = y for each fit and λ; the effects are β = V⁻¹ Zᵀ a / n.

    Shifted systems share one Krylov subspace. Source: Frommer and Maass (1999), Fast CG-based methods for
    Tikhonov-Phillips regularization, SIAM Journal on Scientific Computing 20(5).

    Args:
        markers: Z.
        responses: The standardised y: fits × lines.
        lambdas: fits × steps.
        penalty_factors: The diagonal of V.
        monitor: Supplies the stopping criteria, and records the Lanczos steps.

    Attributes:
        solved_count: The number of solved steps.
        fitted: The predictions: solved steps × fits × lines.
    """

    def __init__(
        self,
        markers: FoldedMarkers,
        responses: np.ndarray,
        lambdas: np.ndarray,
        penalty_factors: np.ndarray,
        monitor: ConvergenceMonitor,
    ) -> None:
        fit_count, line_count = responses.shape
        self.solved_count = 0
        self._markers, self._lambdas, self._monitor = markers, lambdas, monitor
        self._weights = (1 / penalty_factors).astype(np.float32)
        self._path_tolerance = _PATH_TOLERANCE * math.sqrt(monitor.tolerance_scale)
        self._final_tolerance = _FINAL_TOLERANCE * math.sqrt(monitor.tolerance_scale)
        self._response_norms = np.linalg.norm(responses, axis=1, keepdims=True)
        self._basis_size, self._max_basis_size = 0, min(monitor.get_iteration_limit(_MAX_LANCZOS_STEPS), line_count)
        # An orthonormal basis, and its image under the kernel on every line.
        self._basis = np.zeros((fit_count, self._max_basis_size + 1, line_count), dtype=np.float32)
        self._images = np.zeros(self._basis.shape, dtype=np.float32)
        self._basis[:, 0] = responses / np.maximum(self._response_norms, _MIN_NORM)
        # The conjugate-gradient recurrence gives the relative residual norm at every λ without a matrix product.
        self._residual_norms, self._pivots = np.ones((2, *lambdas.shape))
        self._off_diagonal = np.zeros((fit_count, 1))

    def solve_next_steps(self) -> None:
        """Extend `fitted` by one batch of steps."""
        step_count = self._lambdas.shape[1]
        is_batched = self._markers.values.by_row.size >= _MIN_BATCHED_MATRIX_SIZE
        stop = self.solved_count + _BATCH_SIZE if is_batched else step_count
        self.solved_count = min(max(stop, _FIRST_BATCH_SIZE), step_count)
        coordinates = self._solve_steps(self.solved_count, self._path_tolerance)
        self.fitted = (coordinates @ self._images[:, : self._basis_size]).swapaxes(0, 1)

    def compute_effects(self, step: int) -> np.ndarray:
        """Return the effects of fit 0 at `step`, solved to the final tolerance."""
        coordinates = self._solve_steps(step + 1, self._final_tolerance)[:, step]
        duals = np.einsum("fk,fkl->fl", coordinates, self._basis[:, : self._basis_size])
        return (self._markers.correlate_residuals(duals)[0] * self._weights).astype(float)

    def _solve_steps(self, step_count: int, tolerance: float) -> np.ndarray:
        """Return the solutions of the first `step_count` steps in the basis: fits × steps × vectors."""

        def exceeds_tolerance() -> bool:
            return self._residual_norms[:, step_count - 1].max() > tolerance

        while not self._basis_size or (exceeds_tolerance() and self._basis_size < self._max_basis_size):
            self._extend_basis()
        is_complete_basis = self._basis_size == self._basis.shape[2]
        self._monitor.record_loop(self._basis_size, is_complete_basis or not exceeds_tolerance())
        basis, images = self._basis[:, : self._basis_size], self._images[:, : self._basis_size]
        eigenvalues, eigenvectors = np.linalg.eigh((basis @ images.mT).astype(float))
        shifted = np.maximum(eigenvalues, 0)[:, None] + self._lambdas[:, :step_count, None]
        return ((self._response_norms * eigenvectors[:, 0])[:, None] / shifted @ eigenvectors.mT).astype(np.float32)

    def _extend_basis(self) -> None:
        markers, last_vector = self._markers, self._basis[:, self._basis_size]
        image = markers.compute_predictions(markers.correlate_residuals(last_vector) * self._weights)
        self._images[:, self._basis_size] = image
        vector = self._images[:, self._basis_size] * markers.training_masks
        self._basis_size += 1
        basis, diagonal = self._basis[:, : self._basis_size], np.vecdot(vector, last_vector)[:, None]
        # The second Gram-Schmidt pass removes the rounding error of the first.
        for _ in range(2):
            vector -= ((basis @ vector[..., None]).mT @ basis)[:, 0]
            vector -= vector.sum(axis=1, keepdims=True) / markers.training_sizes * markers.training_masks
        self._pivots = diagonal + self._lambdas - self._off_diagonal**2 / self._pivots
        self._off_diagonal = np.linalg.norm(vector, axis=1, keepdims=True).astype(float)
        self._residual_norms *= self._off_diagonal / np.abs(self._pivots)
        # A fit that has converged at its smallest λ gets zero vectors, since further ones would be rounding error.
        self._off_diagonal *= self._residual_norms[:, -1:] > self._final_tolerance
        self._basis[:, self._basis_size] = vector / np.where(self._off_diagonal > 0, self._off_diagonal, np.inf)
