"""Nodes that turn the input files into a validated dataset."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fieldcast.arrays import Tables
from fieldcast.config.exclude import ExcludeOptions, ScreeningOptions
from fieldcast.covariance.populations import relate_lines
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.directions import Directions, match_trait_names, parse_directions
from fieldcast.data.kinship import Kinship
from fieldcast.data.phenotypes import Phenotypes
from fieldcast.data.population import Population
from fieldcast.errors import InputError
from fieldcast.preprocessing.connectivity import find_unconnected
from fieldcast.preprocessing.environments.descriptions import Descriptions
from fieldcast.preprocessing.exclusion import prepare_records
from fieldcast.preprocessing.joining import join_phenotypes
from fieldcast.preprocessing.kinship_merging import merge_kinships
from fieldcast.preprocessing.line_means import compute_line_means
from fieldcast.preprocessing.observations import create_dataset
from fieldcast.preprocessing.pedigrees import Parentage
from fieldcast.preprocessing.population import AssembledLines, assemble_lines, select_markers
from fieldcast.preprocessing.qc import FilteredGenotypes
from fieldcast.preprocessing.relatives import add_relatives
from fieldcast.reporting.descriptions import summarise_descriptions
from fieldcast.reporting.ingestion import create_ingestion_report
from fieldcast.reporting.records import Record, render_page_and_record

logger = logging.getLogger(__name__)


def assemble_population(
    panels: list[FilteredGenotypes], kinships: list[Kinship], parentage: Parentage, synonyms: dict[str, str]
) -> tuple[AssembledLines, pd.DataFrame]:
    """Combine the lines of `panels`, `kinships` and `parentage`. Also return those that contradict their parents."""
    if not panels and not kinships and not parentage.tables:
        raise InputError(
            "There are no genotypes. Give markers with --genotypes FILE, a kinship with --kinship FILE, or a pedigree "
            "with --pedigree FILE."
        )
    genotypes = next(iter(panels), None)
    kinships, notices = merge_kinships(kinships, synonyms)
    assembled = assemble_lines(genotypes, kinships)
    assembled = replace(assembled, counts=assembled.counts | ({"kinship_notices": notices} if notices else {}))
    return add_relatives(assembled, genotypes, parentage, synonyms)


def join_by_name(
    assembled: AssembledLines,
    panels: list[FilteredGenotypes],
    phenotypes: Phenotypes | None,
    synonyms: dict[str, str],
    exclude: ExcludeOptions,
    screening: ScreeningOptions,
) -> dict[str, Any]:
    """Join `phenotypes` to the `assembled` lines, and count what was read and dropped."""
    phenotypes = phenotypes and prepare_records(phenotypes, exclude, screening)
    joined = join_phenotypes(assembled, phenotypes, synonyms)
    without_markers = {
        "lines_read": joined.counts["lines_kept"],
        "markers_read": 0,
        "missing_calls": 0,
        "markers_kept": 0,
    }
    counts = (panels[0].counts if panels else without_markers) | joined.counts | assembled.counts
    if phenotypes:
        counts["phenotypes"] = phenotypes.notes
        _log_columns(phenotypes)
    return {
        "lines": joined.lines,
        "plots": joined.plots,
        "environments": joined.environments,
        "qc": counts,
        "dropped_lines": joined.dropped,
        "ungenotyped_lines": joined.ungenotyped,
        "near_identical": joined.near_identical,
        "matched_names": joined.matched_names,
    }


def resolve_trait_directions(
    plots: Phenotypes, higher_is_better: Sequence[str], lower_is_better: Sequence[str]
) -> Directions:
    """Validate the listed directions against all traits in the files, including those that this run leaves out."""
    available: Any = plots.notes.get("available_traits", [])
    traits = list(dict.fromkeys([*plots.values.columns, *available]))
    return parse_directions(higher_is_better, lower_is_better, traits) if traits else {}


def estimate_line_means(
    lines: pd.DataFrame, panels: list[FilteredGenotypes], assembled: AssembledLines, plots: Phenotypes
) -> Tables:
    """Return the tables `line_means`, `trials`, `outliers` and `unconnected`."""
    population = build_population(lines, panels, assembled)
    return compute_line_means(plots, population) | {"unconnected": find_unconnected(plots)}


def build_dataset(
    lines: pd.DataFrame,
    panels: list[FilteredGenotypes],
    assembled: AssembledLines,
    environments: pd.DataFrame,
    others: Descriptions,
    plots: Phenotypes,
    line_means: pd.DataFrame,
    secondary_traits: Sequence[str],
) -> BreedingDataset:
    """Combine the primary tables into the input of the models."""
    dataset = create_dataset(build_population(lines, panels, assembled), environments, plots, line_means)
    secondary = tuple(match_trait_names("secondary_traits", secondary_traits, dataset.traits).values())
    if secondary and set(secondary) == set(dataset.traits):
        raise InputError("secondary_traits names every trait, so none is left to predict. Remove one from it.")
    return replace(dataset, other_environments=others.table, secondary_traits=secondary)


def build_population(lines: pd.DataFrame, panels: list[FilteredGenotypes], assembled: AssembledLines) -> Population:
    """Relate the joined `lines` by the markers of `panels` or the kinship of `assembled`."""
    names = pd.Index(lines.loc[lines["is_genotyped"], "name"])
    markers = select_markers(next(iter(panels), None), names, assembled.kinship_matrix is not None)
    return relate_lines(lines, markers, assembled.kinship_matrix, assembled.pedigree)


def report_ingestion(
    dataset: BreedingDataset, descriptions: Descriptions, qc: Record, provenance: Record, **tables: pd.DataFrame
) -> tuple[str, Record, list[str]]:
    """Return the QC page, the run's record, and the notices that every later report repeats."""
    report = create_ingestion_report(dataset, qc, tables)
    report.summary_lines.extend(summarise_descriptions(dataset.environments, descriptions))
    page, record = render_page_and_record(report, provenance, [])
    return page, record, list(report.notices)


def _log_columns(phenotypes: Phenotypes) -> None:
    logger.info("Traits: %s", ", ".join(phenotypes.values.columns))
    unused: Any = phenotypes.notes.get("unused_columns", [])
    by_reason: dict[str, dict[str, None]] = {}
    for item in unused:
        by_reason.setdefault(item["reason"], {})[repr(item["column"])] = None
    if by_reason:
        logger.info(
            "Columns left out: %s", "; ".join(f"{', '.join(names)} ({reason})" for reason, names in by_reason.items())
        )
