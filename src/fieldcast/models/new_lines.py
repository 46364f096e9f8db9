"""The lines that a saved model predicts: new genotypes, and lines without markers."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.covariance.extension import convert_to_single_step, extend_single_step
from fieldcast.covariance.populations import (
    add_relationships,
    create_single_step_population,
    get_genotyped_relationship,
)
from fieldcast.covariance.relationships import GenomicRelationship, PrecomputedRelationship, create_population
from fieldcast.covariance.single_step import SingleStepRelationship
from fieldcast.data.genotypes import Genotypes
from fieldcast.data.kinship import Kinship
from fieldcast.data.parent_table import PARENT_COLUMNS
from fieldcast.data.pedigree import Pedigree
from fieldcast.data.population import Population, create_line_table
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.name_matching import create_no_match_error
from fieldcast.preprocessing.panels.new_lines import GenotypeBatch, align_files
from fieldcast.preprocessing.pedigrees import Parentage, append_members, assign_families, merge_parent_tables

# The mean absolute difference, relative to the mean diagonal, that rounding a kinship file can explain.
_MAX_KINSHIP_DIFFERENCE = 0.01


def match_genotyped_lines(
    reference: Population, new: Genotypes | GenotypeBatch | Kinship | None, max_missing: float
) -> tuple[Population | None, pd.DataFrame, dict[str, object]]:
    """Match `new` to the markers or the kinship of `reference`.

    Returns:
        The lines with at most `max_missing` of their calls missing, the `line` and `reason` of the others, and the
        counts of the match.
    """
    trained, none_dropped = get_genotyped_relationship(reference), pd.DataFrame(columns=["line", "reason"])
    if new is None:
        return None, none_dropped, {}
    if trained is None:
        raise InputError(
            f"{new.source}: this model was trained from a pedigree alone. Give new lines with --pedigree FILE, or run "
            "predict again with this file, the pedigree and the phenotypes."
        )
    if not isinstance(trained, GenomicRelationship):
        return _match_kinship(trained, new), none_dropped, {}
    if isinstance(new, Kinship):
        raise InputError(f"{new.source}: this model was trained on markers. Give them with --genotypes FILE.")
    aligned = align_files(new, trained.markers, max_missing)
    dropped = aligned.line_checks.query("reason != ''")[["line", "reason"]]
    return (
        create_population(create_line_table(aligned.lines, aligned.families), aligned.markers),
        dropped,
        aligned.counts,
    )


def add_new_relatives(
    reference: Population,
    known_families: pd.Series,
    genotyped: Population | None,
    parentage: Parentage,
    required_names: Collection[str],
    synonyms: Mapping[str, str],
) -> tuple[Population, dict[str, object]]:
    """Return all new lines with their families, and counts of how their parents matched.

    Args:
        reference: The saved model's reference population.
        known_families: The family of each line that was known in training, by name.
        genotyped: From `match_genotyped_lines`, or None.
        parentage: Its lines are added. Their parents may be known to the model, or new.
        required_names: These are added if they trained without markers.
        synonyms: Pairs of names of one line, for `parentage`.
    """
    lines = create_line_table(pd.Index([], dtype="str")) if genotyped is None else genotyped.lines
    families = known_families[known_families != ""].combine_first(lines["family"])
    if genotyped is not None and not parentage.tables and not isinstance(reference.kinship, SingleStepRelationship):
        population = replace(genotyped, lines=lines.assign(family=families[lines.index]))
        return add_relationships(population, reference.relationships), {}
    kinship = convert_to_single_step(reference)
    trained = kinship.numerator.pedigree
    pedigree = trained.append_founders(lines.index)
    names = lines.index.union(trained.names[kinship.genomic_rows < 0].intersection(list(required_names)))
    counts: dict[str, object] = {}
    if parentage.tables:
        rows = merge_parent_tables(parentage, [*known_families.index, *lines.index], synonyms)
        _validate_known_lines(rows, pedigree, known_families.index)
        is_inbred = bool(trained.is_inbred.any()) if parentage.is_inbred is None else parentage.is_inbred
        known_count, names = len(pedigree), names.union(pd.Index(rows["line"]))
        pedigree = append_members(pedigree, rows, is_inbred, fixed_count=len(trained))
        unknown = pedigree.names[known_count:][~pedigree.names[known_count:].isin(rows["line"])]
        counts = {"unknown_parents": len(unknown), "unknown_parent_names": quote_names(unknown)}
    names = names.sort_values()
    members = pedigree.get_member_indices(names)
    member_families = assign_families(families.reindex(pedigree.names, fill_value="").to_numpy(), pedigree)
    extended = extend_single_step(
        kinship, pedigree, None if genotyped is None else get_genotyped_relationship(genotyped)
    )
    table = create_line_table(names, member_families[members])
    population = create_single_step_population(table, extended.select_members(members))
    return add_relationships(population, reference.relationships), counts


def _validate_known_lines(rows: pd.DataFrame, pedigree: Pedigree, known_names: pd.Index) -> None:
    """A known line keeps the parents that it had in training, and a known parent needs stored or new markers."""
    members, *parents = (pedigree.get_member_indices(rows[column]) for column in ["line", *PARENT_COLUMNS])
    parent_names = pd.Index(rows[PARENT_COLUMNS].stack().unique()).drop("", errors="ignore")
    if len(parent_names) and not parent_names.isin(pedigree.names.append(known_names)).any():
        raise create_no_match_error("The saved model", known_names, rows["source"].iloc[0], parent_names)
    trained_parents = np.append(pedigree.names.to_numpy(dtype=object), "")[pedigree.parent_indices[members]]
    is_linked = (members >= 0) & (trained_parents != "").any(axis=1) & (rows[PARENT_COLUMNS] != "").any(axis=1)
    is_changed = (np.sort(trained_parents[is_linked]) != np.sort(rows.loc[is_linked, PARENT_COLUMNS].to_numpy())).any(
        axis=1
    )
    if is_changed.any():
        row = rows[is_linked][is_changed].iloc[0]
        raise InputError(
            f"{row['source']}: in training, the parents of {row['line']!r} were "
            f"{quote_names(trained_parents[is_linked][is_changed][0])}. Correct its row, or train again."
        )
    for column, indices in zip(PARENT_COLUMNS, parents, strict=True):
        if len(unstored := rows[(indices < 0) & rows[column].isin(known_names)]):
            raise InputError(
                f"{unstored['source'].iloc[0]}: the model does not store the genotype of the parent "
                f"{quote_names(unstored[column].unique())}. Give it with --genotypes or --kinship."
            )


def _match_kinship(trained: PrecomputedRelationship, new: Genotypes | GenotypeBatch | Kinship) -> Population:
    advice = (
        "This model was trained from a kinship, so new lines need a kinship that includes them and the "
        "training lines, with the training lines' values unchanged. Give one with --kinship FILE, or run "
        "predict again with it and the phenotypes."
    )
    if not isinstance(new, Kinship):
        raise InputError(f"{new.source}: {advice}")
    indices = new.lines.get_indexer(trained.line_ids)
    if (indices < 0).any():
        raise InputError(f"{new.source} lacks {quote_names(trained.line_ids[indices < 0])}. {advice}")
    matrix = np.asarray(new.matrix, dtype=np.float32)
    difference = np.abs(matrix[np.ix_(indices, indices)] - trained.matrix).mean()
    if difference > _MAX_KINSHIP_DIFFERENCE * trained.diagonal.mean():
        raise InputError(f"{new.source} relates the training lines differently than in training. {advice}")
    return create_population(create_line_table(new.lines), None, matrix)
