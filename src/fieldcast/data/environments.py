"""The table that describes environments: where and when each one is, and its covariates."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

TEXT_COLUMNS = ["year", "region", "location"]
COORDINATE_COLUMNS = ["latitude", "longitude"]
# Every further column is a float covariate. Text is empty, and numbers are NaN, where unknown.
ENVIRONMENT_COLUMNS = [*TEXT_COLUMNS, *COORDINATE_COLUMNS, "has_observed_weather"]
WEATHER_PREFIX = "weather:"
# The POSIX convention for two-digit years.
_CENTURY_PIVOT = 69


@dataclass(frozen=True, eq=False)
class EnvironmentFile:
    """An environment table or a weather table, as it was read.

    Attributes:
        rows: For environments: `TEXT_COLUMNS`, `COORDINATE_COLUMNS`, `planting_date` and the covariates, indexed by
            name. For weather: the variables, indexed by environment and date.
        source: The file, for messages.
        unused_columns: The columns that are neither keys nor numeric variables.
    """

    rows: pd.DataFrame
    source: str
    unused_columns: list[str]


def complete_environment_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with `ENVIRONMENT_COLUMNS` first. Absent columns and absent text become unknown."""
    table = table.reindex(columns=[*ENVIRONMENT_COLUMNS, *_list_covariates(table)])
    text = {name: table[name].astype("str").fillna("") for name in TEXT_COLUMNS}
    table = table.assign(**text, has_observed_weather=table["has_observed_weather"].eq(True))
    return table.astype(dict.fromkeys([*COORDINATE_COLUMNS, *_list_covariates(table)], float))


def get_covariates(environments: pd.DataFrame) -> pd.DataFrame:
    """Return the covariate columns of `environments`, in their raw units."""
    return environments[_list_covariates(environments)]


def is_weather_column(name: str) -> bool:
    """Return whether the covariate `name` is a summary of daily weather."""
    return name.startswith(WEATHER_PREFIX)


def get_year_key(year: str) -> tuple[int, ...]:
    """Return a sort key under which 2021, 2021-22, 22, 2022A and 2022B ascend. It is empty without a number."""
    numbers = [int(number) for number in re.findall(r"\d+", year)]
    if numbers and numbers[0] < 100:
        numbers[0] += 2000 if numbers[0] <= _CENTURY_PIVOT else 1900
    return (*numbers, *map(ord, re.findall(r"\d[ _-]?([A-Z])$", year.upper())))


def find_earlier_years(years: pd.Series, year: str) -> np.ndarray:
    """Return a mask of the `years` that are known to precede `year`."""
    earlier = [other for other in years.unique() if () < get_year_key(other) < get_year_key(year)]
    return years.isin(earlier).to_numpy()


def _list_covariates(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in ENVIRONMENT_COLUMNS]
