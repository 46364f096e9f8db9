"""The precision W of cohort effects, line effects and residuals, with the responses' means projected out.

A line's records have the covariance R = D + v11ᵀ, which the Sherman–Morrison formula inverts. With H the indicators of
responses and cohorts, and Q their prior precision (0 for the means), W = R⁻¹ − R⁻¹H (HᵀR⁻¹H + Q)⁻¹ HᵀR⁻¹ (Searle,
Casella and McCulloch 1992, Variance Components, appendix M).
"""

import numba
import numpy as np
from scipy.linalg import lapack

from fieldcast.solvers.mixed.records import Records


class ResidualPrecision:
    """W for `records`.

    Args:
        records: The observed cells.
        cohort_indices: Of each line, counted from 0.
        cohort_variance: Of a cohort's effect.
        line_variances: Of each line's effect.
        variances: Of each record's residual.

    Attributes:
        mean_precision: responses × responses, R⁻¹ averaged over the lines.
    """

    def __init__(
        self,
        records: Records,
        cohort_indices: np.ndarray,
        cohort_variance: float,
        line_variances: np.ndarray,
        variances: np.ndarray,
    ) -> None:
        count, weights, by_line = records.response_count, 1 / variances, records.line_incidence
        shrinkage = line_variances / (1 + line_variances * (by_line @ weights))
        self._group_indices = np.column_stack([records.response_indices, count + cohort_indices[records.line_indices]])
        system = _compute_group_gram(by_line.indptr, by_line.indices, self._group_indices, weights, shrinkage)
        self.mean_precision = system[:count, :count] / records.line_count
        # The mean of a response without records is set to 0.
        empty = np.flatnonzero(records.counts_by_response == 0)
        system[empty, empty] = 1
        system[count:, count:] += np.eye(len(system) - count) / cohort_variance
        lower = lapack.dpotri(lapack.dpotrf(system, lower=1)[0], lower=1, overwrite_c=1)[0].astype(np.float32)
        self._group_covariance = lower + np.tril(lower, -1).T
        self._line_terms = records.line_indices, weights.astype(np.float32), shrinkage.astype(np.float32)

    def multiply(self, values: np.ndarray) -> np.ndarray:
        """Return W times `values`, records × samples."""
        values = np.ascontiguousarray(values, dtype=np.float32)
        sums = _sum_by_group(_absorb_lines(values, *self._line_terms), self._group_indices, len(self._group_covariance))
        residuals = _subtract_group_effects(values, self._group_indices, self._group_covariance @ sums)
        return _absorb_lines(residuals, *self._line_terms)


@numba.njit(cache=True, nogil=True)
def _compute_group_gram(
    line_starts: np.ndarray, records: np.ndarray, group_indices: np.ndarray, weights: np.ndarray, shrinkage: np.ndarray
) -> np.ndarray:
    """HᵀR⁻¹H. `line_starts` and `records` list each line's records."""
    size = group_indices.max() + 1
    gram = np.zeros((size, size))
    for line in range(len(shrinkage)):
        own = records[line_starts[line] : line_starts[line + 1]]
        total = 0.0
        for record in own:
            total += weights[record]
        for record in own:
            response, cohort = group_indices[record, 0], group_indices[record, 1]
            row_sum = weights[record] * (1 - shrinkage[line] * total)
            gram[response, response] += weights[record]
            gram[response, cohort] += row_sum
            gram[cohort, response] += row_sum
            gram[cohort, cohort] += row_sum
            for other in own:
                gram[response, group_indices[other, 0]] -= shrinkage[line] * weights[record] * weights[other]
    return gram


@numba.njit(cache=True, nogil=True)
def _absorb_lines(values: np.ndarray, lines: np.ndarray, weights: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
    """R⁻¹ times `values`."""
    effects, result = np.zeros((len(shrinkage), values.shape[1]), dtype=np.float32), np.empty_like(values)
    for record, line in enumerate(lines):
        weight = shrinkage[line] * weights[record]
        for sample in range(values.shape[1]):
            effects[line, sample] += weight * values[record, sample]
    for record, line in enumerate(lines):
        for sample in range(values.shape[1]):
            result[record, sample] = weights[record] * (values[record, sample] - effects[line, sample])
    return result


@numba.njit(cache=True, nogil=True)
def _sum_by_group(values: np.ndarray, group_indices: np.ndarray, group_count: int) -> np.ndarray:
    sums = np.zeros((group_count, values.shape[1]))
    for record in range(len(values)):
        response, cohort = group_indices[record, 0], group_indices[record, 1]
        for sample in range(values.shape[1]):
            sums[response, sample] += values[record, sample]
            sums[cohort, sample] += values[record, sample]
    return sums.astype(np.float32)


@numba.njit(cache=True, nogil=True)
def _subtract_group_effects(values: np.ndarray, group_indices: np.ndarray, effects: np.ndarray) -> np.ndarray:
    result = np.empty_like(values)
    for record in range(len(values)):
        response, cohort = group_indices[record, 0], group_indices[record, 1]
        for sample in range(values.shape[1]):
            result[record, sample] = values[record, sample] - effects[response, sample] - effects[cohort, sample]
    return result
