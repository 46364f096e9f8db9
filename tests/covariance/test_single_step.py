import numpy as np
import pytest
from dense_pedigree import centre_matrix, compute_dense_numerator, compute_dense_single_step, draw_pedigree

from fieldcast.cache import ComputationCache
from fieldcast.covariance import numerator, single_step
from fieldcast.covariance.numerator import NumeratorMatrix
from fieldcast.covariance.relationships import PrecomputedRelationship
from fieldcast.covariance.single_step import SingleStepRelationship

MEMBERS = np.arange(40)


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(numerator, "_COLUMNS_PER_BLOCK", 3)
    monkeypatch.setattr(single_step, "_CELLS_PER_BLOCK", 200)


@pytest.mark.parametrize(("ploidy", "inbred_fraction"), [(2, 0), (2, 0.7), (4, 0), (6, 0.3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_numerator_matrix_equals_the_tabular_method(seed, ploidy, inbred_fraction):
    pedigree = draw_pedigree(seed, ploidy=ploidy, inbred_fraction=inbred_fraction)
    matrix, expected = NumeratorMatrix.from_pedigree(pedigree), compute_dense_numerator(pedigree)
    # The F1 of two inbreds has the minimum Mendelian variance in place of 0.
    tolerance = 3e-4 if inbred_fraction else 1e-9
    np.testing.assert_allclose(matrix.compute_block(MEMBERS, MEMBERS), expected, atol=tolerance)
    np.testing.assert_allclose(matrix.diagonal, expected.diagonal(), atol=tolerance)


@pytest.mark.parametrize("member_count", [3, 30, 40])
def test_the_sparse_and_the_dense_factorisation_invert_a_block(member_count):
    pedigree = draw_pedigree(1)
    members = pedigree.topological_order[-member_count:]
    solve = NumeratorMatrix.from_pedigree(pedigree).factorize(members)
    block = compute_dense_numerator(pedigree)[np.ix_(members, members)]
    np.testing.assert_allclose(solve(block), np.eye(member_count), atol=1e-8)


@pytest.mark.parametrize("genotyped_count", [4, 15, 36])
@pytest.mark.parametrize("seed", range(3))
def test_single_step_equals_the_dense_formula(seed, genotyped_count):
    rng, pedigree = np.random.default_rng(seed), draw_pedigree(seed, inbred_fraction=seed / 3)
    genotyped, dosages = rng.permutation(40)[:genotyped_count], rng.standard_normal((genotyped_count, 80))
    dosages -= dosages.mean(axis=0)
    genomic = dosages @ dosages.T / 80 + seed
    given = PrecomputedRelationship(pedigree.names[genotyped], genomic.astype(np.float32))
    relationship = SingleStepRelationship.from_pedigree(pedigree, given, genotyped)
    actual = relationship.compute_block(MEMBERS, MEMBERS, ComputationCache())
    expected = compute_dense_single_step(relationship.numerator.compute_block(MEMBERS, MEMBERS), genomic, genotyped)
    np.testing.assert_allclose(centre_matrix(actual), centre_matrix(expected), atol=1e-4)
    np.testing.assert_allclose(actual[np.ix_(genotyped, genotyped)], genomic, atol=1e-6)
    np.testing.assert_allclose(relationship.diagonal, actual.diagonal(), atol=1e-4)
    np.testing.assert_allclose(relationship.compute_dense_matrix(), actual, atol=1e-4)
    assert np.linalg.eigvalsh(actual).min() > -1e-4


def test_without_genotypes_single_step_is_the_numerator_matrix():
    pedigree = draw_pedigree(0)
    relationship = SingleStepRelationship.from_pedigree(pedigree, None, MEMBERS[:0]).select_lines(MEMBERS[::2])
    expected = compute_dense_numerator(pedigree)[::2, ::2]
    np.testing.assert_allclose(relationship.compute_dense_matrix(), expected, atol=1e-6)
    np.testing.assert_allclose(relationship.diagonal, expected.diagonal(), atol=1e-6)
