"""Conversion of the inputs of the mixed estimators to populations."""

from dataclasses import replace
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.config.columns import DEFAULT_COLUMN_OPTIONS
from fieldcast.config.qc import QcOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.covariance.populations import get_pedigree, relate_lines
from fieldcast.covariance.relationships import create_population
from fieldcast.data.kinship import Kinship, clip_to_semidefinite
from fieldcast.data.markers import Markers
from fieldcast.data.parent_table import PARENT_COLUMNS, ParentTable
from fieldcast.data.population import Population, PopulationSubset, append_ungenotyped_lines, create_line_table
from fieldcast.errors import InputError, quote_names
from fieldcast.io.genotypes.table import create_genotypes
from fieldcast.io.pedigree import UNKNOWN_CODES
from fieldcast.models.new_lines import add_new_relatives
from fieldcast.preprocessing import qc
from fieldcast.preprocessing.pedigrees import Parentage, assign_families
from fieldcast.preprocessing.population import assemble_lines, select_markers
from fieldcast.preprocessing.relatives import add_relatives


def create_parent_table(frame: pd.DataFrame | None, parameter_name: str) -> ParentTable | None:
    """Convert `frame`, the value of the parameter `parameter_name`, to text with empty unknown parents."""
    if frame is None:
        return None
    if absent := [column for column in ["line", *PARENT_COLUMNS] if column not in frame]:
        raise InputError(f"{parameter_name} lacks the column {absent[0]!r}. It needs line, female and male.")
    rows = frame[["line", *PARENT_COLUMNS]].convert_dtypes().astype("str").fillna("")
    rows[PARENT_COLUMNS] = rows[PARENT_COLUMNS].replace(UNKNOWN_CODES, "")
    return ParentTable(rows, parameter_name)


def create_named_population(
    kinship: pd.DataFrame | None, markers: pd.DataFrame | None, parentage: Parentage
) -> Population:
    """Return every line of `kinship`, `markers` and `parentage`. The markers get the default QC."""
    given = [] if kinship is None else [Kinship(kinship.index.astype("str"), kinship[kinship.index].to_numpy())]
    if given and markers is None and not parentage.tables:
        return create_population(create_line_table(given[0].lines), None, clip_to_semidefinite(given[0])[0])
    filtered, options = None, QcOptions()
    if markers is not None:
        reading = ReaderOptions(orientation="lines_in_rows", ploidy=parentage.ploidy)
        genotypes = create_genotypes(markers, "markers", DEFAULT_COLUMN_OPTIONS, reading, "line")
        filtered = qc.filter_genotypes(genotypes, options.maf, options.max_missing)
    assembled, _ = add_relatives(assemble_lines(filtered, given), filtered, parentage, {})
    lines = assembled.lines
    genotyped = select_markers(filtered, lines.index[lines["is_genotyped"]], bool(given))
    lines = append_ungenotyped_lines(lines, pd.Index(assembled.dropped["line"]).difference(lines.index))
    return relate_lines(lines, genotyped, assembled.kinship_matrix, assembled.pedigree)


def select_named_lines(population: Population, names: Any) -> PopulationSubset:
    """Return the lines `names` of `population`."""
    requested = pd.Index(np.ravel(names)).astype("str")
    indices = population.names.get_indexer(requested)
    if (indices < 0).any():
        raise InputError(
            f"X names {quote_names(requested[indices < 0])}, which the kinship, markers, pedigree and hybrids lack. "
            "Add every line of X to one of them."
        )
    return population.select(indices)


def create_marker_lines(X: Any, markers: Markers, trained: Population | None = None) -> PopulationSubset:
    """Return the rows of `X` as lines. A row without any call is a line without markers.

    A line is identified by its genotype, or without one by its label in a DataFrame, so that a training line gets its
    own effect.

    Args:
        X: lines × markers.
        markers: The same calls, validated.
        trained: The population of the fit, if `X` is to be predicted.
    """
    is_genotyped = ~np.isnan(markers.dosages).all(axis=1)
    genotyped = markers.select_lines(np.flatnonzero(is_genotyped))
    lines = create_line_table(
        pd.Index([blake2b(row.tobytes(), digest_size=12).hexdigest() for row in genotyped.dosages])
    )
    if is_genotyped.all() and (trained is None or trained.is_genotyped.all()):
        return create_population(lines, markers).select()
    prefix = "training row" if trained is None else "row"
    labels = X.index.astype("str") if isinstance(X, pd.DataFrame) else [f"{prefix} {row}" for row in range(len(X))]
    line_ids = np.array(labels, dtype=object)
    line_ids[is_genotyped], ungenotyped = lines.index, pd.Index(line_ids[~is_genotyped]).unique()
    if trained is None:
        if not len(lines):
            raise InputError("X has no marker call. To fit from a pedigree alone, set pedigree and pass names as X.")
        population = relate_lines(append_ungenotyped_lines(lines, ungenotyped), genotyped, None)
    else:
        founders = ParentTable(pd.DataFrame({"line": ungenotyped, "female": "", "male": ""}), "X")
        new = create_population(lines, genotyped) if len(lines) else None
        parentage = Parentage(founders if len(ungenotyped) else None)
        population, _ = add_new_relatives(trained, trained.lines["family"], new, parentage, (), {})
    return population.select(population.line_ids.get_indexer(line_ids))


def set_families(lines: PopulationSubset, families: Any) -> PopulationSubset:
    """Return `lines` in a population in which they have the given `families`, and others follow from the pedigree."""
    population = lines.population
    labels = population.families.copy()
    if families is not None:
        labels[lines.indices] = pd.Series(np.ravel(families)).astype("str").fillna("")
    pedigree, members = get_pedigree(population)
    member_labels = np.full(len(pedigree), "", dtype=object)
    member_labels[members] = labels
    completed = pd.array(assign_families(member_labels, pedigree)[members], dtype="str")
    return replace(population, lines=population.lines.assign(family=completed)).select(lines.indices)
