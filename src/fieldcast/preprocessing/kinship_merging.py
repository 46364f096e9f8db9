"""The combination of kinship matrices that share enough lines.

Each matrix is centred on the mean of the shared lines, and both are scaled to one trace there. With S₁ and S₂ their
blocks of shared lines, the values of those lines are S^½ z for S = (S₁ + S₂) / 2 and z ~ N(0, I). A line of matrix i
has the covariance Kᵢ[line, shared] Sᵢ^-½ with z, and is otherwise independent of the other matrix. The result is
positive semi-definite, retains each matrix among its own lines, and retains all given entries if S₁ = S₂.
"""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy import linalg

from fieldcast.data.kinship import Kinship, clip_to_semidefinite
from fieldcast.preprocessing.panels.line_names import unify_line_names

# Policy: fewer shared lines, such as a few checks, determine neither the matrices' relative scale nor their agreement.
MIN_SHARED_LINES = 20
# Policy: two estimates of the same relationships, even a pedigree's and the markers', correlate more than this.
_MIN_CORRELATION = 0.3
# Eigenvalues below this fraction of the mean one are of the size of a text file's rounding error.
_MIN_RELATIVE_EIGENVALUE = 1e-3


def merge_kinships(kinships: Sequence[Kinship], synonyms: Mapping[str, str]) -> tuple[list[Kinship], list[str]]:
    """Combine the `kinships` that share `MIN_SHARED_LINES` and agree on them, starting with the largest overlap.

    Args:
        kinships: The matrices as they were read.
        synonyms: Pairs of names of one line.

    Returns:
        The remaining kinships, and sentences for the report.
    """
    remaining, notices = list(kinships), []
    refused: set[tuple[str, str]] = set()
    while pair := _find_largest_overlap(remaining, synonyms, refused):
        first, second = (
            Kinship(lines, clip_to_semidefinite(item)[0].astype(float), item.source)
            for item, lines in zip(pair, unify_line_names([item.lines for item in pair], synonyms), strict=True)
        )
        merged, shared_count, correlation = _merge_pair(first, second)
        description = (
            f"The kinships {first.source} and {second.source} share {shared_count:,} lines, whose relationships have "
            f"a correlation of {correlation:.2f}"
        )
        if merged is None:
            refused.add((first.source, second.source))
            notices.append(f"{description}. They were not combined: check that equal names denote the same lines.")
        else:
            remaining = [item for item in remaining if item not in pair] + [merged]
            notices.append(f"{description}. They were combined into one.")
    return remaining, notices


def _find_largest_overlap(
    kinships: list[Kinship], synonyms: Mapping[str, str], refused: set[tuple[str, str]]
) -> tuple[Kinship, Kinship] | None:
    counts = {}
    for first, second in combinations(sorted(kinships, key=lambda item: item.source), 2):
        names, other_names = unify_line_names([first.lines, second.lines], synonyms)
        if (count := names.isin(other_names).sum()) >= MIN_SHARED_LINES and (
            first.source,
            second.source,
        ) not in refused:
            counts[first, second] = count
    return max(counts, key=counts.__getitem__, default=None)


def _merge_pair(first: Kinship, second: Kinship) -> tuple[Kinship | None, int, float]:
    """Return the combination, or None if the two disagree; the number of shared lines; and their correlation."""
    shared = first.lines.intersection(second.lines).sort_values()
    count, own_lines = len(shared), [item.lines.difference(shared) for item in (first, second)]
    matrices = []
    for item, own in zip((first, second), own_lines, strict=True):
        order = item.lines.get_indexer(shared.append(own))
        matrix = item.matrix[np.ix_(order, order)]
        matrix -= matrix[:count].mean(axis=0)
        matrix -= matrix[:, :count].mean(axis=1, keepdims=True)
        matrices.append(matrix)
    pairs = np.array([matrix[np.triu_indices(count, 1)] for matrix in matrices])
    correlation = float(np.corrcoef(pairs)[0, 1]) if np.ptp(pairs, axis=1).all() else 0.0
    if correlation < _MIN_CORRELATION:
        return None, count, correlation
    traces = np.array([np.trace(matrix[:count, :count]) for matrix in matrices])
    for matrix, trace in zip(matrices, traces, strict=True):
        matrix *= np.sqrt(traces.prod()) / trace
    mean_block = (matrices[0][:count, :count] + matrices[1][:count, :count]) / 2
    loadings = np.vstack(
        [
            _compute_matrix_power(mean_block, 0.5),
            *(matrix[count:, :count] @ _compute_matrix_power(matrix[:count, :count], -0.5) for matrix in matrices),
        ]
    )
    merged, split = loadings @ loadings.T, count + len(own_lines[0])
    merged[:count, :count] = mean_block
    merged[count:split, count:split] = matrices[0][count:, count:]
    merged[split:, split:] = matrices[1][count:, count:]
    return Kinship(shared.append(own_lines), merged, f"{first.source} + {second.source}"), count, correlation


def _compute_matrix_power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = linalg.eigh(matrix)
    is_kept = values > _MIN_RELATIVE_EIGENVALUE * values.mean()
    return (vectors[:, is_kept] * values[is_kept] ** exponent) @ vectors[:, is_kept].T
