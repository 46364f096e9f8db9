"""The report on the files and their QC."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import linalg

from fieldcast.arrays import subsample_evenly
from fieldcast.cache import ComputationCache
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.population import Population
from fieldcast.preprocessing.line_means import KEPT
from fieldcast.reporting.field_trials import create_field_trial_sections, summarise_field_trials
from fieldcast.reporting.lines import create_line_sections, summarise_lines
from fieldcast.reporting.page import Report, Section, format_count, format_names
from fieldcast.reporting.panels import create_panel_sections, list_panel_notices, summarise_panel_merge
from fieldcast.reporting.plots import (
    COLOURS,
    GREY,
    MAX_PANELS,
    MAX_POINTS,
    add_legend,
    create_panels,
    encode_figure,
    get_series_style,
    plot_line_by_environment,
)

# Layout: the legend entries that fit beside the plot.
_MAX_LEGEND_FAMILIES = 14


def create_ingestion_report(dataset: BreedingDataset, qc: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Report:
    """Create the report from the `dataset`, the counts in `qc`, and the result `tables` of ingestion by name."""
    markers, lines = tables["marker_checks"], tables["dropped_lines"]
    # A marker's reason may end in its own alleles, which would give each a row.
    marker_reasons = markers["reason"][markers["reason"] != ""].astype("str").str.replace(r" \(.*\)$", "", regex=True)
    reasons = pd.concat({"markers": marker_reasons, "lines": lines["reason"]}, names=["dropped"])
    dropped = reasons.groupby(level=0).value_counts().reset_index()
    sections = [
        Section("What was dropped, and why", table=dropped),
        *create_panel_sections(tables),
        *create_line_sections(tables),
        Section(
            "Phenotype columns that were left out",
            table=pd.DataFrame(qc.get("phenotypes", {}).get("unused_columns", [])),
        ),
        Section("Names matched by letter case or synonym", table=tables["matched_names"]),
    ]
    if len(markers):
        sections.append(Section("Allele frequencies and missing calls", "Before QC.", _plot_marker_histograms(markers)))
    if len(dataset.population) > 2 and dataset.population.kinship.diagonal.any():
        sections.append(
            Section("Lines on their principal components", figure=_plot_principal_components(dataset.population))
        )
    if len(dataset.environments):
        sections += [
            Section("Which lines were in which environment", "Blue where a line has a value.", _plot_coverage(dataset)),
            Section(
                "Traits",
                "How many values of each size there are, over all environments.",
                _plot_distributions(dataset.plots.values),
            ),
            *create_field_trial_sections(tables, qc.get("phenotypes", {}).get("excluded", [])),
        ]
    return Report(
        "Your files",
        _summarise_qc(qc) + summarise_panel_merge(tables),
        sections,
        notices=[
            *summarise_field_trials(tables),
            *list_panel_notices(tables),
            *_list_notices(qc, sum(tables["outliers"]["action"] == KEPT)),
        ],
    )


def _summarise_qc(qc: dict[str, Any]) -> list[str]:
    summary_lines = [f"Kept {qc['lines_kept']:,} of {qc['lines_read']:,} genotyped lines"]
    if read := qc.get("genotypes"):
        summary_lines[0] += (
            f" and {qc['markers_kept']:,} of {qc['markers_read']:,} markers (format: {read['format']}; coding: "
            f"{read['coding']}; {format_count(qc['missing_calls'], 'missing call')})"
        )
    summary_lines = [summary_lines[0] + "."] if qc["lines_read"] else []
    if qc.get("markers_scaled"):
        summary_lines.append("The markers came centred and scaled, so the range check and the MAF filter were skipped.")
    summary_lines += qc.get("kinship_notices", [])
    if len(qc.get("kinships", [])) > 1:
        summary_lines.append("Relationships across kinship files are unknown, so each kinship is its own genetic term.")
    if qc["phenotype_rows"]:
        summary_lines.append(
            f"{qc['lines_phenotyped']:,} lines have phenotypes, in "
            f"{format_count(qc['environments'], 'environment')}. Traits: {format_names(qc['traits'], 12)}."
        )
    if qc["repeated_rows_averaged"]:
        summary_lines.append("Where a line has several plots in an environment, they were combined into one mean.")
    return summary_lines


def _list_notices(qc: dict[str, Any], outlier_count: int) -> list[str]:
    """Return what was dropped or looks wrong. Every report of the run shows these sentences first."""
    notices = [*summarise_lines(qc), *qc.get("phenotypes", {}).get("notices", [])]
    counts = [
        (qc["markers_read"] - qc["markers_kept"], "marker", "dropped"),
        (qc["lines_dropped"], "line", "dropped"),
        (qc["lines_matched_by_case_or_synonym"], "name", "matched by letter case or synonym"),
        (qc["near_identical_lines"], "line", "with near-identical genotypes"),
        (outlier_count, "outlying value", "left in"),
    ]
    if found := [f"{format_count(count, noun)} {description}" for count, noun, description in counts if count]:
        notices.append(f"Worth a look: {'; '.join(found)}. The ingestion report lists them.")
    return notices


def _plot_coverage(dataset: BreedingDataset) -> str:
    keys, population, environments = dataset.plots.keys, dataset.population, dataset.environments.index
    used = keys[(keys["line_index"] >= 0) & dataset.plots.values.notna().any(axis=1)]
    line_indices, columns = np.unique(used["line_index"], return_inverse=True)
    has_value = np.zeros((len(environments), len(line_indices)))
    has_value[environments.get_indexer(used["environment"]), columns] = 1
    return plot_line_by_environment(
        pd.DataFrame(has_value, environments, population.names[line_indices]), population.families[line_indices]
    )


@encode_figure
def _plot_marker_histograms(markers: pd.DataFrame) -> Figure:
    figure, all_axes = create_panels(["minor allele frequency", "share of calls missing"], height=1.8, bottom=0.3)
    for axes, column, upper_limit in zip(all_axes, ["maf", "missing"], [0.5, 1], strict=True):
        axes.stairs(*np.histogram(markers[column].dropna(), 40, (0, upper_limit)), fill=True, color=COLOURS[0])
    all_axes[0].set_ylabel("markers")
    return figure


@encode_figure
def _plot_principal_components(population: Population) -> Figure:
    """Compute the components of a sample of lines, and project more lines on them."""
    line_indices = subsample_evenly(np.arange(len(population)), MAX_POINTS)
    sample = subsample_evenly(np.arange(len(line_indices)), 300)
    kinship = population.kinship.select_lines(line_indices).compute_block(
        np.arange(len(line_indices)), sample, ComputationCache()
    )
    kinship -= kinship[sample].mean(axis=0)
    kinship -= kinship.mean(axis=1, keepdims=True)
    values, vectors = linalg.eigh(kinship[sample], subset_by_index=(len(sample) - 2, len(sample) - 1))
    second, first = (kinship @ vectors / np.sqrt(np.maximum(values, 1e-9))).T
    variance_fractions = values / max(np.trace(kinship[sample]), 1e-9)

    figure, (axes,) = create_panels([""], height=3.6, right=2.2, width=8.5)
    families = pd.Series(population.families[line_indices])
    named = sorted(families[families != ""].value_counts().index[:_MAX_LEGEND_FAMILIES])
    groups = [(~families.isin(named), {"color": GREY, "marker": "o"} if named else get_series_style(0))]
    groups += [(families == family, get_series_style(index)) for index, family in enumerate(named)]
    handles = [
        axes.plot(first[subset], second[subset], linestyle="", markersize=3.5, alpha=0.8, **series_style)[0]
        for subset, series_style in groups
    ]
    if named:
        start = 0 if groups[0][0].any() else 1
        add_legend(figure, handles[start:], ["other lines", *named][start:])
    axes.set(xlabel=f"component 1 ({variance_fractions[1]:.0%})", ylabel=f"component 2 ({variance_fractions[0]:.0%})")
    return figure


@encode_figure
def _plot_distributions(values: pd.DataFrame) -> Figure:
    traits = values.columns[: 5 * MAX_PANELS]
    figure, all_axes = create_panels(traits, column_count=3, height=1.5, bottom=0.3, width=min(10.0, 5.0 * len(traits)))
    for trait, axes in zip(traits, all_axes, strict=True):
        axes.stairs(*np.histogram(values[trait].dropna(), 30), fill=True, color=COLOURS[0])
        axes.locator_params(nbins=4)
    return figure
