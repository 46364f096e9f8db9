"""Each fit's working set of markers, with its Gram matrix.

The product of two markers over all lines is computed once for all fits. Each fold subtracts the product over its
held-out lines, which costs about a tenth of the product over its training lines.
"""

import numba
import numpy as np

from fieldcast.solvers.penalised.folds import FoldedMarkers
from fieldcast.solvers.products import get_padded_length, multiply_rows

# Empirical: the working set of a polygenic trait reaches about half the line count, so that is the initial capacity,
# within these bounds. Rows that are never written occupy no physical memory. The capacity does not affect results.
_MIN_INITIAL_CAPACITY, _MAX_INITIAL_CAPACITY = 256, 2048


class WorkingSets:
    """The working sets of all fits of `markers`, initially empty.

    Attributes:
        sizes: The number of markers in each fit's set.
        members: Their indices: fits × capacity.
        gram: Their z_jᵀz_k / n: fits × capacity × padded capacity.
    """

    def __init__(self, markers: FoldedMarkers) -> None:
        fit_count, line_count = markers.training_masks.shape
        self._markers, self._training_sizes = markers, markers.training_sizes[:, 0]
        max_holdout_size = line_count - int(self._training_sizes.min())
        self._holdout_indices = np.argsort(markers.training_masks, axis=1, kind="stable")[:, :max_holdout_size]
        self._initial_capacity = min(max(line_count // 2, _MIN_INITIAL_CAPACITY), _MAX_INITIAL_CAPACITY)
        self.sizes = np.zeros(fit_count, dtype=np.int64)
        self.members = np.zeros((fit_count, 0), dtype=np.int64)
        self.gram = np.zeros((fit_count, 0, 0), dtype=np.float32)
        self._holdout_values = np.zeros((fit_count, 0, get_padded_length(max_holdout_size)), dtype=np.int16)
        # The union of the sets in insertion order, each marker's index in it (or -1), and its products over all lines.
        self._union, self._union_indices = np.zeros(0, dtype=np.int64), np.full(markers.means.shape[1], -1)
        self._products = np.zeros((0, 0), dtype=np.float32)

    def add_markers(self, pairs: np.ndarray) -> None:
        """Add each (fit, marker) row of `pairs`, which must be sorted by fit."""
        markers = self._markers
        self._extend_union(np.unique(pairs[self._union_indices[pairs[:, 1]] < 0, 1]))
        old_sizes = self.sizes.copy()
        self.sizes += np.bincount(pairs[:, 0], minlength=len(old_sizes))
        if self.sizes.max() > self.members.shape[1]:
            capacity = self._get_capacity(int(self.sizes.max()))
            self.members = resize_array(self.members, {1: capacity})
            self._holdout_values = resize_array(self._holdout_values, {1: capacity})
            self.gram = resize_array(self.gram, {1: capacity, 2: get_padded_length(capacity)})
        _extend_fits(
            pairs,
            (old_sizes, self.sizes, self.members, self.gram),
            (markers.values.by_column, markers.means, markers.scales, self._training_sizes),
            (self._products, self._union_indices),
            (self._holdout_indices, self._holdout_values, len(markers.values.by_row)),
        )

    def _extend_union(self, marker_indices: np.ndarray) -> None:
        start, stop = len(self._union), len(self._union) + len(marker_indices)
        if stop > len(self._products):
            capacity = self._get_capacity(stop)
            self._products = resize_array(self._products, {0: capacity, 1: capacity})
        self._union_indices[marker_indices] = np.arange(start, stop)
        self._union = np.concatenate([self._union, marker_indices])
        values = self._markers.values.by_column
        products = multiply_rows(values, self._union, values[marker_indices].astype(np.float32))
        self._products[start:stop, :stop] = products
        self._products[:start, start:stop] = products[:, :start].T

    def _get_capacity(self, required_size: int) -> int:
        return min(max(self._initial_capacity, 2 * required_size), len(self._union_indices))


def resize_array(array: np.ndarray, lengths: dict[int, int]) -> np.ndarray:
    """Return a zero-padded copy of `array`. `lengths` maps an axis to its new, larger length."""
    resized = np.zeros([lengths.get(axis, length) for axis, length in enumerate(array.shape)], array.dtype)
    resized[tuple(slice(length) for length in array.shape)] = array
    return resized


@numba.njit(cache=True, nogil=True)
def _extend_fits(pairs: np.ndarray, sets: tuple, markers: tuple, union: tuple, holdout: tuple) -> None:
    (old_sizes, sizes, members, gram), (values, means, scales, training_sizes) = sets, markers
    (holdout_indices, holdout_values, line_count), pair_index = holdout, 0
    for fit in range(len(sizes)):
        for index in range(old_sizes[fit], sizes[fit]):
            members[fit, index] = pairs[pair_index, 1]
            pair_index += 1
        if sizes[fit] > old_sizes[fit]:
            fit_markers = values, means[fit], scales[fit], training_sizes[fit]
            fit_holdout = holdout_indices[fit, : line_count - int(training_sizes[fit])], holdout_values[fit]
            _extend_gram((members[fit, : sizes[fit]], old_sizes[fit]), fit_markers, union, fit_holdout, gram[fit])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _extend_gram(working_set: tuple, markers: tuple, union: tuple, holdout: tuple, gram: np.ndarray) -> None:
    """Compute one fit's rows and columns of `gram` from index `old_size` on."""
    (members, old_size), (values, means, scales, training_size) = working_set, markers
    (products, union_indices), (holdout_indices, holdout_values) = union, holdout
    size = len(members)
    new_values = np.empty((size - old_size, len(holdout_indices)), dtype=np.float32)
    for j in range(old_size, size):
        for line in range(len(holdout_indices)):
            holdout_values[j, line] = new_values[j - old_size, line] = values[members[j], holdout_indices[line]]
    holdout_products = multiply_rows(holdout_values, np.arange(size), new_values)
    union_indices, means, scales = union_indices[members], means[members], scales[members]
    for j in range(old_size, size):
        total_products, row = products[union_indices[j]], gram[j]
        for k in range(size):
            product = (total_products[union_indices[k]] - holdout_products[j - old_size, k]) / training_size
            row[k] = (product - means[j] * means[k]) * (scales[j] * scales[k])
        row[j] = 1.0 if scales[j] else 0.0
    for k in range(old_size):
        for j in range(old_size, size):
            gram[k, j] = gram[j, k]
