"""The observed cells of a lines × responses table, and products whose cost follows their number.

Values on the records are records × samples. Feature effects are samples × responses × features. Both are float32.
"""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy import sparse

# Empirical: above this fraction of observed cells, BLAS on the whole table is faster than a loop over the records.
_MIN_DENSE_FRACTION = 0.15
# Lets the compiler vectorise a sum.
_REDUCTION_FLAGS = {"contract", "reassoc"}


@dataclass(frozen=True, eq=False)
class Records:
    """The line and the response of each record, sorted by response and then by line."""

    line_indices: np.ndarray
    response_indices: np.ndarray
    line_count: int
    response_count: int

    @classmethod
    def from_mask(cls, observed_mask: np.ndarray) -> Records:
        """Create the records of the True cells of `observed_mask`, lines × responses."""
        response_indices, line_indices = map(np.ascontiguousarray, np.nonzero(observed_mask.T))
        return cls(line_indices, response_indices, *observed_mask.shape)

    def __len__(self) -> int:
        return len(self.line_indices)

    @cached_property
    def counts_by_response(self) -> np.ndarray:
        """The number of records of each response."""
        return np.bincount(self.response_indices, minlength=self.response_count)

    @cached_property
    def line_incidence(self) -> sparse.csr_array:
        """lines × records. Its product with values on the records is their sum for each line."""
        return create_incidence(self.line_indices, self.line_count)

    def average_by_response(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of `values`, whose first axis is the records, for each response. Each needs a record."""
        counts = self.counts_by_response
        return (np.add.reduceat(values, np.cumsum(counts) - counts, dtype=float).T / counts).T

    def expand_effects(self, features: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Return each record's line `features` times its response's `effects`."""
        if self._is_dense:
            table = _multiply_features(features, effects)
            return table[self.line_indices, :, self.response_indices]
        by_response = np.ascontiguousarray(effects.swapaxes(0, 1))
        return _gather(by_response, self.response_indices, features, self.line_indices)

    def project_values(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Apply the transpose of `expand_effects` to `values`."""
        if self._is_dense:
            table = np.zeros((self.line_count, values.shape[1], self.response_count), dtype=np.float32)
            table[self.line_indices, :, self.response_indices] = values
            return _multiply_transposed_features(features, table)
        sums = np.zeros((self.response_count, values.shape[1], features.shape[1]), dtype=np.float32)
        return _scatter(sums, self.response_indices, features, self.line_indices, values).swapaxes(0, 1)

    def expand_scores(self, features: np.ndarray, loadings: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return `expand_effects` of `loadings @ scores`, for `scores` of samples × factors × features."""
        return _gather(_multiply_features(features, scores), self.line_indices, loadings, self.response_indices)

    def project_on_factors(self, features: np.ndarray, loadings: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Apply the transpose of `expand_scores` to `values`."""
        sums = np.zeros((self.line_count, values.shape[1], loadings.shape[1]), dtype=np.float32)
        _scatter(sums, self.line_indices, loadings, self.response_indices, values)
        return _multiply_transposed_features(features, sums)

    @property
    def _is_dense(self) -> bool:
        return len(self) > _MIN_DENSE_FRACTION * self.line_count * self.response_count


def create_incidence(codes: np.ndarray, level_count: int) -> sparse.csr_array:
    """Return the float32 indicator matrix of `codes`: `level_count` × `len(codes)`."""
    ones = np.ones(len(codes), dtype=np.float32)
    return sparse.csr_array((ones, (codes, np.arange(len(codes)))), shape=(level_count, len(codes)))


def _multiply_features(features: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """Map samples × columns × features to lines × samples × columns."""
    sample_count, column_count, rank = stack.shape
    product = features @ stack.reshape(sample_count * column_count, rank).T
    return product.reshape(len(features), sample_count, column_count)


def _multiply_transposed_features(features: np.ndarray, stack: np.ndarray) -> np.ndarray:
    """Map lines × samples × columns to samples × columns × features."""
    return (stack.reshape(len(stack), -1).T @ features).reshape(*stack.shape[1:], features.shape[1])


@numba.njit(cache=True, nogil=True, fastmath=_REDUCTION_FLAGS)
def _gather(stack: np.ndarray, stack_indices: np.ndarray, matrix: np.ndarray, row_indices: np.ndarray) -> np.ndarray:
    values = np.empty((len(stack_indices), stack.shape[1]), dtype=np.float32)
    for record in range(len(values)):
        index, row = stack_indices[record], row_indices[record]
        for sample in range(stack.shape[1]):
            total = np.float32(0)
            for column in range(stack.shape[2]):
                total += stack[index, sample, column] * matrix[row, column]
            values[record, sample] = total
    return values


@numba.njit(cache=True, nogil=True, fastmath=_REDUCTION_FLAGS)
def _scatter(
    stack: np.ndarray, stack_indices: np.ndarray, matrix: np.ndarray, row_indices: np.ndarray, values: np.ndarray
) -> np.ndarray:
    for record in range(len(values)):
        index, row = stack_indices[record], row_indices[record]
        for sample in range(stack.shape[1]):
            value = values[record, sample]
            for column in range(stack.shape[2]):
                stack[index, sample, column] += value * matrix[row, column]
    return stack
