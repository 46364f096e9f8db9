"""Each environment's records, rotated by the eigenvectors of the kinship among its own lines."""

from dataclasses import dataclass

import numpy as np

from fieldcast.solvers.mixed.patterns import group_by_pattern
from fieldcast.solvers.mixed.spectrum import Spectrum, compute_leading_eigenpairs

# Rounding explains a smaller mean square of the indicator outside the kinship's column space.
_MIN_MEAN_REMAINDER = 1e-6


@dataclass(frozen=True, eq=False)
class RotatedRecords:
    """The rotated records, as rows × environments. Environments with the same lines share rows.

    Attributes:
        features: rows × rank, the rotated features.
        eigenvalues: Of each row, in the kinship among its environments' lines.
        incidence: 1 where a row belongs to an environment, and 0 elsewhere.
        rotated_ones: The rotated indicator of each environment.
        values: The rotated values.
        residual_sum_of_squares: Of the values in the directions that neither the kinship nor the mean spans.
        groups: The rows and the environment indices of each set of lines.
    """

    features: np.ndarray
    eigenvalues: np.ndarray
    incidence: np.ndarray
    rotated_ones: np.ndarray
    values: np.ndarray
    residual_sum_of_squares: float
    groups: list[tuple[slice, np.ndarray]]


class Rotator:
    """Rotates tables over the lines of `spectrum`. It caches the last table's decompositions for the next fold."""

    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum, self._features = spectrum, spectrum.features.astype(float)
        self._decompositions: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def rotate(self, table: np.ndarray) -> RotatedRecords:
        """Rotate `table`, the spectrum's lines × environments, with NaN."""
        patterns = group_by_pattern(np.isfinite(table))
        self._decompositions = {
            rows.tobytes(): self._decompositions.get(rows.tobytes()) or self._decompose(rows) for rows, _ in patterns
        }
        blocks, groups, residual_sum_of_squares, start = [], [], 0.0, 0
        for rows, columns in patterns:
            eigenvalues, features = self._decompositions[rows.tobytes()]
            # With F the lines' features and W = UᵀF the rotated ones, U is F Wᵀ over the eigenvalues.
            line_features = self._features[rows]
            right_hand_sides = np.column_stack([np.ones(len(rows)), table[np.ix_(rows, columns)]])
            rotated = features @ (line_features.T @ right_hand_sides) / eigenvalues[:, None]
            remainder = right_hand_sides - line_features @ (features.T @ (rotated / eigenvalues[:, None]))
            if (norm := np.linalg.norm(remainder[:, 0])) ** 2 > _MIN_MEAN_REMAINDER * len(rows):
                direction = remainder[:, 0] / norm
                rotated = np.vstack([rotated, direction @ remainder])
                remainder -= np.outer(direction, rotated[-1])
                eigenvalues, features = (
                    np.append(eigenvalues, 0),
                    np.vstack([features, np.zeros(line_features.shape[1])]),
                )
            residual_sum_of_squares += np.sum(remainder[:, 1:] ** 2)
            incidence, values = np.zeros((2, len(eigenvalues), table.shape[1]))
            incidence[:, columns], values[:, columns] = 1, rotated[:, 1:]
            blocks.append((features, eigenvalues, incidence, incidence * rotated[:, :1], values))
            groups.append((slice(start, start + len(eigenvalues)), columns))
            start += len(eigenvalues)
        features, eigenvalues, incidence, rotated_ones, values = map(np.concatenate, zip(*blocks, strict=True))
        return RotatedRecords(features, eigenvalues, incidence, rotated_ones, values, residual_sum_of_squares, groups)

    def _decompose(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvalues and rotated features of the lines at `rows`, from the smaller Gram matrix."""
        if len(rows) == len(self._features):
            return self.spectrum.values, np.diag(np.sqrt(self.spectrum.values))
        line_features = self._features[rows]
        if len(rows) <= line_features.shape[1]:
            eigenvalues, vectors = compute_leading_eigenpairs(line_features @ line_features.T)
            return eigenvalues, vectors.T @ line_features
        eigenvalues, rotation = compute_leading_eigenpairs(line_features.T @ line_features)
        return eigenvalues, (rotation * np.sqrt(eigenvalues)).T
