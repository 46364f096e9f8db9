"""Single-effect regression against dense marginal likelihoods."""

import numpy as np
from scipy import special, stats

from fieldcast.solvers import large_effects
from fieldcast.solvers.large_effects import CentredDosages, estimate_effect_variances


def simulate_case(seed, effect, line_count=150, marker_count=80):
    rng = np.random.default_rng(seed)
    z = rng.choice([-1.0, 1.0], (line_count, marker_count))
    z[:, 1] = np.where(rng.random(line_count) < 0.03, -z[:, 0], z[:, 0])
    y = 10 + effect * z[:, 0] + z @ rng.normal(size=marker_count) / marker_count**0.5 + rng.normal(size=line_count)
    return y, z, CentredDosages(z.var(axis=0), lambda vector: z.T @ vector, lambda indices: z[:, indices])


def test_one_effect_matches_dense_marginal_likelihoods(monkeypatch):
    monkeypatch.setattr(large_effects, "HERITABILITY_GRID", [0.4])
    monkeypatch.setattr(large_effects, "_MAX_EFFECT_COUNT", 1)
    y, z, dosages = simulate_case(0, 1.2)
    kernel, ratios = z @ z.T / z.shape[1], np.linspace(0.5, 1.5, len(y))
    contrasts = np.linalg.svd(np.ones((1, len(y))))[2][1:]
    background = contrasts @ (0.4 * kernel + 0.6 * np.diag(ratios)) @ contrasts.T
    values, columns = contrasts @ y, contrasts @ z
    variance = values @ np.linalg.solve(background, values) / len(values)
    log_likelihoods, means, squares = [], [], []
    for column, prior in zip(columns.T, 0.05 * y.var() / z.var(axis=0), strict=True):
        covariance = variance * background + prior * np.outer(column, column)
        log_likelihoods.append(stats.multivariate_normal(cov=covariance).logpdf(values))
        means.append(prior * column @ np.linalg.solve(covariance, values))
        squares.append(means[-1] ** 2 + prior - prior**2 * column @ np.linalg.solve(covariance, column))
    probabilities = special.softmax(log_likelihoods)
    residuals = values - columns @ (probabilities * means)
    expected = probabilities * squares / (0.4 * residuals @ np.linalg.solve(background, residuals) / len(values))

    assert expected[:2].sum() > 0.2
    np.testing.assert_allclose(estimate_effect_variances(y, kernel, ratios, dosages), expected, atol=0.01)


def test_a_polygenic_trait_rarely_gets_a_large_effect():
    cases = [simulate_case(seed, 0) for seed in range(40)]
    results = [estimate_effect_variances(y, z @ z.T / z.shape[1], np.ones(len(y)), dosages) for y, z, dosages in cases]
    assert sum(result.any() for result in results) <= 2
