"""The rows of one table as plots, with a record of what was recognised and left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fieldcast.config.columns import PhenotypeFile
from fieldcast.config.layout import LayoutOptions
from fieldcast.config.reading import ReaderOptions
from fieldcast.data.phenotypes import DESIGN_COLUMNS, KEY_COLUMNS
from fieldcast.errors import InputError
from fieldcast.io.cells import convert_to_labels, match_column, normalize_name
from fieldcast.io.phenotypes.column_names import DATE_NAMES, PLOT_NAMES, SUBSAMPLE_NAMES
from fieldcast.io.phenotypes.conditions import TREATMENT, find_conditions, identifies_lines
from fieldcast.io.phenotypes.consistency import Condition
from fieldcast.io.phenotypes.dates import remove_times
from fieldcast.io.phenotypes.repeats import RepeatedDateFilter
from fieldcast.io.phenotypes.roles import find_roles, has_labels
from fieldcast.io.phenotypes.shapes import SHAPE_READERS, ClassifiedTable, Plots, detect_shape
from fieldcast.io.phenotypes.table import Table, number_groups
from fieldcast.io.phenotypes.trait_columns import find_non_trait_columns
from fieldcast.io.phenotypes.values import ValueParser, match_traits

# In these roles `NA` is a name, or North America.
_VERBATIM_ROLES = ("line", "environment", "region")
_SUMMARY_ROW_NAMES = ["mean", "average", "total", "grand mean", "trial mean", "grand total", "lsd", "cv%", "cv (%)"]
# Filler plots have no line name, but a larger fraction indicates merged cells or names omitted as repeats.
_MAX_UNNAMED_ROW_FRACTION = 1 / 3


@dataclass(frozen=True, eq=False)
class ParsedFile:
    """One phenotype file.

    Attributes:
        table: Its cells.
        roles: The column of each role.
        conditions: Its growing conditions.
        plots: Its keys and values.
        has_environments: Whether it names its environments.
        unused_columns: The reason for each column that gave no key and no trait. A condition is
            listed, although it may still divide an environment.
        summary: What was recognised and counted, for the QC report.
    """

    table: Table
    roles: dict[str, str]
    conditions: list[Condition]
    plots: Plots
    has_environments: bool
    unused_columns: dict[str, str]
    summary: dict[str, object]


def parse_table(
    table: Table,
    file: PhenotypeFile,
    configured_columns: dict[str, str],
    reading: ReaderOptions,
    layout: LayoutOptions,
    traits: Sequence[str],
) -> ParsedFile:
    """Convert a table to plots.

    Args:
        table: The cells of `file`. Rows that are not plots are dropped from it.
        file: The file, with the year and region that the settings give it.
        configured_columns: The column name that the settings give for each role.
        reading: The decimal mark.
        layout: The layout settings.
        traits: The traits to read, or none for all.
    """
    row_count = len(table.cells) + table.dropped_row_counts.total()
    configured_conditions = [
        column for name in layout.conditions if (column := match_column(table.cells.columns, name))
    ]
    roles = find_roles(table, configured_columns, [*traits, *configured_conditions])
    _drop_rows_without_plots(table, roles["line"])
    keys = _build_keys(table, roles, file)
    _reject_merged_labels(table, roles, keys)
    parser = ValueParser(table, reading, layout.missing_value)

    key_columns = {column for role, column in roles.items() if role != "value_column"}
    other_columns = [name for name in table.cells if name not in key_columns]
    reserved = [*match_traits(table, traits, other_columns).values(), roles.get("value_column")]
    trait_names = table.cells[roles["trait_column"]] if "trait_column" in roles else ""
    candidates = [name for name in other_columns if name not in reserved]
    kinds = find_conditions(table, keys.assign(trait=trait_names), candidates, configured_conditions, parser)
    conditions = _add_conditions(keys, table, roles, kinds)
    table.non_trait_columns |= dict.fromkeys(kinds, "a growing condition that divides no environment")
    reasons = find_non_trait_columns(table, keys, other_columns, parser)

    date_column = next(iter(_find_label_columns(table, candidates, DATE_NAMES)), None)
    date_filter = RepeatedDateFilter(table, date_column, keys, list(kinds)) if date_column else None
    measured_columns = [name for name in other_columns if name not in reasons]
    source = ClassifiedTable(table, roles, keys, other_columns, measured_columns, parser, date_filter, layout, traits)
    shape = detect_shape(source)
    plots = SHAPE_READERS[shape](source)

    has_environments = "environment" in roles or shape == "environments"
    has_values = plots.values.notna().any(axis="columns")
    unassigned_mask = has_values & (plots.keys["environment"] == "")
    if has_environments and unassigned_mask.any():
        raise InputError(
            f"{table.format_location(unassigned_mask.idxmax())}: values with no environment. "
            f"Fill in the column {roles['environment']!r} on every row."
        )
    used_roles = {role: name for role, name in roles.items() if shape != "traits" or role in keys}
    default_reason = "not among the requested traits" if shape == "traits" else "not the column of values"
    unused_columns = {
        name: reasons.get(name, "text, not numbers" if name in key_columns else default_reason)
        for name in table.cells
        if name not in [*used_roles.values(), *plots.value_columns]
    }
    summary = {
        "file": str(file.path),
        "format": table.format,
        "layout": shape,
        "rows": row_count,
        "dropped_rows": dict(sorted(table.dropped_row_counts.items())),
        "rows_without_values": int((~has_values).sum()),
        "values_coded_as_missing": parser.missing_code_count,
        "columns": used_roles,
        "traits": list(plots.values),
        "unused_columns": list(unused_columns),
    }
    unused_columns |= dict.fromkeys(plots.text_traits, "a trait whose values are not numbers")
    return ParsedFile(table, roles, conditions, plots, has_environments, unused_columns, summary)


def _drop_rows_without_plots(table: Table, line_column: str) -> None:
    unnamed_mask = table.cells[line_column] == ""
    if unnamed_mask.all() or unnamed_mask.sum() > max(2, _MAX_UNNAMED_ROW_FRACTION * len(unnamed_mask)):
        raise InputError(
            f"{table.format_location(unnamed_mask.idxmax())}: the first of {unnamed_mask.sum()} rows that name no "
            f"line. Fill in the column {line_column!r} on every row, or set columns.line to another."
        )
    table.drop_rows(unnamed_mask, "no line name")
    table.drop_rows(table.cells[line_column].str.lower().isin(_SUMMARY_ROW_NAMES), "summary of other rows")
    # Without a plot name, identical rows may be replicates with equal values.
    if any(normalize_name(name) in PLOT_NAMES and (table.cells[name] != "").all() for name in table.cells):
        table.drop_rows(table.cells.duplicated(), "identical repeat of a plot")


def _reject_merged_labels(table: Table, roles: dict[str, str], keys: pd.DataFrame) -> None:
    """Detect a label that is only on the first row of each group, as merged cells are saved."""
    for role in sorted(roles.keys() & {"family", "trial", "replicate", "block"}):
        blank_mask = table.cells[roles[role]] == ""
        if (
            blank_mask.iloc[0]
            or (~blank_mask).sum() < 2
            or not (blank_mask | blank_mask.shift(-1, fill_value=False)).all()
        ):
            continue
        if role == "family":  # One row of a line may give its family.
            blank_mask = blank_mask.groupby(keys["line"]).transform("all")
        if blank_mask.mean() > 0.5:
            raise InputError(
                f"{table.format_location(blank_mask.idxmax())}: the column {roles[role]!r} is filled only on the first "
                "row of each group. Unmerge its cells and fill in every row, or add it to layout.ignore."
            )


def _find_label_columns(table: Table, columns: Sequence[str], names: frozenset[str]) -> list[str]:
    return [column for column in columns if normalize_name(column) in names and has_labels(table.cells[column])]


def _build_keys(table: Table, roles: dict[str, str], file: PhenotypeFile) -> pd.DataFrame:
    def get_labels(role: str) -> pd.Series:
        cells = table.cells[roles[role]]
        is_verbatim = role in _VERBATIM_ROLES or (role == "location" and roles[role] == roles.get("environment"))
        return cells if is_verbatim else convert_to_labels(cells)

    key_roles = [*KEY_COLUMNS, *DESIGN_COLUMNS, "location", "plot"]
    keys = pd.DataFrame({role: get_labels(role) if role in roles else "" for role in key_roles})
    for role, configured in (("year", file.year), ("region", file.region)):
        if not configured:
            continue
        conflict_mask = (keys[role] != "") & (keys[role].str.casefold() != configured.casefold())
        if conflict_mask.any():
            label = conflict_mask.idxmax()
            raise InputError(
                f"{table.format_location(label)}: the {role} is {keys.at[label, role]!r}, but the settings give this "
                f"file the {role} {configured!r}. Remove that setting, or add {roles[role]!r} to layout.ignore."
            )
        keys[role] = configured
    # A `location` with one line in each is a position in the field or in the seed store.
    if roles.get("location") not in (None, roles.get("environment")) and identifies_lines(
        keys["location"], keys["line"], number_groups([keys["environment"], keys["year"]])
    ):
        keys["location"] = ""
        del roles["location"]
    unassigned_columns = [name for name in table.cells if name not in roles.values()]
    subsample_columns = _find_label_columns(table, unassigned_columns, SUBSAMPLE_NAMES)
    keys["subsample"] = table.cells[subsample_columns].sum(axis="columns") if subsample_columns else ""
    keys["has_plot_id"] = normalize_name(roles.get("plot", "")) == "plotid"
    return keys


def _add_conditions(keys: pd.DataFrame, table: Table, roles: dict[str, str], kinds: dict[str, str]) -> list[Condition]:
    """Add a column to `keys` for each condition. Files share a key for their first condition of each kind."""
    conditions = [Condition("location", "location", roles["location"])] if "location" in roles else []
    for column, kind in kinds.items():
        is_first = all(condition.kind != kind for condition in conditions)
        key = (
            ("location" if kind == "location" else f"{kind} level") if is_first else f"{kind} {normalize_name(column)}"
        )
        cells = remove_times(table.cells[column])
        # `none` and `-` are levels of a treatment.
        keys[key] = (
            cells.str.replace(r"^(\d+)\.0$", r"\1", regex=True) if kind == TREATMENT else convert_to_labels(cells)
        )
        conditions.append(Condition(key, kind, column))
    return conditions
