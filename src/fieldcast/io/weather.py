"""The table of daily weather: one row for each environment, or site, and date."""

from pathlib import Path

from fieldcast.config.columns import DEFAULT_COLUMN_OPTIONS, ColumnOptions
from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.data.environments import EnvironmentFile
from fieldcast.errors import InputError
from fieldcast.io.environment_tables import (
    KEY_NAMES,
    create_absent_column_error,
    parse_date_column,
    parse_variables,
    read_keyed_table,
)
from fieldcast.io.phenotypes.column_names import DATE_NAMES
from fieldcast.io.phenotypes.values import ValueParser

_DATE_NAMES = [DATE_NAMES | {"yyyymmdd"}, frozenset({"day", "time"})]


def read_weather(
    path: Path,
    columns: ColumnOptions = DEFAULT_COLUMN_OPTIONS,
    reading: ReaderOptions = DEFAULT_READER_OPTIONS,
    missing_value: str | None = None,
) -> EnvironmentFile:
    """Read daily weather. Several rows of one day are averaged.

    Args:
        path: Delimited text, a workbook or an R file.
        columns: The names of key columns, where they are not usual ones.
        reading: The encoding, separator, decimal mark and sheet.
        missing_value: An additional code for a missing value.

    Raises:
        InputError: There is no column of dates, no numeric variable, or an invalid cell.
    """
    table, roles = read_keyed_table(path, {**KEY_NAMES, "date": _DATE_NAMES}, columns, reading, "weather")
    if "date" not in roles:
        raise create_absent_column_error(table, "date")
    variables, unused_columns = parse_variables(table, roles.values(), ValueParser(table, reading, missing_value))
    if variables.columns.empty:
        raise InputError(f"{path}: no column holds numbers. Give a column for each weather variable.")
    # Where the day and the month could be in either order, the right one makes the days consecutive.
    dates = min(parse_date_column(table, roles["date"]), key=lambda days: (days.diff().dt.days.abs() != 1).sum())
    if (is_undated := dates.isna() & variables.notna().any(axis=1)).any():
        raise InputError(f"{table.format_location(is_undated.idxmax())}: no date. Fill it in, or remove the row.")
    keys = [table.cells[roles["environment"]].rename("environment"), dates.rename("date")]
    return EnvironmentFile(variables.groupby(keys).mean(), str(path), unused_columns)
