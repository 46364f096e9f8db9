"""The final step of every reader: unique marker names, unique line names and the QC notes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import CountedAllele, Genotypes, create_marker_table, is_missing
from fieldcast.errors import InputError
from fieldcast.io.grid import WideTableParser
from fieldcast.io.limits import check_size

_MISSING_IDS = ["", "."]


@dataclass(frozen=True)
class DecodedCalls:
    """The result of decoding a file's calls.

    Attributes:
        matrix: markers × lines, coded as `Genotypes.dosages`.
        coding: The file's coding, for the QC report.
        ploidy: The maximum dosage.
        scaled: Whether the values are centred and scaled.
        counted_allele: What determines the counted allele.
        marker_columns: The columns of the marker table that follow from the calls.
        extra_alleles: The dosages of third and later alleles, by marker index and allele.
    """

    matrix: np.ndarray
    coding: str
    ploidy: int = 2
    scaled: bool = False
    counted_allele: CountedAllele = CountedAllele.NAMED
    marker_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    extra_alleles: Mapping[tuple[int, str], np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Axis:
    """The names of the lines or of the markers, and a function from an index to its location in the input."""

    names: Sequence[str]
    format_location: Callable[[int], str]

    @classmethod
    def from_rows(cls, parser: WideTableParser) -> Axis:
        """Return the axis of the rows that `parser` has read."""
        return cls(parser.labels["name"], lambda row: f"{parser.row_unit} {parser.row_numbers[row]}")

    @classmethod
    def from_columns(cls, parser: WideTableParser) -> Axis:
        """Return the axis of the value columns of `parser`."""
        return cls(parser.columns, lambda column: f"column {parser.value_columns[column] + 1}")


def assemble_genotypes(
    path: Path | str,
    lines: Axis,
    markers: Axis,
    calls: DecodedCalls,
    marker_columns: Mapping[str, Sequence[str]] | None = None,
    families: Sequence[str] | None = None,
    **notes: object,
) -> Genotypes:
    """Validate the names, merge repeated lines and disambiguate repeated markers.

    Args:
        path: The input, for messages.
        lines: The line names.
        markers: The marker names.
        calls: The dosages.
        marker_columns: The columns of the marker table that the file provides, as text.
        families: Each line's family, if the file provides it.
        **notes: Entries for `Genotypes.notes`.
    """
    check_size(path, len(lines.names), len(markers.names))
    if "" in lines.names:
        location = lines.format_location(lines.names.index(""))
        raise InputError(f"{path}, {location}: these calls have no line name. Add it, or remove them.")
    table = _build_marker_table(path, markers, {**(marker_columns or {}), **calls.marker_columns})
    table["counted_allele"] = calls.counted_allele.value
    matrix = calls.matrix.T
    family_names = np.array(families or [""] * len(matrix), dtype=object)
    first_mask = _merge_repeated_lines(path, lines, table["marker"], matrix, family_names)
    names = pd.Index(lines.names, dtype="str")
    if not first_mask.all():
        matrix = matrix[first_mask]
    repeated_markers = table["marker"].duplicated(keep=False)
    if repeated_markers.any():
        table["marker"] = _disambiguate_markers(table, matrix, names[first_mask])
    notes |= {
        "coding": calls.coding,
        "ploidy": calls.ploidy,
        "lines_in_file": len(names),
        "repeated_lines_merged": int((~first_mask).sum()),
        "repeated_marker_names": int(repeated_markers.sum()),
        "markers_excluded": int((table["excluded"] != "").sum()),
    }
    marker_names = table["marker"].to_numpy()
    extra_columns = pd.Index([(marker_names[marker], allele) for marker, allele in calls.extra_alleles])
    extra_dosages = np.array(list(calls.extra_alleles.values())).reshape(-1, len(names))
    # A missing call is below every dosage, so the maximum merges repeated lines.
    extra_alleles = pd.DataFrame(extra_dosages.T, names, extra_columns).groupby(level=0, sort=False).max()
    return Genotypes(
        names[first_mask],
        table,
        matrix,
        calls.ploidy,
        calls.scaled,
        family_names[first_mask] if families else None,
        str(path),
        notes,
        extra_alleles,
    )


def build_marker_columns(
    labels: Mapping[str, Sequence[str]], alleles: Sequence[tuple[str, ...]]
) -> dict[str, Sequence[str]]:
    """Return the `marker_columns` argument of `assemble_genotypes`.

    Args:
        labels: Text columns by role, of which "chromosome" and "position" are used.
        alleles: The alleles that the file lists for each marker. A pair is its `ref` and `alt`.
    """
    refs, alts = zip(*(pair if len(pair) == 2 else ("", "") for pair in alleles), strict=True)
    return {role: labels[role] for role in labels.keys() & {"chromosome", "position"}} | {"ref": refs, "alt": alts}


def _build_marker_table(path: Path | str, markers: Axis, columns: dict[str, Sequence[str]]) -> pd.DataFrame:
    positions = _parse_positions(columns.pop("position", []))
    table = create_marker_table(list(markers.names), **columns)
    table["position"] = positions
    unnamed_mask = table["marker"].isin(_MISSING_IDS)
    if (unidentified := unnamed_mask & table["position"].isna()).any():
        raise InputError(
            f"{path}, {markers.format_location(int(unidentified.argmax()))}: the marker has no name and no "
            "position. Add its name, or remove it."
        )
    table.loc[unnamed_mask, "marker"] = _format_loci(table[unnamed_mask])
    return table


def _parse_positions(cells: Sequence[str]) -> pd.Series:
    text = pd.Series(cells, dtype="str")
    if text.str.fullmatch(r"[0-9]{1,3}([,. ][0-9]{3}){2,}").any():  # A spreadsheet added thousands separators.
        text = text.str.replace(r"[,. ]([0-9]{3})\b", r"\1", regex=True)
    # Positions in centimorgans, and those of unmapped markers, become NA.
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    return numbers.where((numbers % 1 == 0) & numbers.between(0, 2**53)).astype("Int64")


def _format_loci(table: pd.DataFrame) -> pd.Series:
    return (table["chromosome"] + ":" + table["position"].astype("str")).fillna("")


def _disambiguate_markers(table: pd.DataFrame, matrix: np.ndarray, lines: pd.Index) -> pd.Series:
    """Suffix duplicate names with the locus, the alleles, then the rank of their calls' hash. File order is unused."""
    names = table["marker"].copy()
    for suffix in ("@" + _format_loci(table), ":" + table["ref"] + ":" + table["alt"]):
        differs = suffix.groupby(names).transform("nunique") > 1
        names[differs] += suffix[differs]
    line_order = lines.argsort()
    while (repeated := names.duplicated(keep=False)).any():
        digests = pd.Series(
            {marker: blake2b(matrix[line_order, marker].tobytes()).hexdigest() for marker in names.index[repeated]}
        ).sort_values()
        names[repeated] += "#" + (digests.groupby(names).cumcount() + 1).astype("str")
    return names


