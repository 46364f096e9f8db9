"""Normalization of cells and column names, shared by all table readers."""

import datetime
import re
from collections.abc import Collection

import pandas as pd

from fieldcast.io.files import normalize_text

# In lower case: compare with `cell.casefold()`. They apply to values, never to names.
MISSING_TOKENS = frozenset(
    {"", ".", "-", "--", "–", "—", "?", "*", "na", "n/a", "n.a.", "nan", "<na>", "#n/a", "#na"}
    | {"null", "none", "nd", "n.d.", "missing", "#value!", "#div/0!", "#num!", "#ref!"}
)


def normalize_name(name: str) -> str:
    """Return `name` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def match_column(headings: Collection[str], name: str | None) -> str | None:
    """Return the one of `headings` that equals `name`, exactly or after `normalize_name`, or None."""
    if name is None or name in headings:
        return name
    matches = [heading for heading in headings if normalize_name(heading) == normalize_name(name)]
    return matches[0] if len(matches) == 1 else None


def convert_to_labels(cells: pd.Series) -> pd.Series:
    """Return `cells` as categorical labels, such as families or years, with missing values as empty strings."""
    cells = cells.mask(cells.str.lower().isin(MISSING_TOKENS), "")
    # Programs write whole numbers as 13.0 in a column with blanks.
    if cells.str.fullmatch(r"(\d+(\.0)?)?").all():
        return cells.str.removesuffix(".0")
    return cells


def format_cell(value: object) -> str:
    """Return `value` as text. Workbooks and R store the integer 13 as 13.0, which becomes "13"."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() else str(value)
    return value.isoformat() if isinstance(value, datetime.date) else normalize_text(str(value))


def count_filled(cells: list) -> int:
    """Return the number of `cells` that are not empty strings."""
    return len(cells) - cells.count("")


def get_extent(cells: list[str]) -> int:
    """Return the number of `cells` up to the last non-empty one."""
    return next((index + 1 for index in reversed(range(len(cells))) if cells[index]), 0)
