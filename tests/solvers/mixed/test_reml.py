import numpy as np
import pytest
from mixed_models import compute_projection, draw_genetic_values, simulate_kernel
from scipy.optimize import minimize

from fieldcast.solvers.mixed.equations import Design
from fieldcast.solvers.mixed.records import Records
from fieldcast.solvers.mixed.reml import fit_reml
from fieldcast.solvers.mixed.spectrum import decompose_kernel
from fieldcast.solvers.mixed.variance_model import GeneticLikelihood, VarianceModel
from fieldcast.solvers.mixed.variance_posterior import (
    HERITABLE_PRIOR,
    HERITABLE_VARIANCE_MEAN,
    compute_variance_posterior,
)


@pytest.fixture(scope="module")
def problem():
    rng, line_count = np.random.default_rng(2), 300
    kernel = simulate_kernel(rng, line_count, 60)
    table = draw_genetic_values(rng, kernel, np.array([[0.5, -0.35], [-0.35, 0.5]]))
    table += rng.normal(size=table.shape) * np.sqrt([0.4, 0.6])
    records = Records.from_mask(rng.random(table.shape) < 0.6)
    design = Design(
        records, decompose_kernel(kernel.copy(), line_count, True).features, np.zeros(line_count, dtype=int)
    )
    response_kernels = np.stack([np.ones((2, 2)), np.eye(2)])
    model = VarianceModel(
        design, response_kernels, np.array([0.4, 0.6]), np.full(len(records), np.nan), np.zeros(line_count)
    )
    return kernel, model, table[records.line_indices, records.response_indices]


def test_the_estimates_are_near_those_of_dense_reml(problem):
    kernel, model, values = problem
    lines, responses = model.design.records.line_indices, model.design.records.response_indices

    def unpack_parameters(point):
        root = np.array([[point[0], 0], point[1:3]])
        return root @ root.T, np.exp(point[3:])

    def compute_deviance(point):
        genetic, errors = unpack_parameters(point)
        covariance = kernel[np.ix_(lines, lines)] * genetic[np.ix_(responses, responses)] + np.diag(errors[responses])
        log_determinant = np.linalg.slogdet(covariance + 100 * (responses[:, None] == responses))[1]
        return log_determinant + values @ compute_projection(covariance, responses) @ values

    start = [0.7, -0.5, 0.5, -0.7, -0.7]
    genetic, errors = unpack_parameters(minimize(compute_deviance, start, method="L-BFGS-B", tol=1e-5).x)
    result = fit_reml(model, values, seed=0)
    assert result.converged
    np.testing.assert_allclose(result.equations.covariances.genetic, genetic, atol=0.12)
    np.testing.assert_allclose(result.residual_variances + result.outliers.discounted_variances, errors, atol=0.06)


def test_reaching_any_iteration_limit_is_reported(problem, monkeypatch):
    _, model, values = problem
    assert not fit_reml(model, values, seed=0, max_iterations=1).converged
    monkeypatch.setattr("fieldcast.solvers.mixed.equations.MAX_CONJUGATE_GRADIENT_STEPS", 1)
    assert not fit_reml(model, values, seed=0).converged


@pytest.mark.parametrize(("maximum", "standard_error"), [(-0.2, 0.3), (0.1, 0.2), (0.5, 0.05)])
def test_the_variance_posterior_equals_numerical_integration(maximum, standard_error):
    grid = np.linspace(0, 5, 100_001)
    likelihood = np.exp(-(((grid - maximum) / standard_error) ** 2) / 2)
    density = HERITABLE_PRIOR * likelihood * np.exp(-grid / HERITABLE_VARIANCE_MEAN) / HERITABLE_VARIANCE_MEAN
    mass, mean = np.trapezoid(density, grid), np.average(grid, weights=density)
    posterior = compute_variance_posterior(GeneticLikelihood(maximum, standard_error, 2.0))
    assert posterior.heritable_probability == pytest.approx(
        mass / (mass + (1 - HERITABLE_PRIOR) * likelihood[0]), abs=1e-3
    )
    assert posterior.undetected_variance == pytest.approx(max(mean - max(maximum, 0), 0), abs=1e-3)
    assert posterior.log_ratio_sd == pytest.approx(
        2 * np.sqrt(np.average((grid - mean) ** 2, weights=density)), abs=1e-3
    )
