"""Excel and OpenDocument workbooks, as rows of text."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.io.cells import count_filled, format_cell
from fieldcast.io.files import read_first_bytes
from fieldcast.io.limits import check_limit

# The sheets of a trial plan. The first holds the plots, and the second only summarises them.
FIELD_BOOK_SHEETS = ("field book", "plan")
_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DIMENSION_PATTERN = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3}\d+)"')
_CELL_PATTERN = re.compile(rb'(<(?:\w+:)?c\s[^>]*?\br=")([A-Z]{1,3})(\d+)')
# The dimension element is near the start of a worksheet's XML.
_DIMENSION_SEARCH_BYTE_COUNT = 4096


def is_workbook(path: Path) -> bool:
    """Return whether the file at `path` starts like an Excel or OpenDocument workbook."""
    return read_first_bytes(path).startswith((_ZIP_SIGNATURE, _XLS_SIGNATURE))


def read_sheet(path: Path, reading: ReaderOptions) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each row of one sheet.

    Args:
        path: The workbook.
        reading: Its `sheet` names the sheet. If unset, the only sheet that holds a table is read.
    """
    sheets, row_numbers = _load_sheets(path)
    if reading.sheet is None:
        # A cover sheet or a sheet of notes has one column.
        tables = [name for name, rows in sheets.items() if sum(count_filled(row) > 1 for row in rows) > 1]
        if len(tables) > 1 and tuple(tables) != FIELD_BOOK_SHEETS:
            raise InputError(f"{path}: the sheets {quote_names(tables)} all hold tables. Name one in reading.sheet.")
        rows = sheets[tables[0]] if tables else max(sheets.values(), key=len, default=[])
    elif reading.sheet in sheets:
        rows = sheets[reading.sheet]
    else:
        raise InputError(
            f"{path}: no sheet is named {reading.sheet!r}. Set reading.sheet to one of {quote_names(sheets)}."
            + format_suggestion(reading.sheet, sheets)
        )
    for number, row in zip(row_numbers or count(1), rows, strict=False):
        yield number, [format_cell(value) for value in row]


def _load_sheets(path: Path) -> tuple[dict[str, list], Sequence[int]]:
    """Return the rows of each sheet, and their original numbers if empty rows were removed."""
    from python_calamine import CalamineWorkbook

    try:
        content, row_numbers = path.read_bytes(), list[int]()
        if content.startswith(_ZIP_SIGNATURE):
            with zipfile.ZipFile(path) as archive:
                unpacked_size = sum(member.file_size for member in archive.infolist())
                check_limit(path, "bytes unpacked in a workbook or R file", unpacked_size)
                if any(_is_sparse_sheet(archive, member) for member in archive.infolist()):
                    content, row_numbers = _remove_empty_rows_and_columns(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
        return {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}, row_numbers
    except InputError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException as error:  # The library's panics are not instances of Exception.
        raise InputError(
            f"{path}: not a workbook that can be opened ({error}). "
            "Unzip it if it is an archive; otherwise save it again, with no password."
        ) from None


def _is_sparse_sheet(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Return whether `member` is a worksheet whose used range has more cells than its XML has bytes."""
    with archive.open(member) as stream:
        dimension = _DIMENSION_PATTERN.search(stream.read(_DIMENSION_SEARCH_BYTE_COUNT))
    if not dimension:
        return False
    row_index, column_index = xl_cell_to_rowcol(dimension[1].decode())
    return (row_index + 1) * (column_index + 1) > member.file_size


def _remove_empty_rows_and_columns(archive: zipfile.ZipFile) -> tuple[bytes, list[int]]:
    """Return the .xlsx file with its cells renumbered consecutively, and the original number of each row.

    calamine allocates the whole rectangle up to the last cell, which takes gigabytes if one cell is far away.
    """
    parts = {name: archive.read(name) for name in archive.namelist()}
    sheets = {name: _CELL_PATTERN.findall(part) for name, part in parts.items() if name.startswith("xl/worksheets/")}
    row_numbers = sorted({int(row) for cells in sheets.values() for _, _, row in cells})
    new_rows = {b"%d" % old: b"%d" % new for new, old in enumerate(row_numbers, 1)}
    for name, cells in sheets.items():
        columns = sorted({column for _, column, _ in cells}, key=lambda letters: (len(letters), letters))
        new_columns = {old: xl_col_to_name(index).encode() for index, old in enumerate(columns)}
        parts[name] = _renumber_cells(parts[name], new_rows, new_columns)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as compacted:
        for name, part in parts.items():
            compacted.writestr(name, part)
    return buffer.getvalue(), row_numbers


def _renumber_cells(xml: bytes, new_rows: dict[bytes, bytes], new_columns: dict[bytes, bytes]) -> bytes:
    return _CELL_PATTERN.sub(lambda match: match[1] + new_columns[match[2]] + new_rows[match[3]], xml)
