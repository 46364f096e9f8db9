"""The values of one trait by batch (one trial in one environment and file), and robust statistics of each batch."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fieldcast.preprocessing.field_layout import FieldLayout
from fieldcast.solvers.mixed.plot_effects import Floats

# The conventional codes for a missing value. 9 and 99 are omitted, since they are valid scores and percentages.
_NINES = 10.0 ** np.arange(1, 8) - 1
_MISSING_VALUE_CODES = np.concatenate([[0, -1], -_NINES, _NINES[2:]])
# The upper quartile of the standard normal distribution, and so the median of its absolute value.
NORMAL_QUARTILE = 0.6745
# With a higher fraction of zeros, zero is an ordinary value of the trait, as in counts of lodged plants.
_MAX_ZERO_FRACTION = 1 / 3


@dataclass(frozen=True)
class SortedRecords:
    """The finite `values` of one trait at `row_indices` of `layout`, sorted by batch and then by value."""

    layout: FieldLayout
    row_indices: np.ndarray
    values: Floats

    @classmethod
    def from_values(cls, layout: FieldLayout, values: Floats) -> SortedRecords:
        """Sort `values`, which has one element for each row of `layout`, and omit NaN."""
        row_indices = np.flatnonzero(~np.isnan(values))
        row_indices = row_indices[np.argsort(values[row_indices])]
        row_indices = row_indices[np.argsort(layout.batch_codes[row_indices], kind="stable")]
        return cls(layout, row_indices, values[row_indices])

    def select(self, selection: np.ndarray) -> SortedRecords:
        """Return the records at `selection`, a mask or ascending indices."""
        return SortedRecords(self.layout, self.row_indices[selection], self.values[selection])


@dataclass(frozen=True)
class BatchStatistics:
    """One element for each batch. Zeros and other missing value codes are omitted from the last three.

    Attributes:
        starts: The index of the first record.
        sizes: The number of records.
        is_zero_inflated: Whether zero is an ordinary value.
        counts: The number of records that `medians` and `sds` are computed from.
        medians: NaN if there is no such record.
        sds: The SD of a normal sample with the same interquartile range, or 0 for fewer than four records.
    """

    starts: np.ndarray
    sizes: np.ndarray
    is_zero_inflated: np.ndarray
    counts: np.ndarray
    medians: Floats
    sds: Floats


def find_missing_value_codes(values: Floats) -> np.ndarray:
    """Return a mask of the `values` that are often typed for a lost plot: 0, −1, −9, −99, ±999, ±9999 and so on."""
    is_code = (values <= 0) | (values >= 999)
    is_code[is_code] = np.isin(values[is_code], _MISSING_VALUE_CODES)
    return is_code


def compute_batch_statistics(records: SortedRecords) -> BatchStatistics:
    """Return the statistics of the batches of `records`, in the order of their codes."""
    starts = np.flatnonzero(np.diff(records.layout.batch_codes[records.row_indices], prepend=-1))
    is_measured = ~find_missing_value_codes(records.values)
    sizes, counts = np.diff(starts, append=len(is_measured)), np.add.reduceat(is_measured, starts)
    # Quartile ranks are rounded towards the median, so that one error among three values affects neither statistic.
    last = np.maximum(counts - 1, 0)
    lower = np.minimum((counts + 2) // 4, last // 2)
    indices = np.cumsum(counts) - counts + np.array([lower, last // 2, last - last // 2, last - lower])
    ordered = np.append(records.values[is_measured], np.nan)[np.where(counts > 0, indices, -1)]
    # The expected difference of these order statistics in a standard normal sample (Blom 1958).
    expected_ranges = -2 * ndtri((lower + 0.625) / (np.maximum(counts, 1) + 0.25))
    sds = np.divide(ordered[3] - ordered[0], expected_ranges, out=np.zeros(len(starts)), where=counts > 3)
    is_zero_inflated = np.add.reduceat(records.values == 0, starts) > _MAX_ZERO_FRACTION * sizes
    return BatchStatistics(starts, sizes, is_zero_inflated, counts, ordered[1:3].mean(axis=0), sds)