def _merge_repeated_lines(
    path: Path | str, lines: Axis, markers: pd.Series, matrix: np.ndarray, families: np.ndarray
) -> np.ndarray:
    """Fill each line's first row from its repeats, in place, and return the mask of first rows."""
    first_mask = ~pd.Index(lines.names).duplicated()
    first_rows = dict(zip(reversed(lines.names), reversed(range(len(matrix))), strict=True))
    for row in np.flatnonzero(~first_mask).tolist():
        first = first_rows[name := lines.names[row]]
        prefix = f"{path}: {name!r} is at {lines.format_location(first)} and again at {lines.format_location(row)}"
        missing_mask = is_missing(matrix[first])
        conflicts = (matrix[first] != matrix[row]) & ~missing_mask & ~is_missing(matrix[row])
        if conflicts.any():
            raise InputError(
                f"{prefix}, with different genotypes: {conflicts.sum():,} of {len(conflicts):,} calls differ, "
                f"the first at marker {markers[conflicts.argmax()]!r}. Remove or rename one of the two."
            )
        if len({families[first], families[row]} - {""}) > 1:
            raise InputError(f"{prefix}, in different families. Correct one of the two.")
        families[first] = max(families[first], families[row])
        matrix[first, missing_mask] = matrix[row, missing_mask]
    return first_mask
