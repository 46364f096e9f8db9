"""The stored form of a saved model's reference population. Its keys belong to `schema.FORMAT_VERSION`."""

from typing import Any

import numpy as np
import pandas as pd

from fieldcast.covariance.numerator import NumeratorMatrix
from fieldcast.covariance.populations import (
    add_relationships,
    create_single_step_population,
    get_genotyped_relationship,
)
from fieldcast.covariance.relationships import (
    GenomicRelationship,
    GenotypedRelationship,
    PrecomputedRelationship,
    create_population,
)
from fieldcast.covariance.single_step import SingleStepRelationship
from fieldcast.data.markers import Markers
from fieldcast.data.pedigree import Pedigree
from fieldcast.data.population import Population, create_line_table
from fieldcast.io.model_storage.panels import decode_panels, encode_panels
from fieldcast.io.model_storage.tables import decode_table, encode_table
from fieldcast.models.base import ModelState


def encode_reference(population: Population) -> ModelState:
    """Convert `population` to JSON values and plain arrays."""
    metadata: dict[str, Any] = {"lines": population.line_ids.tolist(), "families": population.families.tolist()}
    metadata["relationships"] = list(population.relationships)
    arrays, genomic, kinship = {}, get_genotyped_relationship(population), population.kinship
    if isinstance(genomic, PrecomputedRelationship):
        arrays["kinship"] = genomic.matrix
    elif genomic is not None:
        markers = genomic.markers
        metadata |= {"markers": encode_table(markers.table), "ploidy": markers.ploidy, "scaled": markers.scaled}
        arrays["dosages"] = markers.dosages
        panels = encode_panels(markers)
        metadata, arrays = metadata | panels.metadata, arrays | panels.arrays
    if isinstance(kinship, SingleStepRelationship):
        pedigree = kinship.numerator.pedigree
        metadata["pedigree"] = {
            "names": pedigree.names.tolist(),
            "ploidy": pedigree.ploidy,
            "scale": kinship.pedigree_scale,
            "founder_variance": kinship.founder_variance,
        }
        arrays |= {
            "pedigree.parent_indices": pedigree.parent_indices,
            "pedigree.is_inbred": pedigree.is_inbred,
            "pedigree.is_hybrid": pedigree.is_hybrid,
            "pedigree.diagonal": kinship.numerator.diagonal,
            "pedigree.mendelian_variances": kinship.numerator.mendelian_variances,
            "pedigree.genotyped_members": kinship.genotyped_members,
            "pedigree.founder_covariances": kinship.founder_covariances,
            "pedigree.member_indices": kinship.member_indices,
        }
    return ModelState(metadata, arrays)


def decode_reference(state: ModelState) -> Population:
    """Restore a population from the result of `encode_reference`."""
    return add_relationships(_decode_additive_population(state), state.metadata["relationships"])


def _decode_additive_population(state: ModelState) -> Population:
    metadata, arrays, markers = state.metadata, state.arrays, None
    if "markers" in metadata:
        markers = Markers(decode_table(metadata["markers"]), arrays["dosages"], metadata["ploidy"], metadata["scaled"])
        markers = decode_panels(state, markers)
    lines = create_line_table(pd.Index(metadata["lines"]), np.array(metadata["families"], dtype=object))
    if "pedigree" not in metadata:
        return create_population(lines, markers, arrays.get("kinship"))
    scalars, genotyped_members = metadata["pedigree"], arrays["pedigree.genotyped_members"]
    pedigree = Pedigree(
        names=pd.Index(scalars["names"], dtype="str"),
        parent_indices=arrays["pedigree.parent_indices"],
        is_inbred=arrays["pedigree.is_inbred"],
        is_hybrid=arrays["pedigree.is_hybrid"],
        ploidy=scalars["ploidy"],
    )
    genomic: GenotypedRelationship | None = None if markers is None else GenomicRelationship(markers)
    if "kinship" in arrays:
        genomic = PrecomputedRelationship(pedigree.names[genotyped_members], arrays["kinship"])
    kinship = SingleStepRelationship(
        numerator=NumeratorMatrix(pedigree, arrays["pedigree.diagonal"], arrays["pedigree.mendelian_variances"]),
        genomic=genomic,
        genotyped_members=genotyped_members,
        pedigree_scale=scalars["scale"],
        founder_covariances=arrays["pedigree.founder_covariances"],
        founder_variance=scalars["founder_variance"],
        member_indices=arrays["pedigree.member_indices"],
    )
    return create_single_step_population(lines, kinship)
