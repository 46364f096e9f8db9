from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from shared_data import CHECKOUT

from fieldcast.solvers.penalised import binomial, ridge_path, working_sets
from fieldcast.solvers.penalised.binomial import fit_mid_path
from fieldcast.solvers.penalised.folds import FoldedMarkers
from fieldcast.solvers.penalised.gaussian import cross_validate

REFERENCE_DIRECTORY = CHECKOUT / "tests" / "r_reference"
GLMNET = pd.read_csv(REFERENCE_DIRECTORY / "glmnet.csv")
SHAPES = {"seed": st.integers(0, 10**6), "line_count": st.integers(25, 90), "marker_count": st.integers(3, 400)}
L1_RATIOS = st.sampled_from([0.0, 0.5, 1.0])


def simulate_linked_markers(rng, line_count, marker_count):
    """Adjacent markers are mostly equal; one is constant and one is a duplicate."""
    x = 2.0 * (
        np.cumsum(rng.random((line_count, marker_count)) < 0.15, axis=1) + rng.integers(0, 2, (line_count, 1)) & 1
    )
    x[:, 0] = 2
    x[:, -1] = x[:, 1]
    return x - 1


def compute_kkt_violation(x, residuals, effects, l1, l2):
    """Return the largest violation of the optimality conditions by the standardised effects."""
    varying_mask = x.std(axis=0) > 0
    z, beta = (
        (x - x.mean(axis=0))[:, varying_mask] / x.std(axis=0)[varying_mask],
        (effects * x.std(axis=0))[varying_mask],
    )
    gradient, l1 = z.T @ residuals / len(x) - l2[varying_mask] * beta, l1[varying_mask]
    assert not effects[~varying_mask].any()
    return np.max(np.where(beta == 0, np.abs(gradient) - l1, np.abs(gradient - l1 * np.sign(beta))), initial=0)


