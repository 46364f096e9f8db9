"""Construction of populations whose lines need not all be genotyped."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.covariance.dominance import DominanceRelationship, has_heterozygous_lines
from fieldcast.covariance.heterosis import HeterosisRelationship
from fieldcast.covariance.relationships import (
    GenomicRelationship,
    GenotypedRelationship,
    PrecomputedRelationship,
    create_population,
)
from fieldcast.covariance.single_step import SingleStepRelationship
from fieldcast.covariance.specific_combining import SpecificCombiningRelationship
from fieldcast.data.markers import Markers
from fieldcast.data.pedigree import Pedigree
from fieldcast.data.population import ADDITIVE, DOMINANCE, HETEROSIS, SPECIFIC_COMBINING, Population
from fieldcast.preprocessing.parentage_checks import is_inbred_by_markers


def relate_lines(
    lines: pd.DataFrame, markers: Markers | None, kinship_matrix: np.ndarray | None, pedigree: Pedigree | None = None
) -> Population:
    """Create a population from every source of relationships.

    Args:
        lines: As in `Population`, with the genotyped lines first.
        markers: Of the genotyped lines.
        kinship_matrix: Of the genotyped lines. It takes precedence over the kinship of `markers`.
        pedigree: Its members are the leading `lines`. Any further line is unrelated.
    """
    genotyped = np.flatnonzero(lines["is_genotyped"])
    genomic = None
    if len(genotyped):
        population = create_population(lines.iloc[genotyped], markers, kinship_matrix)
        if pedigree is None and len(genotyped) == len(lines):
            return _add_supported_relationships(population)
        genomic = get_genotyped_relationship(population)
    if pedigree is None:
        pedigree = create_unrelated_pedigree(lines.index, markers)
    pedigree = pedigree.append_founders(lines.index[len(pedigree) :])
    kinship = SingleStepRelationship.from_pedigree(pedigree, genomic, genotyped)
    return _add_supported_relationships(create_single_step_population(lines, kinship, markers))


def add_relationships(population: Population, names: Collection[str]) -> Population:
    """Return `population` with the non-additive relationships among `names`, such as those of a saved model."""
    relationships, kinship = dict(population.relationships), population.kinship
    if DOMINANCE in names:
        assert population.markers is not None
        relationships[DOMINANCE] = DominanceRelationship.from_markers(population.markers)
    if HETEROSIS in names:
        assert isinstance(kinship, SingleStepRelationship)
        relationships[HETEROSIS] = HeterosisRelationship.from_kinship(kinship)
    if SPECIFIC_COMBINING in names:
        assert isinstance(kinship, SingleStepRelationship)
        relationships[SPECIFIC_COMBINING] = SpecificCombiningRelationship(kinship)
    return replace(population, relationships=relationships)


def _add_supported_relationships(population: Population) -> Population:
    """Dominance needs the markers that a saved model keeps. It covers the SCA of hybrids that are genotyped."""
    genomic, (pedigree, members) = get_genotyped_relationship(population), get_pedigree(population)
    is_supported = {
        DOMINANCE: isinstance(genomic, GenomicRelationship) and has_heterozygous_lines(genomic.markers),
        HETEROSIS: pedigree.is_hybrid.any(),
        SPECIFIC_COMBINING: (pedigree.hybrid_parents[members[~population.is_genotyped]] >= 0).any(),
    }
    return add_relationships(population, [name for name in is_supported if is_supported[name]])


def create_single_step_population(
    lines: pd.DataFrame, kinship: SingleStepRelationship, markers: Markers | None = None
) -> Population:
    """Create the population of `lines` from their `kinship`.

    Args:
        lines: As in `Population`. `is_genotyped` and `is_related` are set from `kinship`.
        kinship: The additive relationship.
        markers: One row for each genotyped member of `kinship`. Unset: those that `kinship` is computed from.
    """
    pedigree, members = kinship.numerator.pedigree, kinship.member_indices
    if markers is None and isinstance(kinship.genomic, GenomicRelationship):
        markers = kinship.genomic.markers
    rows = kinship.genomic_rows[members]
    if markers is not None:
        parent_rows = kinship.parent_rows[members]
        is_derived = (rows < 0) & pedigree.is_hybrid[members] & (parent_rows >= 0).all(axis=1)
        markers = replace(markers, sample_indices=np.where(is_derived[:, None], parent_rows, rows[:, None]))
    lines = lines.assign(is_genotyped=rows >= 0, is_related=(rows >= 0) | pedigree.has_relatives[members])
    return Population(lines, markers, {ADDITIVE: kinship})


def select_reference(population: Population, line_indices: np.ndarray, needs_markers: bool) -> Population:
    """Return the lines at `line_indices` with only what a saved model predicts from.

    That is the markers if `needs_markers` or if the kinship is theirs, and otherwise the given kinship.
    """
    lines, kinship, markers = population.lines.iloc[line_indices], population.kinship, population.markers
    if isinstance(kinship, SingleStepRelationship):
        if needs_markers and markers is not None and isinstance(kinship.genomic, PrecomputedRelationship):
            genomic = GenomicRelationship(replace(markers, sample_indices=None))
            kinship = kinship.from_pedigree(kinship.numerator.pedigree, genomic, kinship.genotyped_members)
        reference = create_single_step_population(lines, kinship.select_lines(line_indices))
    elif isinstance(kinship, PrecomputedRelationship) and not needs_markers:
        reference = create_population(lines, None, kinship.select_lines(line_indices).matrix)
    else:
        assert markers is not None
        reference = create_population(lines, markers.select_lines(line_indices))
    return add_relationships(reference, population.relationships)


def get_genotyped_relationship(population: Population) -> GenotypedRelationship | None:
    """Return the relationship of the genotyped lines behind the kinship of `population`, or None if there are none."""
    kinship = population.kinship
    if isinstance(kinship, SingleStepRelationship):
        return kinship.genomic
    assert isinstance(kinship, GenomicRelationship | PrecomputedRelationship)
    return kinship


def create_unrelated_pedigree(line_ids: pd.Index, markers: Markers | None) -> Pedigree:
    """Return `line_ids` as founders, with the ploidy and the inbreeding that `markers` show."""
    pedigree = Pedigree.from_founders(line_ids, markers.ploidy if markers else 2)
    return replace(pedigree, is_inbred=np.full(len(pedigree), is_inbred_by_markers(markers)))


def get_pedigree(population: Population) -> tuple[Pedigree, np.ndarray]:
    """Return the pedigree behind `population`, and the member that each line is."""
    if isinstance(population.kinship, SingleStepRelationship):
        return population.kinship.numerator.pedigree, population.kinship.member_indices
    return Pedigree.from_founders(population.line_ids), np.arange(len(population))


def count_stored_rows(population: Population) -> int:
    """Return the number of lines whose kinship with the landmarks is stored. A hybrid's follows from its parents'."""
    pedigree, members = get_pedigree(population)
    return int(np.count_nonzero(population.is_genotyped | (pedigree.hybrid_parents[members, 0] < 0)))


def find_pure_ancestors(population: Population, is_tested: np.ndarray) -> np.ndarray:
    """Return a mask of the parents in `population` that have no genotype and are not in the mask `is_tested`."""
    pedigree, members = get_pedigree(population)
    return pedigree.has_progeny[members] & ~population.is_genotyped & ~is_tested


def get_hybrid_parents(population: Population) -> np.ndarray:
    """Return lines × 2, the line indices of each hybrid's parents, and -1 for any other line.

    The lines of `population` must be all members of its pedigree, as they are in a dataset.
    """
    pedigree, members = get_pedigree(population)
    return pedigree.hybrid_parents[members]


def find_untested_parents(population: Population, is_tested: np.ndarray) -> np.ndarray:
    """Return a mask of the untested inbreds and parents of `population`, if it has hybrids and any hybrid is tested.

    A model of hybrids does not predict their values as lines, so they are no candidates.

    Args:
        population: The lines.
        is_tested: A mask of the members of its pedigree.
    """
    pedigree, members = get_pedigree(population)
    if not (pedigree.is_hybrid & is_tested).any() or not pedigree.is_hybrid[members].any():
        return np.zeros(len(population), dtype=bool)
    return ((pedigree.is_inbred | pedigree.has_progeny) & ~pedigree.is_hybrid & ~is_tested)[members]
