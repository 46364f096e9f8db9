import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mixed_models import compute_projection, draw_genetic_values, simulate_kernel

from fieldcast.solvers.mixed import equations as equations_module
from fieldcast.solvers.mixed.equations import Covariances, Design, MixedModelEquations
from fieldcast.solvers.mixed.records import Records
from fieldcast.solvers.mixed.spectrum import decompose_kernel


def create_problem(rng, kernel, genetic, observed_fraction, specific=0.0):
    line_count, response_count = len(kernel), len(genetic)
    mask = rng.random((line_count, response_count)) < observed_fraction
    mask[0] = mask[np.arange(line_count), rng.integers(0, response_count, line_count)] = True
    records = Records.from_mask(mask)
    design = Design(records, decompose_kernel(kernel.copy(), line_count, True).features, np.arange(line_count) % 3)
    covariances = Covariances(
        genetic, specific, 0.4, rng.uniform(0, 0.3, line_count), rng.uniform(0.2, 1, len(records))
    )
    return design, covariances


def solve_densely(kernel, design, covariances, values):
    """Return Py, and the genetic values of all cells."""
    lines, responses = design.records.line_indices, design.records.response_indices
    cohorts = design.cohort_indices[lines]
    covariance = kernel[np.ix_(lines, lines)] * covariances.genetic[np.ix_(responses, responses)]
    covariance += (lines[:, None] == lines) * covariances.lines[lines] + np.diag(covariances.residuals)
    duals = compute_projection(covariance + covariances.cohort * (cohorts[:, None] == cohorts), responses) @ values
    return duals, kernel[:, lines] @ (duals[:, None] * covariances.genetic[responses])


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 4, 30]), st.sampled_from([4, 40]), st.sampled_from([0, 0.6, 1]))
def test_the_solution_equals_the_dense_formula(seed, response_count, marker_count, observed_fraction):
    rng = np.random.default_rng(seed)
    kernel = simulate_kernel(rng, 16, marker_count)
    genetic = np.atleast_2d(np.cov(rng.normal(size=(response_count, response_count + 8))))
    design, covariances = create_problem(rng, kernel, genetic, observed_fraction)
    values = rng.normal(size=len(design.records))
    equations = MixedModelEquations(design, covariances)
    solution = equations.solve(values.astype(np.float32)[:, None], 1e-5)

    duals, genetic_values = solve_densely(kernel, design, covariances, values)
    assert solution.converged
    np.testing.assert_allclose(solution.duals[:, 0], duals, atol=2e-3)
    np.testing.assert_allclose(
        design.features @ equations.estimate_effects(solution).features[0].T, genetic_values, atol=2e-3
    )


@pytest.mark.parametrize(("specific_feature_count", "max_relative_error"), [(60, 0.002), (20, 0.06)])
def test_factors_approximate_many_responses(monkeypatch, specific_feature_count, max_relative_error):
    monkeypatch.setattr(equations_module, "SPECIFIC_FEATURE_COUNT", specific_feature_count)
    rng, locations = np.random.default_rng(0), np.arange(80) % 10
    kernel, genetic = simulate_kernel(rng, 60, 50), 0.2 + 0.1 * (locations[:, None] == locations) + 0.15 * np.eye(80)
    design, covariances = create_problem(rng, kernel, genetic, 0.1, specific=0.15)
    values = draw_genetic_values(rng, kernel, genetic)[design.records.line_indices, design.records.response_indices]
    values += rng.normal(0, np.sqrt(covariances.residuals))
    equations = MixedModelEquations(design, covariances)
    solution = equations.solve(values.astype(np.float32)[:, None], 1e-5)

    expected = solve_densely(kernel, design, covariances, values)[1]
    errors = design.features @ equations.estimate_effects(solution).features[0].T - expected
    assert solution.loadings.shape[1] == 10
    assert errors.std() < max_relative_error * expected.std()


def test_simulated_values_have_the_stated_covariance():
    rng = np.random.default_rng(1)
    kernel = simulate_kernel(rng, 12, 8)
    design, covariances = create_problem(rng, kernel, np.array([[0.5, -0.2], [-0.2, 0.3]]), 0.6)
    values = design.sum_effects(covariances.scale_noise(design.draw_noise(20_000, rng)))
    duals = MixedModelEquations(design, covariances).solve(values, 1e-4).duals
    # The expectation of yᵀPy is the number of records less that of the means.
    assert np.mean(np.sum(values * duals, axis=0)) == pytest.approx(len(values) - 2, rel=0.01)
