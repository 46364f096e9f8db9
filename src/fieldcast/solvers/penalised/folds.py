"""Markers standardised within each inner fold, without a copy for each fold."""

from dataclasses import dataclass, replace
from functools import cached_property

import numba
import numpy as np

from fieldcast.solvers.products import QuantizedMatrix

# A variance below this fraction of the mean square is float64 cancellation error: the marker is constant.
_MIN_RELATIVE_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class FoldedMarkers:
    """Standardised markers z for several fits: fit 0 trains on every line, and fit f + 1 on the lines outside fold f.

    Attributes:
        values: lines × markers. `means` and `scales` refer to its quantized values.
        training_masks: fits × lines, 1 where the fit trains on the line.
        means: fits × markers.
        scales: fits × markers: 1 / SD (from the 1/n variance), or 0 where the marker is constant.
        total_marker_count: The marker count before `select_markers`, which glmnet's conventions use.
    """

    values: QuantizedMatrix
    training_masks: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    total_marker_count: int

    @classmethod
    def from_centred(cls, centred: np.ndarray, folds: np.ndarray | None = None) -> FoldedMarkers:
        """Quantize the markers and compute their moments in each fit.

        Args:
            centred: lines × markers. Each marker's mean must be small relative to its range.
            folds: The fold label of each line. With None or a single label, there is only fit 0.
        """
        training_masks = np.ones((1, len(centred)), dtype=np.float32)
        if folds is None or len(set(folds)) < 2:
            folds = np.zeros(len(centred), dtype=np.int64)
        else:
            labels, folds = np.unique(folds, return_inverse=True)
            training_masks = np.vstack([training_masks, folds != np.arange(len(labels))[:, None]], dtype=np.float32)
        values, marker_count = QuantizedMatrix.from_array(centred), centred.shape[1]
        means, scales = _compute_moments(values.by_row, marker_count, folds, training_masks.sum(axis=1))
        return cls(values, training_masks, means, scales, marker_count)

    @cached_property
    def training_sizes(self) -> np.ndarray:
        """The number of training lines: fits × 1."""
        return self.training_masks.sum(axis=1, keepdims=True)

    def select_markers(self, marker_mask: np.ndarray) -> FoldedMarkers:
        """Return a copy with only the markers in `marker_mask`."""
        means, scales = (np.ascontiguousarray(moment[:, marker_mask]) for moment in (self.means, self.scales))
        return replace(self, values=self.values.select_columns(marker_mask), means=means, scales=scales)

    def remove_scaling(self) -> FoldedMarkers:
        """Return a copy whose z is centred but not scaled."""
        return replace(self, scales=np.tile(self.values.column_scales, (len(self.training_masks), 1)))

    def standardise_markers(self, marker_indices: np.ndarray) -> np.ndarray:
        """Return z of fit 0 at `marker_indices`: markers × lines, float32."""
        values = self.values.by_column[marker_indices, : self.training_masks.shape[1]].astype(np.float32)
        values -= self.means[0, marker_indices, None]
        values *= self.scales[0, marker_indices, None]
        return values

    def unstandardise_coefficients(self, intercept: float, effects: np.ndarray) -> tuple[float, np.ndarray]:
        """Convert the `intercept` and `effects` of fit 0 from the scale of z to that of the input markers."""
        quantized_effects = effects.astype(float) * self.scales[0]
        return float(intercept - quantized_effects @ self.means[0]), quantized_effects / self.values.column_scales

    def correlate_residuals(self, residuals: np.ndarray) -> np.ndarray:
        """Return zᵀr / n for each fit. Each row of `residuals` must sum to 0 and be 0 outside its training lines."""
        products = self.values.multiply_by_columns(residuals / self.training_sizes)
        return np.multiply(products, self.scales, out=products)

    def compute_predictions(self, effects: np.ndarray) -> np.ndarray:
        """Return zβ for each fit's row of `effects`, on every line."""
        quantized_effects = effects * self.scales
        return self.values.multiply_by_rows(quantized_effects) - np.vecdot(quantized_effects, self.means)[:, None]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _compute_moments(
    by_line: np.ndarray, marker_count: int, folds: np.ndarray, training_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each fit's means and scales."""
    line_count, fit_count = len(by_line), len(training_sizes)
    # Sums over the held-out lines. Row 0 stays 0, since fit 0 has none.
    sums, squares = np.zeros((folds.max() + 2, marker_count)), np.zeros((folds.max() + 2, marker_count))
    for line in range(line_count):
        fold_sums, fold_squares = sums[folds[line] + 1], squares[folds[line] + 1]
        for j in range(marker_count):
            fold_sums[j] += by_line[line, j]
            fold_squares[j] += np.float64(by_line[line, j]) ** 2
    total_sums, total_squares = sums.sum(axis=0), squares.sum(axis=0)
    means = np.empty((fit_count, marker_count), dtype=np.float32)
    scales = np.empty((fit_count, marker_count), dtype=np.float32)
    for fit in range(fit_count):
        for j in range(marker_count):
            mean = (total_sums[j] - sums[fit, j]) / training_sizes[fit]
            variance = (total_squares[j] - squares[fit, j]) / training_sizes[fit] - mean**2
            min_variance = _MIN_RELATIVE_VARIANCE * total_squares[j] / line_count
            means[fit, j] = mean
            scales[fit, j] = 1 / np.sqrt(variance) if variance > min_variance else 0.0
    return means, scales
