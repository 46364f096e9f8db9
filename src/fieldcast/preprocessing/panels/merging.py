"""The merge of panels that passed QC into one matrix over all their lines and markers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.arrays import subsample_evenly
from fieldcast.data.genotypes import Genotypes, reverse_dosages
from fieldcast.data.markers import Markers
from fieldcast.data.panels import PanelReference, ReferencePanel
from fieldcast.errors import InputError
from fieldcast.preprocessing.panels.imputation import MAX_DONOR_COUNT, impute_absent_markers
from fieldcast.preprocessing.panels.layout import CallMerger, PanelLayout, combine_notes
from fieldcast.preprocessing.panels.matching import require_connected_panels
from fieldcast.preprocessing.qc import FilteredGenotypes

PANEL_COLUMNS = ["panel", "lines_read", "lines_kept", "markers_read", "markers_kept", "markers_reversed"]


def merge_panels(
    panels: Sequence[FilteredGenotypes], files: Sequence[Genotypes], layout: PanelLayout
) -> FilteredGenotypes:
    """Merge `panels`, which `layout` formed from `files`, and impute the markers that each line lacks."""
    if len(panels) == 1:
        return panels[0]
    for panel in panels:
        if not panel.markers.dosages.size:
            raise InputError(
                f"{panel.source}: {len(panel.lines)} lines and {len(panel.markers.table)} markers pass QC. Leave this "
                "panel out, or change qc.max_missing or qc.maf."
            )
    require_connected_panels([Genotypes(p.lines, p.markers.table, p.markers.dosages, source=p.source) for p in panels])
    lines = panels[0].lines.append([panel.lines for panel in panels[1:]]).unique().sort_values()
    table = layout.markers.assign(excluded="", file_order=layout.markers.index)
    table = table[table["marker"].isin(pd.concat([panel.markers.table["marker"] for panel in panels]))]
    table = table.sort_values("marker", ignore_index=True)
    columns = [pd.Index(table["marker"]).get_indexer(panel.markers.table["marker"]) for panel in panels]

    merger = CallMerger(len(lines), len(table), [panel.markers.dosages for panel in panels])
    has_panel = np.column_stack([lines.isin(panel.lines) for panel in panels])
    panel_masks, families = np.zeros((len(panels), len(table)), dtype=bool), np.full(len(lines), "", dtype=object)
    for panel, indices, mask in zip(panels, columns, panel_masks, strict=True):
        rows, mask[indices] = lines.get_indexer(panel.lines), True
        merger.add_calls(rows, indices, panel.markers.dosages)
        families[rows] = np.where(families[rows] == "", panel.families, families[rows])

    donors = [_select_donors(has_panel, index) for index in range(len(panels))]
    donor_rows, file_order = np.unique(np.concatenate(donors)), table["file_order"].to_numpy()
    reference_panels = []
    for index, indices in enumerate(columns):
        own = _describe_own_markers(files, layout, index).loc[file_order[indices]].reset_index(drop=True)
        is_reversed = own.pop("is_reversed").to_numpy()
        reference_panels.append(ReferencePanel(own, indices, is_reversed, np.searchsorted(donor_rows, donors[index])))
    reference, ploidy = PanelReference(reference_panels, merger.dosages[donor_rows]), files[0].ploidy

    dosages, variances = impute_absent_markers(merger.dosages, has_panel, panel_masks, reference, ploidy)
    is_imputed = ~(np.unique(has_panel, axis=0) @ panel_masks).all(axis=0)
    markers = Markers.from_genotypes(Genotypes(lines, table.assign(is_imputed=is_imputed), dosages, ploidy))
    # A line is dropped only if it fails on every panel.
    checks = pd.concat([panel.line_checks for panel in panels]).sort_values("reason").drop_duplicates("line")
    counts = panels[0].counts | {
        "lines_read": len(checks),
        "markers_read": len(layout.markers),
        "missing_calls": sum(int(str(panel.counts["missing_calls"])) for panel in panels),
        "markers_kept": len(table),
        "markers_imputed": int(is_imputed.sum()),
        "genotypes": combine_notes(files),
    }
    return FilteredGenotypes(
        lines=lines,
        families=families,
        markers=replace(markers, absent_variance=variances, panel_reference=reference),
        line_checks=checks.sort_values("line", ignore_index=True),
        source=" + ".join(panel.source for panel in panels),
        counts=counts,
        unimputed_markers=replace(markers, dosages=merger.dosages),
    )


def summarise_panels(panels: Sequence[FilteredGenotypes], layout: PanelLayout) -> pd.DataFrame:
    """Return `PANEL_COLUMNS` for each of `panels`. There are no rows for a single file."""
    rows = []
    for panel, indices in zip(panels, layout.panel_files, strict=False):
        mappings = [layout.mappings[index] for index in indices]
        reversed_indices = np.unique(np.concatenate([item.marker_indices[item.reversed_mask] for item in mappings]))
        counts = panel.counts | {"lines_kept": len(panel.lines), "markers_reversed": len(reversed_indices)}
        rows.append(counts | {"panel": panel.source})
    return pd.DataFrame(rows, columns=PANEL_COLUMNS)


def restore_panel_markers(reference: PanelReference, panel: ReferencePanel, ploidy: int) -> Markers:
    """Return the donors of `panel` in `reference` as its own file codes them, with dosages up to `ploidy`."""
    dosages = reference.donor_calls[np.ix_(panel.donor_indices, panel.marker_indices)]
    reverse_dosages(dosages, ploidy, panel.reversed_mask)
    return Markers.from_genotypes(Genotypes(pd.RangeIndex(len(dosages)), panel.table, dosages, ploidy))


def _select_donors(has_panel: np.ndarray, panel_index: int) -> np.ndarray:
    """Lines that are on other panels too have priority for half of the sample, since they link the panels."""
    rows = np.flatnonzero(has_panel[:, panel_index])
    linking = subsample_evenly(rows[has_panel[rows].sum(axis=1) > 1], MAX_DONOR_COUNT // 2)
    return np.union1d(linking, subsample_evenly(np.setdiff1d(rows, linking), MAX_DONOR_COUNT - len(linking)))


def _describe_own_markers(files: Sequence[Genotypes], layout: PanelLayout, panel_index: int) -> pd.DataFrame:
    """Return each marker of a panel as a file of it that names most alleles has it, by its index in `layout`."""
    table = pd.concat(
        files[index]
        .markers.assign(is_reversed=layout.mappings[index].reversed_mask)
        .set_axis(layout.mappings[index].marker_indices)
        for index in layout.panel_files[panel_index]
    )
    table = table.iloc[np.argsort((table[["ref", "alt"]] == "").sum(axis=1).to_numpy(), kind="stable")]
    return table[~table.index.duplicated()]
