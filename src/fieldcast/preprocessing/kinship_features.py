"""Low-rank features of the kinship among the lines of an environment."""

import numpy as np
from scipy.linalg import eigh

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.data.population import Population
from fieldcast.preprocessing.field_layout import FieldLayout
from fieldcast.solvers.mixed.plot_effects import Floats

# Time limits. Only the leading components can resemble a design effect, and the others join the line effect;
# benchmarks/trial_designs.py compares the result with the full kinship.
_MAX_LANDMARKS, _MAX_RANK = 300, 100
# Eigenvalues below this fraction of the mean diagonal are rounding errors of the float32 kinship.
_MIN_RELATIVE_EIGENVALUE = 1e-3


class KinshipFeatures:
    """Features of the lines of each environment of `layout`, computed on first use. No trait value affects them.

    Args:
        layout: The plots.
        population: The lines that `layout.line_indices` index. None: no line has a kinship.
    """

    def __init__(self, layout: FieldLayout, population: Population | None) -> None:
        self._layout, self._population = layout, population
        self._line_indices: dict[int, np.ndarray] = {}
        self._features: dict[bytes, np.ndarray] = {}

    def get_features(self, row_indices: np.ndarray) -> Floats:
        """Return (rows, rank) features for rows of one environment. A line outside the population has zeros."""
        layout, environment_code = self._layout, self._layout.environment_codes[row_indices[0]]
        if environment_code not in self._line_indices:
            indices = np.unique(layout.line_indices[layout.environment_codes == environment_code])
            self._line_indices[environment_code] = indices[indices >= 0]
        line_indices = self._line_indices[environment_code]
        if self._population is None or len(line_indices) < 2:
            return np.zeros((len(row_indices), 0))
        if (key := line_indices.tobytes()) not in self._features:
            self._features[key] = _compute_features(self._population, line_indices)
        requested = layout.line_indices[row_indices]
        return self._features[key][np.searchsorted(line_indices, requested)] * (requested >= 0)[:, None].astype(float)


def _compute_features(population: Population, line_indices: np.ndarray) -> np.ndarray:
    """Return Nyström features (Williams and Seeger 2001) of the centred kinship, with a mean squared norm of 1."""
    rows = np.arange(len(line_indices))
    landmarks = subsample_evenly(rows, _MAX_LANDMARKS)
    block = population.kinship.select_lines(line_indices).compute_block(rows, landmarks, ComputationCache())
    min_eigenvalue = _MIN_RELATIVE_EIGENVALUE * block[landmarks].diagonal().mean()
    block = block - block[landmarks].mean(axis=0, dtype=float)
    block -= block.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = eigh(block[landmarks], driver="evd")
    leading = np.flatnonzero(eigenvalues > min_eigenvalue)[-_MAX_RANK:]
    features = block @ (eigenvectors[:, leading] / np.sqrt(eigenvalues[leading]))
    return (features / np.sqrt(np.sum(features**2) / len(rows))).astype(np.float32)
