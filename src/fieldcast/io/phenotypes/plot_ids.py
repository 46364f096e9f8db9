"""Tables that identify their plots only by `plot_id`, as the Field Book app can export them."""

import pandas as pd

from fieldcast.errors import InputError
from fieldcast.io.cells import normalize_name
from fieldcast.io.phenotypes.column_names import ROLE_NAMES, is_identifier, is_metadata
from fieldcast.io.phenotypes.roles import has_labels
from fieldcast.io.phenotypes.table import ROW_NAMES, Table

_LINE_NAMES = frozenset().union(*ROLE_NAMES["line"])


def join_field_books(tables: list[Table]) -> list[Table]:
    """Give each of `tables` that has a `plot_id` and no line column the key columns of those that have both.

    Returns:
        The tables that supplied keys, which need no values of their own.
    """
    columns = [(table, {normalize_name(name): name for name in table.cells}) for table in tables]
    with_ids = [
        (table, names["plotid"], not any(map(_may_name_lines, names.values())))
        for table, names in columns
        if "plotid" in names
    ]
    exports = [(table, column) for table, column, lacks_lines in with_ids if lacks_lines]
    books = [
        table.cells.set_index(column).filter([name for name in table.cells if is_metadata(name)])
        for table, column, lacks_lines in with_ids
        if exports and not lacks_lines
    ]
    for table, column in exports:
        if not books:
            raise InputError(
                f"{table.path}: the plots have a {column!r} but no line. Give their field_book.csv as a further "
                "phenotype file, export all imported columns from the Field Book app, or set columns.line."
            )
        keys, plot_ids = pd.concat(books).fillna(""), table.cells[column]
        keys = keys[~keys.index.duplicated()]
        if (is_unknown := ~plot_ids.isin(keys.index)).any():
            raise InputError(
                f"{table.format_location(is_unknown.idxmax())}: no other phenotype file has the {column} "
                f"{plot_ids[is_unknown.idxmax()]!r}. Give its field book too, or correct it."
            )
        keys = keys.loc[plot_ids].set_axis(plot_ids.index)
        # The export's own `location` holds GPS positions, which are not labels.
        added = [name for name in keys if name not in table.cells or not has_labels(table.cells[name])]
        table.cells = pd.concat([keys[added], table.cells.drop(columns=added, errors="ignore")], axis="columns")
    return [table for table, _, lacks_lines in with_ids if exports and not lacks_lines]


def _may_name_lines(column: str) -> bool:
    return (
        normalize_name(column) in _LINE_NAMES
        or column == ROW_NAMES
        or (is_identifier(column) and not is_metadata(column))
    )
