"""The three shapes of a phenotype table, each converted to one row for each plot."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from fieldcast.config.layout import LayoutOptions, Shape
from fieldcast.errors import InputError, quote_names
from fieldcast.io.cells import normalize_name
from fieldcast.io.phenotypes.column_names import PLOT_NAMES, YEAR_PATTERN
from fieldcast.io.phenotypes.repeats import RepeatedDateFilter
from fieldcast.io.phenotypes.spellings import unify_spellings
from fieldcast.io.phenotypes.table import MAX_LISTED_COLUMNS, Table, number_groups
from fieldcast.io.phenotypes.values import ValueParser, match_traits

_NUMBERED_ENVIRONMENT_PATTERN = re.compile(r"(e|env|environment|loc|location|site|trial)\d+")
_DEFAULT_TRAIT_NAME = "value"


@dataclass(frozen=True, eq=False)
class ClassifiedTable:
    """A table whose columns have been classified.

    Attributes:
        table: The table.
        roles: The column of each role.
        keys: The text keys, on the index of the table's cells.
        other_columns: The columns that are not keys, any of which can be requested as a trait.
        measured_columns: Those of `other_columns` that are traits by default.
        parser: Converts cells to numbers.
        date_filter: Set if the table has a column of dates.
        layout: The layout settings.
        requested_traits: The traits to read, or none for all.
    """

    table: Table
    roles: dict[str, str]
    keys: pd.DataFrame
    other_columns: list[str]
    measured_columns: list[str]
    parser: ValueParser
    date_filter: RepeatedDateFilter | None
    layout: LayoutOptions
    requested_traits: Sequence[str]

    def parse_values(self, traits: Sequence[str], columns: Sequence[pd.Series]) -> list[pd.Series]:
        """Convert each of `columns`, which holds cells of the corresponding one of `traits`, to numbers."""
        parsed = self.parser.parse_columns(columns)
        return list(map(self.date_filter.keep_last_date, traits, parsed, strict=True)) if self.date_filter else parsed


@dataclass(frozen=True, eq=False)
class Plots:
    """The keys and values of a table, row for row. The index gives a label of the table's rows.

    Attributes:
        keys: The text keys.
        values: One column for each trait that was read.
        value_columns: The table's columns that the values came from.
        selectable_traits: Every name that could have been requested as a trait.
        available_traits: The traits that were read, and those that would be read if none were requested.
        text_traits: The traits in rows that were left out because their values are not numbers.
    """

    keys: pd.DataFrame
    values: pd.DataFrame
    value_columns: list[str] = field(default_factory=list)
    selectable_traits: list[str] = field(default_factory=list)
    available_traits: list[str] = field(default_factory=list)
    text_traits: list[str] = field(default_factory=list)


def detect_shape(source: ClassifiedTable) -> Shape:
    """Return the shape of `source`, or raise an `InputError` if it is ambiguous."""
    layout, roles, measured = source.layout, source.roles, source.measured_columns
    if layout.shape in ("traits", "observations"):
        return layout.shape
    has_trait_names = "trait_column" in roles and not _is_line_attribute(source)
    if has_trait_names and ("value_column" in roles or "environment" in roles):
        return "observations"
    if "environment" in roles:
        return "traits"
    if layout.shape or layout.trait:
        return "environments"
    if match_traits(source.table, source.requested_traits, source.other_columns):
        return "traits"
    if len(measured) > 1 and all(_NUMBERED_ENVIRONMENT_PATTERN.fullmatch(normalize_name(name)) for name in measured):
        return "environments"
    if len(measured) > 1 and (has_trait_names or all(map(YEAR_PATTERN.search, measured))):
        raise InputError(
            f"{source.table.path}: the columns {quote_names(measured)} could be traits or environments. "
            "Set layout.shape to traits or environments; with environments, layout.trait names the trait."
        )
    return "observations" if has_trait_names else "traits"


def _is_line_attribute(source: ClassifiedTable) -> bool:
    """Return whether the column `trait` classifies the lines, as a herbicide trait does."""
    if "value_column" in source.roles or source.layout.trait_column:
        return False
    labels = source.table.cells[source.roles["trait_column"]]
    return labels.nunique() > 1 and labels.groupby(source.keys["line"]).nunique().max() == 1


def _select_traits(
    source: ClassifiedTable, selectable: list[str], numeric: list[str]
) -> tuple[dict[str, str], list[str]]:
    """Return the table's name for each trait to read, and the names of all available traits."""
    if not source.requested_traits:
        return {name: name for name in numeric}, numeric
    traits = match_traits(source.table, source.requested_traits, selectable)
    return traits, [*traits, *(name for name in numeric if name not in traits.values())]


