"""Comparison of two files on the lines and markers that they share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldcast.data.genotypes import Genotypes, is_missing
from fieldcast.preprocessing.panels.layout import FileMapping, find_equal_calls

# With this many calls, an agreement has a standard error of about 0.1 at most.
MIN_COMPARED_CALLS = 20
# Two samples of one line differ at under half as many calls as two lines do, even with residual heterozygosity.
_MAX_RELATIVE_DISAGREEMENT = 0.5
# Genotyping error between platforms can reach this, so a lower disagreement is never evidence of a mismatch.
_MAX_ERROR_RATE = 0.05
# With an error rate of 10%, this excess of lines gives odds of 9⁴ to 1 for reversing a marker.
_MIN_REVERSAL_EXCESS = 4
# The lines that favour a reversal must also outnumber the others by this factor, which chance rarely gives.
_MIN_REVERSAL_RATIO = 3
# With fewer lines, one mislabelled sample cannot be told from names that do not correspond.
MIN_LINES_FOR_REFUSAL = 3


@dataclass(frozen=True, eq=False)
class FileOverlap:
    """The usable markers and the lines that two `files` share, according to their `mappings`."""

    files: tuple[Genotypes, Genotypes]
    mappings: tuple[FileMapping, FileMapping]

    @cached_property
    def columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the shared markers in each file."""
        first, second = self.mappings
        _, left, right = np.intersect1d(first.marker_indices, second.marker_indices, True, return_indices=True)
        is_usable = (first.marker_reasons[left] == "") & (second.marker_reasons[right] == "")
        return left[is_usable], right[is_usable]

    @cached_property
    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the shared lines in each file."""
        indices = self.mappings[0].lines.get_indexer(self.mappings[1].lines)
        return indices[indices >= 0], np.flatnonzero(indices >= 0)

    @property
    def is_comparable(self) -> bool:
        """Whether there is a shared line, and enough markers to compare it."""
        return len(self.rows[0]) > 0 and len(self.columns[0]) >= MIN_COMPARED_CALLS

    def extract_calls(self, side: int, line_indices: np.ndarray) -> np.ndarray:
        """Return the calls of the shared markers for `line_indices` of the file `side` (0 or 1)."""
        return self.mappings[side].extract_calls(self.files[side], line_indices, self.columns[side])

    def count_orientation_votes(self) -> np.ndarray:
        """Return 2 × the second file's markers: the lines that agree only as coded, and only if it is reversed."""
        first, second = (self.extract_calls(side, self.rows[side]) for side in (0, 1))
        is_called = ~is_missing(first) & ~is_missing(second)
        is_equal = find_equal_calls(first, second)
        is_opposite = find_equal_calls(first, (0 if self.files[1].scaled else self.files[1].ploidy) - second)
        votes = np.zeros((2, len(self.files[1].markers)), dtype=int)
        votes[0, self.columns[1]] = (is_called & is_equal & ~is_opposite).sum(axis=0)
        votes[1, self.columns[1]] = (is_called & is_opposite & ~is_equal).sum(axis=0)
        return votes

    def compute_agreement(self) -> Agreement:
        """Compare each shared line with itself, and with another line as a baseline."""
        first, second = (self.extract_calls(side, self.rows[side]) for side in (0, 1))
        # The baseline pairs shared lines with each other, since they can be more alike than the files' other lines.
        if len(second) >= MIN_LINES_FOR_REFUSAL:
            others = np.roll(second, len(second) // 2, axis=0)
        else:
            line_count = len(self.files[1].lines)
            others = self.extract_calls(1, (self.rows[1] + line_count // 2) % line_count)
        (call_counts, equal_counts), baseline = _count_equal_calls(first, second), _count_equal_calls(first, others)
        return Agreement(call_counts, equal_counts, float(baseline[1].sum() / max(baseline[0].sum(), 1)))


@dataclass(frozen=True, eq=False)
class Agreement:
    """The `call_counts` and `equal_counts` of each shared line, and the `baseline` fraction between two lines."""

    call_counts: np.ndarray
    equal_counts: np.ndarray
    baseline: float

    @property
    def fraction(self) -> float:
        """The fraction of equal calls over all shared lines, or NaN without any."""
        return float(self.equal_counts.sum() / self.call_counts.sum()) if self.call_counts.any() else np.nan

    @property
    def line_fractions(self) -> np.ndarray:
        """Each line's fraction of equal calls, NaN where it has too few."""
        counts = self.call_counts
        return self.equal_counts / np.where(counts >= MIN_COMPARED_CALLS, counts, np.nan)

    @property
    def discordant_mask(self) -> np.ndarray:
        """The lines whose two samples are more like two lines than like one."""
        return 1 - self.line_fractions > max(_MAX_RELATIVE_DISAGREEMENT * (1 - self.baseline), _MAX_ERROR_RATE)

    @property
    def refutes_names(self) -> bool:
        """Whether most of the compared lines are discordant."""
        line_count = np.isfinite(self.line_fractions).sum()
        return bool(line_count >= MIN_LINES_FOR_REFUSAL and self.discordant_mask.sum() > line_count / 2)


def infer_reversals(votes: np.ndarray, unnamed_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Infer from shared lines which markers count the other allele.

    Args:
        votes: The sum of `FileOverlap.count_orientation_votes` over the earlier files.
        unnamed_mask: The markers without allele names. Those without evidence of their own follow this group.

    Returns:
        The mask of the markers to reverse, and the mask of those whose own votes are decisive.
    """
    high, low = votes.max(axis=0), votes.min(axis=0)
    is_decisive = (high - low >= _MIN_REVERSAL_EXCESS) & (high >= _MIN_REVERSAL_RATIO * low)
    equal_count, opposite_count = votes[:, unnamed_mask].sum(axis=1)
    is_file_reversed = opposite_count >= max(_MIN_REVERSAL_RATIO * equal_count, MIN_COMPARED_CALLS)
    return np.where(is_decisive, votes[1] > votes[0], unnamed_mask & is_file_reversed), is_decisive


def _count_equal_calls(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_called = ~is_missing(first) & ~is_missing(second)
    return is_called.sum(axis=1), (is_called & find_equal_calls(first, second)).sum(axis=1)
