"""Markers that passed QC, centred with fixed allele frequencies, and their genomic kinship."""

from dataclasses import dataclass, replace
from functools import cached_property

import numba
import numpy as np
import pandas as pd
from scipy.linalg import blas

from fieldcast.data.genotypes import MISSING, Genotypes, is_missing
from fieldcast.data.panels import PanelReference

_MARKERS_PER_BLOCK = 2048
_TILE_SIZE = 256
# A fractional dosage that is further from an integer is an imputed mean more than a call.
_MAX_ROUNDING_DISTANCE = 0.1


@dataclass(frozen=True, eq=False)
class Markers:
    """Dosages with the means that centre them. A missing call is imputed with the mean.

    Attributes:
        table: One row for each marker: `MARKER_COLUMNS`, and the `mean` and `variance` of its dosage.
        dosages: samples × markers in C order, coded as in `Genotypes`.
        ploidy: The highest dosage.
        scaled: Whether the input was already centred and scaled.
        absent_variance: The summed variance of the markers that the file of these lines lacks, or that
            of each row of `dosages`.
        sample_indices: lines × 2, the rows of `dosages` whose mean is each line's genotype: its own row twice, the
            rows of a hybrid's parents, or -1 for a line without markers. None: line i is row i.
        panel_reference: For merged panels, the source of the imputed dosages. `table` then has `is_imputed`, which is
            True for a marker that some line lacked.
    """

    table: pd.DataFrame
    dosages: np.ndarray
    ploidy: int = 2
    scaled: bool = False
    absent_variance: float | np.ndarray = 0.0
    sample_indices: np.ndarray | None = None
    panel_reference: PanelReference | None = None

    def __post_init__(self) -> None:
        if self.dosages.shape[1:] != (len(self.table),):
            raise ValueError(f"dosages has shape {self.dosages.shape}, but table has {len(self.table)} markers.")

    @classmethod
    def from_genotypes(cls, genotypes: Genotypes) -> Markers:
        """Centre `genotypes` on their own marker means."""
        dosages = np.ascontiguousarray(genotypes.dosages)
        statistics = compute_marker_statistics(dosages).fillna(0)
        table = genotypes.markers.assign(mean=statistics["mean"], variance=statistics["variance"])
        return cls(table, dosages, genotypes.ploidy, genotypes.scaled)

    def select_lines(self, line_indices: np.ndarray) -> Markers:
        """Return the markers of the lines at `line_indices`, with the same means."""
        if self.sample_indices is None:
            is_identity = np.array_equal(line_indices, np.arange(self.line_count))
            return self if is_identity else self._select_samples(line_indices, None)
        selected = self.sample_indices[line_indices]
        if (selected >= 0).all() and np.array_equal(*selected.T):
            return self._select_samples(selected[:, 0], None)
        samples = np.unique(selected[selected >= 0])
        renumbered = np.where(selected >= 0, np.searchsorted(samples, selected), -1)
        return self._select_samples(samples, renumbered)

    def _select_samples(self, rows: np.ndarray, sample_indices: np.ndarray | None) -> Markers:
        absent = self.absent_variance[rows] if isinstance(self.absent_variance, np.ndarray) else self.absent_variance
        return replace(self, dosages=self.dosages[rows], absent_variance=absent, sample_indices=sample_indices)

    def append_lines(self, other: Markers) -> Markers:
        """Append the lines of `other`, which has the same markers. Both must have one row for each line."""
        parts = [self.dosages, other.dosages]
        if self.dosages.dtype != other.dosages.dtype:
            parts = [np.where(is_missing(part), np.float32(np.nan), part) for part in parts]
        absent = np.concatenate([np.broadcast_to(item.absent_variance, item.line_count) for item in (self, other)])
        return replace(self, dosages=np.vstack(parts), absent_variance=absent)

    @property
    def line_count(self) -> int:
        """The number of lines, with or without markers."""
        return len(self.dosages if self.sample_indices is None else self.sample_indices)

    @cached_property
    def means(self) -> np.ndarray:
        """Each marker's mean dosage, as float32."""
        return self.table["mean"].to_numpy(np.float32, copy=True)

    @cached_property
    def kinship_scale(self) -> float:
        """The kinship's denominator: ploidy × Σ p(1 − p), or the summed variances of scaled markers."""
        if self.scaled:
            return float(self.table["variance"].sum())
        mean = self.table["mean"].to_numpy()
        return float(np.sum(mean * (1 - mean / self.ploidy)))

    def centre_dosages(self, line_indices: np.ndarray, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Return the centred float32 dosages of the lines at `line_indices` and the markers `start` to `stop`."""
        if self.sample_indices is None:
            return self._centre_samples(line_indices, start, stop)
        first, second = self.sample_indices[line_indices].T
        centred, is_hybrid = self._centre_samples(first, start, stop), first != second
        centred[is_hybrid] = (centred[is_hybrid] + self._centre_samples(second[is_hybrid], start, stop)) / 2
        return centred

    def centre_columns(self, line_indices: np.ndarray, marker_indices: np.ndarray) -> np.ndarray:
        """Return the centred float32 dosages of the lines at `line_indices` and the markers at `marker_indices`."""
        table, dosages = pd.DataFrame({"mean": self.means[marker_indices]}), self.dosages.take(marker_indices, axis=1)
        return replace(self, table=table, dosages=dosages).centre_dosages(line_indices)

    def multiply_transposed(self, line_indices: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return Zᵀ `values` as float64, for the centred dosages Z of the lines at `line_indices`."""
        single = values.astype(np.float32)
        blocks = (self.centre_dosages(line_indices, start, stop) for start, stop in self._get_block_bounds())
        return np.vstack([block.T @ single for block in blocks], dtype=float)

    def _centre_samples(self, sample_indices: np.ndarray, start: int, stop: int | None) -> np.ndarray:
        means = self.means[start:stop]
        centred = np.empty((len(sample_indices), len(means)), dtype=np.float32)
        return _centre_dosages(self.dosages, np.asarray(sample_indices, dtype=np.int64), start, means, centred)

    def round_calls(self) -> np.ndarray:
        """Return `dosages` as int8 calls, with `MISSING` for a fractional dosage that is far from an integer."""
        if self.dosages.dtype == np.int8:
            return self.dosages
        calls = np.empty(self.dosages.shape, dtype=np.int8)
        for line, dosages in zip(calls, self.dosages, strict=True):
            rounded = np.rint(dosages)
            line[:] = np.where(np.abs(dosages - rounded) <= _MAX_ROUNDING_DISTANCE, rounded, MISSING)
        return calls

    def compute_relative_heterozygosity(self) -> np.ndarray:
        """Return 1 − F for each row of `dosages`: its unequal allele pairs over their Hardy-Weinberg expectation."""
        expected = self.means * (self.ploidy - self.means) * (1 - 1 / self.ploidy)
        sums = np.array(
            [
                ((line * (self.ploidy - line)) @ (line > 0).astype(float), expected @ (line >= 0))
                for line in self.round_calls()
            ]
        )
        return sums[:, 0] / np.maximum(sums[:, 1], 1e-9)

    def compute_kinship_diagonal(self) -> np.ndarray:
        """Return the diagonal of the kinship, with absent markers at their expectation."""
        line_indices = np.arange(self.line_count)
        blocks = (self.centre_dosages(line_indices, start, stop) for start, stop in self._get_block_bounds())
        norms = sum((np.vecdot(block, block) for block in blocks), np.zeros(len(line_indices)))
        absent = self.absent_variance
        if isinstance(absent, np.ndarray) and self.sample_indices is not None:
            absent = absent[self.sample_indices].mean(axis=1)
        return (norms + absent) / (self.kinship_scale or 1)

    def compute_kinship(self, other: Markers | None = None, dtype: type = np.float32) -> np.ndarray:
        """Return G = Z Zᵀ / `kinship_scale` for centred dosages Z (VanRaden 2008, method 1).

        Args:
            other: Lines with the same markers, which form the columns. Unset: these lines.
            dtype: The floating-point type of the result and of its accumulation.
        """
        row_indices = np.arange(self.line_count)
        column_indices = row_indices if other is None else np.arange(other.line_count)
        total: np.ndarray = np.zeros((len(column_indices), len(row_indices)), dtype=dtype, order="F")
        syrk, gemm = blas.get_blas_funcs(["syrk", "gemm"], [total])
        scale = 1 / (self.kinship_scale or 1)
        for start, stop in self._get_block_bounds():
            block = self.centre_dosages(row_indices, start, stop).T
            if other is None:
                syrk(scale, block, 1.0, total, trans=1, overwrite_c=1)
            else:
                other_block = other.centre_dosages(column_indices, start, stop).T
                gemm(scale, other_block, block, 1.0, total, trans_a=1, overwrite_c=1)
        return total.T if other is not None else _fill_upper_triangle(total.T)

    def _get_block_bounds(self) -> list[tuple[int, int]]:
        return [(start, start + _MARKERS_PER_BLOCK) for start in range(0, len(self.table), _MARKERS_PER_BLOCK)]


def compute_marker_statistics(dosages: np.ndarray) -> pd.DataFrame:
    """Return the number of calls (`called`), their `mean` and their `variance` for each column of `dosages`."""
    call_counts, sums, squares = _sum_calls(np.ascontiguousarray(dosages))
    with np.errstate(invalid="ignore"):
        mean = sums / call_counts
        variance = np.maximum(squares / call_counts - mean**2, 0)
    return pd.DataFrame({"called": call_counts.astype(int), "mean": mean, "variance": variance})


@numba.njit(cache=True, nogil=True)
def _get_min_valid_call(dosages: np.ndarray) -> float:
    """Calls at or above this value are present: NaN fails any comparison, and the int8 missing code is negative."""
    return 0.0 if dosages.itemsize == 1 else -np.inf


@numba.njit(cache=True, nogil=True)
def _sum_calls(dosages: np.ndarray) -> np.ndarray:
    min_call = np.float32(_get_min_valid_call(dosages))
    totals = np.zeros((3, dosages.shape[1]))
    call_counts, sums, squares = totals[0], totals[1], totals[2]
    for line in dosages:
        for marker in range(len(line)):
            is_present = np.float32(line[marker]) >= min_call
            value = np.float64(line[marker]) if is_present else 0.0
            call_counts[marker] += is_present
            sums[marker] += value
            squares[marker] += value * value
    return totals


@numba.njit(cache=True, nogil=True)
def _centre_dosages(
    dosages: np.ndarray, line_indices: np.ndarray, start: int, means: np.ndarray, centred: np.ndarray
) -> np.ndarray:
    min_call = np.float32(_get_min_valid_call(dosages))
    for row, line_index in enumerate(line_indices):
        if line_index < 0:
            centred[row] = 0
            continue
        line, out = dosages[line_index, start:], centred[row]
        for marker in range(len(means)):
            value = np.float32(line[marker])
            out[marker] = value - means[marker] if value >= min_call else np.float32(0)
    return centred


def _fill_upper_triangle(lower: np.ndarray) -> np.ndarray:
    """Symmetrise `lower` in place, in tiles that fit the CPU cache."""
    for start in range(0, len(lower), _TILE_SIZE):
        stop = start + _TILE_SIZE
        lower[start:stop, stop:] = lower[stop:, start:stop].T
        lower[start:stop, start:stop] += np.tril(lower[start:stop, start:stop], -1).T
    return lower
