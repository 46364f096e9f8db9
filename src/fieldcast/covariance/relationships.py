"""Relationships from markers and from a given kinship matrix."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from fieldcast.cache import ComputationCache
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.markers import Markers
from fieldcast.data.population import ADDITIVE, Population, PopulationSubset
from fieldcast.solvers.threads import limit_to_one_thread

# Memory limit: the dense float32 kinship of this many lines takes 144 MB. Above it, only requested columns exist.
MAX_DENSE_KINSHIP_LINES = 6000
# Time limit: up to this many reference calls, double precision is cheap.
_MAX_DOUBLE_PRECISION_CALLS = 2**24
EMPTY_MATRIX = np.zeros((0, 0), dtype=np.float32)


@runtime_checkable
class SupportsDenseMatrix(Protocol):
    """A relationship whose costly part can be computed once and then attached."""

    def compute_dense_matrix(self) -> np.ndarray:
        """Return that part as a float32 matrix, or a 0 × 0 array above `MAX_DENSE_KINSHIP_LINES`."""

    def with_dense_matrix(self, dense_matrix: np.ndarray) -> Self:
        """Return the same relationship, which reads its blocks from the result of `compute_dense_matrix`."""


@dataclass(frozen=True, eq=False)
class GenomicRelationship:
    """VanRaden's kinship of `markers`. `dense_matrix` is the whole matrix, if it has been computed."""

    markers: Markers
    dense_matrix: np.ndarray | None = None

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.markers.compute_kinship_diagonal().astype(np.float32)

    @property
    def is_dense(self) -> bool:
        return self.dense_matrix is not None

    @property
    def max_rank(self) -> int:
        return len(self.markers.table)

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        if self.dense_matrix is not None:
            return self.dense_matrix[row_indices].take(column_indices, axis=1)
        columns = cache.get_or_compute(
            "kinship columns",
            column_indices.tobytes(),
            lambda: self.markers.compute_kinship(self.markers.select_lines(column_indices)),
        )
        return columns[row_indices]

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        reference = other.population.markers
        assert reference is not None
        # Double precision makes a line's result independent of the other lines in its file.
        dtype = np.float64 if reference.dosages.size <= _MAX_DOUBLE_PRECISION_CALLS else np.float32
        block = cache.get_or_compute(
            "reference kinship", other.population, lambda: self.markers.compute_kinship(reference, dtype)
        )
        return block[row_indices].take(other.indices, axis=1)

    def select_lines(self, line_indices: np.ndarray) -> GenomicRelationship:
        return GenomicRelationship(self.markers.select_lines(line_indices))

    def compute_row_means(self) -> np.ndarray:
        """Return each line's relationship with the mean genotype, on which the markers are centred."""
        return np.zeros(self.markers.line_count)

    def compute_dense_matrix(self) -> np.ndarray:
        return self.markers.compute_kinship() if self.markers.line_count <= MAX_DENSE_KINSHIP_LINES else EMPTY_MATRIX

    def with_dense_matrix(self, dense_matrix: np.ndarray) -> Self:
        return replace(self, dense_matrix=dense_matrix)


@dataclass(frozen=True, eq=False)
class PrecomputedRelationship:
    """A float32 `matrix` whose rows and columns follow `line_ids`."""

    line_ids: pd.Index
    matrix: np.ndarray

    @cached_property
    def diagonal(self) -> np.ndarray:
        return self.matrix.diagonal().copy()

    @property
    def is_dense(self) -> bool:
        return True

    @property
    def max_rank(self) -> int:
        return len(self.matrix)

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        return self.matrix[row_indices].take(column_indices, axis=1)

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        return self.compute_block(row_indices, self.line_ids.get_indexer(other.line_ids), cache).astype(float)

    def select_lines(self, line_indices: np.ndarray) -> PrecomputedRelationship:
        return PrecomputedRelationship(self.line_ids[line_indices], self.matrix[np.ix_(line_indices, line_indices)])

    def compute_row_means(self) -> np.ndarray:
        """Return each line's mean relationship with all lines."""
        return self.matrix.mean(axis=1, dtype=float)


type GenotypedRelationship = GenomicRelationship | PrecomputedRelationship


def create_population(
    lines: pd.DataFrame, markers: Markers | None = None, kinship_matrix: np.ndarray | None = None
) -> Population:
    """Create a population of `lines`, related by `kinship_matrix` if it is given and otherwise by `markers`."""
    if kinship_matrix is not None:
        return Population(lines, markers, {ADDITIVE: PrecomputedRelationship(lines.index, kinship_matrix)})
    if markers is None:
        raise ValueError("markers and kinship_matrix are both None.")
    return Population(lines, markers, {ADDITIVE: GenomicRelationship(markers)})


def compute_dense_kinship(population: Population) -> np.ndarray:
    """Return the whole kinship, or a 0 × 0 array if the kinship was given or `population` is too large."""
    if not isinstance(population.kinship, SupportsDenseMatrix):
        return EMPTY_MATRIX
    with limit_to_one_thread():
        return population.kinship.compute_dense_matrix()


def attach_dense_kinship(dataset: BreedingDataset, dense_kinship: np.ndarray) -> BreedingDataset:
    """Return `dataset` with the result of `compute_dense_kinship`, from which kinship blocks are then read."""
    kinship = dataset.population.kinship
    if not isinstance(kinship, SupportsDenseMatrix) or not dense_kinship.size:
        return dataset
    return dataset.with_kinship(kinship.with_dense_matrix(dense_kinship))
