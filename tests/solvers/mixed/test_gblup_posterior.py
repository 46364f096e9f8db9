import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from fieldcast.solvers.mixed.gblup import GblupPosterior
from fieldcast.solvers.mixed.rotation import Rotator
from fieldcast.solvers.mixed.spectrum import decompose_kernel

SCALES = np.array([1.0, 0.8, 0.9, 3.0])


def simulate_trial(seed, line_count=14, environment_count=3, marker_count=30, missing_fraction=0.3):
    """Return a kinship and a table, with a clone, and a singular kinship where there are few markers."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(line_count, marker_count)) / np.sqrt(marker_count)
    features[1] = features[0]
    table = (
        5
        + rng.normal(size=environment_count)
        + features @ rng.normal(size=(marker_count, 1))
        + rng.normal(size=(line_count, environment_count))
    )
    table[2:][rng.random((line_count - 2, environment_count)) < missing_fraction] = np.nan
    return features @ features.T, table


def compute_dense_posterior(kinship, table, variances):
    """Return the log posterior of the log variances, and the cells' posterior mean and variance given them."""
    line_count, environment_count = table.shape
    is_same_environment, y = np.kron(np.ones((line_count, line_count)), np.eye(environment_count)), table.ravel()
    genetic, observed_mask = np.kron(kinship, np.ones((environment_count, environment_count))), np.isfinite(y)
    prior = (
        1e5 + variances[0] * is_same_environment + variances[1] * genetic + variances[2] * genetic * is_same_environment
    )
    covariance = prior[np.ix_(observed_mask, observed_mask)] + variances[3] * np.eye(observed_mask.sum())
    solved = np.linalg.solve(covariance, np.column_stack([y[observed_mask], prior[observed_mask]]))
    density = -(np.linalg.slogdet(covariance)[1] + y[observed_mask] @ solved[:, 0]) / 2
    density -= np.sum(2.5 * np.log(variances) + SCALES / variances / 2)
    variance = prior.diagonal() - np.sum(prior[observed_mask] * solved[:, 1:], axis=0)
    return density, (prior[:, observed_mask] @ solved[:, 0]).reshape(table.shape), variance.reshape(table.shape)


def fit_posterior(kinship, table):
    spectrum = decompose_kernel(kinship.astype(np.float32), len(kinship), is_centred=False)
    posterior = GblupPosterior(Rotator(spectrum), table, SCALES)
    variance = posterior.compute_variance(spectrum.features, np.ones(table.shape, dtype=bool))
    return posterior, spectrum.features @ posterior.effects + posterior.means, variance


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([3, 30]), st.sampled_from([0, 0.3, 0.7]))
def test_mean_and_variance_equal_the_dense_formula(seed, environment_count, marker_count, missing_fraction):
    kinship, table = simulate_trial(seed, 14, environment_count, marker_count, missing_fraction)
    posterior, mean, variance = fit_posterior(kinship, table)
    _, expected_mean, expected_variance = compute_dense_posterior(kinship, table, posterior.variances)
    np.testing.assert_allclose(mean, expected_mean, atol=1e-3)
    np.testing.assert_allclose(variance, expected_variance, atol=1e-3)


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.booleans())
def test_variances_are_the_dense_posteriors_mode(seed, is_disjoint):
    kinship, table = simulate_trial(seed, missing_fraction=0.3 * (not is_disjoint))
    if is_disjoint:
        table[np.arange(14)[:, None] % 3 != np.arange(3)] = np.nan
    mode = minimize(
        lambda log_variances: -compute_dense_posterior(kinship, table, np.exp(log_variances))[0],
        np.zeros(4),
        jac="3-point",
    ).x
    np.testing.assert_allclose(np.log(fit_posterior(kinship, table)[0].variances), mode, atol=0.05)


def test_is_close_to_the_posterior_integrated_over_the_variances():
    kinship, table = simulate_trial(3, line_count=30)
    posterior, mean, variance = fit_posterior(kinship, table)
    noise = np.random.default_rng(0).normal(size=(600, 4))
    log_variances = np.log(posterior.variances) + 1.4 * noise @ np.linalg.cholesky(posterior.log_covariance).T
    densities, means, variances = map(
        np.array, zip(*(compute_dense_posterior(kinship, table, np.exp(point)) for point in log_variances), strict=True)
    )
    weights = np.exp(densities - densities.max() + np.sum(noise**2, axis=1) / 2)
    expected = np.average(means, 0, weights)
    expected_sd = np.sqrt(np.average(variances + (means - expected) ** 2, 0, weights))
    assert np.sqrt(np.mean((mean - expected) ** 2)) < 0.06 * expected_sd.mean()
    assert np.median(np.sqrt(variance) / expected_sd) == pytest.approx(1, abs=0.06)
    log_sds = np.sqrt(np.cov(log_variances.T, aweights=weights).diagonal())
    np.testing.assert_allclose(np.sqrt(posterior.log_covariance.diagonal()), log_sds, rtol=0.3)


def test_simulated_errors_have_the_posterior_variance():
    kinship, table = simulate_trial(5)
    posterior, _, variance = fit_posterior(kinship, table)
    features = decompose_kernel(kinship.astype(np.float32), 14, is_centred=False).features
    truth, estimates, mean_errors = posterior.simulate(4000, np.random.default_rng(0))
    errors = np.tensordot(features, truth - estimates, 1) + mean_errors
    np.testing.assert_allclose(np.mean(errors**2, axis=1), variance, rtol=0.1)
