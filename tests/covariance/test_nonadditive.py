"""The relationships of dominance and of specific combining ability."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from simulated_pedigree import simulate_programme

from benchmarks.in_memory import ingest
from fieldcast.cache import ComputationCache
from fieldcast.covariance import dominance
from fieldcast.covariance.dominance import DominanceRelationship
from fieldcast.data.genotypes import MISSING
from fieldcast.data.markers import Markers
from fieldcast.data.population import ADDITIVE, DOMINANCE, SPECIFIC_COMBINING

CROSSES = [(0, 1), (2, 3), (4, 5), (6, 7)]


def compute_matrix(population, name):
    lines = population.select()
    matrix = lines.compute_relationship(lines, ComputationCache(), name)
    np.testing.assert_allclose(lines.get_diagonal(name), matrix.diagonal(), atol=1e-3)
    return matrix


@pytest.mark.parametrize("max_dense_lines", [0, 100])
def test_diploid_dominance_equals_the_classical_codes_and_is_zero_without_markers(monkeypatch, max_dense_lines):
    monkeypatch.setattr(dominance, "MAX_DENSE_KINSHIP_LINES", max_dense_lines)
    programme = simulate_programme(CROSSES, 8)
    programme.genotypes.dosages[0, :20] = MISSING
    population = ingest(
        programme.select_genotypes(programme.genotypes.lines[:-3]), pedigree=programme.parents
    ).population
    calls, p = population.markers.dosages, population.markers.means / 2
    codes = np.select([calls == 0, calls == 1, calls == 2], [-2 * p**2, 2 * p * (1 - p), -2 * (1 - p) ** 2], 0)
    expected = np.pad(codes @ codes.T / np.sum((2 * p * (1 - p)) ** 2), (0, 3))
    np.testing.assert_allclose(compute_matrix(population, DOMINANCE), expected, atol=1e-4)


@pytest.mark.parametrize("ploidy", [2, 4, 6])
def test_dominance_codes_have_unit_variance_and_are_orthogonal_to_dosages_in_equilibrium(ploidy):
    dosages = np.random.default_rng(0).binomial(ploidy, np.linspace(0.1, 0.9, 300), (4000, 300)).astype(np.int8)
    genotypes = replace(simulate_programme(CROSSES, 1).genotypes, dosages=dosages, ploidy=ploidy)
    relationship = DominanceRelationship.from_markers(Markers.from_genotypes(genotypes))
    codes = relationship.codes.centre_dosages(np.arange(4000))
    assert relationship.diagonal.mean() == pytest.approx(1, abs=0.02)
    assert np.abs(np.mean(codes * (dosages - dosages.mean(axis=0)), axis=0)).mean() < 0.02 * codes.std() * ploidy**0.5


def test_inbred_lines_have_only_the_additive_relationship():
    assert list(ingest(simulate_programme(CROSSES, 8, is_inbred=True).genotypes).population.relationships) == [ADDITIVE]


@pytest.mark.parametrize("crosses", [list(product(range(4), range(4, 9))), list(combinations(range(7), 2))])
def test_hybrids_equal_their_own_markers_and_the_products_of_their_parents(crosses):
    programme = simulate_programme(crosses, 1, is_hybrid=True)
    parent_count = np.max(crosses) + 1
    parents = programme.select_genotypes(programme.genotypes.lines[:parent_count])
    population = ingest(parents, hybrids=programme.parents).population
    marker_indices = population.markers.table["file_order"]
    centred = programme.genotypes.dosages[:, marker_indices] - population.markers.means
    kinship = centred @ centred.T / population.markers.kinship_scale
    np.testing.assert_allclose(population.markers.centre_dosages(np.arange(len(population))), centred, atol=1e-6)
    assert len(population.markers.dosages) == parent_count
    np.testing.assert_allclose(compute_matrix(population, ADDITIVE), kinship, atol=1e-3)
    expected = [[kinship[a, c] * kinship[b, d] + kinship[a, d] * kinship[b, c] for c, d in crosses] for a, b in crosses]
    np.testing.assert_allclose(
        compute_matrix(population, SPECIFIC_COMBINING), np.pad(expected, (parent_count, 0)), atol=1e-4
    )
