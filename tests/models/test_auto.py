from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixed_models import compute_accuracy, fit_table, hold_out, predict_all_lines, predict_table, simulate_programme

from fieldcast.covariance.relationships import PrecomputedRelationship, create_population
from fieldcast.models.base import INTERVAL_Z_SCORE
from fieldcast.models.cohorts import assign_cohorts
from fieldcast.models.registry import MODELS
from fieldcast.solvers.threads import limit_to_one_thread

ONE_ENVIRONMENT = {"regions": 1, "sites": 1}


@pytest.fixture(autouse=True, scope="module")
def _limit_threads():
    with limit_to_one_thread():
        yield


def get_heritabilities(fitted):
    return fitted.summary.tables["heritability"]["heritability"].to_numpy()


def estimate_reml_heritability(kernel, values):
    """Plain REML of one environment, on a grid."""
    eigenvalues, vectors = np.linalg.eigh(kernel - 1e3)
    eigenvalues, squares = eigenvalues[1:] / eigenvalues[1:].mean(), (values @ vectors[:, 1:]) ** 2
    grid = np.linspace(0, 0.99, 100)[:, None]
    variances = grid * eigenvalues + 1 - grid
    return grid[np.argmin(np.log(variances).mean(axis=1) + np.log((squares / variances).mean(axis=1))), 0]


def test_intervals_cover_genetic_values_and_new_observations():
    coverages = []
    for seed in range(8):
        population, values, truth = simulate_programme(seed)
        training, holdout_mask = hold_out(values)
        is_new = np.isin(population.families, ["F01", "F02"])
        training[is_new] = np.nan
        prediction = predict_table(population, training)
        genetic = np.abs(prediction.predicted - truth) < INTERVAL_Z_SCORE * prediction.sd
        observed = np.abs(prediction.predicted - values) < INTERVAL_Z_SCORE * prediction.new_sd
        cells = genetic[~is_new], observed[holdout_mask & ~is_new[:, None]], genetic[is_new], observed[is_new]
        coverages.append([is_covered.mean() for is_covered in cells])
    np.testing.assert_allclose(np.mean(coverages, axis=0), 0.9, atol=0.04)


@pytest.mark.parametrize("error_variance", [None, 0.18])
def test_reliability_is_the_squared_accuracy_that_is_realised(error_variance):
    stated, realised = [], []
    for seed in range(4):
        population, values, truth = simulate_programme(seed)
        error_variances = error_variance and np.full(values.shape, error_variance)
        prediction = predict_table(population, hold_out(values)[0], error_variances=error_variances)
        stated.append(prediction.reliability.mean())
        realised.append(compute_accuracy(prediction.predicted, truth) ** 2)
    assert np.mean(stated) == pytest.approx(np.mean(realised), abs=0.05)


def test_permuted_phenotypes_show_no_heritability():
    population, values, _ = simulate_programme(1, family_size=60)
    rng = np.random.default_rng(0)
    fits = [fit_table(population, rng.permuted(values, axis=0) * [1, 2, 0.5, 1]) for _ in range(3)]
    assert np.mean([get_heritabilities(fitted) for fitted in fits]) < 0.04
    assert np.mean([predict_all_lines(fitted, population).reliability for fitted in fits]) < 0.04


def test_noise_in_a_small_trial_is_no_more_heritable_than_by_plain_reml():
    population = simulate_programme(0, families=4, family_size=14)[0]
    kernel, noise = (
        population.markers.compute_kinship().astype(float),
        np.random.default_rng(0).normal(size=(40, 56, 1)),
    )
    fits = [fit_table(population, values, draw_count=24) for values in noise]
    expected = np.mean([estimate_reml_heritability(kernel, values[:, 0]) for values in noise])
    assert np.mean([get_heritabilities(fitted) for fitted in fits]) == pytest.approx(expected, abs=0.06)
    assert np.mean([predict_all_lines(fitted, population).reliability for fitted in fits]) < 0.1


@pytest.mark.parametrize("environment_count", [1, 3])
def test_replicates_identify_a_gene_that_no_marker_tags(environment_count):
    population, _, truth = simulate_programme(0, regions=1, sites=environment_count)
    rng = np.random.default_rng(0)
    is_susceptible = rng.random(len(truth)) < 0.1
    truth = truth + 4 * np.outer(is_susceptible, np.arange(environment_count) == 0)
    values = truth + rng.normal(0, 0.3, truth.shape)
    fitted = fit_table(population, values, error_variances=np.full(truth.shape, 0.09))
    prediction = predict_all_lines(fitted, population)
    errors = (prediction.predicted - truth)[:, 0]
    assert abs(errors[is_susceptible].mean()) < 0.4
    assert np.mean(np.abs(errors) < INTERVAL_Z_SCORE * prediction.sd[:, 0]) == pytest.approx(0.9, abs=0.04)
    assert get_heritabilities(fitted)[0] == pytest.approx(1 - 0.09 / values[:, 0].var(ddof=1), abs=0.02)


