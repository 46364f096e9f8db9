"""The digenic dominance relationship, for any ploidy.

With ploidy k, allele frequency p and dosage X, the code of a call is Q = 2 p (k − 1) X − X (X − 1) − k (k − 1) p², and
D = Q Qᵀ / (2 k (k − 1) Σ p² (1 − p)²). In Hardy-Weinberg equilibrium, Q has mean 0 and is uncorrelated with X.

Source: Endelman (2023), Theoretical and Applied Genetics 136, 65. For k = 2 it is Vitezica et al. (2013), Genetics 195,
1223–1230.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numba
import numpy as np

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.relationships import MAX_DENSE_KINSHIP_LINES
from fieldcast.data.genotypes import MISSING
from fieldcast.data.markers import Markers
from fieldcast.data.population import DOMINANCE, PopulationSubset
from fieldcast.preprocessing.parentage_checks import MAX_INBRED_HETEROZYGOSITY, MAX_JUDGED_LINES

# A convention: with fewer heterozygous lines, such as a few F1s among inbreds, dominance cannot be estimated.
_MIN_HETEROZYGOUS_FRACTION = 0.1


class _DominanceCodes(Markers):
    """Markers whose centred value is Q. It is 0 for a missing call."""

    @cached_property
    def kinship_scale(self) -> float:
        frequencies = self.table["mean"].to_numpy() / self.ploidy
        return float(2 * self.ploidy * (self.ploidy - 1) * np.sum((frequencies * (1 - frequencies)) ** 2))

    def _centre_samples(self, sample_indices: np.ndarray, start: int, stop: int | None) -> np.ndarray:
        frequencies = self.means[start:stop] / np.float32(self.ploidy)
        codes = np.zeros((len(sample_indices), len(frequencies)), dtype=np.float32)
        _encode_calls(self.dosages, np.asarray(sample_indices, dtype=np.int64), start, frequencies, self.ploidy, codes)
        return codes


@dataclass(frozen=True, eq=False)
class DominanceRelationship:
    """The matrix D of `codes`. Its row is zero for a line without markers of its own."""

    codes: Markers

    @classmethod
    def from_markers(cls, markers: Markers) -> Self:
        """Create the relationship of the lines of `markers`."""
        samples = markers.sample_indices
        if samples is not None:
            samples = np.where(samples == samples[:, ::-1], samples, -1)
        return cls(_DominanceCodes(markers.table, _get_observed_calls(markers), markers.ploidy, sample_indices=samples))

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.codes.compute_kinship_diagonal().astype(np.float32)

    @property
    def is_dense(self) -> bool:
        return False

    @property
    def max_rank(self) -> int:
        return len(self.codes.table)

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        samples = self._samples
        if samples.line_count > MAX_DENSE_KINSHIP_LINES:
            return self._compute_columns(
                row_indices, self.codes.select_lines(column_indices), column_indices.tobytes(), cache
            )
        # Folds have different columns, so they share the whole matrix.
        matrix = cache.get_or_compute("dominance", self, lambda: np.pad(samples.compute_kinship(), (0, 1)))
        return matrix[self._sample_rows[row_indices]].take(self._sample_rows[column_indices], axis=1)

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        reference = other.population.relationships[DOMINANCE]
        assert isinstance(reference, DominanceRelationship)
        return self._compute_columns(row_indices, reference.codes, reference, cache).take(other.indices, axis=1)

    def select_lines(self, line_indices: np.ndarray) -> DominanceRelationship:
        return DominanceRelationship(self.codes.select_lines(line_indices))

    @cached_property
    def _samples(self) -> Markers:
        return _DominanceCodes(self.codes.table, self.codes.dosages, self.codes.ploidy)

    @cached_property
    def _sample_rows(self) -> np.ndarray:
        """Each line's row of `_samples`, or -1, which indexes a padding row of zeros."""
        samples = self.codes.sample_indices
        return np.arange(self.codes.line_count) if samples is None else samples[:, 0]

    def _compute_columns(
        self, row_indices: np.ndarray, columns: Markers, key: object, cache: ComputationCache
    ) -> np.ndarray:
        block = cache.get_or_compute(
            "dominance columns", (self, key), lambda: np.pad(self._samples.compute_kinship(columns), ((0, 1), (0, 0)))
        )
        return block[self._sample_rows[row_indices]]


def has_heterozygous_lines(markers: Markers) -> bool:
    """Return whether enough of the genotyped lines of `markers` are heterozygous for dominance to be modelled."""
    if markers.scaled or not markers.dosages.size:
        return False
    sample = subsample_evenly(np.arange(len(markers.dosages)), MAX_JUDGED_LINES)
    calls = _get_observed_calls(Markers(markers.table, markers.dosages[sample], markers.ploidy))
    heterozygosity = Markers(markers.table, calls, markers.ploidy).compute_relative_heterozygosity()
    return bool(np.mean(heterozygosity >= MAX_INBRED_HETEROZYGOSITY) >= _MIN_HETEROZYGOUS_FRACTION)


def _get_observed_calls(markers: Markers) -> np.ndarray:
    """An imputed dosage of 1 is no heterozygote, so the markers that were imputed across panels are left out."""
    calls = markers.round_calls()
    return np.where(markers.table["is_imputed"], np.int8(MISSING), calls) if "is_imputed" in markers.table else calls


@numba.njit(cache=True, nogil=True)
def _encode_calls(
    calls: np.ndarray, sample_indices: np.ndarray, start: int, frequencies: np.ndarray, ploidy: int, codes: np.ndarray
) -> None:
    slopes = np.float32(2 * (ploidy - 1)) * frequencies + np.float32(1)
    offsets = np.float32(ploidy * (ploidy - 1)) * frequencies * frequencies
    for row, sample_index in enumerate(sample_indices):
        if sample_index < 0:
            continue
        line, out = calls[sample_index, start:], codes[row]
        for marker in range(len(frequencies)):
            dosage = np.float32(line[marker])
            out[marker] = (slopes[marker] - dosage) * dosage - offsets[marker] if dosage >= 0 else np.float32(0)
