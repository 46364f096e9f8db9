"""The environment table with its weather, and its join to the environments that have phenotypes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.environments import (
    COORDINATE_COLUMNS,
    EnvironmentFile,
    complete_environment_table,
    get_covariates,
    get_year_key,
    is_weather_column,
)
from fieldcast.errors import InputError, quote_names
from fieldcast.preprocessing.environments.names import remove_year
from fieldcast.preprocessing.environments.weather import summarise_weather
from fieldcast.preprocessing.name_matching import match_names

# A record that spans more days than this holds several seasons, so its first date is no planting date.
_MAX_SEASON_DAYS = 550


@dataclass(frozen=True, eq=False)
class Descriptions:
    """Described environments (`table`, as `complete_environment_table` returns it), their files, and `notices`."""

    table: pd.DataFrame
    source: str
    notices: list[str]


def combine_descriptions(
    environments: EnvironmentFile | None, weather: EnvironmentFile | None, weather_days: int
) -> Descriptions:
    """Return the rows of `environments`, with `weather` summarised over `weather_days` from planting."""
    files = [file for file in (environments, weather) if file]
    notices = [
        f"{file.source}: columns that are not numeric variables were left out: {quote_names(file.unused_columns, 12)}."
        for file in files
        if file.unused_columns
    ]
    rows = environments.rows if environments else pd.DataFrame(index=pd.Index([], dtype="str"))
    planting_dates = rows.get("planting_date", pd.Series(pd.NaT, rows.index))
    table = complete_environment_table(rows.drop(columns="planting_date", errors="ignore"))
    if weather:
        table = _add_weather(table, planting_dates.dropna(), weather, weather_days, notices)
    covariates = get_covariates(table)
    seasonal = covariates[list(filter(is_weather_column, covariates))] if weather else covariates
    table = table.assign(has_observed_weather=seasonal.notna().any(axis=1))
    return Descriptions(table, " and ".join(file.source for file in files), notices)


def describe_trials(
    environments: pd.DataFrame, keys: pd.DataFrame, descriptions: Descriptions
) -> tuple[pd.DataFrame, Descriptions]:
    """Describe the environments that have phenotypes.

    Args:
        environments: Their `year` and `region`, indexed by name.
        keys: The keys of the phenotypes, which may have a `location`.
        descriptions: From `combine_descriptions`.

    Returns:
        Their complete table, and the descriptions of all other environments and of whole sites.

    Raises:
        InputError: No description matches any environment, or one gives another year than the phenotypes.
    """
    table, notices = descriptions.table, list(descriptions.notices)
    locations = keys[keys["location"] != ""].groupby("environment")["location"].first()
    trials = complete_environment_table(environments.assign(location=locations.reindex(environments.index)))
    row_names = match_descriptions(trials.assign(location=infer_locations(trials)), table)
    if len(table) and len(trials):
        if row_names.isna().all():
            raise InputError(
                f"{descriptions.source} and the phenotypes share no environment. The first has "
                f"{quote_names(table.index)}, and the second {quote_names(trials.index)}. Use the same names."
            )
        if len(absent := row_names.index[row_names.isna()]):
            notices.append(f"Not described in {descriptions.source}: {quote_names(absent, 12)}.")
    described = complete_environment_table(table.reindex(row_names).set_axis(trials.index))
    for name, year, other in zip(trials.index, trials["year"], described["year"], strict=True):
        if year and other and set(get_year_key(year)).isdisjoint(get_year_key(other)) and get_year_key(year):
            raise InputError(
                f"{descriptions.source}: {name!r} is in the year {other!r} here, and in {year!r} in the phenotypes. "
                "Correct one of them."
            )
    for column in ("year", "region"):
        described[column] = trials[column].mask(trials[column] == "", described[column])
    inferred = infer_locations(described.assign(location=trials["location"]))
    described["location"] = described["location"].mask(described["location"] == "", inferred)
    others = table[~table.index.isin(row_names) | find_site_rows(table)]
    others = others.assign(location=others["location"].mask(others["location"] == "", infer_locations(others)))
    return fill_coordinates(described, pd.concat([described, others])), Descriptions(
        others, descriptions.source, notices
    )


def infer_locations(environments: pd.DataFrame) -> pd.Series:
    """Return each row's `location`, or else its name if its `year` is known, without that year."""
    locations = [
        remove_year(location or (name if year else ""), year)
        for name, location, year in environments[["location", "year"]].itertuples()
    ]
    return pd.Series(locations, environments.index, dtype="str")


