import numpy as np
import pandas as pd
import pytest
from field_plots import (
    compute_means,
    compute_tables,
    create_incidence,
    create_keys,
    plan_augmented,
    plan_partly_replicated,
    plan_replicated,
    plan_unreplicated,
    simulate_field,
)
from hypothesis import given
from hypothesis import strategies as st


def test_without_a_design_repeated_rows_are_averaged():
    keys = pd.DataFrame({"line": list("bababa"), "environment": list("YYYXXX"), "block": ""})
    tables = compute_tables(keys, [1.0, 5.0, 2.0, 7.0, np.nan, 8.0])
    means = tables["line_means"]
    assert means.iloc[:, 1:5].to_numpy().tolist() == [["a", "X", 7.5, 2], ["a", "Y", 5, 1], ["b", "Y", 1.5, 2]]
    assert means["error_variance"].isna().all()
    assert tables["trials"][["plots", "lines", "effects"]].to_numpy().tolist() == [[2, 1, ""], [3, 2, ""]]


def test_without_a_design_variances_and_residuals_match_the_analysis_of_variance():
    keys, values, _ = simulate_field(np.random.default_rng(0), (np.tile(np.arange(20), 3), {}))
    values[7] += 6
    error_variance = values.reshape(3, 20).var(axis=0, ddof=1).mean()
    line_variance = values.reshape(3, 20).mean(axis=0).var(ddof=1) - error_variance / 3
    lines = create_incidence(keys["line"])
    precision = np.linalg.inv(line_variance * lines @ lines.T + error_variance * np.eye(60))
    projection = precision - np.outer(precision.sum(axis=0), precision.sum(axis=0)) / precision.sum()

    tables = compute_tables(keys, values)
    assert tables["trials"]["heritability"].item() == pytest.approx(
        line_variance / (line_variance + error_variance / 3)
    )
    assert tables["line_means"]["error_variance"].to_numpy() == pytest.approx(error_variance / 3)
    assert tables["outliers"][["value", "action"]].to_numpy().tolist() == [[values[7], "kept"]]
    expected = (projection @ values)[7] / np.sqrt(projection[7, 7])
    assert tables["outliers"]["studentised_residual"].item() == pytest.approx(expected)


@pytest.mark.parametrize("plan", [plan_replicated, plan_augmented, plan_partly_replicated])
def test_error_variances_are_those_of_the_means(plan):
    rng, squared_errors, variances = np.random.default_rng(1), [], []
    for _ in range(25):
        keys, values, true_values = simulate_field(rng, plan(rng))
        means = compute_tables(keys, values)["line_means"]
        squared_errors.append((means["value"] - true_values).var())
        variances.append(means["error_variance"].mean())
    assert np.mean(variances) == pytest.approx(np.mean(squared_errors), rel=0.15)


def test_error_variances_are_unknown_without_replicates():
    rng = np.random.default_rng(2)
    keys, values, _ = simulate_field(rng, plan_unreplicated(rng))
    copies = pd.concat([keys.assign(replicate="1"), keys.assign(replicate="2")]), np.tile(values, 2)
    samples = pd.concat([keys, keys]), np.append(values, values + 0.1 * rng.normal(size=120))
    for case in [(keys, values), copies, samples]:
        assert compute_tables(*case)["line_means"]["error_variance"].isna().all()


def test_samples_of_one_plot_count_as_their_mean():
    rng = np.random.default_rng(3)
    keys, values, _ = simulate_field(rng, plan_replicated(rng))
    keys["plot"] = np.arange(96).astype(str)
    sampled = compute_tables(pd.concat([keys, keys]), np.append(values - 0.25, values + 0.25))
    pd.testing.assert_frame_equal(sampled["line_means"], compute_tables(keys, values)["line_means"])


def test_valid_plots_are_seldom_listed_and_heritability_is_unbiased():
    rng = np.random.default_rng(6)
    keys, values, _ = zip(
        *(simulate_field(rng, plan_replicated(rng), environment=f"E{i}") for i in range(60)), strict=True
    )
    tables = compute_tables(pd.concat(keys), np.concatenate(values))
    assert tables["outliers"]["environment"].nunique() <= 8
    assert (tables["outliers"]["action"] == "kept").all()
    assert tables["trials"]["heritability"].mean() == pytest.approx(2 / 3, abs=0.07)


@pytest.mark.parametrize("value", [0.1, 0.0, np.nan])
def test_a_constant_or_absent_trait_has_no_heritability(value):
    lines, design = plan_replicated(np.random.default_rng(8))
    tables = compute_tables(create_keys(lines, **design), np.full(len(lines), value))
    assert tables["line_means"]["value"].tolist() == ([] if np.isnan(value) else [value] * 48)
    assert tables["trials"]["heritability"].isna().all()
    assert tables["outliers"].empty


LABELS = st.sampled_from(["", "1", "2", "3"])
IRREGULAR_PLOTS = st.lists(
    st.tuples(st.sampled_from("abcdef"), st.sampled_from("XXXY"), *[LABELS] * 5, st.integers(-1, 9) | st.just(900)),
    min_size=1,
    max_size=60,
).map(
    lambda rows: pd.DataFrame(
        rows, columns=["line", "environment", "trial", "replicate", "block", "row", "column", "value"]
    )
)


@pytest.mark.filterwarnings("error")
@given(IRREGULAR_PLOTS, st.integers(0, 99))
def test_any_design_gives_finite_means_in_any_row_order(plots, seed):
    shuffled = plots.sample(frac=1, random_state=seed)
    tables, shuffled_tables = compute_tables(plots, plots["value"]), compute_tables(shuffled, shuffled["value"])
    assert np.isfinite(tables["line_means"]["value"]).all()
    for name in ("line_means", "trials"):
        pd.testing.assert_frame_equal(tables[name], shuffled_tables[name], check_exact=True)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_unit_of_a_trait_does_not_matter(unit):
    rng = np.random.default_rng(10)
    keys, values, _ = simulate_field(rng, plan_augmented(rng))
    assert compute_means(keys, unit * (values + 1000)) / unit - 1000 == pytest.approx(compute_means(keys, values))
