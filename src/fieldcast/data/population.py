"""The lines of a programme, with their markers and relationships."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.data.markers import Markers

ADDITIVE, DOMINANCE, HETEROSIS, SPECIFIC_COMBINING = "additive", "dominance", "heterosis", "specific_combining"
LINE_COLUMNS = ["name", "family", "duplicate_group_id", "is_genotyped", "is_related"]
_OPTIONAL_COLUMN_DEFAULTS = {"source": ""}


class Relationship(Protocol):
    """A positive semi-definite matrix over the lines of a population, which need not be stored."""

    @property
    def diagonal(self) -> np.ndarray:
        """Each line's relationship with itself, as float32."""

    @property
    def is_dense(self) -> bool:
        """Whether the whole matrix is in memory, so that any block is cheap."""

    @property
    def max_rank(self) -> int:
        """An upper bound on the rank of the matrix."""

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        """Return a new float32 block between two sets of this population's lines."""

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        """Return a new block between this population's lines and lines of a saved model's reference population."""

    def select_lines(self, line_indices: np.ndarray) -> Self:
        """Return the relationship among the lines at `line_indices`."""


@dataclass(frozen=True, eq=False)
class Population:
    """Lines, in the order that every array over lines follows.

    Attributes:
        lines: `LINE_COLUMNS`, indexed by a unique line id; see `create_line_table`.
        markers: Of every line, or None. The centred dosages of a line without markers are zero.
        relationships: By name. `ADDITIVE` is the kinship. The others exist only for heterozygous lines and hybrids.
    """

    lines: pd.DataFrame
    markers: Markers | None
    relationships: Mapping[str, Relationship]

    def __post_init__(self) -> None:
        if absent := set(LINE_COLUMNS) - set(self.lines.columns):
            raise ValueError(f"lines lacks the columns {sorted(absent)}.")
        if not self.lines.index.is_unique:
            raise ValueError(f"lines repeats the id {self.lines.index[self.lines.index.duplicated()][0]!r}.")
        if self.markers is not None and self.markers.line_count != len(self):
            raise ValueError(f"markers has {self.markers.line_count} rows, but there are {len(self)} lines.")

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def line_ids(self) -> pd.Index:
        """The unique id of each line."""
        return self.lines.index

    @cached_property
    def names(self) -> pd.Index:
        """The name of each line. A name repeats only where several kinships contain it, once for each."""
        return pd.Index(self.lines["name"].array)

    @cached_property
    def families(self) -> np.ndarray:
        """The family of each line, empty where unknown."""
        return self.lines["family"].to_numpy(dtype=object)

    @cached_property
    def duplicate_group_ids(self) -> np.ndarray:
        """Equal for near-identical genotypes, which no split may separate."""
        return self.lines["duplicate_group_id"].to_numpy()

    @cached_property
    def is_genotyped(self) -> np.ndarray:
        """A mask of the lines that have markers of their own, or a row in a given kinship."""
        return self.lines["is_genotyped"].to_numpy(dtype=bool)

    @cached_property
    def is_related(self) -> np.ndarray:
        """A mask of the lines that are genotyped, or have a known parent or progeny."""
        return self.lines["is_related"].to_numpy(dtype=bool)

    @cached_property
    def has_markers(self) -> np.ndarray:
        """A mask of the lines whose marker genotypes are known: their own, or those of a hybrid's two parents."""
        if self.markers is None or self.markers.sample_indices is None:
            return np.full(len(self), self.markers is not None)
        return (self.markers.sample_indices >= 0).all(axis=1)

    @property
    def kinship(self) -> Relationship:
        """The additive relationship."""
        return self.relationships[ADDITIVE]

    def with_kinship(self, kinship: Relationship) -> Population:
        """Return the same lines with `kinship` as their additive relationship."""
        return replace(self, relationships={**self.relationships, ADDITIVE: kinship})

    def select(self, line_indices: np.ndarray | None = None) -> PopulationSubset:
        """Return a view of the lines at `line_indices`, or of all lines."""
        return PopulationSubset(self, np.arange(len(self)) if line_indices is None else line_indices)


@dataclass(frozen=True, eq=False)
class PopulationSubset:
    """A view of the lines of `population` at `indices`."""

    population: Population
    indices: np.ndarray

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, selection: slice | np.ndarray) -> PopulationSubset:
        return PopulationSubset(self.population, self.indices[selection])

    @property
    def line_ids(self) -> pd.Index:
        """The unique id of each line."""
        return self.population.line_ids[self.indices]

    @property
    def names(self) -> pd.Index:
        """The name of each line."""
        return self.population.names[self.indices]

    @property
    def families(self) -> np.ndarray:
        """The family of each line, empty where unknown."""
        return self.population.families[self.indices]

    def get_diagonal(self, relationship_name: str = ADDITIVE) -> np.ndarray:
        """Return each line's relationship with itself."""
        return self.population.relationships[relationship_name].diagonal[self.indices]

    def compute_relationship(
        self, other: PopulationSubset, cache: ComputationCache, relationship_name: str = ADDITIVE
    ) -> np.ndarray:
        """Return a new block of a relationship, with these lines as its rows.

        Args:
            other: The lines of the columns, in this population or in a saved model's reference population.
            cache: The cache of this population.
            relationship_name: A key of `Population.relationships`.
        """
        relationship = self.population.relationships[relationship_name]
        if self.population is other.population:
            return relationship.compute_block(self.indices, other.indices, cache)
        return relationship.compute_cross_block(self.indices, other, cache)


def create_line_table(
    names: pd.Index, families: np.ndarray | None = None, duplicate_group_ids: np.ndarray | None = None
) -> pd.DataFrame:
    """Create the table of a `Population` of genotyped lines.

    Args:
        names: The names. A line's id is its name, followed by a tab and a count if the name has occurred before.
        families: Unset: all unknown.
        duplicate_group_ids: Unset: no duplicates.
    """
    line_ids = names
    if not names.is_unique:
        occurrences = names.to_series().groupby(level=0).cumcount()
        line_ids = pd.Index([f"{name}\t{count}" if count else name for name, count in occurrences.items()])
    columns = {
        "name": names.array,
        "family": pd.array(np.full(len(names), "") if families is None else families, dtype="str"),
        "duplicate_group_id": np.arange(len(names)) if duplicate_group_ids is None else duplicate_group_ids,
        "is_genotyped": True,
        "is_related": True,
    }
    return pd.DataFrame(columns, index=line_ids.rename(None))


def append_ungenotyped_lines(lines: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    """Return `lines` followed by unrelated lines without markers, whose `names` must be new."""
    added = create_line_table(names.astype("str"), None, len(lines) + np.arange(len(names)))
    added = added.assign(is_genotyped=False, is_related=False)
    defaults = {column: value for column, value in _OPTIONAL_COLUMN_DEFAULTS.items() if column in lines}
    return pd.concat([lines, added.assign(**defaults)]) if len(names) else lines
