"""Rows of cells from delimited text files and workbooks."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError
from fieldcast.io.files import read_lines
from fieldcast.io.workbook import is_workbook, read_sheet

# A 1-based line number and the line's text.
NumberedRow = tuple[int, str]

_SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "pipe": "|", "space": " "}
# The head of a file must cover an LGC preamble, which has a row for each assay and plate.
_MIN_HEAD_ROWS, _MAX_HEAD_ROWS, _MAX_HEAD_CHARACTERS = 13, 10_000, 2**20
_SEPARATOR_SAMPLE_ROWS = 60
_QUOTED = re.compile(r'"[^"]*"')
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t ]*', re.IGNORECASE)


def read_rows(path: Path, reading: ReaderOptions) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each non-empty row.

    Args:
        path: A delimited text file or a workbook.
        reading: Supplies `encoding`, `separator` and `sheet`.
    """
    for line_number, row in read_tabbed_rows(path, reading):
        yield line_number, split_cells(row)


def split_cells(tabbed_row: str) -> list[str]:
    """Return the stripped cells of `tabbed_row`."""
    return list(map(str.strip, tabbed_row.split("\t")))


def join_cells(cells: list[str]) -> str:
    """Return `cells` as one tab-separated row."""
    return "\t".join([cell.replace("\t", " ").replace("\n", " ") for cell in cells])


def read_tabbed_rows(path: Path, reading: ReaderOptions) -> Iterator[NumberedRow]:
    """Yield the rows of `read_rows(path, reading)` as tab-separated strings, which is faster for wide tables."""
    if is_workbook(path):
        rows: Iterator[NumberedRow] = ((number, join_cells(cells)) for number, cells in read_sheet(path, reading))
    else:
        rows = _read_delimited(path, reading)
    return ((line_number, row) for line_number, row in rows if row and not row.isspace())


def read_head(rows: Iterator[NumberedRow]) -> list[NumberedRow]:
    """Consume and return enough of `rows` to contain a preamble, the header and the first data rows."""
    head = []
    character_count = data_row_count = 0
    for row in islice(rows, _MAX_HEAD_ROWS):
        head.append(row)
        character_count += len(row[1])
        data_row_count += not row[1].startswith("#")
        if character_count > _MAX_HEAD_CHARACTERS and data_row_count >= _MIN_HEAD_ROWS:
            break
    return head


def _read_delimited(path: Path, reading: ReaderOptions) -> Iterator[NumberedRow]:
    lines = (numbered for numbered in read_lines(path, reading) if numbered[1])
    head = read_head(lines)
    declared = _DECLARED_SEPARATOR.fullmatch(head[0][1]) if head else None
    if declared:
        del head[0]
    if reading.separator:
        separator = _SEPARATORS[reading.separator]
    else:
        separator = declared[1] if declared else _detect_separator([line for _, line in head])
    remaining = chain(head, lines)
    for line_number, line in remaining:
        if separator == " ":
            line = line.replace("\t", " ").strip()
        quoted = ""
        if '"' in line:
            quoted, line = _unquote(line, remaining, separator, f"{path}, line {line_number}")
        if separator == " " and "  " in line:
            line = re.sub(" +", " ", line)
        elif separator != "\t":
            line = line.replace("\t", " ")
        yield line_number, quoted + line.replace(separator, "\t")


def _detect_separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines into an equal number of cells."""
    # The last lines of the head are below any preamble.
    lines = [line for line in lines if not line.startswith(("##", "#%"))][-_SEPARATOR_SAMPLE_ROWS:]
    lines = [_QUOTED.sub("x", line).strip(" ") for line in lines]

    def score_agreement(counts: list[int]) -> int:
        frequencies = Counter(filter(None, counts))
        # R's write.table writes a header that is one cell shorter than the rows.
        return max((frequencies[count] + min(frequencies[count - 1], 1) for count in frequencies), default=0)

    scores = {separator: score_agreement([line.count(separator) for line in lines]) for separator in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    # Names and titles contain spaces, so a space is the separator only if the others score far lower.
    if 2 * sum(best in line for line in lines) > len(lines):
        return best
    return " " if score_agreement([len(line.split()) - 1 for line in lines if line]) > 2 * scores[best] else best


def _unquote(line: str, following: Iterator[NumberedRow], separator: str, location: str) -> tuple[str, str]:
    """Return the tab-joined cells up to the last quote, and the unparsed remainder of the line."""
    end = line.rindex('"') + 1
    remainder = [line[end:]]

    def generate_chunks() -> Iterator[str]:
        yield line[:end]
        # The parser requests another chunk only while a quote is open, when the cell contains a line break.
        yield remainder.pop()
        yield from (" " + text for _, text in following)
        raise csv.Error

    try:
        cells = next(csv.reader(generate_chunks(), delimiter=separator, skipinitialspace=True))
    except csv.Error, ValueError:
        raise InputError(f'{location}: a quote (") opens here and never closes. Close or remove it.') from None
    return join_cells(cells), "".join(remainder)
