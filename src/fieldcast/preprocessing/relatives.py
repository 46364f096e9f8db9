"""Addition of the lines of a pedigree and of hybrids to the genotyped lines."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.parent_table import PARENT_COLUMNS
from fieldcast.data.pedigree import Pedigree
from fieldcast.data.population import append_ungenotyped_lines
from fieldcast.preprocessing.name_matching import create_no_match_error
from fieldcast.preprocessing.parentage_checks import CONFLICT_COLUMNS, find_parent_conflicts, is_inbred_by_markers
from fieldcast.preprocessing.pedigrees import Parentage, append_members, merge_parent_tables
from fieldcast.preprocessing.population import AssembledLines, select_markers
from fieldcast.preprocessing.qc import FilteredGenotypes


def add_relatives(
    assembled: AssembledLines, genotypes: FilteredGenotypes | None, parentage: Parentage, synonyms: Mapping[str, str]
) -> tuple[AssembledLines, pd.DataFrame]:
    """Return `assembled` with its pedigree and ungenotyped members, and the lines that contradict their parents.

    Args:
        assembled: The genotyped lines, if there are any.
        genotypes: Their markers, if there are any.
        parentage: The files and their settings.
        synonyms: Pairs of names of one line.
    """
    if not parentage.tables:
        return assembled, pd.DataFrame(columns=CONFLICT_COLUMNS)
    genotyped, source = assembled.lines, parentage.tables[0].source
    calls = genotypes and genotypes.without_imputation()
    markers = select_markers(calls, pd.Index(genotyped["name"]), assembled.kinship_matrix is not None)
    rows = merge_parent_tables(parentage, [*genotyped["name"], *assembled.dropped["line"]], synonyms)
    if len(genotyped) and not any(rows[column].isin(genotyped["name"]).any() for column in ["line", *PARENT_COLUMNS]):
        raise create_no_match_error(genotyped["source"].iloc[0], genotyped.index, source, pd.Index(rows["line"]))
    is_inbred = parentage.is_inbred
    if is_inbred is None:
        is_hybrid = genotyped.index.isin(rows.loc[rows["is_hybrid"], "line"])
        is_inbred = is_inbred_by_markers(markers and markers.select_lines(np.flatnonzero(~is_hybrid)))
    ploidy = markers.ploidy if markers and not markers.scaled else parentage.ploidy or 2
    pedigree = append_members(Pedigree.from_founders(genotyped.index, ploidy), rows, is_inbred)
    lines = append_ungenotyped_lines(genotyped, pedigree.names[len(genotyped) :])
    lines = lines.assign(
        is_related=lines["is_genotyped"] | pedigree.has_relatives,
        duplicate_group_id=_group_identical_hybrids(lines["duplicate_group_id"].to_numpy(), pedigree, len(genotyped)),
        source=lines["source"].mask(~lines["is_genotyped"], source),
    )
    conflicts = find_parent_conflicts(pedigree, markers)
    counts = {
        "parent_conflicts": len(conflicts),
        "pedigree_lines": int(pedigree.has_relatives.sum()),
        "pedigree_lines_genotyped": int(pedigree.has_relatives[: len(genotyped)].sum()),
        "pedigree_inbred": is_inbred,
        "hybrids": int(pedigree.is_hybrid.sum()),
    }
    return replace(assembled, lines=lines, pedigree=pedigree, counts=assembled.counts | counts), conflicts


def _group_identical_hybrids(group_ids: np.ndarray, pedigree: Pedigree, genotyped_count: int) -> np.ndarray:
    """Hybrids of the same two inbreds, such as reciprocals, are one genotype."""
    is_derived = pedigree.is_hybrid & np.append(pedigree.is_inbred, False)[pedigree.parent_indices].all(axis=1)
    hybrids = genotyped_count + np.flatnonzero(is_derived[genotyped_count:])
    pair_keys = np.sort(group_ids[pedigree.parent_indices[hybrids]], axis=1) @ [len(group_ids), 1]
    _, first_indices, pair_indices = np.unique(pair_keys, return_index=True, return_inverse=True)
    merged = group_ids.copy()
    merged[hybrids] = hybrids[first_indices[pair_indices]]
    return merged
