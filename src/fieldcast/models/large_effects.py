"""More weight in `Auto`'s kernel for markers whose large effects the training values show."""

import numpy as np

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.kernels import Kernel, SumKernel
from fieldcast.covariance.marker_kernel import MarkerKernel
from fieldcast.covariance.relationships import GenomicRelationship
from fieldcast.data.population import PopulationSubset
from fieldcast.solvers.large_effects import CentredDosages, estimate_effect_variances

# Fewer lines cannot give decisive evidence for one marker among hundreds. The upper bound is a time limit.
_MIN_LINE_COUNT, _MAX_LINE_COUNT = 40, 1500


def add_large_effects(
    kernel: Kernel, lines: PopulationSubset, landmarks: PopulationSubset, table: np.ndarray, cache: ComputationCache
) -> tuple[Kernel, dict[str, float]]:
    """Return `kernel`, with a term for large-effect markers if the evidence is decisive, and that term's fraction.

    Args:
        kernel: The polygenic kernel, with a variance near 1. The result has the same variance.
        lines: The training lines.
        landmarks: The lines that the kernel will be computed against.
        table: `lines` × environments, standardised, with NaN where missing.
        cache: The cache of the lines' population.
    """
    unchanged, kinship = (kernel, {"large_effect_fraction": 0.0}), lines.population.kinship
    _, row_indices, column_indices = np.intersect1d(lines.indices, landmarks.indices, return_indices=True)
    sample_indices = subsample_evenly(np.arange(len(row_indices)), _MAX_LINE_COUNT)
    sample, values = lines[row_indices[sample_indices]], table[row_indices[sample_indices]]
    y, error_ratios = np.nanmean(values, axis=1), 1 / np.isfinite(values).sum(axis=1)
    if not isinstance(kinship, GenomicRelationship) or len(y) < _MIN_LINE_COUNT or not np.ptp(y):
        return unchanged

    markers, variances = kinship.markers, kinship.markers.table["variance"].to_numpy()
    dosages = CentredDosages(
        variances,
        lambda vector: markers.multiply_transposed(sample.indices, vector[:, None])[:, 0],
        lambda indices: markers.centre_columns(sample.indices, indices),
    )
    matrix = kernel.compute_block(sample, landmarks, cache).take(column_indices[sample_indices], axis=1)
    ratios = estimate_effect_variances(y, matrix, error_ratios / error_ratios.mean(), dosages)
    if not ratios.any():
        return unchanged
    indices, total = np.flatnonzero(ratios), 1 + float(ratios @ variances)
    large_effects = MarkerKernel(tuple(indices.tolist()), tuple((ratios[indices] / total).tolist()))
    return SumKernel((kernel.scale(1 / total), large_effects)), {"large_effect_fraction": 1 - 1 / total}
