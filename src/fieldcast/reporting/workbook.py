"""Writes tables as an Excel workbook in which names stay text."""

import io

import pandas as pd
import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

# Excel's limits: 2^20 rows including the header, and the characters of a sheet's name.
MAX_DATA_ROWS = 1_048_575
_MAX_SHEET_NAME_LENGTH = 31
# In characters. The padding leaves space for the filter button.
_TEXT_COLUMN_WIDTH, _NUMBER_COLUMN_WIDTH, _HEADER_PADDING = 18, 9, 3


def create_workbook(tables: dict[str, pd.DataFrame]) -> bytes:
    """Return the content of an .xlsx file.

    Args:
        tables: The tables by sheet name. A table with more than `MAX_DATA_ROWS` rows continues on further sheets,
            and the names of its sheets are numbered: "ranking (1 of 2)".
    """
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        formats = {
            "header": book.add_format({"bold": True}),
            "text": book.add_format({"num_format": "@"}),
            "decimal": book.add_format({"num_format": "0.000"}),
        }
        for name, table in tables.items():
            starts = range(0, max(len(table), 1), MAX_DATA_ROWS)
            for number, start in enumerate(starts, 1):
                suffix = f" ({number} of {len(starts)})" if len(starts) > 1 else ""
                sheet = book.add_worksheet(name[: _MAX_SHEET_NAME_LENGTH - len(suffix)] + suffix)
                _write_sheet(sheet, table.iloc[start : start + MAX_DATA_ROWS], formats)
    return content.getvalue()


def _write_sheet(sheet: Worksheet, table: pd.DataFrame, formats: dict[str, Format]) -> None:
    # The column's dtype selects the cell type, so no text is interpreted as a formula, a link or a date.
    styles = {
        "b": (sheet.write_boolean, None, _NUMBER_COLUMN_WIDTH),
        "i": (sheet.write_number, None, _NUMBER_COLUMN_WIDTH),
        "f": (sheet.write_number, formats["decimal"], _NUMBER_COLUMN_WIDTH),
    }
    text_style = sheet.write_string, formats["text"], _TEXT_COLUMN_WIDTH
    for column_index, (name, values) in enumerate(table.items()):
        write_cell, cell_format, width = styles.get(values.dtype.kind, text_style)
        sheet.set_column(column_index, column_index, max(len(str(name)) + _HEADER_PADDING, width), cell_format)
        sheet.write_string(0, column_index, str(name), formats["header"])
        for row_index, value in values.reset_index(drop=True).dropna().items():
            write_cell(row_index + 1, column_index, value, cell_format)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), len(table.columns) - 1)
