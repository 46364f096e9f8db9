"""A pedigree as a directed acyclic graph of line indices."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import pandas as pd

UNKNOWN_PARENT = -1


@dataclass(frozen=True, eq=False)
class Pedigree:
    """The parents of each member, in any order of members.

    Attributes:
        names: The line id of each member. One that a saved model knows recurs if it is genotyped anew.
        parent_indices: members × 2, the female and the male, or `UNKNOWN_PARENT`.
        is_inbred: True for a member that was made homozygous after its cross.
        is_hybrid: True for an F1 hybrid whose combining abilities are modelled.
        ploidy: Of all members.
    """

    names: pd.Index
    parent_indices: np.ndarray
    is_inbred: np.ndarray
    is_hybrid: np.ndarray
    ploidy: int = 2

    @classmethod
    def from_founders(cls, names: pd.Index, ploidy: int = 2) -> Pedigree:
        """Create a pedigree of the unrelated members `names`, which are not inbred."""
        is_inbred, is_hybrid = np.zeros((2, len(names)), dtype=bool)
        return cls(names, np.full((len(names), 2), UNKNOWN_PARENT), is_inbred, is_hybrid, ploidy)

    def append_founders(self, names: pd.Index) -> Pedigree:
        """Append the unrelated members `names`. They are inbred if any present member is."""
        return Pedigree(
            names=self.names.append(names),
            parent_indices=np.pad(self.parent_indices, ((0, len(names)), (0, 0)), constant_values=UNKNOWN_PARENT),
            is_inbred=np.pad(self.is_inbred, (0, len(names)), constant_values=self.is_inbred.any()),
            is_hybrid=np.pad(self.is_hybrid, (0, len(names))),
            ploidy=self.ploidy,
        )

    def __len__(self) -> int:
        return len(self.parent_indices)

    @cached_property
    def generations(self) -> np.ndarray:
        """Each member's longest path to a founder, or -1 if it is in a cycle or descends from one."""
        return _count_generations(self.parent_indices)

    @cached_property
    def topological_order(self) -> np.ndarray:
        """The indices of all members, with parents before their progeny."""
        return np.argsort(self.generations, kind="stable")

    @cached_property
    def has_progeny(self) -> np.ndarray:
        """A mask of the members that are a parent."""
        return np.bincount(self.parent_indices.ravel() + 1, minlength=len(self) + 1)[1:] > 0

    @cached_property
    def has_relatives(self) -> np.ndarray:
        """A mask of the members that have a known parent or are one."""
        return self.has_progeny | (self.parent_indices != UNKNOWN_PARENT).any(axis=1)

    @cached_property
    def hybrid_parents(self) -> np.ndarray:
        """`parent_indices` of the hybrids whose parents are both known, and `UNKNOWN_PARENT` for any other member."""
        is_complete = self.is_hybrid & (self.parent_indices != UNKNOWN_PARENT).all(axis=1)
        return np.where(is_complete[:, None], self.parent_indices, UNKNOWN_PARENT)

    def get_member_indices(self, names: pd.Index | pd.Series) -> np.ndarray:
        """Return the last member with each of `names`, or `UNKNOWN_PARENT` if there is none."""
        is_last = ~self.names.duplicated(keep="last")
        return np.append(np.flatnonzero(is_last), UNKNOWN_PARENT)[self.names[is_last].get_indexer(names)]

    def find_ancestors(self, member_indices: np.ndarray) -> np.ndarray:
        """Return `member_indices` and all their ancestors, once each and in topological order."""
        mask = np.zeros(len(self), dtype=bool)
        mask[member_indices] = True
        _mark_ancestors(self.parent_indices, self.topological_order, mask)
        return self.topological_order[mask[self.topological_order]]

    def find_cycle(self) -> list[int]:
        """Return the members of one cycle, each followed by its parent, or an empty list."""
        is_unordered = np.append(self.generations < 0, False)
        if not is_unordered.any():
            return []
        positions: dict[int, int] = {}
        member = int(is_unordered.argmax())
        while member not in positions:
            positions[member] = len(positions)
            member = int(next(parent for parent in self.parent_indices[member] if is_unordered[parent]))
        return list(positions)[positions[member] :]


@numba.njit(cache=True, nogil=True)
def _count_generations(parent_indices: np.ndarray) -> np.ndarray:
    """Depth-first search. A parent that is still on the stack closes a cycle."""
    unvisited, generations = -2, np.full(len(parent_indices), -2)
    stack = np.empty(len(parent_indices), dtype=np.int64)
    for root in range(len(parent_indices)):
        if generations[root] != unvisited:
            continue
        stack[0], size, generations[root] = root, 1, -1
        while size:
            generation, is_complete = 0, True
            for parent in parent_indices[stack[size - 1]]:
                if parent < 0:
                    continue
                if generations[parent] == unvisited:
                    stack[size], generations[parent], is_complete = parent, -1, False
                    size += 1
                    break
                is_cyclic = generation < 0 or generations[parent] < 0
                generation = -1 if is_cyclic else max(generation, generations[parent] + 1)
            if is_complete:
                size -= 1
                generations[stack[size]] = generation
    return generations


@numba.njit(cache=True, nogil=True)
def _mark_ancestors(parent_indices: np.ndarray, order: np.ndarray, mask: np.ndarray) -> None:
    for member in order[::-1]:
        if mask[member]:
            for side in range(2):
                if parent_indices[member, side] >= 0:
                    mask[parent_indices[member, side]] = True
