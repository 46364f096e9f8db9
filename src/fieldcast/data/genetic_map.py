"""A linkage map."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class GeneticMap:
    """`positions` has the text `chromosome` and the float `position_cm`, indexed by marker. `source` is the file."""

    positions: pd.DataFrame
    source: str = "map"
