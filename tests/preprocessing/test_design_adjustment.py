from dataclasses import replace
from functools import partial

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
from shared_data import shared

from benchmarks.in_memory import run_ingestion
from fieldcast.data.simulation import simulate
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.preprocessing import design_adjustment
from fieldcast.preprocessing.line_means import compute_line_means


def compute_gain(fields):
    """Return the mean gain over plain means in the correlation with the true values."""
    gains = []
    for keys, values, true_values in fields:
        plain = pd.Series(values).groupby(keys["line"]).mean()
        correlations = np.corrcoef([true_values, compute_means(keys, values), plain])[0]
        gains.append(correlations[1] - correlations[2])
    return np.mean(gains)


@pytest.mark.parametrize(
    "plan",
    [
        plan_replicated,
        plan_augmented,
        plan_unreplicated,
        *(partial(plan_partly_replicated, repeat_count=n) for n in (1, 5)),
    ],
)
def test_the_adjustment_helps_with_any_number_of_repeats_and_is_harmless_on_a_uniform_field(plan):
    rng = np.random.default_rng(2)
    assert compute_gain(simulate_field(rng, plan(rng)) for _ in range(20)) > 0.03
    assert compute_gain(simulate_field(rng, plan(rng), design_sd=0) for _ in range(20)) > -0.01


def test_complete_blocks_give_the_plain_means():
    lines = np.tile(np.arange(30), 3)
    keys, values, _ = simulate_field(np.random.default_rng(0), (lines, {"replicate": np.arange(90) // 30}))
    assert compute_means(keys, values) == pytest.approx(values.reshape(3, 30).mean(axis=0))


def test_a_second_stage_returns_the_one_stage_blups(monkeypatch):
    rng, fits = np.random.default_rng(1), []
    keys, values, _ = simulate_field(rng, plan_partly_replicated(rng, 30))
    estimate = design_adjustment.estimate_variances
    monkeypatch.setattr(design_adjustment, "estimate_variances", lambda *args: fits.append(estimate(*args)) or fits[0])
    means = compute_tables(keys, values)["line_means"]
    row_variance, column_variance, _, line_variance = fits[0].ratios * fits[0].error_variance

    def predict_lines(observed, incidence, covariance):
        precision = np.linalg.inv(line_variance * incidence @ incidence.T + covariance)
        return line_variance * incidence.T @ precision @ (observed - precision.sum(axis=0) @ observed / precision.sum())

    rows, columns = create_incidence(keys["row"]), create_incidence(keys["column"])
    covariance = row_variance * rows @ rows.T + column_variance * columns @ columns.T
    expected = predict_lines(values, create_incidence(keys["line"]), covariance + fits[0].error_variance * np.eye(120))
    assert predict_lines(means["value"], np.eye(90), np.diag(means["error_variance"])) == pytest.approx(
        expected, abs=1e-6
    )


def test_the_kinship_separates_blocks_from_the_related_lines_in_them():
    """Each block has half of an unlabelled family, so a block's mean alone confounds the two."""
    gains = []
    for seed in range(4):
        simulation = simulate(families=8, regions=1, sites=1, traits=1, heritability=0.7, seed=seed)
        blocks, true_values = np.arange(160) // 10, simulation.genetic_values["yield"]
        keys = simulation.phenotypes.keys.assign(family="", block=blocks.astype(str))
        values = simulation.phenotypes.values + np.random.default_rng(seed).normal(0, 0.2, (16, 1))[blocks]
        plots = replace(simulation.phenotypes, keys=keys, values=values)
        with_kinship = run_ingestion(simulation.genotypes, plots)["ingestion.line_means"]["value"]
        gains.append(
            with_kinship.corr(true_values) - compute_line_means(plots)["line_means"]["value"].corr(true_values)
        )
    assert np.mean(gains) > 0.05


@pytest.mark.parametrize("check_count", [0, 1, 2, 4, 5])
def test_two_trials_of_similar_lines_are_levelled(check_count):
    rng, differences = np.random.default_rng(check_count), []
    lines = np.array([*range(60), *range(120, 120 + check_count), *range(60, 120 + check_count)])
    trials = np.arange(len(lines)) >= 60 + check_count
    for _ in range(10):
        values = 10 + 0.5 * rng.normal(size=125)[lines] + 0.5 * rng.normal(size=len(lines)) + 2 * trials
        means = compute_means(create_keys(lines, trial=trials), values)
        differences.append(means[60:120].mean() - means[:60].mean())
    assert np.abs(differences).mean() < 0.25


def test_checks_preserve_the_merit_of_a_trial_of_selected_lines():
    rng = np.random.default_rng(3)
    lines = np.concatenate([[0, 0, 1, 1, *range(2 + 30 * trial, 32 + 30 * trial)] for trial in range(4)])
    trials = np.arange(len(lines)) // 34
    group_values, trial_effects = np.array([-6, -2, 2, 6]), np.array([3, -3, 3, -3])
    values = np.where(lines > 1, group_values[trials], 0) + trial_effects[trials] + 0.3 * rng.normal(size=len(lines))
    means = compute_means(create_keys(lines, trial=trials), values)
    assert means[2:].reshape(4, 30).mean(axis=1) == pytest.approx(group_values, abs=0.5)


def test_small_failed_trials_do_not_set_the_level_of_their_environment():
    plots = read_phenotypes([shared("formats/phenotypes/g2f_plots.csv")], traits=["Yield_Mg_ha"])
    means = compute_line_means(plots)["line_means"].groupby("environment")["value"].mean()
    assert means["SCH1_2021"] == pytest.approx(6.02, abs=0.1)


def test_a_field_without_noise_gives_the_true_differences():
    lines, design = plan_replicated(np.random.default_rng(7))
    assert np.diff(compute_means(create_keys(lines, **design), lines + 3.0 * design["block"])) == pytest.approx(
        1, abs=0.01
    )


def test_a_field_with_thousands_of_levels_is_adjusted_as_a_whole():
    rng = np.random.default_rng(9)
    keys, values, true_values = simulate_field(rng, plan_replicated(rng, 9000))
    assert keys["block"].nunique() > 4 * design_adjustment.MAX_REML_LEVELS
    tables = compute_tables(keys, values)
    assert tables["trials"].loc[0, ["block_variance", "error_variance"]].tolist() == pytest.approx([0.64, 1], rel=0.2)
    # Plain means have an error variance of (1 + 0.64) / 2.
    assert (tables["line_means"]["value"] - true_values).var() < 0.65
