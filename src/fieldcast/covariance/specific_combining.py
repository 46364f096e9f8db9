"""The relationship of the specific combining abilities (SCA) of hybrids, from that of their parents.

For the hybrids f × m and f′ × m′, it is H_ff′ H_mm′ + H_fm′ H_mf′. Between two unrelated pools this is the Kronecker
product of Stuber and Cockerham (1966, Genetics 54, 1279–1286). The second term makes it independent of the parents'
order, so it also holds where parents serve on both sides. General combining ability is the additive relationship.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldcast.cache import ComputationCache
from fieldcast.covariance.single_step import SingleStepRelationship
from fieldcast.data.population import SPECIFIC_COMBINING, PopulationSubset


@dataclass(frozen=True, eq=False)
class SpecificCombiningRelationship:
    """The SCA relationship of the lines of `kinship`. Its row is zero for a line that is no hybrid of known parents."""

    kinship: SingleStepRelationship

    @cached_property
    def diagonal(self) -> np.ndarray:
        is_hybrid, diagonal = self._parent_pairs[:, 0] >= 0, np.zeros(len(self._parent_pairs), dtype=np.float32)
        parent_diagonals, between = self.kinship.relate_pairs(self._parent_pairs[is_hybrid])
        diagonal[is_hybrid] = parent_diagonals.prod(axis=1) + between**2
        return diagonal

    @property
    def is_dense(self) -> bool:
        return False

    @property
    def max_rank(self) -> int:
        return len(self.kinship.member_indices)

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        return self._compute_products(row_indices, self._parent_pairs[column_indices], cache)

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        reference = other.population.relationships[SPECIFIC_COMBINING]
        assert isinstance(reference, SpecificCombiningRelationship)
        return self._compute_products(row_indices, reference._parent_pairs[other.indices], cache)

    def select_lines(self, line_indices: np.ndarray) -> SpecificCombiningRelationship:
        return SpecificCombiningRelationship(self.kinship.select_lines(line_indices))

    @cached_property
    def _parent_pairs(self) -> np.ndarray:
        return self.kinship.numerator.pedigree.hybrid_parents[self.kinship.member_indices]

    @cached_property
    def _parents(self) -> tuple[np.ndarray, np.ndarray]:
        return _index_parents(self._parent_pairs)

    def _compute_products(
        self, row_indices: np.ndarray, column_pairs: np.ndarray, cache: ComputationCache
    ) -> np.ndarray:
        (parents, positions), (column_parents, column_positions) = self._parents, _index_parents(column_pairs)

        def relate_parents() -> tuple[np.ndarray, np.ndarray]:
            """Return all parents × the columns' females, and × their males. Position -1 is a padding of zeros."""
            block = np.pad(self.kinship.compute_member_block(parents, column_parents, ComputationCache()), (0, 1))
            return block.take(column_positions[:, 0], axis=1), block.take(column_positions[:, 1], axis=1)

        with_females, with_males = cache.get_or_compute(
            "parent columns", (self, column_pairs.tobytes()), relate_parents
        )
        females, males = positions[row_indices].T
        block = with_females[females] * with_males[males]
        block += with_males[females] * with_females[males]
        return block


def _index_parents(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct members in `pairs`, and `pairs` as positions among them, with -1 unchanged."""
    parents = np.unique(pairs[pairs >= 0])
    return parents, np.where(pairs >= 0, np.searchsorted(parents, pairs), -1)
