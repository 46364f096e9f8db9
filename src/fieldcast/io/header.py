"""Detection of a table's header row below titles, comments and report sections."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from fieldcast.errors import InputError
from fieldcast.io.cells import count_filled, get_extent
from fieldcast.io.text import NumberedRow, read_head, split_cells

SAMPLE_ROW_COUNT = 60
# The last row of a preamble: a comment, or the title of the data section in Illumina and LGC reports.
_PREAMBLE_ROW = re.compile(r"\s*(#[%#]|#calls:|(\[data\]|data)\s*$)", re.IGNORECASE)

HeaderFinder = Callable[[list[list[str]]], int | None]


@dataclass(frozen=True)
class HeadedTable:
    """A table split at its header.

    Attributes:
        path: The input, for messages.
        preamble: The cells of the rows above the header.
        line_number: The header's line number.
        header: The column names, up to the last non-empty one.
        sample: The cells of the first rows below the header, at the header's width.
        rows: All rows below the header, not yet consumed.
    """

    path: Path | str
    preamble: list[list[str]]
    line_number: int
    header: list[str]
    sample: list[list[str]]
    rows: Iterator[NumberedRow]

    @property
    def location(self) -> str:
        """The header's location, for messages."""
        return f"{self.path}, line {self.line_number}" if self.line_number else str(self.path)

    def get_sample(self, column: int) -> list[str]:
        """Return the non-empty sampled cells at index `column`."""
        return [cells[column] for cells in self.sample if cells[column]]

    def find_filled_columns(self) -> list[int]:
        """Return the indices of the columns that have a name or a sampled value."""
        return [column for column, name in enumerate(self.header) if name or self.get_sample(column)]

    def require_names(self, columns: list[int]) -> list[int]:
        """Return the indices `columns`, or raise an `InputError` if one of those columns has no name."""
        for column in columns:
            if not self.header[column]:
                raise InputError(f"{self.location}: column {column + 1} has no name. Name or remove it.")
        return columns


def find_matching_row(rows: list[list[str]], is_header: Callable[[list[str]], bool]) -> int | None:
    """Return the index of the first of `rows` that satisfies `is_header`, or None."""
    return next((index for index, cells in enumerate(rows) if is_header(cells)), None)


def find_spanning_row(rows: list[list[str]], is_value: Callable[[str], bool]) -> int:
    """Return the index of the header of a table that has no fixed column names.

    Args:
        rows: The cells of the first rows.
        is_value: Whether a cell can belong to the table's body.
    """
    preamble_rows = (index for index, cells in enumerate(rows[:-1]) if _PREAMBLE_ROW.match("".join(cells[:9])))
    start = max(preamble_rows, default=-1) + 1
    body = rows[(start + len(rows)) // 2 :][-SAMPLE_ROW_COUNT:]
    filled_count, width = max(map(count_filled, body)), max(map(get_extent, body))
    header_index = next(index for index in range(start, len(rows)) if 2 * count_filled(rows[index]) >= filled_count)
    # A title can span half of a narrow table. The header is then a wider row without values.
    for index in range(header_index + 1, len(rows) - 1):
        has_values = any(map(is_value, filter(None, rows[index][1:])))
        if has_values and get_extent(rows[index]) >= width:
            break
        if not has_values and get_extent(rows[index]) > get_extent(rows[header_index]):
            header_index = index
    return header_index


def split_at_header(path: Path, rows: Iterator[NumberedRow], find_header: HeaderFinder) -> HeadedTable:
    """Split a table at its header.

    Args:
        path: The input, for messages.
        rows: The tab-separated rows.
        find_header: Returns the header's index, given the cells of the first rows, or None if there is none.
    """
    head = read_head(rows)
    cells = [split_cells(row) for _, row in head]
    if not cells:
        raise InputError(f"{path}: the file is empty. Check that it is the correct one, or export it again.")
    index = find_header(cells)
    if index is None:
        raise InputError(f"{path}: no row has the column names of the requested format. Check the file's format.")
    header, sample = cells[index], cells[index + 1 :][:SAMPLE_ROW_COUNT]
    if not sample:
        raise InputError(
            f"{path}: there are no rows below line {head[index][0]}, which is the header. "
            "Check that the file is complete."
        )
    if _lacks_row_name_cell(header, sample):
        header = ["", *header]
    header = header[: get_extent(header)]
    sample = [(row + [""] * len(header))[: len(header)] for row in sample]
    return HeadedTable(path, cells[:index], head[index][0], header, sample, chain(head[index + 1 :], rows))


def _lacks_row_name_cell(header: list[str], sample: list[list[str]]) -> bool:
    """R's write.table writes no header cell for the column of row names."""
    longer_rows = [row for row in sample if len(row) == len(header) + 1]
    return 2 * len(longer_rows) > len(sample) and max(map(get_extent, longer_rows)) > get_extent(header)
