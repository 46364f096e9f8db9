"""Matching of a file's markers to those of earlier files, by name or position, and of their alleles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.preprocessing.alignment import MAX_CONFLICT_FRACTION, match_alleles

_COMPLEMENTS = {"A": "T", "T": "A", "C": "G", "G": "C"}
_ALLELES = ["ref", "alt"]
# Policy: above this fraction of incompatible alleles, equal names or positions denote different markers. Chance gives
# about two thirds.
MAX_INCOMPATIBLE_FRACTION = 0.2


@dataclass(frozen=True, eq=False)
class MarkerMatch:
    """The result of `match_markers`. Each array has one element for each marker of the file.

    Attributes:
        merged: The earlier markers, followed by the file's new ones.
        indices: The index in `merged`.
        shared: The marker is in an earlier file.
        swapped: The allele names show that the file counts the other allele.
        complemented: The file reports the other strand.
        incompatible: The alleles match in neither order on either strand.
        unnamed: A shared marker whose alleles one side does not name.
        ambiguous: A shared marker whose allele names prove nothing: A/T or C/G in a file whose strands differ, or
            the codes A/B on one side and bases on the other.
    """

    merged: pd.DataFrame
    indices: np.ndarray
    shared: np.ndarray
    swapped: np.ndarray
    complemented: np.ndarray
    incompatible: np.ndarray
    unnamed: np.ndarray
    ambiguous: np.ndarray


def match_markers(earlier: pd.DataFrame, markers: pd.DataFrame) -> MarkerMatch:
    """Match the marker table `markers` to the non-empty table `earlier`."""
    indices = pd.Index(earlier["marker"]).get_indexer(markers["marker"])
    position_indices = _match_positions(earlier, markers)
    by_position = (indices < 0) & (position_indices >= 0) & ~np.isin(position_indices, indices)
    indices = np.where(by_position, position_indices, indices)

    target, source = earlier.iloc[indices], markers[_ALLELES].apply(lambda column: column.str.upper())
    other_strand = source.replace(_COMPLEMENTS)
    direct, complement = match_alleles(target, source), match_alleles(target, other_strand)
    complemented = direct.incompatible & ~complement.incompatible
    incompatible = direct.incompatible & complement.incompatible
    is_coded, is_target_coded = _find_coded_alleles(markers), _find_coded_alleles(earlier)[indices]
    is_relabelled = direct.named & ~by_position & (is_coded != is_target_coded)
    complemented, incompatible = complemented & ~is_relabelled, incompatible & ~is_relabelled
    # Positions on another genome assembly coincide only by chance.
    if (by_position & incompatible).sum() > MAX_INCOMPATIBLE_FRACTION * by_position.sum():
        indices[by_position] = -1
    # Other alleles at the same position belong to another variant.
    is_shared = (indices >= 0) & ~(by_position & incompatible)
    complemented, incompatible = complemented & is_shared, incompatible & is_shared
    swapped = is_shared & ~is_relabelled & np.where(complemented, complement.swapped, direct.swapped)
    has_other_strand = complemented.sum() > MAX_CONFLICT_FRACTION * (is_shared & direct.named).sum()
    is_palindrome = ((source["ref"] == other_strand["alt"]) & (source["ref"] != "")).to_numpy()

    indices[~is_shared] = len(earlier) + np.arange((~is_shared).sum())
    merged = pd.concat([earlier, markers[~is_shared]], ignore_index=True)
    # A marker that is monomorphic in the earlier files names only one of its alleles there.
    alleles = np.where(complemented[:, None], other_strand, source)
    alleles = np.where(swapped[:, None], alleles[:, ::-1], alleles)
    for column, values in zip(_ALLELES, alleles.T, strict=True):
        is_filled = is_shared & direct.named & ~incompatible & ~is_relabelled & (target[column] == "").to_numpy()
        merged.loc[indices[is_filled], column] = values[is_filled]
    return MarkerMatch(
        merged=merged,
        indices=indices,
        shared=is_shared,
        swapped=swapped,
        complemented=complemented,
        incompatible=incompatible,
        unnamed=is_shared & ~direct.named,
        ambiguous=is_shared & (is_relabelled | (direct.named & is_palindrome & has_other_strand)),
    )


def _find_coded_alleles(table: pd.DataFrame) -> np.ndarray:
    """Return a mask of the markers of `table` with the codes A/B. A lone A is a code only in a table of codes."""
    alleles = (table["ref"] + table["alt"]).str.upper()
    is_pair = alleles.isin(["AB", "BA", "B"])
    return (is_pair | ((alleles == "A") & (is_pair.sum() > (alleles.str.len() > 1).sum() / 2))).to_numpy()


def _match_positions(earlier: pd.DataFrame, markers: pd.DataFrame) -> np.ndarray:
    """Return the index in `earlier` of each of `markers`, or -1. Both need named alleles and a unique position."""
    earlier_keys, keys = _get_position_keys(earlier), _get_position_keys(markers)
    indices = keys.map(pd.Series(earlier_keys.index, earlier_keys.array))
    return indices.astype(float).reindex(markers.index).fillna(-1).to_numpy(dtype=int)


def _get_position_keys(table: pd.DataFrame) -> pd.Series:
    chromosomes = table["chromosome"].str.upper().str.replace(r"^(CHROMOSOME|CHROM|CHR)?[ _]?0*", "", regex=True)
    is_located = (chromosomes != "") & (table["position"].fillna(0) > 0) & (table["ref"] + table["alt"] != "")
    return (chromosomes + ":" + table["position"].astype("str"))[is_located].drop_duplicates(keep=False)
