"""kedro-datasets' types for tables and pages, specialised for the files in `<output>/<pipeline>/`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from kedro_datasets._typing import HTMLPreview, TablePreview
from kedro_datasets.pandas import CSVDataset
from kedro_datasets.text import TextDataset
from pyarrow import csv

from fieldcast.datasets.base import BaseDataset
from fieldcast.errors import InputError

# The column types of a table whose dtypes were not recorded. Other columns are inferred.
_NAME_COLUMNS = (
    *("trait", "environment", "other_environment", "line", "family", "held_out", "model", "baseline", "twin"),
    *("target", "split", "source", "marker", "chromosome", "group", "suggestion", "in_phenotypes", "in_genotypes"),
)
_NUMBER_COLUMNS = ("observed", "predicted", "sd", "lower", "upper", "test_fraction")
_ARROW_TYPES = {"str": pa.string(), "float32": pa.float32(), "float64": pa.float64()}


class TableDataset(CSVDataset, BaseDataset):
    """A `pandas.CSVDataset` that uses Arrow's faster reader and writer, and loads names such as 007 and NA as text."""

    def load(self) -> pd.DataFrame:
        return read_table(Path(self._get_load_path()))

    def save(self, data: pd.DataFrame) -> None:
        path = Path(self._get_save_path())
        path.parent.mkdir(parents=True, exist_ok=True)
        csv.write_csv(pa.Table.from_pandas(data, preserve_index=False), path)

    def preview(self, nrows: int = 20) -> TablePreview:
        head = pd.read_csv(Path(self._get_load_path()), nrows=nrows, dtype="str", keep_default_na=False)
        return TablePreview(head.to_dict(orient="split"))


class PageDataset(TextDataset, BaseDataset):
    """A `text.TextDataset` for an HTML report, whose plots Kedro-Viz previews."""

    DEFAULT_FS_ARGS = {  # noqa: RUF012
        "open_args_save": {"mode": "w", "encoding": "utf-8"},
        "open_args_load": {"mode": "r", "encoding": "utf-8"},
    }

    def preview(self) -> HTMLPreview:
        return HTMLPreview("\n\n".join(re.findall("<img [^>]*>", self.load())))


def describe_dtypes(table: pd.DataFrame) -> dict[str, Any]:
    """Return the name of each column's dtype, or the list of its categories, for `read_table`."""
    return {
        str(column): dtype.categories.tolist() if isinstance(dtype, pd.CategoricalDtype) else str(dtype)
        for column, dtype in table.dtypes.items()
    }


def read_table(path: Path, dtypes: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """Read a result table.

    Args:
        path: A CSV file that `TableDataset` wrote.
        dtypes: The result of `describe_dtypes` for the saved table, which is then restored exactly.
    """
    types = dict.fromkeys(_NAME_COLUMNS, pa.string()) | dict.fromkeys(_NUMBER_COLUMNS, pa.float64())
    pandas_dtypes = {}
    for column, dtype in (dtypes or {}).items():
        pandas_dtypes[column] = pd.CategoricalDtype(dtype) if isinstance(dtype, list) else dtype
        value_dtype = str(pandas_dtypes[column].categories.dtype) if isinstance(dtype, list) else dtype
        if value_dtype != "object":
            types[column] = _ARROW_TYPES.get(value_dtype)
    # The writer quotes all text, so only an unquoted empty cell is null.
    conversion = csv.ConvertOptions(
        column_types={column: kind for column, kind in types.items() if kind},
        null_values=[""],
        strings_can_be_null=dtypes is not None,
        quoted_strings_can_be_null=False,
    )
    try:
        table = csv.read_csv(path, None, csv.ParseOptions(newlines_in_values=True), conversion)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} is damaged ({error}). Run its pipeline again.") from error
    return table.to_pandas().astype(pandas_dtypes)
