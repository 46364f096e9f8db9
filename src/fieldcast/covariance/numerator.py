"""The numerator relationship matrix A of a pedigree, through its sparse inverse.

A⁻¹ = (I − P)ᵀ D⁻¹ (I − P), where row i of P has ½ at each known parent of i, and the diagonal D holds the Mendelian
sampling variances (Henderson 1976, Biometrics 32, 69–83). A product with A is therefore two triangular solves, in time
linear in the pedigree (Colleau 2002, Genetics Selection Evolution 34, 409–421), and A is never stored.

With ploidy k, A_ii = 1 + (k − 1) F_i, and a parent's gamete adds (1 − F) / 4 to D. This is polysomic inheritance
without double reduction (Kerr et al. 2012, Theoretical and Applied Genetics 124, 1271–1282). An inbred has F = 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numba
import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from fieldcast.covariance.elements import compute_elements
from fieldcast.data.pedigree import Pedigree

# Keeps A invertible where a line has the same genome as its parents.
_MIN_MENDELIAN_VARIANCE = 1e-4
# Memory limit: with 100,000 members, the work array of a product takes 100 MB.
_COLUMNS_PER_BLOCK = 128


@dataclass(frozen=True, eq=False)
class NumeratorMatrix:
    """The matrix A of `pedigree`, with its `diagonal` and the `mendelian_variances` D."""

    pedigree: Pedigree
    diagonal: np.ndarray
    mendelian_variances: np.ndarray

    @classmethod
    def from_pedigree(cls, pedigree: Pedigree) -> NumeratorMatrix:
        """Compute the inbreeding of `pedigree`, one generation at a time."""
        matrix, ploidy = cls(pedigree, np.zeros(len(pedigree)), np.zeros(len(pedigree))), pedigree.ploidy
        boundaries = np.cumsum(np.bincount(pedigree.generations))[:-1]
        for members in np.split(pedigree.topological_order, boundaries):
            parents = pedigree.parent_indices[members]
            is_known, is_cross = parents >= 0, (parents >= 0).all(axis=1)
            parent_diagonals = matrix.diagonal[parents] * is_known
            parent_mean_variances = parent_diagonals.sum(axis=1) / 4
            parent_mean_variances[is_cross] += compute_elements(matrix.compute_block, parents[is_cross]) / 2
            inbreeding = (parent_diagonals - 1) / max(ploidy - 1, 1)
            outbred_variances = np.where(is_known, (1 - inbreeding) / 4, 0.5).sum(axis=1)
            variances = np.where(pedigree.is_inbred[members], ploidy - parent_mean_variances, outbred_variances)
            matrix.mendelian_variances[members] = np.maximum(variances, _MIN_MENDELIAN_VARIANCE)
            matrix.diagonal[members] = parent_mean_variances + matrix.mendelian_variances[members]
        return matrix

    def compute_block(self, row_indices: np.ndarray, column_indices: np.ndarray, dtype: type = float) -> np.ndarray:
        """Return A[`row_indices`, `column_indices`] with the given `dtype`."""
        return self.multiply(row_indices, column_indices, None, dtype)

    def multiply(
        self, row_indices: np.ndarray, column_indices: np.ndarray, values: np.ndarray | None, dtype: type = float
    ) -> np.ndarray:
        """Return A[`row_indices`, `column_indices`] @ `values`.

        Args:
            row_indices: Members.
            column_indices: Members, which must be distinct unless `values` is None.
            values: One row for each of `column_indices`, or None for the identity matrix.
            dtype: Of the result. The arithmetic is in double precision.
        """
        column_count = len(column_indices) if values is None else values.shape[1]
        product: np.ndarray = np.zeros((len(row_indices), column_count), dtype=dtype)
        if not len(row_indices) or not len(column_indices):
            return product
        members, local_indices = self._index_ancestors(np.r_[row_indices, column_indices])
        parents, variances = local_indices[self.pedigree.parent_indices[members]], self.mendelian_variances[members]
        rows, columns = local_indices[row_indices], local_indices[column_indices]
        buffer = np.empty(len(members) * min(_COLUMNS_PER_BLOCK, column_count))
        for start in range(0, column_count, _COLUMNS_PER_BLOCK):
            width = min(_COLUMNS_PER_BLOCK, column_count - start)
            block, work = slice(start, start + width), buffer[: len(members) * width].reshape(-1, width)
            work[:] = 0
            if values is None:
                work[columns[block], np.arange(width)] = 1
            else:
                work[columns] = values[:, block]
            _solve_triangular_pair(parents, variances, work)
            product[:, block] = work[rows]
        return product

    def factorize(self, member_indices: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function that multiplies by the inverse of A among the distinct `member_indices`.

        That inverse is the Schur complement of their other ancestors in the sparse A⁻¹. Where those ancestors are the
        majority, its fill-in could exceed the dense block, which is then factorised instead.
        """
        if not len(member_indices):
            return np.copy
        ancestors, local_indices = self._index_ancestors(member_indices)
        if len(ancestors) > 2 * len(member_indices):
            factor = linalg.cho_factor(self.compute_block(member_indices, member_indices).T, overwrite_a=True)
            return partial(linalg.cho_solve, factor, check_finite=False)
        parents = local_indices[self.pedigree.parent_indices[ancestors]]
        progeny, sides = np.nonzero(parents >= 0)
        shape = len(ancestors), len(ancestors)
        contrasts = sparse.eye_array(len(ancestors)) - sparse.csr_array(
            (np.full(len(progeny), 0.5), (progeny, parents[progeny, sides])), shape=shape
        )
        inverse = (contrasts.T @ sparse.diags_array(1 / self.mendelian_variances[ancestors]) @ contrasts).tocsr()
        kept = local_indices[member_indices]
        eliminated = np.setdiff1d(np.arange(len(ancestors)), kept)
        kept_block, coupling = inverse[kept][:, kept], inverse[eliminated][:, kept]
        if not len(eliminated):
            return kept_block.dot
        lu = splu(inverse[eliminated][:, eliminated].tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        return lambda values: kept_block @ values - coupling.T @ lu.solve(coupling @ values)

    def _index_ancestors(self, member_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ancestors, and each member's index among them. The extra last entry maps an unknown parent."""
        ancestors, local_indices = self.pedigree.find_ancestors(member_indices), np.full(len(self.pedigree) + 1, -1)
        local_indices[ancestors] = np.arange(len(ancestors))
        return ancestors, local_indices


@numba.njit(cache=True, nogil=True)
def _solve_triangular_pair(parents: np.ndarray, variances: np.ndarray, values: np.ndarray) -> None:
    """Replace `values` with (I − P)⁻¹ D (I − P)⁻ᵀ `values`, for members in topological order."""
    for member in range(len(values) - 1, -1, -1):
        for parent in parents[member]:
            if parent >= 0:
                _add_half(values[parent], values[member])
    for member in range(len(values)):
        row, variance = values[member], variances[member]
        for column in range(len(row)):
            row[column] *= variance
        for parent in parents[member]:
            if parent >= 0:
                _add_half(row, values[parent])


@numba.njit(cache=True, nogil=True, inline="always")
def _add_half(target: np.ndarray, source: np.ndarray) -> None:
    for column in range(len(target)):
        target[column] += 0.5 * source[column]
