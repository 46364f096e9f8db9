"""Nodes that run QC on each marker panel, and merge the panels."""

import pandas as pd

from fieldcast.config.qc import QcOptions
from fieldcast.data.genotypes import Genotypes
from fieldcast.preprocessing import qc
from fieldcast.preprocessing.panels import merging
from fieldcast.preprocessing.panels.layout import GenotypeFiles, PanelLayout, list_files
from fieldcast.preprocessing.panels.matching import match_files


def match_panels(genotypes: GenotypeFiles, synonyms: dict[str, str]) -> tuple[PanelLayout, pd.DataFrame, pd.DataFrame]:
    """Match the lines, markers and alleles of the files. Also return their agreement by pair and by line."""
    matched = match_files(list_files(genotypes), synonyms)
    return matched.layout, matched.pairs, matched.lines


def filter_markers_by_missingness(genotypes: GenotypeFiles, layout: PanelLayout, options: QcOptions) -> pd.DataFrame:
    """Return each marker's statistics on each panel, and a `reason` for those with too many missing calls."""
    panels = layout.create_panels(genotypes)
    if not panels:
        return pd.DataFrame({"marker": "", "missing": 0.0, "maf": 0.0, "reason": ""}, index=pd.RangeIndex(0))
    return _concatenate_checks([qc.check_marker_missingness(panel, options.max_missing) for panel in panels], panels)


def filter_markers_by_maf(marker_checks: pd.DataFrame, options: QcOptions) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Add a `reason` for markers with a rare minor allele. Return all markers, and the dropped ones."""
    checks = qc.check_minor_allele_frequency(marker_checks, options.maf)
    return checks, checks[checks["reason"] != ""]


def filter_lines_by_missingness(
    genotypes: GenotypeFiles, layout: PanelLayout, marker_checks: pd.DataFrame, options: QcOptions
) -> pd.DataFrame:
    """Return each line's fraction of missing calls on each panel, and a `reason` where its sample is not used."""
    panels, tables = layout.create_panels(genotypes), []
    for index, (panel, markers) in enumerate(zip(panels, _split_checks(marker_checks, panels), strict=True)):
        checks = qc.check_lines(panel.lines, panel.dosages, (markers["reason"] == "").to_numpy(), options.max_missing)
        if layout.mappings:
            reasons = layout.get_line_reasons(index).reindex(panel.lines).reset_index(drop=True)
            checks["reason"] = reasons.fillna(checks["reason"])
        tables.append(checks)
    return _concatenate_checks(tables, panels) if panels else pd.DataFrame(columns=["line", "missing", "reason"])


def merge_panels(
    genotypes: GenotypeFiles, layout: PanelLayout, marker_checks: pd.DataFrame, line_checks: pd.DataFrame
) -> tuple[list[qc.FilteredGenotypes], pd.DataFrame]:
    """Return the merged markers and lines that pass QC, as a list of at most one element, and the panels' counts."""
    panels = layout.create_panels(genotypes)
    checks = (_split_checks(table, panels) for table in (marker_checks, line_checks))
    filtered = list(map(qc.apply_checks, panels, *checks, strict=True))
    merged = [merging.merge_panels(filtered, list_files(genotypes), layout)] if panels else []
    return merged, merging.summarise_panels(filtered, layout)


def _concatenate_checks(tables: list[pd.DataFrame], panels: list[Genotypes]) -> pd.DataFrame:
    if len(panels) == 1:
        return tables[0]
    labelled = (table.assign(panel=panel.source) for table, panel in zip(tables, panels, strict=True))
    return pd.concat(labelled, ignore_index=True)


def _split_checks(checks: pd.DataFrame, panels: list[Genotypes]) -> list[pd.DataFrame]:
    if len(panels) == 1:
        return [checks]
    return [checks[checks["panel"] == panel.source].drop(columns="panel").reset_index(drop=True) for panel in panels]
