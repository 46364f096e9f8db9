"""Keys that agree across rows and files: one family for a line; one year, region and site for an environment."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from fieldcast.data.phenotypes import DESIGN_COLUMNS
from fieldcast.errors import InputError, quote_names
from fieldcast.io.phenotypes.environments import LocationFormatter, split_by_condition, split_by_season, split_by_year
from fieldcast.io.phenotypes.spellings import Variants, find_distinct_lines, find_variants, replace_variants

_CONFLICT_FIXES = {
    "family": "Give each line one family, or set columns.family to another column.",
    "year": "Give these environments different names.",
    "region": "Give each environment one region, or these two different names.",
}


@dataclass(frozen=True)
class Condition:
    """A growing condition that one or more files have a column for.

    Attributes:
        key: The column of the keys that holds its levels.
        kind: Its kind, such as "location" or "treatment".
        column: Its column's name in the first of those files.
    """

    key: str
    kind: str
    column: str


@dataclass(frozen=True, eq=False)
class ReconciledKeys:
    """The result of `reconcile_keys`.

    Attributes:
        keys: The consistent keys.
        applied_conditions: The keys of the conditions that divided an environment.
        notices: Sentences for the user about the divided environments.
        notes: What was changed, for the QC report.
    """

    keys: pd.DataFrame
    applied_conditions: set[str]
    notices: list[str]
    notes: dict[str, object]


def reconcile_keys(
    keys: pd.DataFrame,
    values: pd.DataFrame,
    conditions: Sequence[Condition],
    detect_seasons: bool,
    format_location: LocationFormatter,
) -> ReconciledKeys:
    """Unify spellings, divide environments and fill in the attributes of lines and environments.

    Args:
        keys: The keys of all files, on a range index.
        values: The trait values, on the same index.
        conditions: The growing conditions in `keys`.
        detect_seasons: Whether files without a year may be separate seasons.
        format_location: Returns the file and the row of an index label.
    """
    keys = keys.assign(has_values=values.notna().any(axis="columns"))
    variants: dict[str, Variants] = {}
    for name in dict.fromkeys(
        ["environment", "family", "year", "region", *DESIGN_COLUMNS, *(c.key for c in conditions)]
    ):
        variants[name] = find_variants(keys[name])
        keys[name] = replace_variants(keys[name], variants[name])
    notices, applied_conditions = [], set()

    def rename_environments(names: pd.Series, notice: str = "") -> dict[str, list[str]]:
        changed = pd.DataFrame({"old": keys["environment"], "new": names})[keys["environment"] != names]
        keys["environment"] = names
        if notice and len(changed):
            notices.append(f"{notice}: {quote_names(sorted(changed['new'].unique()))}.")
        return {str(old): sorted(new) for old, new in changed.drop_duplicates().groupby("old")["new"]}

    for condition in conditions:
        names = split_by_condition(keys, keys[condition.key].rename(condition.column), condition.kind, format_location)
        if rename_environments(names, f"Environments were split by {condition.column!r}"):
            applied_conditions.add(condition.key)

    line_variants = find_variants(keys["line"])
    distinct_lines = find_distinct_lines(keys, line_variants) if line_variants else set()
    variants["line"] = {name: group for name, group in line_variants.items() if name not in distinct_lines}
    keys["line"] = replace_variants(keys["line"], variants["line"])
    keys["family"] = _fill_attribute(keys, "line", "family", format_location)

    if detect_seasons and keys["source"].nunique() > 1:
        notice = "Files without a year hold different plots of one environment, and were read as separate seasons"
        rename_environments(split_by_season(keys, values), notice)
        undated = keys.loc[keys["has_values"] & (keys["year"] == ""), ["environment", "source"]].drop_duplicates()
        if merged := sorted(set(undated.loc[undated.duplicated("environment"), "environment"])):
            notices.append(
                f"Several files without a year were read as one season of {quote_names(merged)}. "
                "If they are different seasons, add a column for the year."
            )
    split_years = rename_environments(split_by_year(keys, format_location))

    # A row that only gives a family needs an environment, and must not create one.
    assigned_mask = keys["environment"] != ""
    first_environment = keys.loc[assigned_mask, "environment"].min()
    keys.loc[~assigned_mask, ["environment", "year", "region"]] = [first_environment, "", ""]
    for name in ("year", "region"):
        keys[name] = _fill_attribute(keys, "environment", name, format_location)
    locations = (
        keys["location"].where(keys["has_values"] & (keys["location"] != "")).groupby(keys["environment"]).first()
    )
    keys["location"] = keys["environment"].map(locations).astype("str").fillna("")

    environments = keys.loc[assigned_mask, ["environment", "source"]].drop_duplicates()["environment"]
    notes: dict[str, object] = {
        "merged_spellings": {name: groups for name, groups in variants.items() if groups},
        "lines_kept_apart": [line_variants[name] for name in sorted(distinct_lines)],
        "environments_split_by_year": split_years,
        "environments_in_several_files": sorted(set(environments[environments.duplicated()])),
    }
    return ReconciledKeys(keys, applied_conditions, notices, notes)


def _fill_attribute(keys: pd.DataFrame, owner: str, attribute: str, format_location: LocationFormatter) -> pd.Series:
    """Return the column `attribute`, with blanks filled from the other rows of the same `owner`."""
    pairs = keys.loc[keys[attribute] != "", [owner, attribute]].drop_duplicates()
    conflicts = pairs.loc[pairs.duplicated(owner), owner]
    if len(conflicts):
        name = conflicts.min()
        first, second = pairs.index[pairs[owner] == name][:2]
        raise InputError(
            f"{format_location(second)}: the {owner} {name!r} has the {attribute} {keys.at[second, attribute]!r} "
            f"here, but {keys.at[first, attribute]!r} in {format_location(first)}. {_CONFLICT_FIXES[attribute]}"
        )
    return keys[owner].map(pairs.set_index(owner)[attribute]).astype("str").fillna("")