def match_descriptions(environments: pd.DataFrame, table: pd.DataFrame) -> pd.Series:
    """Return the name of the row of `table` for each of `environments`, or NaN.

    It is the row with the environment's name, or else the only one with its location and year, or else the row
    without a year that is named after its location.
    """
    by_name = match_names(environments.index, table.index)
    candidates = table[(table["year"] != "") | find_site_rows(table)]
    locations = infer_locations(candidates).mask(candidates["year"] == "", candidates.index)
    keys = pd.MultiIndex.from_arrays([locations.str.casefold(), candidates["year"]])
    by_site = dict(zip(keys[~keys.duplicated(keep=False)], candidates.index[~keys.duplicated(keep=False)], strict=True))
    names = [
        by_name.get(name) or by_site.get((location.casefold(), year)) or by_site.get((location.casefold(), ""))
        for name, location, year in environments[["location", "year"]].itertuples()
    ]
    return pd.Series(names, environments.index, dtype="str")


def find_site_rows(table: pd.DataFrame) -> np.ndarray:
    """Return a mask of the rows of `table` that can describe a site in all years: no year, and no other location."""
    return ((table["year"] == "") & ((table["location"] == "") | (table["location"] == table.index))).to_numpy()


def fill_coordinates(environments: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Fill the gaps in the coordinates of `environments` with the first that `known` has for the same location."""
    by_location = known[known["location"] != ""].groupby("location")[COORDINATE_COLUMNS].first()
    return environments.fillna(by_location.reindex(environments["location"]).set_axis(environments.index))


def _add_weather(
    table: pd.DataFrame, planting_dates: pd.Series, weather: EnvironmentFile, day_count: int, notices: list[str]
) -> pd.DataFrame:
    records = {name: daily.droplevel("environment") for name, daily in weather.rows.groupby(level="environment")}
    by_name, by_location = (match_names(set(names), records) for names in (table.index, infer_locations(table)))
    record_names = {
        name: record
        for name, location in infer_locations(table).items()
        if (record := by_name.get(name) or by_location.get(location))
    }
    if planting_dates.empty:
        record_names = by_name | {name: name for name in records.keys() - by_name.values()}
        for name, daily in records.items():
            if (daily.index[-1] - daily.index[0]).days > _MAX_SEASON_DAYS:
                raise InputError(
                    f"{weather.source}: the dates of {name!r} span several seasons. Give each environment's "
                    "`planting_date` with --environments FILE."
                )
        planting_dates = pd.Series({name: records[record].index[0] for name, record in record_names.items()})
        notices.append("There are no planting dates, so weather is counted from each environment's first date.")
    summaries = pd.DataFrame.from_dict(
        {
            name: summarise_weather(records[record], planting_dates[name], day_count)
            for name, record in sorted(record_names.items())
            if name in planting_dates
        },
        orient="index",
    )
    used = {record_names[name] for name in summaries.dropna(how="all").index}
    if not used:
        raise InputError(
            f"{weather.source}: no record covers the 30 days from an environment's planting date. It has "
            f"{quote_names(records)}, and the planting dates are for {quote_names(planting_dates.index)}. Check the "
            "names and the dates."
        )
    if unused := sorted(records.keys() - used):
        notices.append(f"Weather without a planting date within its dates was not used: {quote_names(unused, 12)}.")
    return complete_environment_table(table.join(summaries, how="outer"))
