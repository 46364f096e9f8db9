"""The content of a pedigree or hybrids file."""

from dataclasses import dataclass

import pandas as pd

PARENT_COLUMNS = ["female", "male"]


@dataclass(frozen=True, eq=False)
class ParentTable:
    """Lines and their parents, by name.

    Attributes:
        rows: The text columns `line`, `female` and `male`, which is empty for an unknown parent.
        source: The file, for messages.
    """

    rows: pd.DataFrame
    source: str
