"""The table that describes environments: one row for each, or for each site."""

from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.config.columns import DEFAULT_COLUMN_OPTIONS, ColumnOptions
from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.data.environments import TEXT_COLUMNS, EnvironmentFile
from fieldcast.errors import InputError
from fieldcast.io.cells import convert_to_labels
from fieldcast.io.environment_tables import KEY_NAMES, parse_date_column, parse_variables, read_keyed_table
from fieldcast.io.phenotypes.column_names import expand_names
from fieldcast.io.phenotypes.environments import split_by_year
from fieldcast.io.phenotypes.table import Table
from fieldcast.io.phenotypes.values import ValueParser

_PLANTING_NAMES = expand_names("planting sowing seeding plant sow planted sown", "date") | {
    f"date{infix}{event}" for infix in ("", "of") for event in ("planted", "planting", "sown", "sowing", "seeding")
}
# The highest absolute value in degrees, and the letters of the positive and the negative hemisphere.
_COORDINATES = {"latitude": (90, "N", "S"), "longitude": (360, "E", "W")}


def read_environments(
    path: Path,
    columns: ColumnOptions = DEFAULT_COLUMN_OPTIONS,
    reading: ReaderOptions = DEFAULT_READER_OPTIONS,
    missing_value: str | None = None,
) -> EnvironmentFile:
    """Read an environment table. A name that recurs over years gets its year appended, as in phenotype files.

    Args:
        path: Delimited text, a workbook or an R file.
        columns: The names of key columns, where they are not usual ones.
        reading: The encoding, separator, decimal mark and sheet.
        missing_value: An additional code for a missing value.

    Raises:
        InputError: A cell is invalid, or two different rows have the same name and year.
    """
    table, roles = read_keyed_table(path, {**KEY_NAMES, "planting_date": [_PLANTING_NAMES]}, columns, reading, "env")
    parser, names = ValueParser(table, reading, missing_value), table.cells[roles["environment"]]
    rows = pd.DataFrame(
        {role: convert_to_labels(table.cells[roles[role]]) if role in roles else "" for role in TEXT_COLUMNS},
        names.index,
    )
    for role in _COORDINATES:
        rows[role] = _parse_coordinates(table, roles[role], role, parser) if role in roles else np.nan
    rows["planting_date"] = _parse_planting_dates(table, roles["planting_date"]) if "planting_date" in roles else pd.NaT
    covariates, unused_columns = parse_variables(table, roles.values(), parser)

    rows["environment"] = split_by_year(rows.assign(environment=names), table.format_location)
    rows["location"] = rows["location"].mask((rows["location"] == "") & (rows["environment"] != names), names)
    rows = rows.join(covariates).drop_duplicates()
    if (is_repeat := rows["environment"].duplicated()).any():
        raise InputError(
            f"{table.format_location(is_repeat.idxmax())}: {names[is_repeat.idxmax()]!r} has an earlier row with other "
            "values. Give one row for each environment, or add a column `year`."
        )
    return EnvironmentFile(rows.set_index("environment"), str(path), unused_columns)


def _parse_coordinates(table: Table, column: str, role: str, parser: ValueParser) -> pd.Series:
    limit, positive, negative = _COORDINATES[role]
    cells = table.cells[column].str.upper()
    (degrees,) = parser.parse_columns([cells.str.replace(rf"(?<=\d)\s*°?\s*[{positive}{negative}]?$", "", regex=True)])
    if (is_invalid := degrees.abs() > limit).any():
        raise InputError(
            f"{table.format_location(is_invalid.idxmax())}: {cells[is_invalid.idxmax()]} is not a {role}. Give decimal "
            "degrees, and check that latitude and longitude are not swapped."
        )
    degrees = degrees.mask(cells.str.endswith(negative), -degrees.abs())
    return degrees.mask(degrees > 180, degrees - 360)


def _parse_planting_dates(table: Table, column: str) -> pd.Series:
    dates, *alternatives = parse_date_column(table, column)
    if alternatives:
        raise InputError(
            f"{table.path}, column {column!r}: the day and the month could be in either order. Write the dates as "
            "2024-04-30."
        )
    return dates
