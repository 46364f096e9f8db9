"""The table in a text file or a workbook, below any title rows."""

from collections import Counter
from pathlib import Path
from statistics import median_low

import numpy as np
import pandas as pd

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.cells import count_filled, get_extent, normalize_name
from fieldcast.io.numbers import is_number
from fieldcast.io.phenotypes.column_names import YEAR_PATTERN
from fieldcast.io.phenotypes.dialects import Header, Rows, find_declared_header
from fieldcast.io.phenotypes.table import Table, name_columns
from fieldcast.io.text import read_rows
from fieldcast.io.workbook import is_workbook

# Far more traits than a trial has, and fewer columns than most marker tables have.
_MAX_COLUMN_COUNT = 5000
_HEADER_SEARCH_ROW_COUNT = 60


def read_text_table(path: Path, reading: ReaderOptions, line_names: frozenset[str]) -> Table:
    """Read the table in a delimited text file or a workbook.

    Args:
        path: The file.
        reading: The encoding, separator and sheet.
        line_names: The normalized names that the line column may have, which identify the header.
    """
    rows = _read_narrow_rows(path, reading)
    first_rows = rows[:_HEADER_SEARCH_ROW_COUNT]
    header = find_declared_header(first_rows) or _find_header([cells for _, cells in first_rows], line_names)
    body = [row for row in rows[header.index + 1 :] if not _is_comment(row[1])]
    if not body:
        raise InputError(f"{path}: there are no rows below the header on line {rows[header.index][0]}. Add them.")
    names = ["", *header.names] if _lacks_row_names_header(header.names, body, line_names) else header.names

    table_format, row_term = ("workbook", "row") if is_workbook(path) else ("text", "line")
    grid = _build_grid(body, names, f"{path}, {row_term}")
    names = names[: grid.shape[1]]
    cells = pd.DataFrame(grid, index=[number for number, _ in body], dtype="str")
    table = Table(path, table_format, row_term, name_columns(path, names, cells))
    table.dropped_row_counts += Counter(comment=len(rows) - header.index - 1 - len(body))
    table.drop_rows(pd.Series((grid == names).all(axis=1), cells.index), "repeated header")
    header.annotate(table)
    return table


def _read_narrow_rows(path: Path, reading: ReaderOptions) -> Rows:
    rows = []
    for number, cells in read_rows(path, reading):
        if len(cells) > _MAX_COLUMN_COUNT and get_extent(cells) > _MAX_COLUMN_COUNT:
            raise InputError(
                f"{path}, line {number}: more than {_MAX_COLUMN_COUNT:,} columns. "
                "Check that this is the right file and not the markers."
            )
        rows.append((number, cells))
    if len(rows) < 2:
        raise InputError(f"{path}: there are no rows below a header. Check that this is the right file.")
    return rows


def _find_header(rows: list[list[str]], line_names: frozenset[str]) -> Header:
    """Return the widest row that names the line column, or else the first full row."""
    width = median_low(map(count_filled, rows[len(rows) // 2 :]))
    # In a row with a number, a word such as `hybrid` is a value. A header may contain years.
    candidates = [
        index
        for index, cells in enumerate(rows)
        if 2 * count_filled(cells) > max(2, width)
        and not line_names.isdisjoint(map(normalize_name, cells))
        and not any(is_number(cell) and not YEAR_PATTERN.fullmatch(cell) for cell in cells)
    ]
    full_rows = (index for index, cells in enumerate(rows) if count_filled(cells) >= max(2, width - 1))
    index = max(candidates, key=lambda index: get_extent(rows[index])) if candidates else next(full_rows, 0)
    return Header(index, rows[index])


def _lacks_row_names_header(header: list[str], body: Rows, line_names: frozenset[str]) -> bool:
    """Return whether this is R's `write.table`, and not a decimal comma that has split a value in every row."""
    if any(len(cells) != len(header) + 1 for _, cells in body) or not any(cells[-1] for _, cells in body):
        return False
    row_names = {cells[0] for _, cells in body}
    has_line_column = any(normalize_name(name) in line_names for name in header)
    return len(row_names) == len(body) and (not has_line_column or all(map(str.isdecimal, row_names)))


def _build_grid(body: Rows, header: list[str], location_prefix: str) -> np.ndarray:
    """Return the cells up to the header's last name. Blanks and text notes beyond it are discarded."""
    width = get_extent(header)
    max_length = max(len(header), median_low(len(cells) for _, cells in body))
    for number, cells in body:
        if len(cells) == width:
            continue
        if len(cells) < width:
            fix = "Complete or remove the row, and check that the file is not truncated."
        elif len(cells) > max_length or any(cells[len(header) :]) or any(map(is_number, cells[width:])):
            fix = "Name every column, and put quotes around any cell that contains the separator."
        else:
            continue
        raise InputError(f"{location_prefix} {number}: {len(cells)} cells, but the header has {width}. {fix}")
    return np.array([cells if len(cells) == width else cells[:width] for _, cells in body], dtype=object)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not any(cells[1:])
