"""Marker tables of numbers or letters, with lines or markers in the rows, from text or from a data frame."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice, starmap, takewhile
from pathlib import Path

import pandas as pd

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.data.genotypes import CountedAllele, Genotypes
from fieldcast.errors import InputError
from fieldcast.io.cells import convert_to_labels, normalize_name
from fieldcast.io.genotypes import letter_calls
from fieldcast.io.genotypes.allele_calls import Call, CallEncoder
from fieldcast.io.genotypes.assembly import Axis, assemble_genotypes, build_marker_columns
from fieldcast.io.genotypes.column_roles import classify_columns, get_role, is_call, is_typical_call
from fieldcast.io.genotypes.dialects import Dialect, detect_dialect
from fieldcast.io.genotypes.numeric_calls import create_number_converter, decode_numbers
from fieldcast.io.genotypes.orientation import detect_orientation
from fieldcast.io.genotypes.plink_files import simplify_joined_name
from fieldcast.io.genotypes.source import GenotypeSource
from fieldcast.io.grid import WideTableParser, format_cells
from fieldcast.io.header import SAMPLE_ROW_COUNT, HeadedTable, find_matching_row, find_spanning_row, split_at_header
from fieldcast.io.text import NumberedRow

# The corner cells that identify the header of an LGC grid, a TASSEL export and an Axiom export.
_CORNER_CELL = re.compile(r"dna ?\\ ?assay|<marker>|probeset_id", re.IGNORECASE)
_ANNOTATION_ROLES = ("chromosome", "position", "alleles", "counted")
_MAP_CELL = re.compile(r"(chr|lg)?([0-9][0-9.,]*[a-z]?|x|un)", re.IGNORECASE)
_MAX_SAMPLED_CELLS = 50_000


def matches_format(source: GenotypeSource) -> bool:
    """Match any `source`: the table reader gives the most specific error for an unknown file."""
    return True


def read_source(source: GenotypeSource) -> Genotypes:
    """Read `source` as a marker table."""
    table = split_table(source.path, source.read_rows())
    return read_table(table, source.columns, source.reading, detect_dialect(table))


def split_table(path: Path, rows: Iterator[NumberedRow]) -> HeadedTable:
    """Split the tab-separated `rows` of the marker table at `path` at their header."""

    def find_header(head: list[list[str]]) -> int:
        index = find_matching_row(head, lambda cells: any(map(_CORNER_CELL.fullmatch, cells[:3])))
        return find_spanning_row(head, is_call) if index is None else index

    return split_at_header(path, rows, find_header)


def create_genotypes(
    frame: pd.DataFrame, source: str, columns: ColumnOptions, reading: ReaderOptions, index_name: str | None
) -> Genotypes:
    """Validate and decode a data frame as a marker table. Lines are in the rows unless the names show otherwise.

    Args:
        frame: The calls, as numbers or letters, and any annotation columns.
        source: The frame's origin, for messages.
        columns: Names the columns of line names and families.
        reading: Options that resolve ambiguous content.
        index_name: The column name under which the index is read, or None to ignore the index.
    """
    if frame.empty:
        raise InputError(f"{source}: the table is empty. Give it a row for each line and a column for each marker.")
    if index_name is not None:
        frame = pd.concat([frame.index.to_series(frame.index, index_name), frame], axis="columns")
    row_count = min(SAMPLE_ROW_COUNT, max(3, _MAX_SAMPLED_CELLS // frame.shape[1]))
    sample = [format_cells(pd.Series(row, dtype=object)) for row in frame.head(row_count).to_numpy(object)]
    table = HeadedTable(source, [], 0, format_cells(frame.columns), sample, iter([]))
    return read_table(table, columns, reading, detect_dialect(table), frame)


def read_table(
    table: HeadedTable,
    columns: ColumnOptions,
    reading: ReaderOptions,
    dialect: Dialect,
    frame: pd.DataFrame | None = None,
) -> Genotypes:
    """Classify the columns of a marker table, parse it and decode its calls.

    Args:
        table: The table, split at its header.
        columns: Names the columns of line names and families.
        reading: Options that resolve ambiguous content. They take precedence over `dialect`.
        dialect: The conventions of the table's origin.
        frame: The table's body, if it is a data frame rather than `table.rows`.
    """
    reading = reading.model_copy(update={"coding": reading.coding or dialect.coding})
    _reject_calls_as_names(table.header[1:], f"{table.location}: the table starts with calls, so it has no names")
    annotation_rows = _find_annotation_rows(table)
    table = replace(table, sample=table.sample[len(annotation_rows) :])
    roles = classify_columns(table, columns, reading, dialect)
    if not (roles.orientation and table.header[0]):
        problem = f"{table.path}: column {roles.labels['name'] + 1} holds calls, so the rows have no names"
        _reject_calls_as_names(table.get_sample(roles.labels["name"]), problem)

    encoder = CallEncoder(letter_calls.parse_letters, letter_calls.EXAMPLES, reading)
    convert = encoder if roles.has_letters else create_number_converter(reading, dialect.missing_values)
    parser = WideTableParser(table.path, table.header, roles.labels, roles.calls)
    if frame is None:
        parser.parse_rows(islice(table.rows, len(annotation_rows), None), convert)
    else:
        parser.parse_frame(frame.iloc[len(annotation_rows) :], convert)
    rows, headings = Axis.from_rows(parser), _get_column_axis(parser, dialect)
    if parser.values.dtype.kind == "f" and len(rows.names) > 1 and sorted(rows.names) == sorted(headings.names):
        raise InputError(
            f"{table.path}: rows and columns have the same names, so it is a kinship. Pass it with --kinship."
        )

    # Numbers are validated first, so that a file of another kind is not asked for its orientation.
    numeric = None if roles.has_letters else decode_numbers(parser.values, reading, parser.format_location)
    orientation = (
        reading.orientation
        or dialect.orientation
        or ("lines_in_rows" if columns.sample or annotation_rows else None)
        or detect_orientation(parser, roles.orientation, None if frame is None else "lines_in_rows")
    )
    if orientation == "markers_in_rows":
        lines, markers, labels, families, step = headings, rows, parser.labels, None, 1
    else:
        labels = {role: [cells[column] for column in roles.calls] for role, cells in annotation_rows}
        families = convert_to_labels(pd.Series(parser.labels.get("family"), dtype="str")).tolist()
        lines, markers, step = rows, headings, -1
    declared, counted_allele = _get_declared_alleles(labels, dialect, len(markers.names))
    if numeric:
        calls = replace(numeric, matrix=numeric.matrix.transpose((0, 1)[::step]), counted_allele=counted_allele)
    else:
        codes = parser.values.transpose((0, 1)[::step])
        calls = letter_calls.decode_letters(
            codes, encoder, declared, reading, lambda *cell: parser.format_location(*cell[::step])
        )
    marker_columns = build_marker_columns(labels, declared)
    notes = {"orientation": orientation, "ignored_columns": roles.ignored}
    return assemble_genotypes(table.path, lines, markers, calls, marker_columns, families, **notes)


def _reject_calls_as_names(cells: list[str], problem: str) -> None:
    """A name can look like a call, but names do not all do so and also repeat."""
    names = list(filter(None, cells))
    if len(set(names)) < len(names) - 1 and all(map(is_typical_call, names)):
        raise InputError(
            f"{problem}. Add a header row of marker names and a first column of line names, "
            "or name that column in columns.sample."
        )


def _find_annotation_rows(table: HeadedTable) -> list[tuple[str, list[str]]]:
    """Return the role and the cells of each row of marker annotations below the header.

    Such a row starts with a heading such as "chrom". R/qtl labels neither its chromosomes nor its
    positions, which follow in that order above the calls.
    """
    first = table.find_filled_columns()[0]
    has_letters = any(map(letter_calls.is_letter_call, table.sample[-1][first + 1 :][-200:]))

    def get_row_role(index: int, cells: list[str]) -> str | None:
        if cells[first]:
            role = get_role(cells[first])
            return role if role in _ANNOTATION_ROLES or normalize_name(cells[first]) in ("cm", "strand") else None
        is_map_row = has_letters and index < 2 and _MAP_CELL.fullmatch(cells[-1])
        return ("chromosome", "centimorgans")[index] if is_map_row else None

    roles = takewhile(bool, starmap(get_row_role, enumerate(table.sample[:-1])))
    return list(zip(map(str, roles), table.sample, strict=False))


def _get_column_axis(parser: WideTableParser, dialect: Dialect) -> Axis:
    pattern = re.compile(dialect.call_heading, re.IGNORECASE)
    names = [(pattern.fullmatch(heading) or [heading, heading])[1] for heading in parser.columns]
    if dialect.has_plink_names:
        names = list(map(simplify_joined_name, names))
    return replace(Axis.from_columns(parser), names=names)


def _get_declared_alleles(
    labels: dict[str, list[str]], dialect: Dialect, marker_count: int
) -> tuple[list[Call], CountedAllele]:
    """Return each marker's listed alleles, with the counted one second, and what they imply for numeric calls."""
    listed: list[Call]
    if {"ref", "alt"} <= labels.keys():
        listed, counted_allele = list(zip(labels["ref"], labels["alt"], strict=True)), CountedAllele.GENOME_ALT
    elif {"counted", "alt"} <= labels.keys():  # In PLINK's .traw, ALT is the uncounted allele.
        listed, counted_allele = list(zip(labels["alt"], labels["counted"], strict=True)), CountedAllele.NAMED
    elif "alleles" in labels:
        listed = [tuple(re.split(r"[/:|>]", alleles.strip("[]"))) for alleles in labels["alleles"]]
        counted_allele = CountedAllele.UNKNOWN
    else:
        return [dialect.alleles] * marker_count, dialect.counted_allele
    return list(map(_normalize_alleles, listed)), counted_allele


@lru_cache(maxsize=4096)
def _normalize_alleles(alleles: Call) -> Call:
    """Unknown alleles become empty. A dash is a deletion only next to another allele."""
    known = tuple(allele.upper() * (letter_calls.parse_letters(allele) != () and allele != "0") for allele in alleles)
    return known if set(known) - {"", "-"} else ()
