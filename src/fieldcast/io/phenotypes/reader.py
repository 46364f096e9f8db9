"""Any number of phenotype files as one table of plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.config.columns import DEFAULT_COLUMN_OPTIONS, ColumnOptions, PhenotypeFile
from fieldcast.config.layout import LayoutOptions
from fieldcast.config.reading import DEFAULT_READER_OPTIONS, ReaderOptions
from fieldcast.data.phenotypes import ANNOTATION_COLUMNS, DESIGN_COLUMNS, KEY_COLUMNS, Phenotypes
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.io.cells import match_column, normalize_name
from fieldcast.io.phenotypes.column_names import ROLE_NAMES
from fieldcast.io.phenotypes.consistency import reconcile_keys
from fieldcast.io.phenotypes.environments import get_file_stem
from fieldcast.io.phenotypes.file_reader import ParsedFile, parse_table
from fieldcast.io.phenotypes.plot_ids import join_field_books
from fieldcast.io.phenotypes.r_table import read_r_table
from fieldcast.io.phenotypes.repeats import mask_duplicate_values
from fieldcast.io.phenotypes.roles import create_missing_column_error, get_configured_columns, get_setting_key
from fieldcast.io.phenotypes.spellings import Variants, find_variants, replace_variants
from fieldcast.io.phenotypes.table import MAX_LISTED_COLUMNS, Table
from fieldcast.io.phenotypes.text_table import read_text_table
from fieldcast.io.phenotypes.values import remove_ontology_code
from fieldcast.io.rdata_file import is_rdata

DEFAULT_ENVIRONMENT = "field"
_DEFAULT_LAYOUT = LayoutOptions()


def read_phenotypes(
    files: Sequence[PhenotypeFile | Path],
    columns: ColumnOptions = DEFAULT_COLUMN_OPTIONS,
    reading: ReaderOptions = DEFAULT_READER_OPTIONS,
    layout: LayoutOptions = _DEFAULT_LAYOUT,
    traits: Sequence[str] = (),
) -> Phenotypes:
    """Read the plots of phenotype files, sorted by environment and line.

    Args:
        files: The files, each optionally with the year or region that its columns lack.
        columns: The names of the key columns, where they are not usual ones.
        reading: The encoding, separator, decimal mark and sheet.
        layout: The shape of the tables and the names of their design columns.
        traits: The traits to read, which keep the names given here. By default, every numeric
            column that is not a key, a design column or a serial number.

    Raises:
        InputError: For any error in the files or in the settings that describe them.
    """
    file_options = _validate_files(files)
    traits = list(dict.fromkeys(traits))
    configured_columns = get_configured_columns(columns, layout)
    tables = [_read_table(file.path, columns, reading, layout) for file in file_options]
    unused_columns = _drop_ignored_columns(tables, layout)
    field_books = [] if columns.line else join_field_books(tables)
    settings = [(get_setting_key(role), name) for role, name in configured_columns.items()]
    for setting_key, name in [*settings, *(("layout.conditions", name) for name in layout.conditions)]:
        _find_configured_column(tables, setting_key, name)
    parsed_files = [
        parse_table(table, file, configured_columns, reading, layout, traits)
        for table, file in zip(tables, file_options, strict=True)
    ]
    parsed_files = [
        parsed
        for parsed in parsed_files
        if len(parsed.plots.values.columns) or not any(parsed.table is book for book in field_books)
    ]
    _validate_traits(parsed_files, configured_columns, traits)

    keys = pd.concat([_complete_keys(parsed, layout) for parsed in parsed_files], ignore_index=True)
    tables_by_source = {str(table.path): table for table in tables}

    def format_location(label: int) -> str:
        source = keys.at[label, "source"]
        return f"{source}, {tables_by_source[source].row_term} {keys.at[label, 'source_row']}"

    values, trait_variants = _concatenate_values(parsed_files, traits)
    conditions = {condition.key: condition for parsed in reversed(parsed_files) for condition in parsed.conditions}
    detect_seasons = layout.environment_per_file is not False
    result = reconcile_keys(keys, values, list(conditions.values()), detect_seasons, format_location)
    if layout.environment_per_file is None:
        _reject_overlapping_files(result.keys, values)
    values, duplicate_notices = mask_duplicate_values(result.keys, values, format_location)

    for parsed in parsed_files:
        applied = [condition.column for condition in parsed.conditions if condition.key in result.applied_conditions]
        unused_columns += [
            {"file": str(parsed.table.path), "column": name, "reason": reason}
            for name, reason in parsed.unused_columns.items()
            if name not in applied
        ]
    available_traits = pd.Series([name for parsed in parsed_files for name in parsed.plots.available_traits])
    notes = result.notes | {
        "files": [parsed.summary for parsed in parsed_files],
        "traits": list(values),
        "available_traits": replace_variants(available_traits, trait_variants).unique().tolist(),
        "merged_trait_spellings": trait_variants,
        "unused_columns": unused_columns,
        "notices": [*(notice for table in tables for notice in table.notices), *result.notices, *duplicate_notices],
    }
    output_keys = result.keys[[*KEY_COLUMNS, *DESIGN_COLUMNS, "source", *ANNOTATION_COLUMNS]]
    order = _compute_canonical_order(output_keys, values)
    return Phenotypes(output_keys.iloc[order].reset_index(drop=True), values.iloc[order].reset_index(drop=True), notes)


def _validate_files(files: Sequence[PhenotypeFile | Path]) -> list[PhenotypeFile]:
    file_options = [file if isinstance(file, PhenotypeFile) else PhenotypeFile(path=file) for file in files]
    if not file_options:
        raise InputError("No phenotype file is named. Name one in the setting `phenotypes`.")
    paths = [file.path.resolve() for file in file_options]
    for index, path in enumerate(paths):
        if path in paths[:index]:
            raise InputError(f"{file_options[index].path}: named twice among the phenotypes. Name it once.")
    return file_options


def _read_table(path: Path, columns: ColumnOptions, reading: ReaderOptions, layout: LayoutOptions) -> Table:
    if is_rdata(path):
        return read_r_table(path, layout.r_object, "pheno", "Set layout.r_object to one of them.")
    line_names = frozenset([normalize_name(columns.line)]) if columns.line else frozenset().union(*ROLE_NAMES["line"])
    return read_text_table(path, reading, line_names)


def _find_configured_column(tables: list[Table], setting_key: str, name: str) -> list[tuple[Table, str]]:
    """Return each table that has the column `name`, with its spelling there. At least one must have it."""
    matches = [(table, column) for table in tables if (column := match_column(table.cells.columns, name))]
    if not matches:
        raise create_missing_column_error(tables, setting_key, name)
    return matches


def _drop_ignored_columns(tables: list[Table], layout: LayoutOptions) -> list[dict[str, str]]:
    dropped = []
    for name in [layout.ignore] if isinstance(layout.ignore, str) else layout.ignore:
        for table, column in _find_configured_column(tables, "layout.ignore", name):
            table.cells = table.cells.drop(columns=column)
            dropped.append({"file": str(table.path), "column": column, "reason": "listed in layout.ignore"})
    return dropped


def _validate_traits(parsed_files: list[ParsedFile], configured_columns: dict[str, str], traits: Sequence[str]) -> None:
    """Require values for every requested trait, and a trait or families from every file."""
    paths = ", ".join(str(parsed.table.path) for parsed in parsed_files)
    plots = [parsed.plots for parsed in parsed_files]
    measured = {name for part in plots for name, values in part.values.items() if values.notna().any()}
    for name in traits:
        if name in measured:
            continue
        if any(name in part.values for part in plots):
            raise InputError(f"{paths}: the trait {name!r} has no values. Name another.")
        choices = list(dict.fromkeys(remove_ontology_code(trait) for part in plots for trait in part.selectable_traits))
        has_environments = any(parsed.has_environments for parsed in parsed_files)
        hint = "" if has_environments else " If those are environments, set layout.trait."
        raise InputError(
            f"{paths}: no trait is named {name!r}.{format_suggestion(name, choices)} "
            + (f"Choose among {quote_names(choices, 80)}.{hint}" if choices else "Add a column for it.")
        )
    for parsed in parsed_files:
        has_traits = not parsed.plots.values.columns.empty
        if not measured or not (has_traits or traits or "family" in parsed.roles):
            raise InputError(
                f"{parsed.table.path}: no trait has numbers among the columns "
                f"{quote_names(parsed.table.cells, MAX_LISTED_COLUMNS)}. "
                "Name the trait to see which cell is invalid, or check that this is the right file."
            )
        if has_traits and "environment" in configured_columns and not parsed.has_environments:
            raise create_missing_column_error([parsed.table], "columns.environment", configured_columns["environment"])


def _complete_keys(parsed: ParsedFile, layout: LayoutOptions) -> pd.DataFrame:
    """Return the file's keys with their origin, and with an environment if it has values but names none."""
    keys, table = parsed.plots.keys, parsed.table
    keys = keys.assign(
        source=str(table.path),
        source_row=table.row_numbers[keys.index].astype("str").array,
        has_environment_column=parsed.has_environments,
    )
    if parsed.has_environments or parsed.plots.values.columns.empty:
        return keys
    if layout.environment_per_file:
        return keys.assign(environment=get_file_stem(table.path))
    return keys.assign(environment=keys["region"].replace("", DEFAULT_ENVIRONMENT))


