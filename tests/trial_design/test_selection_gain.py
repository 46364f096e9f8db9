from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg

from fieldcast.trial_design.merit_posterior import MeritPosterior
from fieldcast.trial_design.selection_gain import SelectionObjective

LINE_COUNT = 12


def create_posterior(rng):
    factors = rng.normal(0, 0.5, (LINE_COUNT, 3))
    return MeritPosterior(rng.normal(size=LINE_COUNT), factors, rng.uniform(0.1, 0.6, LINE_COUNT), 0.3, 0.9)


def compute_covariance(factors, independent_variances):
    return factors @ factors.T + np.diag(independent_variances)


@pytest.mark.parametrize("seed", range(3))
def test_simulated_updates_have_the_covariance_of_the_dense_formula(seed):
    rng = np.random.default_rng(seed)
    posterior, plot_counts = create_posterior(rng), rng.choice([0, 0, 1, 3], (LINE_COUNT, 3))
    prior = compute_covariance(posterior.factors, posterior.independent_variances)
    lines, sites = np.nonzero(plot_counts)
    records = prior[np.ix_(lines, lines)] + np.diag(0.3 + 0.9 / plot_counts[lines, sites])
    contrasts = linalg.null_space(np.eye(3)[sites].T)
    expected = (
        prior[:, lines] @ contrasts @ np.linalg.solve(contrasts.T @ records @ contrasts, contrasts.T @ prior[lines])
    )
    np.testing.assert_allclose(np.cov(posterior.simulate_updates(plot_counts, 100_000, seed)), expected, atol=0.03)


def test_conditioning_matches_the_dense_formula():
    rng = np.random.default_rng(0)
    posterior, precisions = create_posterior(rng), rng.choice([0, 0.5, 4], LINE_COUNT)
    prior = linalg.block_diag(compute_covariance(posterior.factors, posterior.independent_variances), 1.2)
    design = np.column_stack([np.eye(LINE_COUNT), np.ones(LINE_COUNT)])
    expected = np.linalg.inv(np.linalg.inv(prior) + design.T @ (precisions[:, None] * design))
    factors, measured, independent = posterior.condition_on_trial(precisions)
    np.testing.assert_allclose(compute_covariance(factors, independent), expected[:-1, :-1], atol=1e-10)
    np.testing.assert_allclose(compute_covariance(measured, independent), design @ expected @ design.T, atol=1e-10)


def test_the_gain_of_two_equal_lines_is_the_expected_maximum_of_their_updates():
    posterior = MeritPosterior(np.zeros(2), np.zeros((2, 0)), np.ones(2), 0, 1)
    objective = SelectionObjective("yield", posterior, np.ones(2, dtype=bool), 1, 0)
    # The updates are ±d/4 for the observed difference d ~ N(0, 4), and E|d| = 2 √(2/π).
    assert objective.simulate_gain(np.ones((2, 1)), seed=0) == pytest.approx(np.sqrt(2 / np.pi) / 2, abs=0.03)
    assert objective.compute_current_gain() == 0


def test_uncertain_contenders_gain_more_from_a_plot_than_certain_or_poor_lines():
    means, variances = np.array([5, 1, 1, 0, 0.9, -4]), np.array([0.3, 0.3, 0.01, 2, 0.3, 0.3])
    objective = SelectionObjective("yield", MeritPosterior(means, np.zeros((6, 0)), variances, 0, 1), means < 9, 2, 0)
    winner, contender, certain, untested, _, poor = objective.compute_marginal_gains(np.zeros(6), 1)
    assert min(contender, untested) > 10 * max(winner, certain, poor)
    assert replace(objective, is_eligible=means != 0).compute_marginal_gains(np.zeros(6), 1)[3] == pytest.approx(0)
