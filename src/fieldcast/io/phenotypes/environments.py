"""The division of environments whose rows differ in a growing condition, a season or a year.

Each function takes the text keys of all files on a range index, and appends a level to the names
of only those environments that have several levels.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from fieldcast.errors import InputError, quote_names
from fieldcast.io.phenotypes.conditions import SOWING, TREATMENT, is_single_sowing

LocationFormatter = Callable[[int], str]

_PLOT_SCOPE = ["trial", "replicate"]


def split_by_condition(
    keys: pd.DataFrame, levels: pd.Series, kind: str, format_location: LocationFormatter
) -> pd.Series:
    """Return the environment names, divided where one environment has several `levels` in one year.

    Args:
        keys: The keys, with the Boolean column `has_values`.
        levels: The level of each row, empty where the cell is blank and NaN where its file has no
            such column. The series is named after the column.
        kind: The kind of condition.
        format_location: Returns the file and the row of an index label.
    """
    rows = keys[["environment", "year", "trial"]].assign(level=levels)[keys["has_values"]]
    # A blank treatment may mean the control. A blank site means the only site, if there is only one.
    known = rows[rows["level"].notna() & ((rows["level"] != "") | (kind == TREATMENT))]
    varying = known[known.groupby(["environment", "year"])["level"].transform("nunique") > 1]
    if varying.empty:
        return keys["environment"]
    names = {
        name
        for (name, _), group in varying.groupby(["environment", "year"])
        if not (kind == SOWING and is_single_sowing(group["level"], group["trial"]))
    }
    blank_mask = rows["level"].fillna("") == ""
    error_mask = blank_mask & rows["environment"].isin(names) & rows["year"].isin(varying["year"])
    if error_mask.any():
        name = keys.at[error_mask.idxmax(), "environment"]
        known_levels = sorted(set(known.loc[known["environment"] == name, "level"]) - {""})
        raise InputError(
            f"{format_location(error_mask.idxmax())}: no {levels.name!r}, but other rows of the environment {name!r} "
            f"have {quote_names(known_levels)}. Fill in that column on every row, or add it to layout.ignore."
        )
    return _append_levels(keys["environment"], levels.fillna("").where(keys["environment"].isin(names), ""))


def split_by_year(keys: pd.DataFrame, format_location: LocationFormatter) -> pd.Series:
    """Return the environment names of `keys`, divided by year. `format_location` locates a row without one."""
    pairs = keys.loc[(keys["environment"] != "") & (keys["year"] != ""), ["environment", "year"]].drop_duplicates()
    recurring_mask = keys["environment"].isin(pairs.loc[pairs.duplicated("environment"), "environment"])
    undated_mask = recurring_mask & (keys["year"] == "")
    if undated_mask.any():
        name = keys.at[undated_mask.idxmax(), "environment"]
        years = sorted(pairs.loc[pairs["environment"] == name, "year"])
        raise InputError(
            f"{format_location(undated_mask.idxmax())}: no year, but {name!r} was grown in {quote_names(years)}. "
            "Fill in the year, or give this file a year in the settings."
        )
    # A name that already ends in its year is kept, so that a later season at that site does not rename it.
    is_dated = [
        name.endswith(f"_{year}") for name, year in keys.loc[recurring_mask, ["environment", "year"]].to_numpy()
    ]
    recurring_mask[recurring_mask] = ~np.array(is_dated, dtype=bool)
    return _append_levels(keys["environment"], keys["year"].where(recurring_mask, ""))


def split_by_season(keys: pd.DataFrame, values: pd.DataFrame) -> pd.Series:
    """Return the environment names, divided where a file without a year is another season than other files.

    Args:
        keys: The keys, with the Boolean column `has_environment_column`.
        values: The trait values, on the index of `keys`.
    """
    rows = keys[keys["environment"] != ""]
    rows = rows[rows.groupby("environment")["source"].transform("nunique") > 1]
    labels = _label_files(list(rows["source"].unique()))
    levels = pd.Series("", keys.index)
    for _, environment in rows[rows["environment"].isin(rows.loc[rows["year"] == "", "environment"])].groupby(
        "environment"
    ):
        # Files with a year come first, so that they keep the environment's name.
        files = sorted((file for _, file in environment.groupby("source")), key=lambda file: not _has_year(file))
        seasons: list[list[pd.DataFrame]] = []
        for file in files:
            season = next((s for s in seasons if all(_is_same_season(file, other, values) for other in s)), None)
            if season is None:
                seasons.append(season := [])
            season.append(file)
        for season in seasons:
            if len(seasons) > 1 and not _has_year(season[0]):
                levels[pd.concat(season).index] = labels[season[0]["source"].iloc[0]]
    return _append_levels(keys["environment"], levels)


def _is_same_season(first: pd.DataFrame, second: pd.DataFrame, values: pd.DataFrame) -> bool:
    """Return whether the rows that two files have for one environment can be from one season."""
    if _has_year(first) and _has_year(second):
        return True  # `split_by_year` decides.
    common = [name for name in [*_PLOT_SCOPE, "plot"] if (first[name] != "").any() and (second[name] != "").any()]
    if "plot" in common:
        pairs = first[[*common, "line"]].drop_duplicates(common).merge(second[[*common, "line"]], on=common)
        pairs = pairs[pairs["plot"] != ""]
        if len(pairs):
            return bool((pairs["line_x"] == pairs["line_y"]).mean() > 0.5)
    if not (values.loc[first.index].notna().any() & values.loc[second.index].notna().any()).any():
        return True
    if _has_year(first) or _has_year(second):
        return False
    # Distinct plots are parts of one field. The caller asks about files without an environment column.
    if "plot" in common or not (first["has_environment_column"].any() or second["has_environment_column"].any()):
        return True
    return first[[*common, "line"]].merge(second[[*common, "line"]].drop_duplicates()).empty


def _has_year(keys: pd.DataFrame) -> bool:
    return bool((keys["year"] != "").any())


def _label_files(sources: list[str]) -> dict[str, str]:
    """Return each file's stem, prefixed with as many directory names as make the labels unique."""
    parts = {source: [*Path(source).resolve().parts[1:-1], get_file_stem(Path(source))] for source in sources}
    for depth in range(1, max(map(len, parts.values()), default=0) + 1):
        labels = {source: "_".join(names[-depth:]) for source, names in parts.items()}
        if len(set(labels.values())) == len(labels):
            return labels
    return {source: source for source in sources}


def get_file_stem(path: Path) -> str:
    """Return the name of `path` without its extension and without `.gz`."""
    return Path(path.name.removesuffix(".gz")).stem


def _append_levels(names: pd.Series, levels: pd.Series) -> pd.Series:
    return names.mask((levels != "") & (names != ""), names + "_" + levels)