def _concatenate_values(parsed_files: list[ParsedFile], traits: Sequence[str]) -> tuple[pd.DataFrame, Variants]:
    values = pd.concat([parsed.plots.values for parsed in parsed_files], ignore_index=True).astype(float)
    if traits:
        return values[list(traits)], {}
    # Within one file, `Ht` and `HT` are two traits.
    variants = {
        name: spellings
        for name, spellings in find_variants(pd.Series(values.columns)).items()
        if not any(parsed.plots.values.columns.isin(spellings).sum() > 1 for parsed in parsed_files)
    }
    names = replace_variants(pd.Series(values.columns), variants).unique()
    merged = {name: values[variants[name]].max(axis="columns") if name in variants else values[name] for name in names}
    return pd.DataFrame(merged).dropna(axis="columns", how="all"), variants


def _reject_overlapping_files(keys: pd.DataFrame, values: pd.DataFrame) -> None:
    """Prevent files from different fields from being averaged because they have no environment column."""
    keys = keys.loc[~keys["has_environment_column"], ["environment", "line", "source"]]
    if keys["source"].nunique() < 2:
        return
    for trait in values:
        entries = keys.loc[values[trait].notna()].drop_duplicates()
        shared = entries[entries.duplicated(["environment", "line"], keep=False)]
        if len(shared):
            raise InputError(
                f"{', '.join(shared['source'].unique())}: these files give {trait!r} for the same lines "
                "and have no environment column. Set layout.environment_per_file to true if each is an "
                "environment, or to false if they are plots of one."
            )


def _compute_canonical_order(keys: pd.DataFrame, values: pd.DataFrame) -> np.ndarray:
    """Return a row order that does not depend on the order of the rows in the files."""
    names = dict.fromkeys(["environment", *KEY_COLUMNS, *DESIGN_COLUMNS, "source"])
    codes = [pd.factorize(keys[name], sort=True)[0] for name in names]
    plot_codes = pd.factorize(keys["plot"], sort=True)[0]
    return np.lexsort([*(code for code in codes if code.any()), *values.to_numpy().T, plot_codes][::-1])
