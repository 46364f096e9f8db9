from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import compute_true_means, train_on_simulation

from benchmarks.in_memory import ingest
from fieldcast.config.predict import PredictOptions
from fieldcast.data.simulation import simulate
from fieldcast.errors import InputError
from fieldcast.parameters.validation import read_settings
from fieldcast.selection.criteria import resolve_criteria
from fieldcast.selection.priority import order_traits
from fieldcast.selection.ranking import INDEX, rank_candidates
from fieldcast.selection.selection import select_lines

CHECKS = ["F01-001", "F02-001"]


@pytest.fixture(scope="module")
def simulation():
    return simulate(families=5, family_size=19, markers=200, untested_families=1, seed=3)


@pytest.fixture(scope="module")
def trained(simulation):
    return train_on_simulation(simulation, new_environments=["New"])


def compute_ranking(trained, lower_is_better=(), **options):
    model, candidates = trained
    return rank_candidates(
        replace(model, directions=dict.fromkeys(lower_is_better, "lower")),
        candidates,
        PredictOptions(**options),
        seed=1,
    )


def compute_selection(ranking, options):
    return select_lines(ranking, options, {"yield": "higher", "height": "higher"})


def select_trait(ranking, trait):
    return ranking[ranking["trait"] == trait].set_index("line")


@pytest.mark.parametrize(
    ("target", "environments"),
    [((), "R"), (["R2"], "R2"), (["R1S2_2024"], "R1S2"), (["New"], "New"), (["R1", "New"], "R1")],
)
def test_the_value_is_the_mean_prediction_over_the_target(trained, target, environments):
    predictions = trained[0].predict(trained[1]).query("trait == 'yield'")
    means = predictions[predictions["environment"].str.startswith(environments)].groupby("line")["predicted"].mean()
    ranking = select_trait(compute_ranking(trained, target=target), "yield")
    np.testing.assert_allclose(ranking["value"], means[ranking.index], atol=1e-5)


def test_ranks_follow_the_values_overall_and_within_families(trained):
    ranking = select_trait(compute_ranking(trained), "yield")
    assert ranking["rank"].tolist() == ranking["value"].rank(ascending=False).tolist() == list(range(1, 96))
    assert ranking["rank_in_family"].tolist() == ranking.groupby("family")["value"].rank(ascending=False).tolist()
    assert set(ranking.loc[~ranking["tested"], "family"]) == {"F05"}


def test_lower_is_better_reverses_only_its_trait(trained):
    plain, reversed_ranking = compute_ranking(trained), compute_ranking(trained, lower_is_better=("height",))
    height = select_trait(reversed_ranking, "height")
    assert height.index.tolist() == select_trait(plain, "height").index.tolist()[::-1]
    assert height["p_top_10"].iloc[0] > 0.5 > 0.01 > height["p_top_10"].iloc[-1]
    pd.testing.assert_frame_equal(select_trait(reversed_ranking, "yield"), select_trait(plain, "yield"))


@pytest.mark.parametrize("checks", [[], CHECKS])
def test_probabilities_sum_to_a_tenth_of_the_candidates(trained, checks):
    ranking = compute_ranking(trained, checks=checks, weights={"yield": 1, "height": 1})
    assert ranking["p_top_10"].between(0, 1).all()
    np.testing.assert_allclose(ranking.groupby("trait")["p_top_10"].sum(), [(95 - len(checks)) / 10] * 3)


def test_checks_define_percent_of_checks_and_are_not_ranked(trained):
    plain, with_checks = (
        select_trait(compute_ranking(trained), "yield"),
        select_trait(compute_ranking(trained, checks=CHECKS), "yield"),
    )
    assert set(plain.index) - set(with_checks.index) == set(CHECKS)
    expected = 100 * plain.loc[with_checks.index, "value"] / plain.loc[CHECKS, "value"].mean()
    np.testing.assert_allclose(with_checks["percent_of_checks"], expected)
    assert plain["percent_of_checks"].isna().all()


def test_percent_of_checks_is_empty_for_deviations(trained):
    assert compute_ranking(trained, checks=CHECKS, target=["New"])["percent_of_checks"].isna().all()


def test_the_index_weighs_traits_in_genetic_sds(simulation, trained):
    ranking = compute_ranking(trained, lower_is_better=("height",), weights={"yield": 2, "height": 1})
    values = ranking.pivot(index="line", columns="trait", values="value")
    terms = values[["yield", "height"]].assign(constant=1)
    slopes = np.linalg.lstsq(terms, values[INDEX])[0]
    np.testing.assert_allclose(terms @ slopes, values[INDEX], atol=1e-5)
    true_sds = [compute_true_means(simulation, trait).std() for trait in ("yield", "height")]
    np.testing.assert_allclose(slopes[:2] * true_sds, [2, -1], rtol=0.25)
    assert ranking["trait"].iloc[0] == INDEX


def test_the_index_does_not_depend_on_a_traits_units(simulation):
    in_millimetres = replace(simulation.phenotypes, values=simulation.phenotypes.values * [1, 10])
    first, second = (
        select_trait(compute_ranking(train_on_simulation(variant, "GBLUP"), weights={"yield": 1, "height": 1}), INDEX)[
            "value"
        ]
        for variant in (simulation, replace(simulation, phenotypes=in_millimetres))
    )
    np.testing.assert_allclose(first, second[first.index], atol=0.02)


def test_selection_takes_a_tenth_for_each_trait_or_for_the_index(trained):
    ranking = compute_ranking(trained)
    assert (
        compute_selection(ranking, PredictOptions()).groupby("trait")["rank"].agg(list).tolist()
        == [list(range(1, 10))] * 2
    )
    selected = compute_selection(compute_ranking(trained, weights={"yield": 1}), PredictOptions(select=4))
    assert selected[["trait", "rank"]].to_numpy().tolist() == [[INDEX, rank] for rank in (1, 2, 3, 4)]
    assert (
        selected["predicted height"].tolist() == select_trait(ranking, "height").loc[selected["line"], "value"].tolist()
    )


