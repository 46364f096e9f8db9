"""The sites of the earlier trials, and the year of the next one."""

import datetime
from pathlib import Path

import pandas as pd

from fieldcast.data.dataset import BreedingDataset
from fieldcast.errors import InputError
from fieldcast.io.phenotypes.column_names import YEAR_PATTERN
from fieldcast.io.phenotypes.environments import get_file_stem
from fieldcast.preprocessing.environments.names import remove_year


def describe_past_environments(dataset: BreedingDataset) -> pd.DataFrame:
    """Return the `site`, `location`, `region` and `year` of each environment of `dataset`, the latest last.

    A site is the name of an environment without its season, which is a year or the name of its file. `year` is 0 where
    it is unknown.
    """
    environments = dataset.environments
    sources = dataset.plots.keys.groupby("environment")["source"].first().reindex(environments.index)
    sites, years = [], []
    for name, label, source in zip(environments.index, environments["year"], sources, strict=True):
        year = max(map(int, YEAR_PATTERN.findall(label) or YEAR_PATTERN.findall(name)), default=0)
        undated_name = name if label else name.removesuffix(f"_{get_file_stem(Path(source))}")
        sites.append(remove_year(undated_name, label or (str(year) if year else "")) or name)
        years.append(year)
    table = pd.DataFrame({"site": sites, "year": years, "region": environments["region"]}, environments.index)
    # A site that was planned under the name of a past environment belongs to that environment's site.
    table["site"] = table["site"].map(table["site"]).fillna(table["site"])
    table["location"] = environments["location"].replace("", None).fillna(table["site"])
    return table.sort_values("year", kind="stable")


def describe_sites(names: pd.Index, past: pd.DataFrame, year: int | None) -> pd.DataFrame:
    """Return the `location`, `year`, `region` and latest `past_environment` of each planned site.

    Args:
        names: Each is a past environment, the site of one, or new. The last two columns are empty for a new one.
        past: From `describe_past_environments`.
        year: Unset: the year after the latest in `past`, or else the current one.
    """
    year = year or (int(past["year"].max()) + 1 if past["year"].any() else datetime.date.today().year)
    latest = dict(zip(past["site"], past.index, strict=True)) | dict(zip(past.index, past.index, strict=True))
    past_names = [latest.get(name, "") for name in names]
    matched = past.reindex(past_names).set_axis(names)
    if len(repeated := past[past["site"].isin(matched["site"]) & (past["year"] == year)]):
        raise InputError(
            f"design.year is {year}, and {repeated.index[0]!r} already has results from that year, with which the new "
            "plots would be merged. Give a later year, or another name for the site."
        )
    columns = {
        "location": matched["location"].fillna(names.to_series()),
        "year": year,
        "region": matched["region"].fillna(""),
        "past_environment": past_names,
    }
    return pd.DataFrame(columns, names)
