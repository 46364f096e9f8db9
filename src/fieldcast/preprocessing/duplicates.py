"""Detection of near-identical genotypes under different names."""

import numba
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import csgraph

from fieldcast.arrays import subsample_evenly
from fieldcast.data.genotypes import MISSING
from fieldcast.data.markers import Markers

# A convention: genotyping error leaves repeated samples of one line about this similar.
MIN_EQUAL_CALL_FRACTION = 0.99
# Unrelated lines differ at about half of their calls or fewer, so this corresponds to about 1% of the calls.
_MAX_RELATIVE_KINSHIP_DISTANCE = 0.02
# Two lines need calls at this fraction of the markers in common to be compared.
_MIN_OVERLAP_FRACTION = 0.1
# A pair that is 99% equal fails this prefilter with a binomial probability of about 1e-9.
_PREFILTER_MARKER_COUNT, _MAX_PREFILTER_DIFFERENCES = 256, 16


def find_duplicates_by_markers(markers: Markers) -> tuple[np.ndarray, np.ndarray]:
    """Return each line's group id (the index of its first line) and its fraction of equal calls within the group."""
    calls = markers.dosages
    if calls.dtype != np.int8:
        # Imputed dosages are rounded to the nearest call, and scaled ones to a quarter of an SD.
        calls = np.empty(calls.shape, dtype=np.int8)
        for line, dosages in zip(calls, markers.dosages, strict=True):
            levels = np.clip(4 * dosages + 64, 0, 127) if markers.scaled else dosages
            line[:] = np.nan_to_num(np.rint(levels), nan=MISSING)
    prefilter_calls = calls.take(subsample_evenly(np.arange(calls.shape[1]), _PREFILTER_MARKER_COUNT), axis=1)
    return _cluster_lines(calls, prefilter_calls)


def find_duplicates_by_kinship(matrix: np.ndarray) -> np.ndarray:
    """Return each line's group id (the index of its first line), from the distances that `matrix` implies."""
    diagonal = matrix.diagonal()
    max_distance = _MAX_RELATIVE_KINSHIP_DISTANCE * 2 * (diagonal.mean() - matrix.mean(dtype=float))
    neighbours = [
        np.flatnonzero(diagonal[line] + diagonal[:line] - 2 * matrix[line, :line] < max_distance)
        for line in range(len(matrix))
    ]
    lines = np.repeat(np.arange(len(matrix)), [len(indices) for indices in neighbours])
    return _label_components(len(matrix), lines, np.concatenate(neighbours))


def merge_groups_by_name(group_ids: np.ndarray, names: pd.Index) -> np.ndarray:
    """Merge the groups in `group_ids` that contain the same name, as a line in several kinships does."""
    indices = np.arange(len(names))
    first_with_name = pd.Series(indices).groupby(names).transform("min").to_numpy()
    return _label_components(len(names), np.r_[indices, indices], np.r_[group_ids, first_with_name])


def flag_failed_samples(near_identical: pd.DataFrame, families: pd.Series) -> pd.DataFrame:
    """Add `family` and `likely_failed_sample` to the `group` and `line` of `near_identical`.

    Lines of different `families` (by name) are not clones. Failed samples look alike once they have been imputed.
    """
    labels = near_identical["line"].map(families).astype("str")
    family_counts = labels.mask(labels == "").groupby(near_identical["group"]).transform("nunique")
    return near_identical.assign(family=labels, likely_failed_sample=family_counts > 1)


def _label_components(node_count: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Label each node of an undirected graph with the lowest node of its connected component."""
    graph = sparse.coo_array((np.ones(len(sources), dtype=bool), (sources, targets)), shape=(node_count, node_count))
    labels = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels]


@numba.njit(cache=True, nogil=True, inline="always")
def _count_differences(first: np.ndarray, second: np.ndarray) -> int:
    count = np.int32(0)
    for marker in range(len(first)):
        a, b = first[marker], second[marker]
        count = np.int32(count + np.int32((a != b) & (a >= 0) & (b >= 0)))
    return int(count)


@numba.njit(cache=True, nogil=True)
def _cluster_lines(calls: np.ndarray, prefilter_calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Single-linkage clustering. Groups are merged during the scan, so that pairs within one are not compared."""
    group_ids, equal_fractions = np.arange(len(calls)), np.zeros(len(calls))
    for line in range(len(calls)):
        for other in range(line):
            if _count_differences(prefilter_calls[line], prefilter_calls[other]) > _MAX_PREFILTER_DIFFERENCES:
                continue
            if group_ids[other] == group_ids[line]:
                continue
            overlap = np.sum((calls[line] >= 0) & (calls[other] >= 0))
            fraction = 1 - _count_differences(calls[line], calls[other]) / max(overlap, 1)
            if fraction > MIN_EQUAL_CALL_FRACTION and overlap > _MIN_OVERLAP_FRACTION * calls.shape[1]:
                equal_fractions[line] = max(fraction, equal_fractions[line])
                equal_fractions[other] = max(fraction, equal_fractions[other])
                kept_id, merged_id = min(group_ids[line], group_ids[other]), max(group_ids[line], group_ids[other])
                for member in range(line + 1):
                    if group_ids[member] == merged_id:
                        group_ids[member] = kept_id
    return group_ids, equal_fractions
