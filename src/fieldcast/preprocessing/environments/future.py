"""Descriptions of environments without data. A future season has no weather, so it gets its site's history."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldcast.data.environments import complete_environment_table, find_earlier_years, get_covariates
from fieldcast.preprocessing.environments.descriptions import (
    fill_coordinates,
    find_site_rows,
    infer_locations,
    match_descriptions,
)
from fieldcast.preprocessing.environments.names import find_year, remove_year


def append_new_environments(trials: pd.DataFrame, names: Sequence[str], descriptions: pd.DataFrame) -> pd.DataFrame:
    """Return the environment table `trials`, followed by a row for each of `names`.

    A row comes from `descriptions` if that has one. Otherwise a name such as Ames or Ames_2025 gives its location and
    year. Gaps in the region, the coordinates and the covariates are filled from the same location's other rows.
    """
    if not len(names):
        return trials
    trials = complete_environment_table(trials)
    descriptions = complete_environment_table(descriptions.reindex(columns=trials.columns))
    descriptions["location"] = descriptions["location"].mask(
        descriptions["location"] == "", infer_locations(descriptions)
    )
    index = pd.Index(names, dtype="str")
    years = pd.Series([find_year(name) for name in index], index, dtype="str")
    sites = pd.Series(map(remove_year, index, years, strict=True), index, dtype="str")
    row_names = match_descriptions(pd.DataFrame({"location": sites, "year": years}), descriptions)
    new = complete_environment_table(descriptions.reindex(row_names).set_axis(index))

    known = pd.concat([trials, descriptions[~descriptions.index.isin(trials.index)]])
    known_locations = {location.casefold(): location for location in known["location"]}
    new["year"] = new["year"].mask(new["year"] == "", years)
    new["location"] = new["location"].mask(
        new["location"] == "", [known_locations.get(site.casefold(), site) for site in sites]
    )
    regions = known[known["region"] != ""].groupby("location")["region"].last().reindex(new["location"], fill_value="")
    new["region"] = new["region"].mask(new["region"] == "", regions.array)
    return pd.concat([trials, _fill_from_history(fill_coordinates(new, known), known, np.ones(len(known), dtype=bool))])


def hide_seasons(environments: pd.DataFrame, indices: np.ndarray, descriptions: pd.DataFrame) -> pd.DataFrame:
    """Return `environments` with the covariates of the rows `indices` replaced by their sites' earlier ones.

    A table does not say which covariates are known before planting, so all are replaced. `descriptions` has the
    environments without phenotypes, whose earlier years count as history too.
    """
    columns = get_covariates(environments).columns
    if columns.empty:
        return environments
    descriptions = complete_environment_table(descriptions.reindex(columns=environments.columns))
    known = pd.concat([environments, descriptions])
    is_timeless = np.r_[np.zeros(len(environments), dtype=bool), find_site_rows(descriptions)]
    hidden = environments.iloc[indices].assign(**dict.fromkeys(columns, np.nan), has_observed_weather=False)
    result = environments.copy()
    result.loc[hidden.index] = _fill_from_history(hidden, known, is_timeless)
    return result


def _fill_from_history(environments: pd.DataFrame, known: pd.DataFrame, is_timeless: np.ndarray) -> pd.DataFrame:
    """Fill gaps with the location's mean over the `known` rows that are earlier, or undated and `is_timeless`."""
    covariates, is_undated = get_covariates(known), (known["year"] == "").to_numpy()
    locations = known["location"].mask((known["location"] == "") & is_undated, known.index).to_numpy()
    history = pd.DataFrame(np.nan, environments.index, covariates.columns)
    for name, location, year in environments[["location", "year"]].itertuples():
        is_earlier = find_earlier_years(known["year"], year) if year else ~is_undated
        if location:
            history.loc[name] = covariates[(locations == location) & (is_earlier | (is_undated & is_timeless))].mean()
    is_filled = (get_covariates(environments).isna() & history.notna()).any(axis=1)
    return environments.fillna(history).assign(has_observed_weather=environments["has_observed_weather"] & ~is_filled)
