"""The assignment of a table's columns to the line, the environment and the other roles."""

import re
from collections.abc import Sequence

import pandas as pd

from fieldcast.config.columns import ColumnOptions
from fieldcast.config.layout import LayoutOptions
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.io.cells import MISSING_TOKENS, match_column, normalize_name
from fieldcast.io.phenotypes.column_names import ROLE_NAMES, is_identifier, is_metadata
from fieldcast.io.phenotypes.table import MAX_LISTED_COLUMNS, ROW_NAMES, Table

# Field Book's `location` column holds the GPS coordinates of the device.
_COORDINATES_PATTERN = re.compile(r"-?\d+[.,]\d+ *[;, ] *-?\d+[.,]\d+.*")
# The column of the environment may also have one of these roles.
_ENVIRONMENT_ATTRIBUTES = ("year", "location")
# A tie for these roles is not an error: the other columns are still used to separate environments and plots.
_TIE_TOLERANT_ROLES = ("location", "plot")


def get_setting_key(role: str) -> str:
    """Return the key of the setting that names the column of `role`."""
    return f"columns.{role}" if role in ColumnOptions.model_fields else f"layout.{role}"


def get_configured_columns(columns: ColumnOptions, layout: LayoutOptions) -> dict[str, str]:
    """Return the column name that `columns` or `layout` sets for each role."""
    settings = layout.model_dump() | columns.model_dump()
    return {role: settings[role] for role in ROLE_NAMES if settings[role]}


def create_missing_column_error(tables: Sequence[Table], setting_key: str, name: str) -> InputError:
    """Return the error for a setting `setting_key` whose column `name` is in none of `tables`."""
    columns = list(dict.fromkeys(column for table in tables for column in table.cells))
    return InputError(
        f"{', '.join(str(table.path) for table in tables)}: no column is named {name!r}."
        f"{format_suggestion(name, columns)} Set {setting_key} to one of {quote_names(columns, MAX_LISTED_COLUMNS)}."
    )


def find_roles(table: Table, configured_columns: dict[str, str], reserved_columns: Sequence[str]) -> dict[str, str]:
    """Return the column of each role that the table has. Only the line is required.

    Args:
        table: The table.
        configured_columns: The column name that the settings give for each role.
        reserved_columns: Columns that get no role from their name, such as the requested traits.
    """
    columns = table.cells.columns
    roles = {role: column for role, name in configured_columns.items() if (column := match_column(columns, name))}
    if table.line_column:
        roles.setdefault("line", table.line_column)
    normalized_names = {name: normalize_name(name) for name in columns if name not in reserved_columns}
    for role, name_groups in ROLE_NAMES.items():
        if role in roles:
            continue
        assigned = {column for other, column in roles.items() if not _can_share_column(role, other)}
        for names in name_groups:
            candidates = [
                name
                for name, normalized in normalized_names.items()
                if normalized in names and name not in assigned and has_labels(table.cells[name])
            ]
            if candidates:
                roles[role] = _select_column(table, role, candidates)
                break
    if "environment" not in roles and "location" in roles:
        roles["environment"] = roles["location"]
    if "line" not in roles:
        if "line" in configured_columns:
            raise create_missing_column_error([table], "columns.line", configured_columns["line"])
        roles["line"] = _find_fallback_line_column(table, [name for name in columns if name not in roles.values()])
    return roles


def has_labels(cells: pd.Series) -> bool:
    """Return whether any of `cells` is neither missing nor a pair of coordinates."""
    return any(
        cell.casefold() not in MISSING_TOKENS and not _COORDINATES_PATTERN.fullmatch(cell) for cell in cells.unique()
    )


def _can_share_column(role: str, other_role: str) -> bool:
    return any({role, other_role} == {"environment", attribute} for attribute in _ENVIRONMENT_ATTRIBUTES)


def _select_column(table: Table, role: str, candidates: list[str]) -> str:
    first = table.cells[candidates[0]]
    if role not in _TIE_TOLERANT_ROLES and any(not first.equals(table.cells[other]) for other in candidates[1:]):
        raise InputError(
            f"{table.path}: the columns {quote_names(candidates)} could each be the {role.replace('_', ' ')}. "
            f"Set {get_setting_key(role)} to the right one."
        )
    return candidates[0]


def _find_fallback_line_column(table: Table, unassigned_columns: list[str]) -> str:
    # A column with a usual name and blank cells: the caller's error then gives the location of those cells.
    for name in unassigned_columns:
        if normalize_name(name) in ROLE_NAMES["line"][0]:
            return name
    identifiers = [name for name in unassigned_columns if is_identifier(name) and not is_metadata(name)]
    if identifiers:
        return _select_column(table, "line", identifiers)
    # Numeric row names may be row numbers.
    if ROW_NAMES in unassigned_columns and not table.cells[ROW_NAMES].str.isdecimal().all():
        return ROW_NAMES
    raise InputError(
        f"{table.path}: no column has a usual name for the line. "
        f"Set columns.line to one of {quote_names(table.cells, MAX_LISTED_COLUMNS)}."
    )
