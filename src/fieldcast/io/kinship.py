"""Kinship matrices: tables, lists of pairs, PLINK and GCTA file sets, R objects and data frames."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.data.kinship import Kinship
from fieldcast.errors import InputError, quote_names
from fieldcast.io import r_matrices
from fieldcast.io.cells import count_filled
from fieldcast.io.grid import WideTableParser, convert_to_floats, format_cells
from fieldcast.io.header import HeadedTable, find_spanning_row, split_at_header
from fieldcast.io.kinship_sets import find_id_file, read_kinship_set
from fieldcast.io.limits import check_limit
from fieldcast.io.numbers import is_number
from fieldcast.io.rdata_file import is_rdata
from fieldcast.io.text import read_tabbed_rows

# The tolerated asymmetry as a fraction of the largest entry. It admits a matrix rounded to three decimals.
_MAX_ASYMMETRY = 2e-3


def read_kinship(path: Path, reading: ReaderOptions = DEFAULT_READER_OPTIONS) -> Kinship:
    """Read a kinship, with its columns in the order of its rows.

    Args:
        path: The matrix file, in any supported layout.
        reading: Options that resolve ambiguous content.

    Raises:
        InputError: The file is not a complete, symmetric matrix with unique line names.
    """
    if id_file := find_id_file(path):
        lines, matrix = read_kinship_set(path, id_file, reading)
        return _validate_kinship(path, lines, lines, matrix)
    if is_rdata(path):
        tables = r_matrices.read_tables(path)
        candidates = [name for name, table in tables.items() if r_matrices.is_kinship(table)]
        if "Geno" in (candidates or tables):
            candidates = ["Geno"]
        name = r_matrices.select_table(path, tables, reading.r_object, candidates, "kinship")
        named_axes = list(filter(r_matrices.has_names, tables[name].axes))
        if not named_axes:
            raise InputError(f"{path}: {name} has no line names. In R, set its rownames() and save it again.")
        table = tables[name] if len(named_axes) > 1 else tables[name].set_axis(named_axes[0], axis=0)
        return create_kinship(table.set_axis(named_axes[-1], axis=1), str(path))
    return _read_table(split_at_header(path, read_tabbed_rows(path, reading), _find_first_row))


def list_kinship_files(path: Path) -> list[Path]:
    """Return `path` and the companion files that `read_kinship` reads with it."""
    return list(filter(None, [path, find_id_file(path)]))


def create_kinship(frame: pd.DataFrame, source: str) -> Kinship:
    """Validate a data frame as `read_kinship` validates a file.

    Args:
        frame: The matrix, with the line names as its index and as its columns.
        source: The frame's origin, for messages.
    """
    header = ["", *format_cells(frame.columns)]
    parser = WideTableParser(source, header, {"name": 0}, range(1, len(header)))
    parser.parse_frame(frame.reset_index(names="", allow_duplicates=True), convert_to_floats)
    return _validate_kinship(source, parser.labels["name"], parser.columns, parser.values, parser.format_row_location)


def _read_table(table: HeadedTable) -> Kinship:
    check_limit(table.path, "lines in a kinship", len(table.header) - 1)
    name_column, *value_columns = columns = table.find_filled_columns()
    if not value_columns:
        raise InputError(
            f"{table.location}: a kinship needs a column of line names and a column for each line. "
            "Check the file, or set reading.separator. PLINK and GCTA matrices need their .id file."
        )
    if _is_pair_list(table, columns):
        return _read_pairs(table, *columns[-3:])
    is_headerless = _is_headerless(table, name_column, value_columns)
    if is_headerless:
        table = _restore_first_row(table)
    parser = WideTableParser(table.path, table.header, {"name": name_column}, table.require_names(value_columns))
    padding = "\t" * len(table.header)  # The rows of a lower triangle end at the diagonal.
    parser.parse_rows(((line_number, row + padding) for line_number, row in table.rows), convert_to_floats)
    rows = parser.labels["name"]
    if is_headerless and len(rows) == len(value_columns) + 1:
        raise InputError(
            f"{table.path}: the matrix has no line names. Put them in its first row and column, "
            "or copy PLINK's .id file to the same directory."
        )
    column_names = rows if is_headerless else parser.columns
    return _validate_kinship(table.path, rows, column_names, parser.values, parser.format_row_location)


def _find_first_row(rows: list[list[str]]) -> int:
    first_rows = (index + 1 for index, cells in enumerate(rows[:-1]) if _is_tassel_count(cells, rows[index + 1]))
    return next(first_rows, 0) or find_spanning_row(rows, is_number)


def _is_tassel_count(cells: list[str], next_row: list[str]) -> bool:
    return not any(cells[1:]) and cells[0] == str(count_filled(next_row) - 1)


def _is_headerless(table: HeadedTable, name_column: int, value_columns: list[int]) -> bool:
    if table.preamble and _is_tassel_count(table.preamble[-1], table.header):
        return True
    first_row = [table.header[column] for column in value_columns]
    # Numeric line names also label the rows, and the corner cell is then not a number.
    labels_rows = set(table.get_sample(name_column)) <= set(first_row) and not is_number(table.header[name_column])
    return all(map(is_number, first_row)) and not labels_rows


def _restore_first_row(table: HeadedTable) -> HeadedTable:
    """Treat the detected header as data, and number the columns."""
    rows = chain([(table.line_number, "\t".join(table.header))], table.rows)
    return replace(table, header=[str(column + 1) for column in range(len(table.header))], rows=rows)


def _is_pair_list(table: HeadedTable, columns: list[int]) -> bool:
    """A list of (line, line, value), with optional row numbers, has an entry for each line with itself."""
    if len(columns) not in (3, 4):
        return False
    first, second = columns[-3:-1]
    is_square = len(table.sample) < len(columns) and table.header[first] != table.header[second]
    return not is_square and any(row[first] == row[second] != "" for row in [table.header, *table.sample])


def _read_pairs(table: HeadedTable, first_column: int, second_column: int, value_column: int) -> Kinship:
    if is_number(table.header[value_column]):
        table = _restore_first_row(table)
    parser = WideTableParser(table.path, table.header, {"name": first_column, "other": second_column}, [value_column])
    parser.parse_rows(table.rows, convert_to_floats)
    indices, lines = pd.factorize(np.array(parser.labels["name"] + parser.labels["other"], dtype=object))
    check_limit(table.path, "lines in a kinship", len(lines))
    pairs, values = tuple(indices.reshape(2, -1)), parser.values[:, 0]
    matrix = np.full((len(lines), len(lines)), np.nan)
    matrix[pairs] = values
    if (conflicts := np.abs(matrix[pairs] - values) > 0).any():
        raise InputError(
            f"{parser.format_row_location(conflicts.argmax())}: a later row has another value for this pair. "
            "Remove one of them."
        )
    return _validate_kinship(table.path, list(lines), list(lines), np.where(np.isnan(matrix), matrix.T, matrix))


def _validate_kinship(
    source: Path | str,
    rows: Sequence[str],
    columns: Sequence[str],
    matrix: np.ndarray,
    format_row_location: Callable[[int], str] | None = None,
) -> Kinship:
    format_location = format_row_location or (lambda row: f"{source}, row {rows[row]!r}")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{source}: a kinship is square, but this has {matrix.shape[0]} rows and {matrix.shape[1]} "
            "columns. Check that the file is complete. If it contains markers, pass it with --genotypes."
        )
    lines = pd.Index(rows, dtype="str")
    if (is_invalid := lines.duplicated() | (lines == "")).any():
        raise InputError(
            f"{format_location(int(is_invalid.argmax()))}: the name is blank or repeated. Give each line one named row."
        )
    matrix = matrix[:, _match_columns(source, rows, columns)]
    upper_mask = ~np.tri(len(matrix), dtype=bool)
    for view in (matrix, matrix.T):  # Programs write the unused triangle as blanks or as zeros.
        if not np.nan_to_num(view[upper_mask]).any():
            view[upper_mask] = np.where(np.isnan(view.T), view, view.T)[upper_mask]
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"{format_location(row)}, column {rows[column]!r}: the value is missing. "
            "A kinship needs every pair: add the value, or remove one of the two lines."
        )
    asymmetry = np.abs(matrix - matrix.T)
    if asymmetry.max() > _MAX_ASYMMETRY * np.abs(matrix).max():
        row, column = np.unravel_index(asymmetry.argmax(), asymmetry.shape)
        raise InputError(
            f"{format_location(int(row))}, column {rows[column]!r}: the value is {matrix[row, column]:g}, but "
            f"{matrix[column, row]:g} across the diagonal. A kinship is symmetric: correct one of them."
        )
    return Kinship(lines, (matrix + matrix.T) / 2, source=str(source))


def _match_columns(source: Path | str, rows: Sequence[str], columns: Sequence[str]) -> list[int]:
    indices = {name: index for index, name in enumerate(columns)}
    for names in (rows, list(map(_convert_to_r_name, rows))):
        if set(names) == set(indices) and len(indices) == len(rows):
            return [indices[name] for name in names]
    raise InputError(
        f"{source}: rows and columns must name the same lines, once each, but there is no column for "
        f"{quote_names(name for name in rows if name not in indices)}. Correct the header."
    )


def _convert_to_r_name(name: str) -> str:
    """Apply R's make.names, as read.csv does to a header: 33-16 becomes X33.16."""
    return ("" if name[0].isalpha() else "X") + re.sub(r"[^\w.]", ".", name)
