"""An input file as named columns of text."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fieldcast.errors import InputError

# The name given to a first column without a header, which is how R and pandas write row names.
ROW_NAMES = "(row names)"
MAX_LISTED_COLUMNS = 40


@dataclass(eq=False)
class Table:
    """The cells of a file, and what its format declares about them.

    Attributes:
        path: The file.
        format: The name of the file's format.
        row_term: What a row number counts in messages, such as "line".
        cells: The text of each cell, on a unique index.
        row_numbers: The row number in the file for each index label. Initially the label itself.
        line_column: The column of line names, where the format declares it.
        missing_number: The format's own code for a missing value.
        non_trait_columns: The reason for each column that is known not to be a trait.
        dropped_row_counts: The number of rows dropped for each reason.
        notices: Sentences for the user about how the file was interpreted.
    """

    path: Path
    format: str
    row_term: str
    cells: pd.DataFrame
    row_numbers: pd.Series = field(init=False)
    line_column: str | None = None
    missing_number: float | None = None
    non_trait_columns: dict[str, str] = field(default_factory=dict)
    dropped_row_counts: Counter[str] = field(default_factory=Counter)
    notices: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.row_numbers = self.cells.index.to_series()

    def format_location(self, label: int) -> str:
        """Return the file and the row number of the index label `label`, as the start of a message."""
        return f"{self.path}, {self.row_term} {self.row_numbers[label]}"

    def drop_rows(self, mask: pd.Series, reason: str) -> None:
        """Remove the rows where `mask` is true, and count them under `reason`."""
        if mask.any():
            self.dropped_row_counts[reason] += int(mask.sum())
            self.cells = self.cells[~mask]


def name_columns(path: Path, header: list[str], cells: pd.DataFrame) -> pd.DataFrame:
    """Return `cells` with `header` as column names, without the columns that are entirely blank.

    Raises:
        InputError: If a name occurs twice. The message names `path`.
    """
    names: dict[int, str] = {}
    for index, name in enumerate(header):
        if name and name in names.values():
            raise InputError(f"{path}: two columns are named {name!r}. Rename or remove one.")
        if name or (cells.iloc[:, index] != "").any():
            names[index] = name or (f"(unnamed {index + 1})" if names else ROW_NAMES)
    return cells.iloc[:, list(names)].set_axis(list(names.values()), axis="columns")


def number_groups(columns: list[pd.Series]) -> pd.Series:
    """Return one integer for each distinct combination of the values in `columns`, which share an index."""
    frame = pd.concat(columns, axis="columns", ignore_index=True)
    return frame.groupby(list(frame), sort=False, dropna=False).ngroup()
