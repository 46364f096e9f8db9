"""Selection of a marker matrix or a kinship among the objects of an R file."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.errors import InputError, quote_names
from fieldcast.io.rdata_file import read_objects

# The absolute tolerance for the symmetry of a matrix that was rounded to three decimals.
_SYMMETRY_TOLERANCE = 1e-3


def read_tables(path: Path) -> dict[str, pd.DataFrame]:
    """Return the matrices and data frames of the R file `path`. Those in a named list are called `list$element`.

    An axis without dimnames has an integer index.
    """
    objects = read_objects(path)
    lists = {name: value for name, value in objects.items() if isinstance(value, dict)}
    objects |= {f"{name}${key}": value for name, elements in lists.items() for key, value in elements.items()}
    return {name: _convert_to_frame(value) for name, value in objects.items() if _is_table(value)}


def has_names(axis: pd.Index) -> bool:
    """Return whether `axis` holds names rather than row or column numbers."""
    return not pd.api.types.is_integer_dtype(axis)


def is_kinship(table: pd.DataFrame) -> bool:
    """Return whether `table` is numeric and square, and has the same names on both axes or is symmetric."""
    if not 1 < len(table) == table.shape[1] or not all(map(pd.api.types.is_numeric_dtype, set(table.dtypes))):
        return False
    if all(map(has_names, table.axes)):
        return set(table.index) == set(table.columns)
    matrix = table.to_numpy(float, na_value=np.nan)
    return np.allclose(matrix, matrix.T, atol=_SYMMETRY_TOLERANCE)


def select_table(
    path: Path, tables: dict[str, pd.DataFrame], requested: str | None, candidates: list[str], description: str
) -> str:
    """Return the name of the table to read.

    Args:
        path: The R file, for messages.
        tables: The result of `read_tables`.
        requested: The value of `reading.r_object`.
        candidates: The names of the tables with suitable content, of which there must be one unless `requested`.
        description: What the table holds, for messages.
    """
    names = [requested] if requested else candidates
    if len(names) == 1 and names[0] in tables:
        return names[0]
    problem = f"{quote_names(names)} could each be" if names else "no object looks like"
    problem = f"no readable table is named {requested!r}, to use as" if requested else problem
    raise InputError(f"{path}: {problem} the {description}. Set reading.r_object to one of: {quote_names(tables, 20)}.")


def _is_table(value: Any) -> bool:
    return getattr(value, "ndim", 0) == 2 and value.size > 0


def _convert_to_frame(value: Any) -> pd.DataFrame:
    if isinstance(value, pd.DataFrame | np.ndarray):
        return pd.DataFrame(value)
    index, columns = (value.coords[axis].values if axis in value.coords else None for axis in value.dims)
    return pd.DataFrame(value.values, index, columns)
