"""The single-step relationship H, which extends a genomic relationship to the other members of a pedigree.

The genotyped members keep their relationship G. Given their values u_g, any other member has the value

    u = u₀ + W (u_g − u₀) + e,   W = A_·g A_gg⁻¹,   cov(e) = s (A − W A_g·),

where u₀ is the mean of the pedigree's founders. Every difference between lines then has the covariance that it has
under H of Legarra et al. (2009, Journal of Dairy Science 92, 4656–4663) with G adjusted to the mean diagonal and the
mean of A_gg (Christensen et al. 2012, Animal 6, 1565–1571), times s. G is never inverted, so it needs no blending.

A member without relatives is the special case W = 0. Without genotyped members, H = A.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.covariance.elements import compute_elements
from fieldcast.covariance.numerator import NumeratorMatrix
from fieldcast.covariance.relationships import (
    EMPTY_MATRIX,
    MAX_DENSE_KINSHIP_LINES,
    GenotypedRelationship,
    SupportsDenseMatrix,
)
from fieldcast.data.pedigree import Pedigree
from fieldcast.data.population import PopulationSubset

# Time limit: the means of G and A_gg come from this many genotyped members.
_MAX_SCALE_LINES = 1000
# Memory limit on a temporary array.
_CELLS_PER_BLOCK = 2**24


@dataclass(frozen=True, eq=False)
class _Columns:
    """What every block of H with the columns c shares. Here g are the genotyped members, and b the boundary members.

    Attributes:
        members: c.
        genotyped_block: H_gc.
        founder_covariances: cov(u₀, u_c).
        coefficients: X in H_ic = cov(u₀, u_c) + s A_ic + A_ib X, for an ungenotyped member i.
    """

    members: np.ndarray
    genotyped_block: np.ndarray
    founder_covariances: np.ndarray
    coefficients: np.ndarray


@dataclass(frozen=True, eq=False)
class SingleStepRelationship:
    """The matrix H among some members of a pedigree.

    Attributes:
        numerator: A, of all members.
        genomic: G, or None if no member is genotyped.
        genotyped_members: The member of each row of G.
        pedigree_scale: s.
        founder_covariances: The covariance of u₀ with each row of G.
        founder_variance: The variance of u₀.
        member_indices: The member of each line.
        dense_matrix: H among the lines, if it has been computed.
    """

    numerator: NumeratorMatrix
    genomic: GenotypedRelationship | None
    genotyped_members: np.ndarray
    pedigree_scale: float
    founder_covariances: np.ndarray
    founder_variance: float
    member_indices: np.ndarray
    dense_matrix: np.ndarray | None = None

    @classmethod
    def from_pedigree(
        cls, pedigree: Pedigree, genomic: GenotypedRelationship | None, genotyped_members: np.ndarray
    ) -> SingleStepRelationship:
        """Relate all members of `pedigree`. `genomic` is the relationship of its `genotyped_members`."""
        numerator, members = NumeratorMatrix.from_pedigree(pedigree), np.arange(len(pedigree))
        if genomic is None:
            return cls(numerator, None, genotyped_members, 1.0, np.zeros(0), 0.0, members)
        sample = subsample_evenly(np.arange(len(genotyped_members)), _MAX_SCALE_LINES)
        row_means = genomic.compute_row_means()
        expected = numerator.compute_block(genotyped_members[sample], genotyped_members[sample])
        genomic_variance = float(genomic.diagonal.mean(dtype=float) - row_means.mean())
        pedigree_variance = float(expected.diagonal().mean() - expected.mean())
        scale = genomic_variance / pedigree_variance if pedigree_variance else 0.0
        founder_variance = float(row_means.mean() + scale * expected.mean())
        return cls(numerator, genomic, genotyped_members, scale, row_means, founder_variance, members)

    @cached_property
    def diagonal(self) -> np.ndarray:
        if self.dense_matrix is not None:
            return self.dense_matrix.diagonal().copy()
        rows = self.genomic_rows[self.member_indices]
        diagonal = np.empty(len(rows), dtype=np.float32)
        is_terminal = self._is_terminal[self.member_indices]
        is_general = (rows < 0) & ~is_terminal
        diagonal[is_general] = self._compute_ungenotyped_diagonal(self.member_indices[is_general])
        if is_terminal.any():
            diagonal[is_terminal] = self._compute_terminal_diagonal(self.member_indices[is_terminal])
        if self.genomic is not None:
            diagonal[rows >= 0] = self.genomic.diagonal[rows[rows >= 0]]
        return diagonal

    @property
    def is_dense(self) -> bool:
        return self.dense_matrix is not None

    @property
    def max_rank(self) -> int:
        genomic_rank = self.genomic.max_rank if self.genomic else 0
        return genomic_rank + int(np.count_nonzero(self.numerator.pedigree.has_relatives[self.genomic_rows < 0]))

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, cache: ComputationCache) -> np.ndarray:
        if self.dense_matrix is not None:
            return self.dense_matrix[row_indices].take(column_indices, axis=1)
        return self.compute_member_block(self.member_indices[row_indices], self.member_indices[column_indices], cache)

    def compute_cross_block(
        self, row_indices: np.ndarray, other: PopulationSubset, cache: ComputationCache
    ) -> np.ndarray:
        # An extended pedigree starts with the members of the reference's.
        reference, columns = other.population.kinship, other.indices
        if isinstance(reference, SingleStepRelationship):
            columns = reference.member_indices[columns]
        return self.compute_member_block(self.member_indices[row_indices], columns, cache, is_repeated=True)

    def select_lines(self, line_indices: np.ndarray) -> SingleStepRelationship:
        """Any member of a pedigree may be an ancestor, so only unrelated members are removed from G."""
        selected = self.select_members(self.member_indices[line_indices])
        if self.genomic is None or self.numerator.pedigree.has_relatives.any():
            return selected
        # Row 0 stays, so that G is never empty.
        rows = np.union1d(0, self.genomic_rows[selected.member_indices].clip(0))
        return replace(
            selected,
            genomic=self.genomic.select_lines(rows),
            genotyped_members=self.genotyped_members[rows],
            founder_covariances=self.founder_covariances[rows],
        )

    def select_members(self, member_indices: np.ndarray) -> SingleStepRelationship:
        """Return the relationship whose lines are the members `member_indices`."""
        return replace(self, member_indices=member_indices, dense_matrix=None)

    def relate_pairs(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (H_ii, H_jj) and H_ij for each row (i, j) of the members `pairs`."""
        members, positions = np.unique(pairs, return_inverse=True)
        cache = ComputationCache()
        between = compute_elements(lambda rows, columns: self.compute_member_block(rows, columns, cache), pairs)
        return self.select_members(members).diagonal[positions], between

    def compute_dense_matrix(self) -> np.ndarray:
        if len(self.member_indices) > MAX_DENSE_KINSHIP_LINES:
            return EMPTY_MATRIX
        genomic, members = self.genomic, self.member_indices
        if isinstance(genomic, SupportsDenseMatrix) and (dense_genomic := genomic.compute_dense_matrix()).size:
            genomic = genomic.with_dense_matrix(dense_genomic)
        relationship, cache = replace(self, genomic=genomic), ComputationCache()
        matrix = np.empty((len(members), len(members)), dtype=np.float32)
        for part in _split_indices(len(members), 4 * len(members)):
            matrix[part] = relationship.compute_member_block(members, members[part], cache).T
        return matrix

    def with_dense_matrix(self, dense_matrix: np.ndarray) -> SingleStepRelationship:
        return replace(self, dense_matrix=dense_matrix)

    @cached_property
    def genomic_rows(self) -> np.ndarray:
        """Each member's row of G, or -1."""
        rows = np.full(len(self.numerator.pedigree), -1)
        rows[self.genotyped_members] = np.arange(len(self.genotyped_members))
        return rows

    @cached_property
    def parent_rows(self) -> np.ndarray:
        """members × 2, the parents' rows of G, or -1."""
        return np.append(self.genomic_rows, -1)[self.numerator.pedigree.parent_indices]

    @cached_property
    def _is_terminal(self) -> np.ndarray:
        """The ungenotyped members without progeny whose rows are their parents' mean, which needs no solve.

        For a member that is no hybrid, this saves time only if both parents are genotyped.
        """
        pedigree = self.numerator.pedigree
        is_derived = (self.parent_rows >= 0).all(axis=1) | (pedigree.hybrid_parents[:, 0] >= 0)
        return is_derived & (self.genomic_rows < 0) & ~pedigree.has_progeny

    @cached_property
    def _source_pairs(self) -> np.ndarray:
        """members × 2, the parents of a terminal member, and any other member twice."""
        pedigree = self.numerator.pedigree
        return np.where(self._is_terminal[:, None], pedigree.parent_indices, np.arange(len(pedigree))[:, None])

    @cached_property
    def _boundary_members(self) -> np.ndarray:
        """The genotyped parents, progeny and mates of ungenotyped members. W is zero for all other members."""
        pedigree = self.numerator.pedigree
        trios = np.column_stack([np.arange(len(pedigree)), pedigree.parent_indices])
        trios = trios[np.append(self.genomic_rows < 0, False)[trios].any(axis=1)]
        return np.intersect1d(trios, self.genotyped_members)

    def _get_solver(self, cache: ComputationCache) -> Callable[[np.ndarray], np.ndarray]:
        return cache.get_or_compute(
            "pedigree solver", self.numerator, lambda: self.numerator.factorize(self._boundary_members)
        )

    def compute_member_block(
        self, row_members: np.ndarray, column_members: np.ndarray, cache: ComputationCache, is_repeated: bool = False
    ) -> np.ndarray:
        """Return H between `row_members` and `column_members`.

        Args:
            row_members: Indices of members.
            column_members: Indices of members.
            cache: Holds what depends on the columns alone.
            is_repeated: Whether all lines will be requested against these columns, so that one solve should serve all.
        """
        key = self, column_members.tobytes()
        columns = cache.get_or_compute("single-step columns", key, lambda: self._prepare_columns(column_members, cache))
        if (self.genomic_rows[row_members] >= 0).all():
            return columns.genotyped_block[self.genomic_rows[row_members]]
        if is_repeated:
            sources, table = cache.get_or_compute(
                "single-step rows", key, lambda: self._compute_source_rows(self.member_indices, columns)
            )
        else:
            sources, table = self._compute_source_rows(row_members, columns)
        first, second = np.searchsorted(sources, self._source_pairs[row_members]).T
        block = table[first]
        block += table[second]
        block *= 0.5
        is_terminal = self._is_terminal[row_members]
        for row in np.flatnonzero(is_terminal & np.isin(row_members, column_members)):
            variance = self.pedigree_scale * self.numerator.mendelian_variances[row_members[row]]
            block[row, column_members == row_members[row]] += variance
        return block

    def _compute_source_rows(self, members: np.ndarray, columns: _Columns) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted sources of `members`, and H between them and `columns`."""
        sources, boundary = np.unique(self._source_pairs[members]), self._boundary_members
        rows = self.genomic_rows[sources]
        if (rows >= 0).all():
            return sources, columns.genotyped_block[rows]
        inputs = np.union1d(columns.members, boundary)
        coefficients = np.zeros((len(inputs), len(columns.members)))
        coefficients[np.searchsorted(inputs, boundary)] = columns.coefficients
        coefficients[np.searchsorted(inputs, columns.members), np.arange(len(columns.members))] += self.pedigree_scale
        table = self.numerator.multiply(sources, inputs, coefficients, np.float32)
        table += columns.founder_covariances.astype(np.float32)
        table[rows >= 0] = columns.genotyped_block[rows[rows >= 0]]
        return sources, table

    def _prepare_columns(self, column_members: np.ndarray, cache: ComputationCache) -> _Columns:
        column_count, boundary = len(column_members), self._boundary_members
        if self.genomic is None:
            empty = np.zeros((0, column_count), dtype=np.float32)
            return _Columns(column_members, empty, np.zeros(column_count), empty)
        solve, all_rows = self._get_solver(cache), np.arange(len(self.genotyped_members))
        columns, boundary_rows = self.genomic_rows[column_members], self.genomic_rows[boundary]
        expected = self.numerator.compute_block(boundary, column_members)
        weights = solve(expected[:, columns < 0])
        founder_weights = 1 - weights.sum(axis=0)
        imputed = np.outer(self.founder_covariances, founder_weights).astype(np.float32)
        for part in _split_indices(len(boundary), len(all_rows)) if weights.size else []:
            genomic_block = self.genomic.compute_block(all_rows, boundary_rows[part], ComputationCache())
            imputed += genomic_block @ weights[part].astype(np.float32)
        block = np.empty((len(all_rows), column_count), dtype=np.float32)
        block[:, columns < 0] = imputed
        if (columns >= 0).any():
            block[:, columns >= 0] = self.genomic.compute_block(all_rows, columns[columns >= 0], ComputationCache())
        founder_row = self.founder_covariances[columns]
        founder_row[columns < 0] = (
            self.founder_covariances[boundary_rows] @ weights + self.founder_variance * founder_weights
        )
        coefficients = solve(block[boundary_rows] - founder_row - self.pedigree_scale * expected)
        return _Columns(column_members, block, founder_row, coefficients)

    def _compute_terminal_diagonal(self, members: np.ndarray) -> np.ndarray:
        """H_ii = (H_ff + 2 H_fm + H_mm) / 4 + s D_ii."""
        parent_diagonals, between = self.relate_pairs(self._source_pairs[members])
        variances = self.pedigree_scale * self.numerator.mendelian_variances[members]
        return parent_diagonals.sum(axis=1) / 4 + between / 2 + variances

    def _compute_ungenotyped_diagonal(self, members: np.ndarray) -> np.ndarray:
        """H_ii = s A_ii + Σ_b W_ib (H_ib − s A_ib) + (1 − Σ_b W_ib) cov(u₀, u_i), in blocks of the boundary b."""
        boundary, cache = self._boundary_members, ComputationCache()
        diagonal = self.pedigree_scale * self.numerator.diagonal[members]
        founder_weights, founder_covariances = np.ones(len(members)), np.zeros(len(members))
        for part in _split_indices(len(boundary), len(self.numerator.pedigree)) if len(members) else []:
            identity = np.equal.outer(np.arange(len(boundary)), part).astype(float)
            weights = self.numerator.multiply(members, boundary, self._get_solver(cache)(identity), np.float32)
            covariances = self.founder_covariances[self.genomic_rows[boundary[part]]]
            coefficients = self._prepare_columns(boundary[part], cache).coefficients
            deviations = self.numerator.multiply(members, boundary, coefficients, np.float32)
            deviations += covariances
            diagonal += np.vecdot(weights, deviations)
            founder_weights -= weights.sum(axis=1)
            founder_covariances += weights @ covariances.astype(np.float32)
        return diagonal + founder_weights * (founder_covariances + self.founder_variance * founder_weights)


def _split_indices(column_count: int, row_count: int) -> list[np.ndarray]:
    """Split the columns of a `row_count` × `column_count` array into blocks of at most `_CELLS_PER_BLOCK`."""
    width = max(_CELLS_PER_BLOCK // max(row_count, 1), 1)
    return [np.arange(start, min(start + width, column_count)) for start in range(0, column_count, width)]
