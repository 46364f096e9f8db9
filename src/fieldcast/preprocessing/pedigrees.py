"""Conversion of pedigree and hybrids files to a `Pedigree`, and the families that it implies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fieldcast.config.reading import ReaderOptions
from fieldcast.data.parent_table import PARENT_COLUMNS, ParentTable
from fieldcast.data.pedigree import UNKNOWN_PARENT, Pedigree
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.name_matching import match_names

# Memory limit on the combinations that `all_hybrids` adds; docs/hybrids.md gives the measured cost.
MAX_HYBRID_COMBINATIONS = 2_000_000
_NAME_COLUMNS = ["line", *PARENT_COLUMNS]
_MAX_LISTED_CYCLE_LINES = 10


@dataclass(frozen=True, eq=False)
class Parentage:
    """The inputs that give lines their parents.

    Attributes:
        pedigree: The pedigree file.
        hybrids: The hybrids file.
        is_inbred: The setting `pedigree_inbred`.
        has_all_hybrids: The setting `all_hybrids`.
        ploidy: The setting `reading.ploidy`, for lines without markers.
    """

    pedigree: ParentTable | None = None
    hybrids: ParentTable | None = None
    is_inbred: bool | None = None
    has_all_hybrids: bool = False
    ploidy: int | None = None

    def __post_init__(self) -> None:
        if self.has_all_hybrids and self.hybrids is None:
            raise InputError("all_hybrids combines the females and the males of the hybrids. Give --hybrids FILE.")

    @classmethod
    def from_inputs(
        cls,
        pedigree: ParentTable | None,
        hybrids: ParentTable | None,
        is_inbred: bool | None,
        has_all_hybrids: bool,
        reading: ReaderOptions,
    ) -> Self:
        """Combine the two files with their settings."""
        return cls(pedigree, hybrids, is_inbred, has_all_hybrids, reading.ploidy)

    @property
    def tables(self) -> list[ParentTable]:
        """The files that were given."""
        return [table for table in (self.pedigree, self.hybrids) if table is not None]


def merge_parent_tables(
    parentage: Parentage, known_names: Collection[str], synonyms: Mapping[str, str]
) -> pd.DataFrame:
    """Return `line`, `female`, `male`, `source` and `is_hybrid`, with one row for each line of `parentage`.

    A name is replaced by the one of `known_names` that it matches, also through `synonyms`.

    Raises:
        InputError: A file is empty, or a line has two sets of parents.
    """
    parts: list[pd.DataFrame] = []
    for table in parentage.tables:
        if table.rows.empty:
            raise InputError(f"{table.source} lists no line. Give a row for each line, with its female and male.")
        rows = table.rows[_NAME_COLUMNS].astype("str")
        names = pd.Index(rows.stack().unique()).drop("", errors="ignore").tolist()
        # The second file may spell a line of the first differently.
        known = {*known_names, *(parts[0][_NAME_COLUMNS].stack().unique() if parts else [])}
        renamed = {name: match for name, match in match_names(names, known, synonyms).items() if name != match}
        rows = rows.apply(lambda column, renamed=renamed: column.map(renamed).fillna(column)) if renamed else rows
        is_hybrid = table is parentage.hybrids
        rows = _add_all_combinations(rows, table.source) if is_hybrid and parentage.has_all_hybrids else rows
        parts.append(rows.assign(source=table.source, is_hybrid=is_hybrid))
    merged = pd.concat(parts, ignore_index=True)
    has_parents = (merged[PARENT_COLUMNS] != "").any(axis=1)
    _reject_conflicting_rows(merged[has_parents & merged.duplicated("line", keep=False)])
    merged = pd.concat([merged[~has_parents], merged[has_parents]])
    return merged.drop_duplicates("line", keep="last").sort_values("line", ignore_index=True)


def append_members(pedigree: Pedigree, rows: pd.DataFrame, is_inbred: bool, fixed_count: int = 0) -> Pedigree:
    """Append the new lines and parents of `rows` to `pedigree` in name order, and link them.

    Args:
        pedigree: The members so far. A name that recurs refers to its last member.
        rows: From `merge_parent_tables`.
        is_inbred: Whether lines were made homozygous. A hybrid was not, and neither was a line that was selfed.
        fixed_count: The number of leading members that must not change.

    Raises:
        InputError: A line is its own ancestor.
    """
    names = pd.Index(rows[_NAME_COLUMNS].stack().unique()).drop("", errors="ignore")
    pedigree = pedigree.append_founders(names.difference(pedigree.names).sort_values())
    members, *parents = (pedigree.get_member_indices(rows[column]) for column in _NAME_COLUMNS)
    parent_indices, is_hybrid, is_free = (
        pedigree.parent_indices.copy(),
        pedigree.is_hybrid.copy(),
        members >= fixed_count,
    )
    parent_indices[members[is_free]] = np.column_stack(parents)[is_free]
    is_hybrid[members[is_free]] = rows["is_hybrid"].to_numpy()[is_free]
    selfed = parent_indices[parent_indices[:, 0] == parent_indices[:, 1], 0]
    inbred_mask = is_inbred & ~is_hybrid & ~np.isin(np.arange(len(pedigree)), selfed)
    inbred_mask[:fixed_count] = pedigree.is_inbred[:fixed_count]
    linked = replace(pedigree, parent_indices=parent_indices, is_inbred=inbred_mask, is_hybrid=is_hybrid)
    if cycle := linked.find_cycle():
        cycle_names = linked.names[[*cycle, cycle[0]]]
        source = rows.loc[rows["line"].isin(cycle_names), "source"].iloc[0]
        raise InputError(
            f"{source}: {cycle_names[0]!r} is its own ancestor. In this cycle, each line is followed by its parent: "
            f"{quote_names(cycle_names, _MAX_LISTED_CYCLE_LINES)}. Correct one of these rows."
        )
    return linked


def assign_families(families: np.ndarray, pedigree: Pedigree) -> np.ndarray:
    """Complete the `families` of the members of `pedigree`, which are empty where unknown.

    A line with two known parents takes the most common family of its full sibs, or else one named after the parents.
    A hybrid is the only genotype of its cross, so it gets none.
    """
    members = np.flatnonzero((pedigree.parent_indices != UNKNOWN_PARENT).all(axis=1) & ~pedigree.is_hybrid)
    female, male = (pedigree.names[parents].to_numpy(dtype=object) for parents in pedigree.parent_indices[members].T)
    sibs = pd.DataFrame(
        {"cross": np.minimum(female, male) + " x " + np.maximum(female, male), "family": families[members]}
    )
    counts = sibs[sibs["family"] != ""].groupby(["cross", "family"]).size().sort_values(ascending=False, kind="stable")
    most_common = counts.reset_index().drop_duplicates("cross").set_index("cross")["family"]
    inherited = sibs["cross"].map(most_common).astype(object).fillna(sibs["cross"]).to_numpy()
    completed = families.astype(object)
    completed[members] = np.where(sibs["family"] == "", inherited, sibs["family"])
    return completed


def _add_all_combinations(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Add each unlisted pair of a female and a male of `rows` as `female/male`. A reciprocal is the same pair."""
    females, males = (
        pd.Index(rows[column].unique()).drop("", errors="ignore").sort_values() for column in PARENT_COLUMNS
    )
    if len(females) * len(males) > MAX_HYBRID_COMBINATIONS:
        raise InputError(
            f"{source}: {len(females):,} females and {len(males):,} males give more than {MAX_HYBRID_COMBINATIONS:,} "
            "combinations. Unset all_hybrids, and list the hybrids to predict."
        )
    # A pair whose parents serve on both sides is added in name order only.
    is_shared = np.outer(females.isin(males), males.isin(females))
    is_new = ~is_shared | np.less.outer(*(females.union(males).get_indexer(side) for side in (females, males)))
    for first, second in (PARENT_COLUMNS, PARENT_COLUMNS[::-1]):
        listed = np.array([females.get_indexer(rows[first]), males.get_indexer(rows[second])])
        is_new[tuple(listed[:, (listed >= 0).all(axis=0)])] = False
    female_indices, male_indices = np.nonzero(is_new)
    added = pd.DataFrame({"female": females[female_indices], "male": males[male_indices]})
    return pd.concat([rows, added.assign(line=added["female"] + "/" + added["male"])], ignore_index=True)


def _reject_conflicting_rows(repeated: pd.DataFrame) -> None:
    """The order of the parents has no effect on relationships, so it is no conflict."""
    female, male = (repeated[column].to_numpy(dtype=object) for column in PARENT_COLUMNS)
    distinct = repeated.assign(female=np.minimum(female, male), male=np.maximum(female, male))
    distinct = distinct.drop_duplicates(_NAME_COLUMNS)
    if (is_conflict := distinct.duplicated("line")).any():
        line = distinct.loc[is_conflict, "line"].iloc[0]
        first, second = (
            f"{quote_names(row[PARENT_COLUMNS].replace('', 'unknown'))} in {row['source']}"
            for _, row in distinct[distinct["line"] == line].head(2).iterrows()
        )
        raise InputError(f"{line!r} has the parents {first}, but {second}. Keep one of these rows.")
