"""The expected gain of a selection, and the gain over past years."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from fieldcast.io.phenotypes.column_names import YEAR_PATTERN
from fieldcast.selection.ranking import INDEX

_GAIN_COLUMNS = ["selected_by", "trait", "candidate_mean", "selected_mean", "expected_gain", "gain_percent"]
_TREND_COLUMNS = ["trait", "year", "lines", "mean_value", "new_lines", "mean_value_of_new_lines"]


def compute_expected_gains(ranking: pd.DataFrame, selection: pd.DataFrame) -> pd.DataFrame:
    """Return the selected lines' mean less the candidates' mean, for each selection and trait.

    Args:
        ranking: From `rank_candidates`.
        selection: From `select_lines`.
    """
    by_trait = ranking[ranking["trait"] != INDEX]
    selected = selection[["trait", "line"]].rename(columns={"trait": "selected_by"})
    values = selected.merge(by_trait[["line", "trait", "value"]], on="line")
    gains = values.groupby(["selected_by", "trait"], sort=False)["value"].mean().reset_index(name="selected_mean")
    means = gains["trait"].map(by_trait.groupby("trait")["value"].mean()).astype(float)
    gains = gains.assign(candidate_mean=means, expected_gain=gains["selected_mean"] - means)
    # A percentage needs a scale with a true zero, which rules out centred values.
    is_positive = gains["trait"].map(by_trait.groupby("trait")["value"].min() > 0).astype(bool)
    return gains.assign(gain_percent=100 * gains["expected_gain"] / means.where(is_positive))[_GAIN_COLUMNS]


def compute_genetic_trend(predictions: pd.DataFrame, years: pd.Series, checks: Collection[str]) -> pd.DataFrame:
    """Return the mean predicted value of the lines tested in each year, and of those first tested in it.

    A line's value is its mean over all environments with data, so that years are compared on the same ones. A trait
    whose years all have the same lines has no rows.

    Args:
        predictions: Every line in every environment.
        years: Each environment's year as text. Where it has none, a year in its name is used.
        checks: Lines to leave out.
    """
    labels = pd.Series(years.to_numpy() + " " + years.index, years.index, dtype="str")
    numbers = labels.str.extract(f"({YEAR_PATTERN.pattern})", expand=False).dropna().astype(int)
    tested = predictions.loc[predictions["observed"].notna() & ~predictions["line"].isin(checks)]
    tested = tested[["trait", "line"]].assign(year=tested["environment"].map(numbers)).dropna().drop_duplicates()
    # Years with the same lines cannot differ.
    year_counts = tested.groupby("trait")["year"].transform("nunique")
    is_always_tested = tested.groupby(["trait", "line"])["year"].transform("size") == year_counts
    tested = tested[~is_always_tested.groupby(tested["trait"]).transform("all").astype(bool)].astype({"year": int})
    if tested.empty:
        return pd.DataFrame(columns=_TREND_COLUMNS)
    values = predictions[~predictions["deviation_only"]].groupby(["trait", "line"])["predicted"].mean()
    tested = tested.join(values, on=["trait", "line"])
    is_new = tested["year"] == tested.groupby(["trait", "line"])["year"].transform("min")
    tested["new"] = np.where(is_new, tested["predicted"], np.nan)
    trend = (
        tested.sort_values("year").groupby(["trait", "year"], sort=False)[["predicted", "new"]].agg(["count", "mean"])
    )
    trend = trend.loc[tested["trait"].unique()].reset_index()
    return trend.set_axis(_TREND_COLUMNS, axis="columns")
