"""Extension of a saved model's single-step relationship to new lines.

A new genotyped line counts as a founder, whatever its parents. The relationships among the existing members then
stay as they were in training, and no new line changes the prediction of another that does not descend from it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from fieldcast.covariance.numerator import NumeratorMatrix
from fieldcast.covariance.populations import (
    add_relationships,
    create_single_step_population,
    create_unrelated_pedigree,
    get_genotyped_relationship,
)
from fieldcast.covariance.relationships import GenomicRelationship, GenotypedRelationship, PrecomputedRelationship
from fieldcast.covariance.single_step import SingleStepRelationship
from fieldcast.data.pedigree import UNKNOWN_PARENT, Pedigree
from fieldcast.data.population import Population, create_line_table

# The ridge, relative to the mean diagonal, that makes a singular kinship invertible.
_RELATIVE_RIDGE = 1e-3


def convert_to_single_step(reference: Population) -> SingleStepRelationship:
    """Return the kinship of `reference` as a single-step relationship, of unrelated members if it has no pedigree."""
    if isinstance(reference.kinship, SingleStepRelationship):
        return reference.kinship
    pedigree = create_unrelated_pedigree(reference.line_ids, reference.markers)
    genomic = get_genotyped_relationship(reference)
    return SingleStepRelationship.from_pedigree(pedigree, genomic, np.arange(len(reference)))


def extend_single_step(
    kinship: SingleStepRelationship, pedigree: Pedigree, new_genomic: GenotypedRelationship | None
) -> SingleStepRelationship:
    """Return the relationship among all members of `pedigree`.

    Args:
        kinship: The relationship in training.
        pedigree: The members of `kinship`, then the lines of `new_genomic`, then any ungenotyped members.
        new_genomic: Markers that are aligned to those of `kinship`, or a kinship that includes its genotyped members.
    """
    new_members = len(kinship.numerator.pedigree) + np.arange(len(new_genomic.diagonal) if new_genomic else 0)
    parent_indices = pedigree.parent_indices.copy()
    parent_indices[new_members] = UNKNOWN_PARENT
    pedigree = replace(pedigree, parent_indices=parent_indices)
    extended = replace(
        kinship.select_members(np.arange(len(pedigree))), numerator=NumeratorMatrix.from_pedigree(pedigree)
    )
    if new_genomic is None:
        return extended
    genomic: GenotypedRelationship
    if isinstance(kinship.genomic, GenomicRelationship) and isinstance(new_genomic, GenomicRelationship):
        genomic = GenomicRelationship(kinship.genomic.markers.append_lines(new_genomic.markers))
        covariances = new_genomic.compute_row_means()
    else:
        assert isinstance(kinship.genomic, PrecomputedRelationship)
        assert isinstance(new_genomic, PrecomputedRelationship)
        genomic, covariances = _stack_kinships(kinship.genomic, new_genomic, kinship.founder_covariances)
    return replace(
        extended,
        genomic=genomic,
        genotyped_members=np.r_[kinship.genotyped_members, new_members],
        founder_covariances=np.r_[kinship.founder_covariances, covariances],
    )


def create_hybrids(population: Population, parent_members: np.ndarray) -> Population:
    """Return a new, untested hybrid for each row of `parent_members`, two members of the pedigree of `population`."""
    kinship = convert_to_single_step(population)
    member_count = len(kinship.numerator.pedigree)
    # No name in a file starts with a tab, so these ids are not those of training lines.
    names = "\t" + pd.RangeIndex(len(parent_members)).astype("str")
    pedigree = kinship.numerator.pedigree.append_founders(names)
    pedigree.parent_indices[member_count:] = parent_members
    pedigree.is_hybrid[member_count:], pedigree.is_inbred[member_count:] = True, False
    hybrids = extend_single_step(kinship, pedigree, None).select_members(member_count + np.arange(len(names)))
    return add_relationships(create_single_step_population(create_line_table(names), hybrids), population.relationships)


def _stack_kinships(
    trained: PrecomputedRelationship, new: PrecomputedRelationship, founder_covariances: np.ndarray
) -> tuple[PrecomputedRelationship, np.ndarray]:
    """Also return the new lines' covariances with the founders' mean, by regression on the trained lines."""
    cross_block = new.matrix[:, new.line_ids.get_indexer(trained.line_ids)]
    ridge = _RELATIVE_RIDGE * float(trained.diagonal.mean()) * np.eye(len(trained.matrix))
    coefficients = linalg.solve(trained.matrix + ridge, founder_covariances, assume_a="sym")
    matrix = np.block([[trained.matrix, cross_block.T], [cross_block, new.matrix]])
    return PrecomputedRelationship(pd.Index([*trained.line_ids, *new.line_ids]), matrix), cross_block @ coefficients
