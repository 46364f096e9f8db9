"""One table among the objects of an R file."""

from pathlib import Path
from typing import Any

import pandas as pd

from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.io.cells import format_cell
from fieldcast.io.phenotypes.table import Table, name_columns
from fieldcast.io.rdata_file import read_objects


def read_r_table(path: Path, object_name: str | None, name_fragment: str, fix: str) -> Table:
    """Read a data frame or a matrix from an .RData or .rds file.

    Args:
        path: The file.
        object_name: The object to read. If None, the one whose name contains `name_fragment`,
            or else the only data frame, or else the only matrix.
        name_fragment: Lower-case text that the object's name usually contains.
        fix: The sentence that tells the user how to select one of several objects.
    """
    objects = read_objects(path)
    tables: dict[str, Any] = {key: value for key, value in objects.items() if getattr(value, "ndim", 0) == 2}
    if not tables:
        raise InputError(f"{path}: none of its objects is a table. Save the table as a data frame.")
    candidates = [object_name] if object_name else _find_candidates(tables, name_fragment)
    if len(candidates) > 1:
        raise InputError(f"{path}: {quote_names(candidates)} could each be the table to read. {fix}")
    name = candidates[0]
    if name not in tables:
        raise InputError(
            f"{path}: no table is named {name!r}.{format_suggestion(name, tables)} "
            f"There are {quote_names(tables, 20)}. {fix}"
        )
    frame = tables[name].to_pandas() if hasattr(tables[name], "to_pandas") else pd.DataFrame(tables[name])
    if frame.empty:
        raise InputError(f"{path}: the table {name!r} is empty. Check that this is the right file.")
    columns = [frame.index, *(column for _, column in frame.items())]
    cells = pd.DataFrame(dict(enumerate(map(_format_cells, columns))), index=range(1, len(frame) + 1), dtype="str")
    header = ["", *_format_cells(frame.columns)]
    return Table(path, "R", f"object {name!r}, row", name_columns(path, header, cells))


def _find_candidates(tables: dict[str, Any], name_fragment: str) -> list[str]:
    matching_names = [name for name in tables if name_fragment in name.casefold()]
    frame_names = [name for name, table in tables.items() if isinstance(table, pd.DataFrame)]
    return matching_names or frame_names or list(tables)


def _format_cells(column: pd.Series | pd.Index) -> list[str]:
    return [format_cell(value).strip() for value in column.to_numpy(object, na_value="")]
