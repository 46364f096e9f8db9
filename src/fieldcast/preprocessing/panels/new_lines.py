"""Alignment of one or several files of new lines to a saved model, which may have been trained on several panels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import Genotypes, reverse_dosages
from fieldcast.data.markers import Markers, compute_marker_statistics
from fieldcast.errors import InputError
from fieldcast.preprocessing.alignment import MIN_OVERLAP, Aligned, align
from fieldcast.preprocessing.panels.imputation import impute_absent_markers
from fieldcast.preprocessing.panels.layout import CallMerger
from fieldcast.preprocessing.panels.line_names import unify_line_names
from fieldcast.preprocessing.panels.matching import match_files
from fieldcast.preprocessing.panels.merging import restore_panel_markers
from fieldcast.preprocessing.qc import FilteredGenotypes, check_lines, get_passing_indices


@dataclass(frozen=True, eq=False)
class GenotypeBatch:
    """Genotype `files` to predict together, and the `synonyms` that pair the names of a line in them."""

    files: Sequence[Genotypes]
    synonyms: Mapping[str, str]

    @property
    def source(self) -> str:
        """The files, for messages."""
        return " + ".join(file.source for file in self.files)


def align_files(new: Genotypes | GenotypeBatch, trained: Markers, max_missing: float) -> FilteredGenotypes:
    """Express new lines in a model's markers.

    Args:
        new: The new genotypes.
        trained: The model's markers. If they were merged from panels, absent markers are imputed as in training.
        max_missing: The highest fraction of missing calls with which a line's sample is used.

    Raises:
        InputError: A file does not match the model, the files contradict each other, or no line passes QC.
    """
    parts = [new] if isinstance(new, Genotypes) else _combine_files(new.files, new.synonyms)
    aligned = [_align_to_panels(part, trained) for part in parts]
    checks = [
        check_lines(part.lines, item.markers.dosages, item.usable, max_missing)
        for part, item in zip(parts, aligned, strict=True)
    ]
    line_checks = pd.concat(checks).sort_values("reason", kind="stable").drop_duplicates("line").sort_index()
    lines = pd.Index(line_checks.loc[line_checks["reason"] == "", "line"]).sort_values().rename(None)
    if not len(lines):
        raise InputError(f"{new.source}: every line has {line_checks['reason'].iloc[0]}. Raise qc.max_missing.")

    merger = CallMerger(len(lines), len(trained.table), [item.markers.dosages for item in aligned])
    has_part, families = np.zeros((len(lines), len(parts)), dtype=bool), np.full(len(lines), "", dtype=object)
    for index, (part, item) in enumerate(zip(parts, aligned, strict=True)):
        passing = get_passing_indices(checks[index], "line")
        rows = lines.get_indexer(part.lines[passing])
        has_part[rows, index] = True
        if len(parts) == 1:
            merger.dosages = item.markers.dosages[passing]
        else:
            merger.add_calls(rows, np.arange(len(trained.table)), item.markers.dosages[passing])
        if part.families is not None:
            families[rows] = np.where(families[rows] == "", part.families[passing], families[rows])

    usable_masks = np.array([item.usable for item in aligned])
    used_count = int(usable_masks.any(axis=0).sum())
    counts = {key: sum(int(str(item.counts[key])) for item in aligned) for key in aligned[0].counts}
    counts |= {"model_markers": len(trained.table), "markers_used": used_count}
    if trained.panel_reference is None:
        patterns, pattern_indices = np.unique(has_part, axis=0, return_inverse=True)
        absent_variances = ~(patterns @ usable_masks) @ trained.table["variance"].to_numpy()
        dosages, variances = merger.dosages, absent_variances[pattern_indices]
        counts["markers_absent"] = len(trained.table) - used_count
    else:
        dosages, variances = impute_absent_markers(
            merger.dosages, has_part, usable_masks, trained.panel_reference, trained.ploidy
        )
        counts |= {"markers_absent": 0, "markers_imputed": int((~usable_masks.all(axis=0)).sum())}
    markers = replace(trained, dosages=dosages, absent_variance=variances, sample_indices=None)
    return FilteredGenotypes(lines, families, markers, line_checks, new.source, dict(counts))


def _combine_files(files: Sequence[Genotypes], synonyms: Mapping[str, str]) -> list[Genotypes]:
    """Join files that hold the same lines, such as chromosomes. Others are aligned to the model one by one."""
    names = unify_line_names([file.lines for file in files], synonyms)
    files = [
        replace(file, lines=lines, extra_alleles=_rename_rows(file, lines))
        for file, lines in zip(files, names, strict=True)
    ]
    has_shared_lines = sum(map(len, names)) > len(set().union(*names))
    if not has_shared_lines:
        return list(files)
    layout, parts = match_files(files, {}).layout, []
    for indices, panel in zip(layout.panel_files, layout.create_panels(files), strict=True):
        if len(indices) > 1:
            parts.append(panel)
            continue
        # A single file retains its own marker names and alleles, by which a model recognises its panel.
        file, is_used = files[indices[0]], layout.mappings[indices[0]].line_reasons == ""
        families = None if file.families is None else file.families[is_used]
        parts.append(replace(file, lines=file.lines[is_used], dosages=file.dosages[is_used], families=families))
    return parts


def _rename_rows(file: Genotypes, lines: pd.Index) -> pd.DataFrame:
    return file.extra_alleles.rename(index=dict(zip(file.lines, lines, strict=True)))


def _align_to_panels(new: Genotypes, trained: Markers) -> Aligned:
    """Align `new` to the panel that it resembles most, and to any other whose remaining markers it has too."""
    reference = trained.panel_reference
    if reference is None:
        return align(new, trained)
    own_markers = [restore_panel_markers(reference, panel, trained.ploidy) for panel in reference.panels]
    means = compute_marker_statistics(new.dosages)["mean"].set_axis(new.markers["marker"])
    present_masks = [item.table["marker"].isin(means.index).to_numpy() for item in own_markers]

    def get_rank(index: int) -> tuple[float, float]:
        """Panels with the same marker names can count different alleles, so the frequencies break ties."""
        table, mask = own_markers[index].table, present_masks[index]
        distance = (table.set_index("marker")["mean"] - means).abs().mean()
        return -round(mask.sum() / (len(mask) + len(means) - mask.sum()), 1), distance if mask.any() else np.inf

    merger = CallMerger(len(new.lines), len(trained.table), [new.dosages])
    usable, counts = np.zeros(len(trained.table), dtype=bool), None
    candidates = [index for index, mask in enumerate(present_masks) if mask.mean() >= MIN_OVERLAP]
    for index in sorted(candidates or range(len(own_markers)), key=get_rank):
        panel = reference.panels[index]
        is_open = ~usable[panel.marker_indices]
        if counts and (present_masks[index] & is_open).sum() <= MIN_OVERLAP * is_open.sum():
            continue
        aligned = align(new, own_markers[index])
        reverse_dosages(aligned.markers.dosages, new.ploidy, panel.reversed_mask)
        is_added = aligned.usable & is_open
        merger.dosages[:, panel.marker_indices[is_added]] = aligned.markers.dosages[:, is_added]
        usable[panel.marker_indices[is_added]], counts = True, counts or aligned.counts
    return Aligned(replace(trained, dosages=merger.dosages), usable, counts or {})
