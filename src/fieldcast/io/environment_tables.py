"""What the environment table and the weather table share: key columns, dates and numeric variables."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import MISSING_TOKENS, match_column, normalize_name
from fieldcast.io.phenotypes.column_names import ROLE_NAMES, expand_names, is_identifier
from fieldcast.io.phenotypes.dates import parse_dates
from fieldcast.io.phenotypes.r_table import read_r_table
from fieldcast.io.phenotypes.table import MAX_LISTED_COLUMNS, ROW_NAMES, Table
from fieldcast.io.phenotypes.text_table import read_text_table
from fieldcast.io.phenotypes.values import ValueParser
from fieldcast.io.rdata_file import is_rdata

type RoleNames = Mapping[str, list[frozenset[str]]]

KEY_NAMES: RoleNames = {role: ROLE_NAMES[role] for role in ("environment", "location", "year", "region")} | {
    "latitude": [expand_names("latitude lat", "n deg degrees dd")],
    "longitude": [expand_names("longitude lon long lng", "e deg degrees dd")],
}
_SERIAL_NAMES = expand_names(
    "index idx x no nr number serial order row month day doy yday dayofyear hasobservedweather"
)


def read_keyed_table(
    path: Path, role_names: RoleNames, columns: ColumnOptions, reading: ReaderOptions, object_fragment: str
) -> tuple[Table, dict[str, str]]:
    """Read a table whose rows name an environment. Return it, and the column of each role that it has.

    Args:
        path: Delimited text, a workbook or an R file.
        role_names: For each role, groups of usual column names in descending priority.
        columns: The phenotypes' column names, which have priority where this table has them too.
        reading: The encoding, separator and sheet.
        object_fragment: Lower-case text that the name of the table in an R file usually contains.
    """
    if is_rdata(path):
        table = read_r_table(path, None, object_fragment, "Save it in a file of its own.")
    else:
        table = read_text_table(path, reading, frozenset().union(*role_names["environment"]))
    names, roles = list(table.cells), {}
    for role, groups in role_names.items():
        usual = (name for group in groups for name in names if normalize_name(name) in group)
        if column := match_column(names, getattr(columns, role, None)) or next(usual, None):
            roles[role] = column
    if "environment" not in roles:
        if ROW_NAMES not in names:
            raise create_absent_column_error(table, "environment")
        roles["environment"] = ROW_NAMES
    is_unnamed = table.cells[roles["environment"]] == ""
    if is_unnamed.any():
        raise InputError(
            f"{table.format_location(is_unnamed.idxmax())}: no environment. Fill in the column "
            f"{roles['environment']!r} on every row."
        )
    return table, roles


def create_absent_column_error(table: Table, role: str) -> InputError:
    """Create the error for a `table` without a column for `role`."""
    return InputError(
        f"{table.path}: no column is named {role!r}. The columns are {quote_names(table.cells, MAX_LISTED_COLUMNS)}. "
        "Rename one."
    )


def parse_variables(table: Table, key_columns: Collection[str], parser: ValueParser) -> tuple[pd.DataFrame, list[str]]:
    """Return the numeric columns of `table` other than `key_columns`, and the names of the columns left out."""
    others = [name for name in table.cells if name not in key_columns]
    key_names = _SERIAL_NAMES.union(*(group for groups in KEY_NAMES.values() for group in groups))
    numeric = [
        name
        for name in others
        if not (name == ROW_NAMES or is_identifier(name) or normalize_name(name) in key_names)
        and parser.is_numeric(table.cells[name])
    ]
    values = parser.parse_columns([table.cells[name] for name in numeric])
    unused = [name for name in others if name not in numeric]
    return pd.DataFrame(dict(zip(numeric, values, strict=True)), table.cells.index), unused


def parse_date_column(table: Table, column: str) -> list[pd.Series]:
    """Return each different interpretation of the dates in `column` of `table`, with NaT for blank cells."""
    cells = table.cells[column]
    cells = cells[~cells.str.lower().isin(MISSING_TOKENS)].str.replace(
        r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True
    )
    distinct = cells.drop_duplicates()
    interpretations = {tuple(days): days.set_axis(distinct) for days in parse_dates(distinct)}
    if not interpretations:
        # Bisection for the first row that no format shares with the rows above it.
        index = bisect_left(range(len(distinct)), True, key=lambda stop: not parse_dates(distinct.iloc[: stop + 1]))
        raise InputError(
            f"{table.format_location(distinct.index[index])}, column {column!r}: {distinct.iloc[index]!r} is not a "
            "date in the format of the rows above. Write all dates as 2024-04-30."
        )
    return [days.reindex(cells).set_axis(cells.index).reindex(table.cells.index) for days in interpretations.values()]
