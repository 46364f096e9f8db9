from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from field_plots import create_incidence, plan_replicated, simulate_field
from scipy.optimize import minimize
from shared_data import shared

from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.preprocessing.field_layout import FieldLayout, create_design_factors
from fieldcast.solvers.mixed.plot_effects import PlotDesign, estimate_variances, predict_effects

REFERENCE = Path(__file__).parent / "lme4_reference"


def compute_dense_projection(kernels, variances):
    """Return P, and the log determinants of the restricted likelihood, for one fixed mean."""
    covariance = np.tensordot(variances, kernels, 1)
    precision = np.linalg.inv(covariance)
    sums = precision.sum(axis=0)
    return precision - np.outer(sums, sums) / sums.sum(), np.linalg.slogdet(covariance)[1] + np.log(sums.sum())


def fit_independent_lines(keys, values):
    """Return the plain REML variances by name."""
    layout = FieldLayout(keys)
    factors = create_design_factors(layout, np.arange(len(keys)))
    design = PlotDesign(layout.line_codes, list(factors.values()), np.zeros((len(layout.lines), 0)))
    estimates = estimate_variances(design, values, np.ones(len(factors) + 2), np.zeros(len(factors) + 2))
    variances = np.append(estimates.ratios, 1) * estimates.error_variance
    return dict(zip([*factors, "kinship", "line", "error"], variances, strict=True))


@pytest.mark.parametrize(("seed", "prior_weight"), [(0, 0), (1, 0), (2, 2), (3, 2)])
def test_variances_and_effects_match_the_dense_formula(seed, prior_weight):
    rng = np.random.default_rng(seed)
    lines, labels = plan_replicated(rng, 30)
    features = rng.normal(size=(30, 5)) / 2
    values = (simulate_field(rng, (lines, labels))[1] + (features @ rng.normal(size=5))[lines])[3:]
    lines, factors = lines[3:], [codes[3:] for codes in labels.values()]
    factors[1][:4] = -1
    matrices = [(codes[:, None] == np.arange(10)) * 1.0 for codes in factors]
    matrices += [features[lines], create_incidence(lines), np.eye(57)]
    kernels, prior_weights = np.array([matrix @ matrix.T for matrix in matrices]), np.array([0, 0, 1, 1]) * prior_weight

    def compute_deviance(variances):
        projection, log_determinant = compute_dense_projection(kernels, variances)
        return log_determinant + values @ projection @ values + prior_weights @ np.log1p(variances[:-1] / variances[-1])

    expected = minimize(compute_deviance, np.ones(5), bounds=[(0, None)] * 4 + [(1e-3, None)], tol=1e-12).x
    design = PlotDesign(lines, factors, features)
    estimates = estimate_variances(design, values, np.ones(4), prior_weights)
    ratios = np.append(estimates.ratios, 1)
    assert ratios * estimates.error_variance == pytest.approx(expected, abs=0.01, rel=0.01)

    weights = compute_dense_projection(kernels, ratios)[0] @ values
    effects, residuals = predict_effects(design, values, estimates.ratios)
    assert residuals == pytest.approx(weights, abs=1e-6)
    assert effects == pytest.approx((kernels[:3] @ weights).T * ratios[:3], abs=1e-6)


def test_a_nested_design_matches_lme4():
    plots = read_phenotypes([REFERENCE / "plots.csv"])
    variances = fit_independent_lines(plots.keys, plots.values["value"].to_numpy())
    for term, expected in pd.read_csv(REFERENCE / "variances.csv").to_numpy():
        assert variances[term.split(":")[-1].replace("Residual", "error")] == pytest.approx(expected, rel=0.01)


def test_g2f_yield_matches_lme4():
    # The variances of lmer(value ~ (1 | line) + design) in each environment, with the design nested as in make.R.
    plots = read_phenotypes([shared("formats/phenotypes/g2f_plots.csv")], traits=["Yield_Mg_ha"])
    records = plots.keys.assign(value=plots.values["Yield_Mg_ha"]).dropna()
    fits = pd.DataFrame(
        fit_independent_lines(rows, rows["value"].to_numpy()) for _, rows in records.groupby("environment")
    )
    assert fits["line"].tolist() == pytest.approx([1.158, 2.348, 0, 0.551, 1.462], abs=0.01)
    assert fits["error"].tolist() == pytest.approx([1.459, 1.223, 2.44, 3.046, 2.518], abs=0.01)
