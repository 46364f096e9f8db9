"""Matching of several genotype files: their lines, markers and alleles, and the checks that they correspond."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csgraph

from fieldcast.data.genotypes import Genotypes, is_missing
from fieldcast.data.markers import Markers
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.counted_allele import validate_counted_allele
from fieldcast.preprocessing.panels.agreement import MIN_COMPARED_CALLS, FileOverlap, infer_reversals
from fieldcast.preprocessing.panels.layout import FileMapping, PanelLayout, group_files
from fieldcast.preprocessing.panels.line_names import unify_line_names
from fieldcast.preprocessing.panels.marker_matching import MAX_INCOMPATIBLE_FRACTION, MarkerMatch, match_markers

PAIR_COLUMNS = ["file", "other_file", "shared_markers", "shared_lines", "equal_calls", "equal_calls_between_lines"]
LINE_COLUMNS = ["file", "other_file", "line", "compared_calls", "equal_calls", "is_discordant"]
# Policy: without shared markers, fewer shared lines say nothing about one panel's calls given the other's.
_MIN_LINKING_LINES = 10


@dataclass(frozen=True, eq=False)
class MatchedFiles:
    """The `layout` of a merge, and the agreement of each pair of files (`pairs`) and of each shared line (`lines`)."""

    layout: PanelLayout
    pairs: pd.DataFrame
    lines: pd.DataFrame


def match_files(files: Sequence[Genotypes], synonyms: Mapping[str, str]) -> MatchedFiles:
    """Match the lines of `files`, also through `synonyms`, and their markers and alleles.

    Raises:
        InputError: The codings differ, the names do not correspond, or the counted allele cannot be established.
    """
    if len(files) < 2:
        empty = PanelLayout(pd.DataFrame(), [], [])
        return MatchedFiles(empty, pd.DataFrame(columns=PAIR_COLUMNS), pd.DataFrame(columns=LINE_COLUMNS))
    _require_one_coding(files)
    names = unify_line_names([file.lines for file in files], synonyms)
    # Files that name their alleles come first, so that they define the merged markers' alleles.
    order = sorted(range(len(files)), key=lambda index: not (files[index].markers["ref"] != "").any())
    mappings: dict[int, FileMapping] = {}
    markers = files[order[0]].markers
    for index in order:
        file, marker_count = files[index], len(files[index].markers)
        mapping = FileMapping(
            lines=names[index],
            line_reasons=np.full(len(file.lines), "", dtype=object),
            marker_indices=np.arange(marker_count),
            marker_reasons=file.markers["excluded"].to_numpy(dtype=object),
            reversed_mask=np.zeros(marker_count, dtype=bool),
        )
        if mappings:
            match = match_markers(markers, file.markers)
            _require_compatible_alleles(file, match)
            earlier = [(files[other], item) for other, item in mappings.items()]
            markers, mapping = match.merged, _orient_markers(file, mapping, match, earlier)
        mappings[index] = mapping
    ordered = [mappings[index] for index in range(len(files))]
    pairs, lines = _compare_files(files, ordered)
    layout = PanelLayout(markers, ordered, group_files(files, ordered))
    if files[0].scaled and len(layout.panel_files) > 1:
        raise InputError(
            f"{quote_names(file.source for file in files)}: centred and scaled markers of different panels have no "
            "common origin, so they cannot be merged. Give the calls or dosages."
        )
    return MatchedFiles(layout, pairs, lines)


def require_connected_panels(panels: Sequence[Genotypes]) -> None:
    """Raise an `InputError` unless a chain of shared markers or lines connects all `panels`."""
    markers = [pd.Index(panel.markers["marker"]) for panel in panels]
    is_linked = np.zeros((len(panels), len(panels)), dtype=bool)
    for first, second in combinations(range(len(panels)), 2):
        is_linked[first, second] = (
            markers[first].isin(markers[second]).sum() >= MIN_COMPARED_CALLS
            or panels[first].lines.isin(panels[second].lines).sum() >= _MIN_LINKING_LINES
        )
    labels = csgraph.connected_components(is_linked, directed=False)[1]
    if labels.any():
        other = labels.argmax()
        raise InputError(
            f"{panels[0].source} and {panels[other].source} share fewer than {MIN_COMPARED_CALLS} markers and fewer "
            f"than {_MIN_LINKING_LINES} lines, so their lines cannot be related. The first has the markers "
            f"{quote_names(markers[0])}, and the second {quote_names(markers[other])}. Use the same marker names or "
            "positions, or give synonyms for the lines that are in both."
        )


def _require_one_coding(files: Sequence[Genotypes]) -> None:
    codings = {"centred and scaled" if file.scaled else f"dosages from 0 to {file.ploidy}": file for file in files}
    if len(codings) > 1:
        description = ", but ".join(f"{file.source} has {coding}" for coding, file in codings.items())
        raise InputError(f"{description}. Use one coding, or set reading.ploidy or reading.coding.")


def _require_compatible_alleles(file: Genotypes, match: MarkerMatch) -> None:
    shared_count = match.shared.sum()
    if match.incompatible.sum() > MAX_INCOMPATIBLE_FRACTION * shared_count:
        first = match.incompatible.argmax()
        actual, expected = file.markers.iloc[first], match.merged.iloc[match.indices[first]]
        raise InputError(
            f"{file.source}: {match.incompatible.sum()} of the {shared_count} marker names that it shares with the "
            f"other genotype files have other alleles there. For example, {actual['marker']!r} is {actual['ref']}/"
            f"{actual['alt']} here and {expected['ref']}/{expected['alt']} there. Use one allele coding, and "
            "different names for different markers."
        )


def _orient_markers(
    file: Genotypes, mapping: FileMapping, match: MarkerMatch, earlier: list[tuple[Genotypes, FileMapping]]
) -> FileMapping:
    """Complete `mapping` from allele names, and from lines shared with `earlier` files where names are no proof."""
    reasons = np.where(
        match.incompatible & (mapping.marker_reasons == ""), "other alleles in another file", mapping.marker_reasons
    )
    mapping = replace(mapping, marker_indices=match.indices, marker_reasons=reasons, reversed_mask=match.swapped)
    overlaps = [FileOverlap((other, file), (item, mapping)) for other, item in earlier]
    votes = sum((item.count_orientation_votes() for item in overlaps), np.zeros((2, len(reasons)), dtype=int))
    is_reversed, is_decisive = infer_reversals(votes, match.unnamed)
    if not file.scaled and not any(item.is_comparable for item in overlaps):
        _validate_frequencies(max(overlaps, key=lambda item: len(item.columns[0])), ~match.unnamed)
    is_unresolved = match.ambiguous & ~is_decisive & (reasons == "")
    if match.shared.any() and is_unresolved[match.shared].all():
        raise InputError(
            f"{file.source} names the alleles of its markers differently from the other genotype files, such as A/B "
            "for bases, and too few lines are in both to match them. Export all files with the same allele names."
        )
    return replace(
        mapping,
        marker_reasons=np.where(is_unresolved, "unknown strand or allele order", reasons),
        reversed_mask=match.swapped ^ is_reversed,
        is_recoded=bool(is_reversed.any() or match.complemented.any() or match.ambiguous.any()),
    )


def _validate_frequencies(overlap: FileOverlap, named_mask: np.ndarray) -> None:
    """Without shared lines, allele frequencies are the only evidence of the allele that a numeric table counts."""
    earlier, file = overlap.files
    if len(overlap.columns[0]) < MIN_COMPARED_CALLS or file.notes.get("counted_allele"):
        return
    calls = [overlap.extract_calls(side, np.arange(len(overlap.files[side].lines))) for side in (0, 1)]
    table = earlier.markers.iloc[overlap.columns[0]].reset_index(drop=True)
    reference = Markers.from_genotypes(replace(earlier, markers=table, dosages=calls[0]))
    try:
        validate_counted_allele(file, reference, calls[1], named_mask[overlap.columns[1]])
    except InputError:
        raise InputError(
            f"{file.source} and {earlier.source} may count different alleles: they share no line, and neither allele "
            "names nor allele frequencies show that they count the same. If they do, set reading.counted_allele=alt. "
            "Otherwise give files that name their alleles, such as VCF, or that share some lines."
        ) from None


def _compare_files(files: Sequence[Genotypes], mappings: list[FileMapping]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the agreement by pair and by line, and set the `line_reasons` of discordant samples in `mappings`."""
    pairs, lines = [], []
    for first, second in combinations(range(len(files)), 2):
        overlap = FileOverlap((files[first], files[second]), (mappings[first], mappings[second]))
        sources, counts = [files[first].source, files[second].source], [len(overlap.columns[0]), len(overlap.rows[0])]
        if not overlap.is_comparable:
            pairs.append([*sources, *counts, np.nan, np.nan])
            continue
        agreement = overlap.compute_agreement()
        if agreement.refutes_names:
            raise InputError(
                f"{sources[0]} and {sources[1]} agree on only {agreement.fraction:.0%} of the calls of their "
                f"{counts[1]} shared lines at {counts[0]} shared markers, and different lines agree on "
                f"{agreement.baseline:.0%}. So equal names do not denote the same lines, markers or alleles. Give "
                "different lines and markers different names, and check the synonyms."
            )
        pairs.append([*sources, *counts, agreement.fraction, agreement.baseline])
        names = mappings[first].lines[overlap.rows[0]]
        values = [*sources, names, agreement.call_counts, agreement.line_fractions, agreement.discordant_mask]
        lines.append(pd.DataFrame(dict(zip(LINE_COLUMNS, values, strict=True))))
        for index in np.flatnonzero(agreement.discordant_mask):
            rows = [overlap.rows[side][index] for side in (0, 1)]
            call_counts = [(~is_missing(overlap.files[side].dosages[rows[side]])).sum() for side in (0, 1)]
            side = int(call_counts[1] <= call_counts[0])
            overlap.mappings[side].line_reasons[rows[side]] = "disagrees with its sample in another file"
    by_line = pd.concat(lines, ignore_index=True) if lines else pd.DataFrame(columns=LINE_COLUMNS)
    return pd.DataFrame(pairs, columns=PAIR_COLUMNS), by_line.sort_values("equal_calls", ignore_index=True)