def test_genetic_gain_survives_when_only_checks_link_the_cohorts():
    recovered = []
    for seed in range(4):
        population, values, truth = simulate_programme(seed, regions=1, sites=4, heritability=0.7)
        is_later, is_check = np.random.default_rng(seed).random(len(values)) < 0.4, np.arange(len(values)) % 40 == 0
        is_later &= ~is_check
        values[is_later] += 0.6
        values[np.equal.outer(is_later, [True, True, False, False]) & ~is_check[:, None]] = np.nan
        errors = (predict_table(population, values, draw_count=0).predicted - truth).mean(axis=1)
        recovered.append(errors[is_later].mean() - errors[~is_later].mean())
    assert np.mean(recovered) == pytest.approx(0.6, rel=0.15)


def test_selected_lines_stay_in_the_cohort_of_their_first_trial():
    mask = np.zeros((100, 3), dtype=bool)
    mask[:20, 0] = mask[:50, 1] = mask[47:, 2] = True
    environments = pd.DataFrame({"year": ["2024", "2023", "2024"]})
    np.testing.assert_array_equal(assign_cohorts(np.where(mask, 0, np.nan), environments), np.arange(100) >= 50)


def test_the_sites_of_a_sparse_trial_are_one_cohort_unless_the_checks_differ():
    table = np.random.default_rng(0).normal(size=(124, 4))
    table[4:][np.arange(120)[:, None] // 30 != np.arange(4)] = np.nan
    environments = pd.DataFrame(index=range(4))
    assert not assign_cohorts(table, environments).any()
    table[:4, 3] -= 4
    np.testing.assert_array_equal(assign_cohorts(table, environments) > 0, np.arange(124) >= 94)


def test_a_line_beyond_the_truncated_spectrum_is_ranked_from_its_own_records(monkeypatch):
    population, values, truth = simulate_programme(0, heritability=0.7)
    kinship = population.markers.compute_kinship()
    is_unrelated = np.arange(len(kinship)) % 8 == 0
    kinship[is_unrelated] = kinship[:, is_unrelated] = 0
    kinship[is_unrelated, is_unrelated] = kinship.diagonal()[~is_unrelated].mean()
    population = create_population(population.lines, None, kinship)
    exact = predict_table(population, values)
    monkeypatch.setitem(MODELS, "Auto", replace(MODELS["Auto"], max_rank=40))
    truncated = predict_table(population, values)
    errors = [np.std((item.predicted - truth)[is_unrelated].mean(axis=1)) for item in (exact, truncated)]
    assert errors[1] < 1.15 * errors[0]


def test_a_further_relationship_gets_weight_where_it_explains_the_data():
    population, values, _ = simulate_programme(0)
    rng = np.random.default_rng(0)
    features = rng.normal(size=(len(values), 30)).astype(np.float32)
    further = PrecomputedRelationship(population.line_ids, features @ features.T)
    population = replace(population, relationships={**population.relationships, "dominance": further})
    fractions = [
        fit_table(population, table, draw_count=0).summary.parameters["dominance_fraction"]
        for table in (values, values + features @ rng.normal(0, 0.08, (30, 1)))
    ]
    assert fractions[0] == 0
    assert fractions[1] >= 0.2


def test_without_draws_the_predictions_are_the_same_and_have_no_sds():
    population, values, _ = simulate_programme(0, family_size=10)
    values[:, 0] = np.nan
    without_draws = predict_table(population, values, draw_count=0)
    assert without_draws.sd is None
    np.testing.assert_array_equal(without_draws.predicted, predict_table(population, values).predicted)


def test_an_environment_of_noise_costs_little():
    losses = []
    for seed in range(4):
        population, values, _ = simulate_programme(seed)
        training, holdout_mask = hold_out(values)
        noisy = np.column_stack([training, np.random.default_rng(seed).normal(size=len(training))])
        without_noise, with_noise = (
            compute_accuracy(predict_table(population, table).predicted[:, :4], values, holdout_mask)
            for table in (training, noisy)
        )
        losses.append(without_noise - with_noise)
    assert np.mean(losses) < 0.01


def test_a_negatively_correlated_environment_still_helps():
    population, values, truth = simulate_programme(2, regions=1, heritability=0.7)
    training = values * [1, -1]
    training[:, :1], holdout_mask = hold_out(values[:, :1], 0.8)
    fitted = fit_table(population, training)
    gain = compute_accuracy(predict_all_lines(fitted, population).predicted[:, :1], truth[:, :1], holdout_mask)
    gain -= compute_accuracy(predict_table(population, training[:, :1]).predicted, truth[:, :1], holdout_mask)
    assert fitted.summary.tables["genetic_correlations"]["correlation"].min() < -0.4
    assert gain > 0.05


def test_an_environment_in_other_units_changes_little():
    population, values, _ = simulate_programme(3)
    training, holdout_mask = hold_out(values)
    original, rescaled = (
        compute_accuracy(predict_table(population, table).predicted, values, holdout_mask)
        for table in (training, training * [1000, 1, 1, 1] + [5, 0, 0, 0])
    )
    assert rescaled > original - 0.01


def test_means_from_fewer_plots_count_less():
    population, _, truth = simulate_programme(4, **ONE_ENVIRONMENT)
    variances = np.where(np.arange(len(truth))[:, None] % 2, 1.5, 0.05)
    values = truth + np.random.default_rng(0).normal(0, np.sqrt(variances))
    weighted, equal = predict_table(population, values, error_variances=variances), predict_table(population, values)
    assert compute_accuracy(weighted.predicted, truth) > compute_accuracy(equal.predicted, truth) + 0.03
    assert weighted.sd[1::2].mean() > weighted.sd[::2].mean()


@pytest.mark.parametrize("model_name", ["Auto", "GBLUP"])
def test_an_environment_without_data_is_predicted_with_less_confidence(model_name):
    population, values, truth = simulate_programme(5)
    values[:, 0] = np.nan
    prediction = predict_table(population, values, model_name)
    assert np.corrcoef(prediction.predicted[:, 0], truth[:, 0])[0, 1] > 0.5
    assert prediction.reliability[:, 0].mean() < prediction.reliability[:, 1:].mean() - 0.05


@pytest.mark.parametrize("model_name", ["Auto", "GBLUP"])
def test_a_kinship_alone_predicts_as_its_markers_do(model_name):
    population, values, _ = simulate_programme(6)
    training = hold_out(values)[0]
    without_markers = create_population(population.lines, None, population.markers.compute_kinship())
    np.testing.assert_allclose(
        predict_table(without_markers, training, model_name).predicted,
        predict_table(population, training, model_name).predicted,
        atol=2e-3,
    )


@pytest.mark.parametrize(("model_name", "max_rank"), [("Auto", 300), ("GBLUP", 200)])
def test_landmarks_and_a_truncated_spectrum_cost_little(monkeypatch, model_name, max_rank):
    population, values, _ = simulate_programme(8, family_size=100)
    training, holdout_mask = hold_out(values)
    exact = compute_accuracy(predict_table(population, training, model_name).predicted, values, holdout_mask)
    monkeypatch.setattr("fieldcast.covariance.basis.MAX_LANDMARKS", 500)
    monkeypatch.setattr("fieldcast.models.gblup.MAX_EXACT_LINES", 0)
    monkeypatch.setitem(MODELS, model_name, replace(MODELS[model_name], max_rank=max_rank))
    approximate = predict_table(create_population(population.lines, population.markers), training, model_name)
    assert 0 < abs(compute_accuracy(approximate.predicted, values, holdout_mask) - exact) < 0.005


@given(
    seed=st.integers(0, 10**6),
    model_name=st.sampled_from(["Auto", "Auto", "GBLUP", "Ridge", "WLasso"]),
    family_size=st.integers(1, 8),
    holdout_fraction=st.sampled_from([0, 0.5, 0.9]),
    degeneracy=st.sampled_from(["", "constant environment", "constant", "clones", "huge", "tiny"]),
    error_variance=st.sampled_from([np.nan, 0, 1e-9, 0.1, 100]),
)
def test_tiny_and_degenerate_trials_give_finite_answers(
    seed, model_name, family_size, holdout_fraction, degeneracy, error_variance
):
    population, values, _ = simulate_programme(seed, families=3, family_size=family_size, markers=60)
    training = hold_out(values, holdout_fraction, seed)[0]
    training[:2, -1] = values[:2, -1]
    training[:, : {"constant environment": 1, "constant": 4}.get(degeneracy, 0)] = 4
    if degeneracy == "clones":
        population.markers.dosages[1:] = population.markers.dosages[0]
        population = create_population(population.lines, population.markers)
    scale = {"huge": 1e9, "tiny": 1e-6}.get(degeneracy, 1)
    error_variances = np.full(values.shape, error_variance * scale**2) * [1, np.nan, 1, 1]
    prediction = predict_table(population, training * scale, model_name, error_variances=error_variances)
    assert np.abs(prediction.predicted / scale - 6).max() < 10
    if prediction.sd is not None:
        assert np.isfinite(prediction.new_sd).all()
        assert ((prediction.reliability >= 0) & (prediction.reliability <= 1)).all()


def test_a_very_sparse_trial_is_predicted_nearly_as_well_as_by_the_model_that_simulated_it():
    losses = []
    for seed in range(3):
        population, values, truth = simulate_programme(seed, families=4, family_size=60, regions=1, sites=20)
        rng, is_new = np.random.default_rng(seed), np.arange(240) % 2 == 0
        training = np.where((rng.random(values.shape).argsort(axis=1) < 2) & ~is_new[:, None], values, np.nan)
        gblup, auto = (
            compute_accuracy(predict_table(population, training, model_name).predicted[is_new], truth[is_new])
            for model_name in ("GBLUP", "Auto")
        )
        losses.append(gblup - auto)
    assert np.mean(losses) < 0.015


def test_a_constant_environment_has_no_heritability():
    population, values, _ = simulate_programme(0, family_size=10)
    values[:, 1] = 0.1
    assert np.isnan(get_heritabilities(fit_table(population, values))).tolist() == [False, True, False, False]
