import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixed_models import (
    compute_accuracy,
    draw_genetic_values,
    fit_table,
    predict_all_lines,
    simulate_programme,
)

from fieldcast.covariance.environments import (
    EnvironmentCovariance,
    compute_environment_kernels,
    compute_prior_fractions,
)
from fieldcast.data.observations import get_environments
from fieldcast.models.base import INTERVAL_Z_SCORE
from fieldcast.solvers.threads import limit_to_one_thread


def describe_environments(rng, location_count, year_count):
    locations, years = np.tile(np.arange(location_count), year_count), np.arange(year_count).repeat(location_count)
    columns = {
        "location": [f"L{location}" for location in locations],
        "year": (2020 + years).astype(str),
        "latitude": rng.uniform(35, 45, location_count)[locations],
        "longitude": rng.uniform(-100, -85, location_count)[locations],
        "rain": rng.normal(size=len(years)),
        "soil_ph": rng.normal(size=len(years)),
    }
    return pd.DataFrame(columns, [f"E{index}" for index in range(len(years))])


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(2, 6))
def test_kernels_are_correlation_matrices_despite_gaps(seed, location_count, year_count):
    rng = np.random.default_rng(seed)
    table = describe_environments(rng, location_count, year_count)
    table = table.mask(rng.random(table.shape) < 0.2).fillna({"location": "", "year": ""})
    kernels = compute_environment_kernels(table, len(table))
    for kernel in kernels.values():
        np.testing.assert_array_equal(kernel.diagonal(), 1)
        assert np.linalg.eigvalsh(kernel)[0] > -1e-3
    fractions = compute_prior_fractions(kernels)
    assert fractions.min() > 0
    assert fractions.sum() == pytest.approx(1)


def test_kriging_equals_conditioning_with_a_flat_prior_on_the_mean():
    table = describe_environments(np.random.default_rng(0), 5, 5)
    kernels = compute_environment_kernels(table, 20)
    model = EnvironmentCovariance(table[:20], dict.fromkeys(kernels, 0.1), np.ones(20))
    weights, errors = EnvironmentCovariance.deserialize(json.loads(json.dumps(model.serialize()))).krige(table[20:])
    covariance = 0.1 * sum(kernels.values()) + 1e6
    expected = np.linalg.solve(covariance[:20, :20], covariance[:20, 20:])
    np.testing.assert_allclose(weights, expected, atol=1e-5)
    np.testing.assert_allclose(errors, covariance[20:, 20:] - covariance[20:, :20] @ expected, atol=1e-5)


def simulate_years(location_count, observed_fraction):
    """Return a programme of four years, whose interaction recurs at a location, without the last year's values."""
    rng, population = np.random.default_rng(0), simulate_programme(0, family_size=25)[0]
    table = describe_environments(rng, location_count, 4)
    kernels, kinship = compute_environment_kernels(table, len(table)), population.markers.compute_kinship()
    covariance = 0.15 + 0.25 * kernels["location"] + 0.1 * kernels["specific"]
    truth = draw_genetic_values(rng, kinship / kinship.diagonal().mean(), covariance)
    values = truth + rng.normal(0, 0.7, truth.shape)
    values[rng.random(truth.shape) > observed_fraction] = values[:, -location_count:] = np.nan
    return population, table, values, truth[:, -location_count:]


@pytest.mark.parametrize(("location_count", "observed_fraction"), [(4, 0.6), (24, 0.25)])
def test_a_known_location_is_predicted_in_a_new_year(location_count, observed_fraction):
    population, table, values, truth = simulate_years(location_count, observed_fraction)
    with limit_to_one_thread():
        fits = [
            fit_table(population, values, environments=table[columns], draw_count=24)
            for columns in (list(table), ["location"], [])
        ]
    predictions = [predict_all_lines(fitted, population) for fitted in fits]
    described, located, undescribed = (
        compute_accuracy(prediction.predicted[:, -location_count:], truth) for prediction in predictions
    )
    assert fits[0].summary.converged
    assert described > undescribed + 0.05
    # The other columns have no effect in the simulation.
    assert described > located - 0.01
    errors = (predictions[0].predicted - fits[0].means)[:, -location_count:] - truth
    coverage = np.mean(np.abs(errors) < INTERVAL_Z_SCORE * predictions[0].sd[:, -location_count:])
    assert coverage == pytest.approx(0.9, abs=0.05)
    similar = fits[0].summary.tables["similar_environments"].groupby("environment")["other_environment"].first()
    assert np.mean(table["location"][similar.index].to_numpy() == table["location"][similar].to_numpy()) > 0.6


def test_extending_a_fitted_model_equals_fitting_with_the_new_environments():
    population, table, values, _ = simulate_years(4, 0.6)
    extended = fit_table(population, values[:, :12], environments=table[:12]).extend_environments(table[::-1])
    actual = predict_all_lines(extended, population)
    expected = predict_all_lines(fit_table(population, values, environments=table), population)
    assert get_environments(extended.responses).equals(table.index[::-1])
    np.testing.assert_allclose(actual.predicted[:, ::-1], expected.predicted, atol=1e-4)
    np.testing.assert_allclose(actual.sd[:, ::-1], expected.sd, atol=1e-4)


def test_stability_describes_the_predictions():
    population, values, _ = simulate_programme(0, family_size=10)
    fitted = fit_table(population, values, error_variances=np.full(values.shape, 0.1), draw_count=0)
    predicted, stability = predict_all_lines(fitted, population).predicted, fitted.summary.tables["stability"]
    np.testing.assert_allclose(stability["slope"], np.polyfit(fitted.means, predicted.T, 1)[0], atol=1e-3)
    np.testing.assert_allclose(stability["interaction_sd"], (predicted - fitted.means).std(axis=1, ddof=1), atol=1e-3)
