"""Which of a table's remaining columns are traits."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldcast.io.phenotypes.column_names import is_identifier, is_metadata
from fieldcast.io.phenotypes.roles import has_labels
from fieldcast.io.phenotypes.table import ROW_NAMES, Table, number_groups
from fieldcast.io.phenotypes.values import ValueParser

_INTEGER_PATTERN = re.compile(r"[0-9]{1,15}(\.0*)?")
# A 1 to 9 score can take each value once by chance; a longer sequence does not.
_MIN_SERIAL_LENGTH = 10
# A serial number increases by 1 in most rows, even if rows were deleted or it restarts at each site.
_MIN_INCREMENT_FRACTION = 0.75


def find_non_trait_columns(
    table: Table, keys: pd.DataFrame, columns: Sequence[str], parser: ValueParser
) -> dict[str, str]:
    """Return the reason for each of `columns` that is not a trait.

    Args:
        table: The table.
        keys: The text keys of its rows.
        columns: The columns that have no role.
        parser: Tells numeric columns from text.
    """
    reasons = {name: reason for name in columns if (reason := _get_exclusion_reason(table, name, parser))}
    numeric_columns = [name for name in columns if name not in reasons]
    serial_columns = [name for name in numeric_columns if _is_serial_number(table.cells[name], keys)]
    # A table's only numeric columns are its traits, even if they are ranks.
    return reasons if serial_columns == numeric_columns else reasons | dict.fromkeys(serial_columns, "serial number")


def _get_exclusion_reason(table: Table, name: str, parser: ValueParser) -> str | None:
    cells = table.cells[name]
    if name in table.non_trait_columns:
        return table.non_trait_columns[name]
    if name == ROW_NAMES or is_identifier(name):
        return "identifier"
    # `N` is nitrogen; `n` with integers counts observations.
    if is_metadata(name) or (name == "n" and cells.str.fullmatch(r"\d*").all()):
        return "design or record-keeping column"
    if not parser.is_numeric(cells):
        return "text, not numbers" if has_labels(cells) else "no values"
    return None


def _is_serial_number(cells: pd.Series, keys: pd.DataFrame) -> bool:
    """Return whether `cells` count the rows, or number the plots or entries from 1 in any order."""
    if len(cells) < _MIN_SERIAL_LENGTH or not all(map(_INTEGER_PATTERN.fullmatch, cells)):
        return False
    numbers = cells.astype(float)
    if (np.diff(numbers) == 1).mean() >= _MIN_INCREMENT_FRACTION:
        return True
    value_count = numbers.nunique()
    if value_count < _MIN_SERIAL_LENGTH or numbers.min() > 1 or numbers.max() - numbers.min() + 1 != value_count:
        return False
    groups = number_groups([keys["environment"], keys["year"], keys["location"], keys["trial"], numbers])
    return bool(keys["line"].groupby(groups).nunique().max() == 1)