@given(**SHAPES, l1_ratio=L1_RATIOS, weighted=st.booleans())
def test_gaussian_fit_satisfies_the_optimality_conditions(seed, line_count, marker_count, l1_ratio, weighted):
    rng = np.random.default_rng(seed)
    x = simulate_linked_markers(rng, line_count, marker_count)
    y = 100 + 7 * (x[:, 1] + x[:, marker_count // 2] + rng.normal(size=line_count))
    factors = rng.choice([0.3, 1, 5, np.inf], marker_count) if weighted else np.ones(marker_count)
    factors[1] = 1
    fit = cross_validate(FoldedMarkers.from_centred(x, np.arange(line_count) % 10), y, l1_ratio, factors)

    included_mask, residuals = np.isfinite(factors), y - fit.intercept - x @ fit.effects
    penalties = fit.lambda_ * factors[included_mask] * marker_count / np.where(included_mask, factors, 1).sum()
    assert not fit.effects[~included_mask].any()
    assert fit.converged
    assert abs(residuals.mean()) < 1e-4 * y.std()
    if fit.lambda_index:
        l1, l2 = l1_ratio * penalties, (1 - l1_ratio) * penalties / y.std()
        assert (
            compute_kkt_violation(x[:, included_mask], residuals, fit.effects[included_mask], l1, l2) < 1e-3 * y.std()
        )


@given(**SHAPES, l1_ratio=L1_RATIOS)
def test_binomial_fit_satisfies_the_optimality_conditions(seed, line_count, marker_count, l1_ratio):
    rng = np.random.default_rng(seed)
    x = simulate_linked_markers(rng, line_count, marker_count)
    labels = np.argsort(np.argsort(x[:, 1] + rng.normal(size=line_count))) < line_count // 4
    fit = fit_mid_path(x, labels, l1_ratio)
    residuals, lambda_ = labels - expit(fit.intercept + x @ fit.effects), np.full(marker_count, fit.lambda_)
    assert fit.converged
    assert abs(residuals.mean()) < 1e-4
    assert compute_kkt_violation(x, residuals, fit.effects, l1_ratio * lambda_, (1 - l1_ratio) * lambda_) < 5e-4


@pytest.mark.parametrize("batched", [False, True])
def test_ridge_equals_cross_validation_by_dense_solves(monkeypatch, batched):
    monkeypatch.setattr(ridge_path, "_MIN_BATCHED_MATRIX_SIZE", 0 if batched else 10**9)
    rng = np.random.default_rng(1)
    x, folds = simulate_linked_markers(rng, 120, 40)[:, 1:], np.arange(120) % 10
    y = x[:, ::6].sum(axis=1) + 2 * rng.normal(size=120)

    def predict_dense(training_mask, lambda_):
        z, centred = (
            (x - x[training_mask].mean(axis=0)) / x[training_mask].std(axis=0),
            y[training_mask] - y[training_mask].mean(),
        )
        gram = z[training_mask].T @ z[training_mask] / training_mask.sum() + lambda_ / centred.std() * np.eye(
            x.shape[1]
        )
        return y[training_mask].mean() + z @ np.linalg.solve(gram, z[training_mask].T @ centred / training_mask.sum())

    max_lambda = np.abs(np.corrcoef(y, x.T)[0, 1:]).max() * y.std() * 1000
    path = max_lambda * np.geomspace(1, 1e-4, 100)
    errors = [
        sum(np.sum((y - predict_dense(folds != f, lambda_))[folds == f] ** 2) for f in range(10)) for lambda_ in path
    ]
    fit = cross_validate(FoldedMarkers.from_centred(x, folds), y, 0.0)
    assert fit.lambda_index == np.argmin(errors) < 99
    np.testing.assert_allclose(
        fit.intercept + x @ fit.effects, predict_dense(folds >= 0, path[fit.lambda_index]), atol=2e-3
    )


@pytest.mark.parametrize("row", GLMNET.index, ids=lambda row: "-".join(GLMNET.iloc[row, :4].astype(str)))
def test_matches_glmnet(row):
    """The glmnet calls are in r_reference/make.R, with thresh = 1e-10."""
    expected, data = GLMNET.loc[row], pd.read_csv(REFERENCE_DIRECTORY / "simulated.csv")
    x, training_mask = data.filter(regex="^M").to_numpy(float)[:, : expected["markers"]], data["held_out"] == 0
    if expected["family"] == "binomial":
        fit_path = partial(fit_mid_path, x, data["held_out"].to_numpy(), expected["alpha"])
    else:
        factors = np.resize([1, 0.5, 3, np.inf], x.shape[1]) if expected["weighted"] else None
        markers = FoldedMarkers.from_centred(x[training_mask], np.arange(training_mask.sum()) % 10)
        fit_path = partial(cross_validate, markers, data["E1"][training_mask].to_numpy(), expected["alpha"], factors)
    tight_fit = fit_path(tolerance=1e-10)
    assert tight_fit.lambda_index + 1 == expected["step"]
    assert tight_fit.lambda_ == pytest.approx(expected["lambda"], rel=1e-4)
    # In this case two adjacent steps have nearly equal errors, and the default tolerance selects the other one.
    is_near_tie = tuple(expected.iloc[:4]) == ("gaussian", 80, 1.0, False)
    for fit, max_error in ((tight_fit, 1e-3), (fit_path(), 0.015 if is_near_tie else 2e-3)):
        predicted = fit.intercept + x[~training_mask] @ fit.effects
        np.testing.assert_allclose(predicted, expected.filter(regex="^X").astype(float), atol=max_error, rtol=0)


def test_predicts_the_mean_when_every_included_marker_is_constant():
    x, y = simulate_linked_markers(np.random.default_rng(0), 30, 5), np.arange(30.0)
    fit = cross_validate(FoldedMarkers.from_centred(x, np.arange(30) % 10), y, 1.0, np.array([1, *[np.inf] * 4]))
    assert (fit.intercept, fit.effects.any()) == (14.5, False)


def test_result_is_bit_identical_at_any_memory_alignment():
    rng = np.random.default_rng(0)
    x, results, allocations = rng.integers(-1, 2, (123, 207)).astype(float), set(), []
    for attempt in range(20):
        allocations.append(np.empty(37 * attempt + 5, np.float32))
        results.add(fit_mid_path(x.copy(), np.arange(123) < 20, 1.0).effects.tobytes())
    assert len(results) == 1


def fit_simulated_path(family, l1_ratio, **options):
    rng = np.random.default_rng(2)
    x = simulate_linked_markers(rng, 80, 60)
    y = x[:, ::6].sum(axis=1) + rng.normal(size=80)
    if family == "binomial":
        return fit_mid_path(x, y > np.median(y), l1_ratio, **options)
    return cross_validate(FoldedMarkers.from_centred(x, np.arange(80) % 10), y, l1_ratio, **options)


def test_resizing_the_working_sets_does_not_change_the_fit(monkeypatch):
    expected = fit_simulated_path("gaussian", 0.5)
    monkeypatch.setattr(working_sets, "_MAX_INITIAL_CAPACITY", 1)
    np.testing.assert_array_equal(fit_simulated_path("gaussian", 0.5).effects, expected.effects)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
class TestConvergence:
    def test_converged_is_false_exactly_when_max_iterations_is_too_small(self, family, l1_ratio):
        default = fit_simulated_path(family, l1_ratio)
        sufficient = fit_simulated_path(family, l1_ratio, max_iterations=default.iteration_count)
        truncated = fit_simulated_path(family, l1_ratio, max_iterations=default.iteration_count - 1)
        assert (default.converged, sufficient.converged, truncated.converged) == (True, True, False)
        assert truncated.iteration_count == default.iteration_count - 1
        np.testing.assert_allclose(sufficient.effects, default.effects, atol=1e-6)

    def test_larger_tolerance_needs_fewer_iterations(self, family, l1_ratio):
        loose = fit_simulated_path(family, l1_ratio, tolerance=1e-3)
        assert loose.converged
        assert loose.iteration_count < fit_simulated_path(family, l1_ratio).iteration_count

    @pytest.mark.parametrize(("name", "value"), [("tolerance", 0), ("tolerance", np.nan), ("max_iterations", 0)])
    def test_invalid_criterion_is_rejected(self, family, l1_ratio, name, value):
        with pytest.raises(ValueError, match=name):
            fit_simulated_path(family, l1_ratio, **{name: value})


@pytest.mark.parametrize(
    ("family", "module", "limit_name"),
    [("binomial", binomial, "_MAX_NEWTON_STEPS"), ("gaussian", ridge_path, "_MAX_LANCZOS_STEPS")],
)
def test_outer_loop_limit_is_reported_and_raised_by_max_iterations(monkeypatch, family, module, limit_name):
    monkeypatch.setattr(module, limit_name, 1)
    assert not fit_simulated_path(family, 0.0).converged
    assert fit_simulated_path(family, 0.0, max_iterations=10**7).converged
