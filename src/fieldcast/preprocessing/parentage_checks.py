"""What markers say about a pedigree: whether its lines are inbred, and which lines contradict their parents."""

import numba
import numpy as np
import pandas as pd

from fieldcast.arrays import subsample_evenly
from fieldcast.data.markers import Markers
from fieldcast.data.pedigree import Pedigree

CONFLICT_COLUMNS = ["line", "female", "male", "conflicting_markers", "expected_if_unrelated"]
# Half-way between an inbred line, which has 0, and Hardy-Weinberg equilibrium, which has 1.
MAX_INBRED_HETEROZYGOSITY = 0.5
# Relative to an unrelated line's count. One wrong parent gives about 0.5, and a genotyping error rate of 1% about 0.05.
_MIN_RELATIVE_CONFLICTS = 0.25
# A convention: fewer conflicts can be genotyping errors at any panel size.
_MIN_CONFLICT_COUNT = 5
# Time limit: the median heterozygosity comes from this many lines.
MAX_JUDGED_LINES = 200


def is_inbred_by_markers(markers: Markers | None) -> bool:
    """Return whether the median line of `markers` is nearer to homozygosity than to Hardy-Weinberg equilibrium."""
    if markers is None or markers.scaled or not markers.dosages.size:
        return False
    markers = markers.select_lines(subsample_evenly(np.arange(markers.line_count), MAX_JUDGED_LINES))
    return bool(np.median(markers.compute_relative_heterozygosity()) < MAX_INBRED_HETEROZYGOSITY)


def find_parent_conflicts(pedigree: Pedigree, markers: Markers | None) -> pd.DataFrame:
    """List the lines with many dosages that their parents' gametes cannot give.

    Args:
        pedigree: Its leading members are the lines of `markers`.
        markers: One row for each line. Centred and scaled markers cannot be checked.

    Returns:
        `CONFLICT_COLUMNS`. `expected_if_unrelated` is the count for a random line with the same parents.
    """
    if markers is None or markers.scaled:
        return pd.DataFrame(columns=CONFLICT_COLUMNS)
    calls, ploidy = markers.round_calls(), markers.ploidy
    parents = pedigree.parent_indices[: len(calls)]
    counts = np.array([np.count_nonzero(calls == dosage, axis=0) for dosage in range(ploidy + 1)])
    cumulative = np.pad(np.cumsum(counts, axis=0), ((1, 0), (0, 0))) / np.maximum(counts.sum(axis=0), 1)
    genotyped_parents = np.where(parents < len(calls), parents, -1)
    observed, expected = _count_conflicts(calls, genotyped_parents, pedigree.is_inbred, ploidy, cumulative)
    listed = np.flatnonzero((observed >= _MIN_CONFLICT_COUNT) & (observed > _MIN_RELATIVE_CONFLICTS * expected))
    names = pedigree.names.append(pd.Index([""]))
    values = [names[listed], *(names[side] for side in parents[listed].T), observed[listed], expected[listed].round(1)]
    return pd.DataFrame(dict(zip(CONFLICT_COLUMNS, values, strict=True)))


@numba.njit(cache=True, nogil=True)
def _count_conflicts(
    calls: np.ndarray, parents: np.ndarray, is_inbred: np.ndarray, ploidy: int, cumulative: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`cumulative[d, j]` is the frequency of dosages under d at marker j."""
    observed, expected = np.zeros(len(calls), dtype=np.int64), np.zeros(len(calls))
    smaller_gamete, larger_gamete = ploidy // 2, (ploidy + 1) // 2
    for line in range(len(calls)):
        female, male = parents[line]
        for marker in range(calls.shape[1] if max(female, male) >= 0 else 0):
            call, low, high = calls[line, marker], 0, 0
            for parent in (female, male):
                dosage = calls[parent, marker] if parent >= 0 else -1
                low += max(dosage - larger_gamete, 0)
                high += larger_gamete if dosage < 0 else min(dosage, larger_gamete)
            if is_inbred[line]:
                # Selfing can fix any allele that either parent has.
                low, high = ploidy * (0 < low == 2 * smaller_gamete), ploidy * (high > 0)
            if call >= 0:
                observed[line] += call < low or call > high
                expected[line] += cumulative[low, marker] + 1 - cumulative[min(high, ploidy) + 1, marker]
    return observed, expected
