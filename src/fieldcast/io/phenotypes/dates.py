"""Cells as calendar days."""

import re

import pandas as pd

_DATE_PATTERN = re.compile(r"(\d{1,4})[-/. ](\d{1,2}|[^\W\d]{3,9})[-/. ](\d{1,4})(?:[ T_,]+\d\d?:\d\d.*)?")
_DATE_FORMATS = [
    "%Y-%m-%d",
    *(f"{order}-{year}" for order in ("%d-%m", "%m-%d", "%d-%b", "%d-%B") for year in ("%Y", "%y")),
]


def remove_times(cells: pd.Series) -> pd.Series:
    """Return each date among `cells` without its time, and joined by hyphens. Other cells are unchanged."""
    return cells.map(
        {cell: "-".join(m.groups()) if (m := _DATE_PATTERN.fullmatch(cell)) else cell for cell in cells.unique()}
    )


def parse_dates(cells: pd.Series) -> list[pd.Series]:
    """Return the days of `cells` under each date format that fits all of them.

    There are two results where day and month could be in either order, and none where a cell is not a date.
    """
    dates = remove_times(cells)
    interpretations = (pd.to_datetime(dates, format=date_format, errors="coerce") for date_format in _DATE_FORMATS)
    return [days for days in interpretations if days.notna().all()]
