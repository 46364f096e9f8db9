"""Tables with one row for each call, such as Illumina's Final Report and KASP results."""

import re

import numpy as np
import pandas as pd

from fieldcast.data.genotypes import Genotypes
from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import match_column, normalize_name
from fieldcast.io.genotypes import letter_calls
from fieldcast.io.genotypes.allele_calls import CallEncoder, is_called
from fieldcast.io.genotypes.assembly import Axis, assemble_genotypes
from fieldcast.io.genotypes.column_roles import LINE_HEADING, MARKER_HEADING, find_ignored_columns
from fieldcast.io.genotypes.source import MAX_HEADING_COUNT, GenotypeSource
from fieldcast.io.grid import WideTableParser
from fieldcast.io.limits import check_size

# The normalized names of the columns that hold a call, in order of preference.
_CALL_HEADINGS = [
    *({f"allele1{strand}", f"allele2{strand}"} for strand in ("forward", "plus", "top", "", "ab", "design")),
    *({heading} for heading in ("call", "snpcall", "genotypecall", "allelecall", "genotype", "gtype", "gt")),
]
# The sample names of wells without DNA: KASP's no-template controls and unused wells.
_CONTROL_NAMES = ["NTC", "ntc", "EMPTY", "Empty", "empty"]


def matches_format(source: GenotypeSource) -> bool:
    """Return whether `source` has columns for a marker, a sample and a call."""
    return source.has_header(_is_header)


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as a list of calls. Repeated calls must agree."""
    table, reading = source.split_at_header(_is_header), source.reading
    ignored = find_ignored_columns(table, reading)
    headings = [normalize_name(name) * (column not in ignored) for column, name in enumerate(table.header)]
    markers, samples, calls = _find_columns(headings)
    if source.columns.sample:
        heading = match_column(table.header, source.columns.sample)
        samples = [table.header.index(heading)] if heading else []
    if len(samples) != 1 or not markers or not calls:
        raise InputError(
            f"{table.location}: one column each must hold the markers, the lines and the calls. Set columns.sample "
            f"to the one that names the lines: {quote_names(table.header, MAX_HEADING_COUNT)}."
        )
    encoder = CallEncoder(letter_calls.parse_letters, letter_calls.EXAMPLES, reading)
    parser = WideTableParser(table.path, table.header, {"name": markers[0], "line": samples[0]}, calls, len(calls))
    parser.parse_rows(table.rows, encoder)

    row_codes = parser.values[:, 0]
    called_mask = np.array(list(map(is_called, encoder.codes)))[row_codes]
    names = np.array(parser.labels["line"], dtype=object)
    rows = np.flatnonzero(~pd.Index(names, dtype=object).isin(_CONTROL_NAMES) & (called_mask | (names != ""))).astype(
        np.int32
    )
    if not len(rows):
        raise InputError(f"{table.path}: all rows are controls or have no sample name. Check columns.sample.")
    marker_indices, marker_axis = _factorize_labels(parser, "name", rows)
    line_indices, line_axis = _factorize_labels(parser, "line", rows)
    check_size(table.path, len(line_axis.names), len(marker_axis.names))
    codes = np.zeros((len(marker_axis.names), len(line_axis.names)), row_codes.dtype)
    row_codes, called_mask = row_codes[rows], called_mask[rows]
    for mask in (~called_mask, called_mask):  # A call takes precedence over a failed repeat.
        codes[marker_indices[mask], line_indices[mask]] = row_codes[mask]
    if (conflicts := rows[called_mask & (codes[marker_indices, line_indices] != row_codes)]).size:
        raise InputError(
            f"{parser.format_row_location(conflicts[0])}: {parser.labels['line'][conflicts[0]]!r} has a different "
            "call at this marker in a later row. Remove one, or rename one of the two samples."
        )
    notes = {
        "orientation": "calls_in_rows",
        "repeated_calls_merged": int(called_mask.sum() - np.isin(codes, np.unique(row_codes[called_mask])).sum()),
        "control_rows_ignored": len(names) - len(rows),
    }

    def format_location(marker: int, line: int) -> str:
        return parser.format_row_location(rows[np.argmax((marker_indices == marker) & (line_indices == line))])

    decoded = letter_calls.decode_letters(codes, encoder, None, reading, format_location)
    return assemble_genotypes(table.path, line_axis, marker_axis, decoded, None, None, **notes)


def _is_header(headings: list[str]) -> bool:
    return (
        len(headings) < MAX_HEADING_COUNT
        and any(map(set(headings).issuperset, _CALL_HEADINGS))
        and all(_find_columns(headings))
    )


def _find_columns(headings: list[str]) -> tuple[list[int], list[int], list[int]]:
    """Return the indices of the columns of marker names, of line names, and of the call or its two alleles."""
    calls = sorted(map(headings.index, next(filter(set(headings).issuperset, _CALL_HEADINGS), [])))
    markers, samples = (
        [column for column, heading in enumerate(headings) if re.fullmatch(pattern, heading) and column not in calls]
        for pattern in (MARKER_HEADING, LINE_HEADING)
    )
    # Next to Illumina's "SNP Name", the column "SNP" holds the alleles.
    return sorted(markers, key=lambda column: headings[column] == "snp"), samples, calls


def _factorize_labels(parser: WideTableParser, role: str, rows: np.ndarray) -> tuple[np.ndarray, Axis]:
    indices, names = pd.factorize(np.array(parser.labels[role], dtype=object)[rows])
    indices = indices.astype(np.int32)
    return indices, Axis(list(names), lambda index: f"line {parser.row_numbers[rows[np.argmax(indices == index)]]}")