def _read_trait_columns(source: ClassifiedTable) -> Plots:
    traits, available_traits = _select_traits(source, source.other_columns, source.measured_columns)
    parsed = source.parse_values(list(traits), [source.table.cells[column] for column in traits.values()])
    values = pd.DataFrame(dict(zip(traits, parsed, strict=True)), index=source.keys.index)
    return Plots(source.keys, values, list(traits.values()), source.other_columns, available_traits)


def _read_observation_rows(source: ClassifiedTable) -> Plots:
    table = source.table
    if "trait_column" not in source.roles:
        # Files of observations may be accompanied by one that only gives families.
        if not source.measured_columns:
            return _read_trait_columns(source)
        raise InputError(
            f"{table.path}: no column has a usual name for the trait. "
            f"Set layout.trait_column to one of {quote_names(table.cells, MAX_LISTED_COLUMNS)}."
        )
    candidates = [source.roles["value_column"]] if "value_column" in source.roles else source.measured_columns
    if len(candidates) != 1:
        raise InputError(
            f"{table.path}: the column {source.roles['trait_column']!r} names traits, but the column of their values "
            "is unknown. Set layout.value_column to one of "
            f"{quote_names(candidates or source.other_columns, MAX_LISTED_COLUMNS)}, "
            "or layout.shape to traits if each column is a trait."
        )
    return _read_value_columns(source, {candidates[0]: source.keys})


def _read_environment_columns(source: ClassifiedTable) -> Plots:
    if not source.measured_columns:
        return Plots(source.keys, source.keys[[]])
    return _read_value_columns(source, {name: source.keys.assign(environment=name) for name in source.measured_columns})


def _read_value_columns(source: ClassifiedTable, keys_by_column: dict[str, pd.DataFrame]) -> Plots:
    """Read columns of values whose trait is named in each row or by a setting."""
    table = source.table
    cells = pd.concat([table.cells[column] for column in keys_by_column])
    rows_by_trait = _group_rows_by_trait(source, list(keys_by_column))
    numeric = [name for name, rows in rows_by_trait.items() if source.parser.is_numeric(cells[rows])]
    traits, available_traits = _select_traits(source, list(rows_by_trait), numeric)
    text_traits = [name for name in rows_by_trait if name not in numeric]
    if not traits:
        return Plots(source.keys, source.keys[[]], [], list(rows_by_trait), available_traits, text_traits)

    pairs = [(trait, column) for trait in traits for column in keys_by_column]
    parsed = source.parse_values(
        [trait for trait, _ in pairs],
        [table.cells.loc[rows_by_trait[traits[trait]], column] for trait, column in pairs],
    )
    plot_columns = [table.cells[name] for name in table.cells if normalize_name(name) in PLOT_NAMES]
    units = number_groups([source.keys["line"], *plot_columns])
    observations = pd.concat(
        keys_by_column[column].loc[values.index].assign(unit=units[values.index], trait=trait, value=values)
        for (trait, column), values in zip(pairs, parsed, strict=True)
    )
    keys, values = _pivot_observations(observations)
    return Plots(keys, values[list(traits)], list(keys_by_column), list(rows_by_trait), available_traits, text_traits)


def _group_rows_by_trait(source: ClassifiedTable, value_columns: list[str]) -> dict[str, pd.Index]:
    table = source.table
    if "trait_column" not in source.roles:
        requested_trait = source.requested_traits[0] if len(source.requested_traits) == 1 else None
        return {source.layout.trait or requested_trait or _DEFAULT_TRAIT_NAME: table.cells.index}
    names = table.cells[source.roles["trait_column"]]
    unnamed_mask = (names == "") & (table.cells[value_columns] != "").any(axis="columns")
    if unnamed_mask.any():
        location = table.format_location(unnamed_mask.idxmax())
        raise InputError(f"{location}: a value with no trait. Fill in {names.name!r}.")
    return {min(rows): rows.index for name, rows in names.groupby(unify_spellings(names)) if name}


def _pivot_observations(observations: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each plot, and an additional row wherever a plot has an additional value of a trait."""
    key_columns = [name for name in observations if name not in ("trait", "value")]
    observations = observations.sort_values("value", kind="stable")
    observations["repeat"] = observations.groupby([*key_columns, "trait"]).cumcount().to_numpy()
    observations["record"] = observations.groupby([*key_columns, "repeat"]).ngroup().to_numpy()
    first_rows = observations.sort_index(kind="stable").drop_duplicates("record")
    keys = first_rows.sort_values("record")[key_columns].drop(columns="unit")
    values = observations.pivot(index="record", columns="trait", values="value")
    return keys, values.set_axis(keys.index).rename_axis(columns=None)


SHAPE_READERS: dict[Shape, Callable[[ClassifiedTable], Plots]] = {
    "traits": _read_trait_columns,
    "observations": _read_observation_rows,
    "environments": _read_environment_columns,
}
