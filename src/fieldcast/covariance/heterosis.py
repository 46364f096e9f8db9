"""A shared effect of the inbreds that are tested beside hybrids, which models the mean heterosis."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.cache import ComputationCache
from fieldcast.covariance.single_step import SingleStepRelationship
from fieldcast.data.population import HETEROSIS, PopulationSubset


@dataclass(frozen=True, eq=False)
class HeterosisRelationship:
    """The matrix x xᵀ, where `diagonal` x is 1 for an inbred and 0 for any other line."""

    diagonal: np.ndarray

    @classmethod
    def from_kinship(cls, kinship: SingleStepRelationship) -> Self:
        """Count as inbreds the parents and the genotyped inbreds of `kinship`. An unknown check may be a hybrid."""
        pedigree = kinship.numerator.pedigree
        is_inbred = ~pedigree.is_hybrid & (pedigree.has_progeny | (pedigree.is_inbred & (kinship.genomic_rows >= 0)))
        return cls(is_inbred[kinship.member_indices].astype(np.float32))

    @property
    def is_dense(self) -> bool:
        return True

    @property
    def max_rank(self) -> int:
        return 1

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        return np.outer(self.diagonal[row_indices], self.diagonal[column_indices])

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        return np.outer(self.diagonal[row_indices], other.get_diagonal(HETEROSIS))

    def select_lines(self, line_indices: np.ndarray) -> HeterosisRelationship:
        return HeterosisRelationship(self.diagonal[line_indices])
