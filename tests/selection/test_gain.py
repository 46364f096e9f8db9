import numpy as np
import pandas as pd

from fieldcast.selection.gain import compute_expected_gains, compute_genetic_trend


def test_the_gain_is_the_selected_mean_less_the_candidates_mean_in_every_trait():
    values = {"trait": list("yyyddd"), "line": list("abcabc"), "value": [12.0, 10, 8, -2, 3, 2]}
    ranking = pd.DataFrame(values)
    gains = compute_expected_gains(ranking, ranking.head(1))
    assert gains[["selected_by", "trait", "expected_gain"]].to_numpy().tolist() == [["y", "y", 2], ["y", "d", -3]]
    np.testing.assert_allclose(gains["gain_percent"], [20, np.nan])
    assert compute_expected_gains(ranking, ranking.head(0)).empty


def test_the_trend_compares_years_on_the_same_environments_and_without_checks():
    predictions = pd.DataFrame(
        {
            "trait": "y",
            "environment": np.repeat(["first", "North_2021"], 4),
            "line": ["old", "kept", "new", "check"] * 2,
            "predicted": [1.0, 3, 5, 50, 101, 103, 105, 150],
            "observed": [1, 1, np.nan, 1, np.nan, 1, 1, 1],
            "deviation_only": False,
        }
    )
    years = pd.Series({"first": "2020", "North_2021": ""})
    trend = compute_genetic_trend(predictions, years, ["check"])
    assert trend.to_numpy().tolist() == [["y", 2020, 2, 52, 2, 52], ["y", 2021, 2, 54, 1, 55]]
    assert compute_genetic_trend(predictions, years.replace("2020", ""), []).empty