@pytest.mark.parametrize("bound", ["min", "max"])
def test_selection_follows_the_ranking_within_thresholds_and_caps(trained, bound):
    ranking = compute_ranking(trained)
    heights = select_trait(ranking, "height")["value"]
    limit, expected = heights.median(), []
    for line, family in select_trait(ranking, "yield")["family"].items():
        passes = heights[line] >= limit if bound == "min" else heights[line] <= limit
        if passes and [selected_family for _, selected_family in expected].count(family) < 2:
            expected.append((line, family))
    options = PredictOptions(select=7, max_per_family=2, thresholds={"height": {bound: limit}})
    assert select_trait(compute_selection(ranking, options), "yield").index.tolist() == [
        line for line, _ in expected[:7]
    ]


def test_lines_without_a_family_have_no_cap_and_an_unmet_threshold_selects_none(trained):
    ranking = compute_ranking(trained).assign(family="")
    assert len(compute_selection(ranking, PredictOptions(select=5, max_per_family=1))) == 10
    assert compute_selection(ranking, PredictOptions(thresholds={"yield": {"min": 99}})).empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": {"yeild": 1}}, "predict.weights.*Did you mean 'yield'"),
        ({"thresholds": {"oil": {"min": 1}}}, "predict.thresholds names 'oil'"),
        ({"thresholds": {"yield": {"min": 2, "max": 1}}}, "predict.thresholds has a min of 2 above"),
        ({"thresholds": {"Yield": {"min": 2}}, "target": ["New"]}, "deviations from an unknown mean"),
        ({"checks": ["nobody"]}, "predict.checks names 'nobody'"),
        ({"checks": CHECKS, "candidates": CHECKS}, "leaves no candidate"),
        ({"candidates": ["F09"]}, "predict.candidates names 'F09'"),
        ({"weights": {"yield": 1}, "weights_per_unit": {"Yield": 1}}, "'yield' is in both"),
        ({"target": ["R9"]}, "predict.target names 'R9'"),
    ],
)
def test_invalid_criteria_are_rejected(trained, options, message):
    with pytest.raises(InputError, match=message):
        resolve_criteria(
            read_settings({"predict": options}).predict,
            {"yield": trained[0].fits["yield"].response_has_data},
            trained[1].lines,
            trained[0].environments,
        )


def test_a_model_without_uncertainty_leaves_it_empty(simulation):
    ranking = compute_ranking(train_on_simulation(simulation, "Ridge"), weights={"yield": 1})
    assert ranking["value"].notna().all()
    assert ranking[["sd", "lower", "upper", "reliability", "p_top_10"]].isna().all(axis=None)


def test_yield_is_first_unless_traits_are_named(simulation):
    values = simulation.phenotypes.values[["height", "yield"]].rename(columns={"yield": "Grain_Yield"})
    dataset = ingest(simulation.genotypes, replace(simulation.phenotypes, values=values))
    assert order_traits(dataset, []) == ["Grain_Yield", "height"]
    assert order_traits(dataset, ["Height", "grain_yield"]) == ["height", "Grain_Yield"]


def test_candidates_limit_the_ranking_and_keep_their_values(trained):
    complete = select_trait(compute_ranking(trained, checks=CHECKS), "yield")
    ranking = select_trait(compute_ranking(trained, checks=CHECKS, candidates=["F05", "F03-002"]), "yield")
    assert set(ranking.index) == {*complete.index[complete["family"] == "F05"], "F03-002"}
    assert ranking["rank"].tolist() == list(range(1, 21))
    assert ranking["p_top_10"].sum() == pytest.approx(2)
    columns = ["value", "sd", "percent_of_checks"]
    pd.testing.assert_frame_equal(ranking[columns], complete.loc[ranking.index, columns])


def test_weights_per_unit_are_the_slopes_of_the_index(trained):
    ranking = compute_ranking(trained, lower_is_better=("height",), weights_per_unit={"yield": 200, "height": 3})
    values = ranking.pivot(index="line", columns="trait", values="value")
    slopes = np.linalg.lstsq(values[["yield", "height"]].assign(constant=1), values[INDEX])[0]
    np.testing.assert_allclose(slopes[:2], [200, -3], rtol=1e-4)


def test_observations_are_counted_by_trait_within_the_target(simulation):
    keys, values = simulation.phenotypes.keys, simulation.phenotypes.values.copy()
    values.loc[keys["line"] == "F01-002", "height"] = np.nan
    is_repeated = (keys["line"] == "F01-001") & (keys["environment"] == "R1S1_2024")
    phenotypes = replace(
        simulation.phenotypes,
        keys=pd.concat([keys, keys[is_repeated]], ignore_index=True),
        values=pd.concat([values, values[is_repeated] + 0.2], ignore_index=True),
    )
    ranking = compute_ranking(train_on_simulation(replace(simulation, phenotypes=phenotypes)), target=["R1"])
    rows = ranking.set_index(["trait", "line"])[["observed_mean", "plot_count", "environment_count", "tested"]]
    mean = values.loc[(keys["line"] == "F01-001") & (keys["region"] == "R1"), "yield"].mean()
    assert rows.loc["yield", "F01-001"].tolist() == [pytest.approx(mean + 0.05), 3, 2, True]
    assert rows.loc["yield", "F01-002"].tolist()[1:] == [2, 2, True]
    assert rows.loc["height", "F01-002"].tolist() == [pytest.approx(np.nan, nan_ok=True), 0, 0, False]
