"""Assembly of one table of lines from the markers and the kinship files."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from fieldcast.data.kinship import Kinship, clip_to_semidefinite
from fieldcast.data.markers import Markers
from fieldcast.data.pedigree import Pedigree
from fieldcast.data.population import create_line_table
from fieldcast.preprocessing.duplicates import (
    find_duplicates_by_kinship,
    find_duplicates_by_markers,
    merge_groups_by_name,
)
from fieldcast.preprocessing.name_matching import create_no_match_error, match_names
from fieldcast.preprocessing.qc import FilteredGenotypes


@dataclass(frozen=True, eq=False)
class AssembledLines:
    """The lines that have a relationship.

    Attributes:
        lines: As in `Population`, with the `source` file that relates each line to the others.
        kinship_matrix: The given kinships as diagonal blocks, or None.
        dropped: `line` and `reason`.
        near_identical: `group`, `line` and `equal_calls` of the duplicates.
        counts: JSON values for the QC report.
        pedigree: Of `lines`, if a pedigree or hybrids were given.
    """

    lines: pd.DataFrame
    kinship_matrix: np.ndarray | None
    dropped: pd.DataFrame
    near_identical: pd.DataFrame
    counts: dict[str, object]
    pedigree: Pedigree | None = None


def assemble_lines(genotypes: FilteredGenotypes | None, kinships: Sequence[Kinship]) -> AssembledLines:
    """Combine `genotypes` and `kinships`. If both are given, a line must be in both.

    Relationships across kinship files are unknown, so each file is an independent diagonal block.
    """
    if genotypes is None and not kinships:
        lines = create_line_table(pd.Index([], dtype="str")).assign(source="")
        groups = pd.DataFrame(columns=["group", "line", "equal_calls"])
        return AssembledLines(lines, None, pd.DataFrame(columns=["line", "reason"]), groups, {})
    dropped = [] if genotypes is None else [genotypes.line_checks.query("reason != ''")[["line", "reason"]]]
    counts: dict[str, object] = {}
    if kinships:
        names, sources, matrix, counts["kinships"] = _stack_kinships(kinships)
        families = None
        if genotypes is not None:
            marker_indices = genotypes.lines.get_indexer(names.map(match_names(set(names), genotypes.lines)))
            if (marker_indices < 0).all():
                raise create_no_match_error(genotypes.source, genotypes.lines, kinships[0].source, names)
            kinship_only = names[marker_indices < 0].difference(genotypes.line_checks["line"])
            dropped.append(pd.DataFrame({"line": kinship_only, "reason": "in the kinship, but has no markers"}))
            shared = np.flatnonzero(marker_indices >= 0)
            markers_only = genotypes.lines.delete(marker_indices[shared])
            dropped.append(pd.DataFrame({"line": markers_only, "reason": "has markers, but is in no kinship"}))
            names, families = genotypes.lines[marker_indices[shared]], genotypes.families[marker_indices[shared]]
            sources, matrix = sources[shared], matrix[np.ix_(shared, shared)]
    else:
        assert genotypes is not None
        names, families, matrix = genotypes.lines, genotypes.families, None
        sources = np.full(len(names), genotypes.source, dtype=object)

    markers = select_markers(genotypes and genotypes.without_imputation(), names, has_kinship=bool(kinships))
    if markers:
        group_ids, equal_fractions = find_duplicates_by_markers(markers)
    else:
        group_ids, equal_fractions = find_duplicates_by_kinship(np.asarray(matrix)), np.full(len(names), np.nan)
    group_ids = merge_groups_by_name(group_ids, names)
    groups = pd.DataFrame({"group": names[group_ids], "line": names, "equal_calls": equal_fractions})
    groups = groups.drop_duplicates("line")
    return AssembledLines(
        lines=create_line_table(names, families, group_ids).assign(source=sources),
        kinship_matrix=matrix,
        dropped=pd.concat(dropped) if dropped else pd.DataFrame(columns=["line", "reason"]),
        near_identical=groups[groups.duplicated("group", keep=False)].sort_values(["group", "line"]),
        counts=counts,
    )


def select_markers(genotypes: FilteredGenotypes | None, names: pd.Index, has_kinship: bool) -> Markers | None:
    """Return the markers of the lines `names`, or None if there are none and a given kinship replaces them."""
    if genotypes is None or (has_kinship and genotypes.markers.table.empty):
        return None
    return genotypes.markers.select_lines(genotypes.lines.get_indexer(names))


def _stack_kinships(kinships: Sequence[Kinship]) -> tuple[pd.Index, np.ndarray, np.ndarray, list[dict[str, object]]]:
    names, sources, blocks, summaries = [], [], [], []
    for kinship in sorted(kinships, key=lambda kinship: sorted(kinship.lines)):
        order = kinship.lines.argsort()
        ordered = Kinship(kinship.lines[order], kinship.matrix[np.ix_(order, order)], kinship.source)
        matrix, min_eigenvalue = clip_to_semidefinite(ordered)
        names += list(ordered.lines)
        sources += [kinship.source] * len(order)
        blocks.append(matrix)
        summaries.append({"file": kinship.source, "lines": len(order), "negative_eigenvalue_removed": min_eigenvalue})
    return pd.Index(names), np.array(sources, dtype=object), block_diag(*blocks), summaries
