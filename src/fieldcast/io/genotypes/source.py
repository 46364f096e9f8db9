"""A genotype file with its options, and its first rows cached for format detection."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.io.cells import normalize_name
from fieldcast.io.files import read_lines
from fieldcast.io.header import HeadedTable, find_matching_row, split_at_header
from fieldcast.io.text import NumberedRow, read_head, read_tabbed_rows
from fieldcast.io.workbook import is_workbook

# Receives a row's first non-empty cells after `normalize_name`.
HeaderPredicate = Callable[[list[str]], bool]

# Every format's fixed column names are within this many columns.
MAX_HEADING_COUNT = 60
_TWO_WORDS = re.compile(r"[A-Za-z]{3}[^\t]*+\t.*?[A-Za-z]{3}")


@dataclass(frozen=True)
class GenotypeSource:
    """The argument of every format's `matches_format` and `read_source`."""

    path: Path
    columns: ColumnOptions
    reading: ReaderOptions

    @cached_property
    def first_line(self) -> str:
        """The first non-empty line, unparsed. It is empty for a workbook."""
        lines = [] if is_workbook(self.path) else read_lines(self.path, self.reading)
        return next(filter(None, (line.strip() for _, line in lines)), "")

    @cached_property
    def head(self) -> list[NumberedRow]:
        """The first tab-separated rows."""
        return read_head(self._rows)

    def has_header(self, is_header: HeaderPredicate) -> bool:
        """Return whether one of the first rows satisfies `is_header`."""
        return any(map(is_header, self._headings))

    def read_rows(self) -> Iterator[NumberedRow]:
        """Return an iterator over all tab-separated rows. It can be consumed once."""
        return chain(self.head, self._rows)

    def split_at_header(self, is_header: HeaderPredicate) -> HeadedTable:
        """Split the table at the first row that satisfies `is_header`."""
        return split_at_header(self.path, self.read_rows(), lambda _: find_matching_row(self._headings, is_header))

    @cached_property
    def _rows(self) -> Iterator[NumberedRow]:
        return read_tabbed_rows(self.path, self.reading)

    @cached_property
    def _headings(self) -> list[list[str]]:
        # A header starts with several words, so most data rows are rejected before they are split.
        return [_normalize_headings(row) if _TWO_WORDS.search(row, 0, 200) else [] for _, row in self.head]


def _normalize_headings(row: str) -> list[str]:
    cells = row.lstrip().split("\t", MAX_HEADING_COUNT)[:MAX_HEADING_COUNT]
    return [normalize_name(cell) for cell in cells if cell.strip()]
