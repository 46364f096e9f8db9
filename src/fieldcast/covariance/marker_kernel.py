"""A kernel of a few markers with their own variances."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fieldcast.covariance.kernels import Kernel, LinePairs
from fieldcast.data.population import PopulationSubset


@dataclass(frozen=True)
class MarkerKernel(Kernel):
    """K_ik = Σ_j `variances`_j z_ij z_kj, over the centred dosages z of the markers at `marker_indices`."""

    type_name = "markers"
    marker_indices: tuple[int, ...]
    variances: tuple[float, ...]

    def evaluate(self, pairs: LinePairs) -> np.ndarray:
        return (self._compute_features(pairs.rows) @ self._compute_features(pairs.columns).T).astype(np.float32)

    def compute_diagonal(self, lines: PopulationSubset) -> np.ndarray:
        return np.square(self._compute_features(lines)).sum(axis=1).astype(np.float32)

    def scale(self, factor: float) -> Self:
        return replace(self, variances=tuple(factor * variance for variance in self.variances))

    def get_parameters(self) -> dict[str, Any]:
        return {"marker_indices": list(self.marker_indices), "variances": list(self.variances)}

    @classmethod
    def from_parameters(cls, parameters: dict[str, Any]) -> Self:
        return cls(tuple(parameters["marker_indices"]), tuple(parameters["variances"]))

    def _compute_features(self, lines: PopulationSubset) -> np.ndarray:
        markers = lines.population.markers
        assert markers is not None
        return markers.centre_columns(lines.indices, np.array(self.marker_indices)) * np.sqrt(self.variances)
