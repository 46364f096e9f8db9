"""Field results as they were read: one row for each plot, or for each line mean."""

from dataclasses import dataclass, field

import pandas as pd

KEY_COLUMNS = ["line", "environment", "family", "year", "region"]
DESIGN_COLUMNS = ["trial", "replicate", "block", "row", "column"]
# The site, the plot's identifier, and the row number in the file. None of them is a term of a model.
ANNOTATION_COLUMNS = ["location", "plot", "source_row"]


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """Trait values, and the keys that identify their plots.

    Attributes:
        keys: Text columns `KEY_COLUMNS`, `DESIGN_COLUMNS`, `source` (the file) and
            `ANNOTATION_COLUMNS`, empty where unknown. `line` and `environment` are never empty. An
            environment has one year, region and location, and a line has one family. A row may have
            no values and only name a family. Where a file has a row for each trait of a plot,
            `source_row` is the first of those rows.
        values: One float column for each trait, NaN where missing, on the index of `keys`.
        notes: What the readers recognised, dropped and counted. JSON values only. It includes
            `unused_columns` (the `file`, `column` and `reason` of each column that was left out),
            `available_traits` (every trait in the files, also those that were not requested) and
            `notices` (sentences that the user must see). Ingestion adds `excluded` (see `exclude_records`) and
            `unscreened_traits` (traits that are not screened for gross errors).
    """

    keys: pd.DataFrame
    values: pd.DataFrame
    notes: dict[str, object] = field(default_factory=dict)
