"""Phenotype formats of other programs, which declare their header and the types of their columns."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fieldcast.errors import InputError
from fieldcast.io.cells import normalize_name
from fieldcast.io.phenotypes.table import ROW_NAMES, Table

Rows = list[tuple[int, list[str]]]

# Joins the two header rows of a Flapjack file. A cell never contains a tab.
_HEADER_SEPARATOR = "\t"
_PLINK_MISSING_NUMBER = -9
_PLINK_SAMPLE_COLUMNS = ("sid", "pat", "mat", "sex")
_FIELD_BOOK_COLUMNS = ["trait", "value", "timestamp", "person", "location", "number"]
_DEVICE_LOCATION = "location of the device"


@dataclass(frozen=True)
class Header:
    """The header of a table.

    Attributes:
        index: The index of its last row among the rows of the file.
        names: The name of each column.
        annotate: Applies the format's declarations to the parsed table.
    """

    index: int
    names: list[str]
    annotate: Callable[[Table], None] = lambda _table: None


def find_declared_header(rows: Rows) -> Header | None:
    """Return the header that a TASSEL, Flapjack, PLINK or Field Book file declares in its first `rows`, or None."""
    headers = (parse(rows[index:], index) for index in range(len(rows) - 1) for parse in _HEADER_PARSERS)
    return next(filter(None, headers), None)


def _parse_tassel_header(rows: Rows, index: int) -> Header | None:
    """Parse `<Trait>` followed by names, or `<Phenotype>` above a row of column types and a row of names."""
    tag = rows[0][1][0].casefold()
    if tag == "<trait>":
        names, types = rows[0][1], ["taxa"]
    elif tag == "<phenotype>" and len(rows) > 2:
        index, names, types = index + 2, rows[2][1], [cell.casefold() for cell in rows[1][1]]
    else:
        return None

    def annotate(table: Table) -> None:
        column_types = {name: kind for name, kind in zip(names, types, strict=False) if name in table.cells}
        table.format, table.missing_number = "TASSEL", -999
        table.line_column = next((name for name, kind in column_types.items() if kind == "taxa"), None)
        table.non_trait_columns |= {name: f"TASSEL {kind}" for name, kind in column_types.items() if kind != "data"}

    return Header(index, names, annotate)


def _parse_plink_header(rows: Rows, index: int) -> Header | None:
    """Parse the header of a `--pheno` file: `FID IID`, or PLINK 2's `#FID IID` or `#IID`."""
    names = rows[0][1]
    if names[0].casefold() != "#iid" and [normalize_name(name) for name in names[:2]] != ["fid", "iid"]:
        return None

    def annotate(table: Table) -> None:
        table.format, table.missing_number = "PLINK", _PLINK_MISSING_NUMBER
        sample_columns = [name for name in names if name.casefold() in _PLINK_SAMPLE_COLUMNS]
        table.non_trait_columns |= dict.fromkeys(sample_columns, "PLINK sample information")

    return Header(index, names, annotate)


def _parse_flapjack_header(rows: Rows, index: int) -> Header | None:
    """Parse `# fjFile = PHENOTYPE` above a row of traits and an optional row of experiments."""
    if normalize_name("".join(rows[0][1])) != "fjfilephenotype":
        return None
    offsets = [offset for offset, (_, cells) in enumerate(rows) if not cells[0].startswith("#")]
    if len(offsets) < 2:
        return None
    traits, experiments = rows[offsets[0]][1], rows[offsets[1]][1]
    if experiments[0]:
        return Header(index + offsets[0], traits, _annotate_flapjack)
    experiments = experiments + [""] * len(traits)
    names = [trait and trait + _HEADER_SEPARATOR + name for trait, name in zip(traits, experiments, strict=False)]
    return Header(index + offsets[1], ["", *names[1:]], _stack_experiments)


def _annotate_flapjack(table: Table) -> None:
    table.format, table.line_column = "Flapjack", table.cells.columns[0]


def _stack_experiments(table: Table) -> None:
    """Convert one column for each trait and experiment to one row for each line and experiment."""
    experiments: dict[str, dict[str, pd.Series]] = {}
    for name, cells in table.cells.iloc[:, 1:].items():
        trait, _, experiment = str(name).partition(_HEADER_SEPARATOR)
        if not experiment:
            raise InputError(f"{table.path}: the trait {trait!r} has no experiment below it. Name one for each trait.")
        experiments.setdefault(experiment, {})[trait] = cells
    lines = table.cells.iloc[:, 0]
    stacked = pd.concat(
        pd.DataFrame({ROW_NAMES: lines, "environment": name, **traits}) for name, traits in experiments.items()
    )
    table.row_numbers = pd.Series(stacked.index)
    table.cells = stacked.fillna("").astype("str").reset_index(drop=True)
    _annotate_flapjack(table)


def _parse_field_book_header(rows: Rows, index: int) -> Header | None:
    """Parse the Field Book app's database export, whose GPS `location` repeats the name of an imported column."""
    names, normalized = list(rows[0][1]), [normalize_name(name) for name in rows[0][1]]
    start = normalized.index("trait") if "trait" in normalized else 0
    if normalized[start : start + len(_FIELD_BOOK_COLUMNS)] != _FIELD_BOOK_COLUMNS:
        return None
    location_index = start + _FIELD_BOOK_COLUMNS.index("location")

    def annotate(table: Table) -> None:
        table.format = "Field Book"
        table.cells = table.cells.drop(columns=_DEVICE_LOCATION)

    if "location" not in normalized[:start]:
        return None
    names[location_index] = _DEVICE_LOCATION
    return Header(index, names, annotate)


_HEADER_PARSERS = (_parse_tassel_header, _parse_plink_header, _parse_flapjack_header, _parse_field_book_header)
