"""Fisher scoring of an unstructured Σ and of each response's residual variance, under priors at a structured fit.

The information is that of a complete table with the lines' mean precision, which is diagonal in the basis that
diagonalises Σ and that precision together. Anderson acceleration makes up for the approximation (Walker and Ni 2011,
SIAM Journal on Numerical Analysis 49, 1715–1735). Gradients and informations here are twice their usual size.
"""

import numpy as np
from scipy import linalg

from fieldcast.solvers.mixed.equations import Design
from fieldcast.solvers.mixed.records import Records
from fieldcast.solvers.mixed.variance_model import MIN_VARIANCE

# The three priors were chosen by validation on simulated and public trials.
# The inverse-Wishart prior's degrees of freedom for each response, so that it grows with the number of correlations.
WISHART_DEGREES_PER_RESPONSE = 1.5
# The prior on a residual variance has responses² degrees of freedom, up to this many.
MAX_RESIDUAL_DEGREES = 100
# Its weight halves at this log ratio to the common variance, so that a response that clearly differs is released.
RESIDUAL_LOG_SCALE = 0.45
# With fewer records for each of the prior's degrees of freedom, the data would not move Σ.
_MIN_RECORDS_PER_DEGREE = 0.1
# The trust region: the factor by which one step may change a variance.
_MAX_STEP_FACTOR = 3.0
_ANDERSON_DEPTH = 3


def is_identifiable(records: Records) -> bool:
    """Return whether `records` can tell an unstructured Σ from its prior."""
    count = records.response_count
    return count > 1 and len(records) / count >= _MIN_RECORDS_PER_DEGREE * WISHART_DEGREES_PER_RESPONSE * count


class UnstructuredScoring:
    """Successive scoring steps.

    Args:
        design: The records and the lines' features.
        genetic: The prior mode of Σ.
        residuals: The prior mode of each response's residual variance, beyond `errors`.
        errors: Each response's mean known error variance.
    """

    def __init__(self, design: Design, genetic: np.ndarray, residuals: np.ndarray, errors: np.ndarray) -> None:
        self._design, self._prior_genetic, self._prior_residuals, self._errors = design, genetic, residuals, errors
        self._history: list[tuple[np.ndarray, np.ndarray]] = []

    def update(
        self,
        genetic: np.ndarray,
        residuals: np.ndarray,
        genetic_gradient: np.ndarray,
        mean_squares: np.ndarray,
        mean_precision: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Return the next Σ and residual variances, and the root mean square of the scoring step.

        Args:
            genetic: The current Σ.
            residuals: The current residual variances.
            genetic_gradient: Of the restricted likelihood in Σ.
            mean_squares: responses × samples, the mean square of Py for the data and then for each simulation.
            mean_precision: As in `ResidualPrecision`.
        """
        count, root = len(genetic), np.linalg.cholesky(genetic)
        ratios, rotation = np.linalg.eigh(root.T @ mean_precision @ root)
        loadings, inverse = root @ rotation, rotation.T @ linalg.solve_triangular(root, np.eye(count), lower=True)
        signal = np.outer(self._design.eigenvalues, ratios.clip(0))
        reliabilities, degrees = signal / (1 + signal), WISHART_DEGREES_PER_RESPONSE * count
        gradient = loadings.T @ genetic_gradient @ loadings
        gradient += degrees * (inverse @ self._prior_genetic @ inverse.T - np.eye(count))
        relative_step = gradient / (reliabilities.T @ reliabilities + degrees)
        genetic_step = loadings @ _clip_eigenvalues(np.eye(count) + relative_step) @ loadings.T - genetic

        record_counts, totals = self._design.records.counts_by_response, residuals + self._errors
        expected = mean_squares[:, 1:].mean(axis=1)
        prior_weights = min(count**2, MAX_RESIDUAL_DEGREES) / totals**2
        prior_weights /= 1 + (np.log(totals / (self._prior_residuals + self._errors)) / RESIDUAL_LOG_SCALE) ** 2
        residual_gradient = record_counts * (mean_squares[:, 0] - expected)
        residual_gradient += prior_weights * (self._prior_residuals - residuals)
        # The step in Σ already explains part of this gradient.
        shared = (reliabilities.T @ (1 - reliabilities)) * ratios * (inverse @ genetic_step @ inverse.T)
        residual_gradient -= np.vecdot(inverse.T @ shared, inverse.T)
        residual_step = residual_gradient / (record_counts * expected**2 + prior_weights)
        residual_step = self._clip_residuals(residuals + residual_step, residuals) - residuals

        step = np.r_[genetic_step.ravel(), residual_step]
        proposal = self._accelerate(np.r_[genetic.ravel(), residuals], step)
        relative = inverse @ proposal[:-count].reshape(count, count) @ inverse.T
        change = np.sqrt((np.mean(genetic_step**2) + np.mean(residual_step**2)) / 2)
        genetic = loadings @ _clip_eigenvalues(relative) @ loadings.T
        return genetic, self._clip_residuals(proposal[-count:], residuals), float(change)

    def _clip_residuals(self, proposal: np.ndarray, current: np.ndarray) -> np.ndarray:
        totals = current + self._errors
        bounded = np.clip(proposal + self._errors, totals / _MAX_STEP_FACTOR, totals * _MAX_STEP_FACTOR)
        return np.maximum(bounded - self._errors, MIN_VARIANCE)

    def _accelerate(self, parameters: np.ndarray, step: np.ndarray) -> np.ndarray:
        if self._history and np.linalg.norm(step) > np.linalg.norm(self._history[-1][1]):
            self._history = self._history[-1:]
        self._history = [*self._history[-_ANDERSON_DEPTH:], (parameters + step, step)]
        target_changes, step_changes = np.diff(self._history, axis=0).swapaxes(0, 1)
        return parameters + step - np.linalg.lstsq(step_changes.T, step, rcond=1e-3)[0] @ target_changes


def _clip_eigenvalues(relative: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(relative)
    return (vectors * values.clip(1 / _MAX_STEP_FACTOR, _MAX_STEP_FACTOR)) @ vectors.T
