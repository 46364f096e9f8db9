from dataclasses import replace

import numpy as np
import pytest
from simulated import compute_true_means, train_on_simulation

from fieldcast.config.predict import PredictOptions
from fieldcast.data.simulation import simulate
from fieldcast.selection.breeding_values import AdditiveModel, add_breeding_values, multiply_dosages
from fieldcast.selection.ranking import rank_candidates

OPTIONS = PredictOptions(weights={"yield": 2, "height": 1})


@pytest.fixture(scope="module")
def simulation():
    return simulate(families=6, family_size=25, markers=200, untested_families=1, seed=5)


def rank_with_breeding_values(model, candidates, options=OPTIONS):
    values = AdditiveModel(model, options).compute_breeding_values(candidates)
    return add_breeding_values(rank_candidates(model, candidates, options, 1), values)


@pytest.mark.parametrize("name", ["GBLUP", "Ridge", "Lasso", "Mean"])
def test_under_an_additive_model_the_breeding_value_is_the_value(simulation, name):
    ranking = rank_with_breeding_values(*train_on_simulation(simulation, name))
    for _, table in ranking.groupby("trait"):
        np.testing.assert_allclose(table["breeding_value"], table["value"], atol=0.03 * table["value"].std() + 1e-6)


@pytest.mark.parametrize("name", ["Auto", "GBLUP", "Lasso"])
def test_marker_effects_sum_to_the_breeding_values(simulation, name):
    model, candidates = train_on_simulation(simulation, name)
    additive, lines = AdditiveModel(model, OPTIONS), candidates.lines
    expected = additive.compute_breeding_values(candidates)
    for trait, item in additive.estimate_marker_effects().items():
        actual = item.intercept + multiply_dosages(lines.population.markers, item.effects[:, None])[lines.indices, 0]
        np.testing.assert_allclose(actual, expected[trait], atol=1e-2 * expected[trait].std())


def test_what_markers_do_not_explain_stays_out_of_the_breeding_value(simulation):
    keys, additive = simulation.phenotypes.keys, compute_true_means(simulation, "yield")
    remainder = additive * 0 + np.random.default_rng(0).normal(0, 1.5 * additive.std(), len(additive))
    values = simulation.phenotypes.values[["yield"]].add(keys["line"].map(remainder), axis=0)
    model, candidates = train_on_simulation(
        replace(simulation, phenotypes=replace(simulation.phenotypes, values=values))
    )
    ranking = rank_with_breeding_values(model, candidates, PredictOptions()).query("tested").set_index("line")
    assert ranking["breeding_value"].corr(additive) > ranking["value"].corr(additive) + 0.05
    assert ranking["value"].corr(additive + remainder) > ranking["breeding_value"].corr(additive + remainder) + 0.05


def test_the_error_draws_have_the_posterior_covariance_of_ridge_regression():
    simulation = simulate(families=4, family_size=20, markers=120, regions=1, sites=1, traits=1, seed=2)
    model, candidates = train_on_simulation(simulation, "GBLUP")
    markers, parameters = candidates.lines.population.markers, model.fits["yield"].summary.parameters
    centred = markers.centre_dosages(candidates.lines.indices).astype(float)
    prior = (parameters["genetic_variance"] + parameters["interaction_variance"]) / markers.kinship_scale
    expected = np.linalg.inv(centred.T @ centred / parameters["residual_variance"] + np.eye(centred.shape[1]) / prior)
    draws = (
        AdditiveModel(model, PredictOptions()).estimate_marker_effects(np.random.default_rng(0))["yield"].error_draws
    )
    assert np.sum(draws**2) == pytest.approx(np.trace(expected), rel=0.1)
    assert np.sum((centred @ draws) ** 2) == pytest.approx(np.trace(centred @ expected @ centred.T), rel=0.1)
