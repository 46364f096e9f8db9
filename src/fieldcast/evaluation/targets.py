"""The environments that a sparse-testing study predicts, and those that may enrich its training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.environments import find_earlier_years, get_year_key
from fieldcast.errors import InputError, format_suggestion, quote_names
from fieldcast.preprocessing.name_matching import match_names

ALL_ENVIRONMENTS = "all"


@dataclass(frozen=True, eq=False)
class Target:
    """The environments at `environment_indices`, which are predicted together under `name`."""

    name: str
    environment_indices: np.ndarray


def find_targets(
    environments: pd.DataFrame,
    measured_indices: np.ndarray,
    names: Sequence[str],
    year: str | None,
    include_all_years: bool = False,
) -> list[Target]:
    """Return a target for each named region, and one for all named environments.

    Args:
        environments: `year` and `region`, indexed by name.
        measured_indices: The environments in which the trait has values. Only they join a target.
        names: Regions, environments or `ALL_ENVIRONMENTS`. Empty: each region, or else each environment.
        year: The year of the regions. Unset: each one's latest.
        include_all_years: Whether a region has its environments of every year instead.
    """

    def create_target(name: str, members: Sequence[str]) -> Target:
        return Target(name, measured_indices[environments.index[measured_indices].isin(members)])

    if year is not None and year not in set(environments["year"]):
        years = sorted(set(environments["year"]) - {""})
        raise InputError(f"No environment is in the year {year!r}. The years are: {quote_names(years, 30) or 'none'}.")
    eligible = environments if year is None or include_all_years else environments[environments["year"] == year]
    regions = sorted(set(eligible["region"]) - {""})
    if not names and not regions:
        return [create_target(name, [name]) for name in eligible.index]
    # The settings parser splits a name such as "Ames, IA" at its comma.
    names = [", ".join(names)] if ", ".join(names) in {*regions, *environments.index} else names
    targets, environment_names = [], []
    for requested in dict.fromkeys(names or regions):
        name = match_names([requested], [*regions, *environments.index, ALL_ENVIRONMENTS]).get(requested, requested)
        if name in regions:
            members = eligible[(eligible["region"] == name) & eligible.index.isin(environments.index[measured_indices])]
            is_latest = members["year"] == max(members["year"], key=get_year_key, default="")
            targets.append(create_target(name, members.index[is_latest | include_all_years]))
        elif name in environments.index:
            environment_names.append(name)
        elif name == ALL_ENVIRONMENTS:
            targets.append(create_target(name, eligible.index))
        else:
            raise InputError(
                f"There is no target {requested!r}.{format_suggestion(requested, [*regions, *environments.index])} "
                f"The regions are: {quote_names(regions, 30) or 'none'}. "
                f"The environments are: {quote_names(environments.index, 60)}."
            )
    if environment_names:
        environment_names = sorted(set(environment_names))
        targets.append(create_target(" + ".join(environment_names), environment_names))
    return targets


def find_eligible_environments(environments: pd.DataFrame, test_indices: np.ndarray) -> np.ndarray:
    """Return a mask of the `environments` that are undated, or no later than the earliest at `test_indices`."""
    years = environments["year"]
    earliest = min(filter(None, years.iloc[test_indices]), key=get_year_key, default="")
    # Two seasons that their labels cannot order, such as "wet 2022" and "dry 2022", do not train each other.
    return years.isin(["", earliest]).to_numpy() | find_earlier_years(years, earliest) | (not earliest)


def group_by_source(
    environments: pd.DataFrame, target_indices: np.ndarray, enrichment_indices: np.ndarray
) -> dict[str, np.ndarray]:
    """Group `enrichment_indices` by year if it differs from those of `target_indices`, else by region or by name."""
    target_years = {"", *environments["year"].iloc[target_indices]}
    labels = np.array(
        [
            (f"region {region}" if region else name) if year in target_years else f"year {year}"
            for name, year, region in environments.iloc[enrichment_indices][["year", "region"]].itertuples()
        ]
    )
    return {str(label): enrichment_indices[labels == label] for label in np.unique(labels)}
