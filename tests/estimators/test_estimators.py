import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from simulated import compute_kinship
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from fieldcast import estimators
from fieldcast.data.simulation import simulate
from fieldcast.models.registry import MODELS

SIMULATION = simulate(families=4, family_size=30, markers=200, regions=1, traits=1, heritability=0.8, seed=3)
LINES = SIMULATION.genotypes.lines
X = pd.DataFrame(SIMULATION.genotypes.dosages, LINES, SIMULATION.genotypes.markers["marker"]).replace(-1, np.nan)
Y = pd.DataFrame(SIMULATION.phenotypes.values["yield"].to_numpy().reshape(2, -1).T, LINES, ["north", "south"])
FAMILIES = LINES.str[:3]


def get_expected_failures(estimator):
    if getattr(estimator, "discriminator_l1_ratio", None) is None:
        return {}
    return {"check_methods_subset_invariance": "Without X_test, the lines to predict determine the marker weights."}


@parametrize_with_checks([getattr(estimators, name)() for name in MODELS], expected_failed_checks=get_expected_failures)
def test_follows_scikit_learns_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_works_in_model_selection(name):
    scores = cross_val_score(getattr(estimators, name)(), X, Y["north"], groups=FAMILIES, cv=LeaveOneGroupOut())
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("name", ["Lasso", "WRidge", "GBLUP", "Auto"])
def test_reaching_max_iter_gives_a_convergence_warning(name):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        getattr(estimators, name)(max_iter=1).fit(X, Y["north"])


@pytest.mark.parametrize("name", ["Ridge", "ENet", "WLasso", "WENet_authors"])
def test_an_estimator_has_the_hyperparameters_of_its_named_model(name):
    parameters, model = getattr(estimators, name)().get_params(), MODELS[name]
    assert (parameters["l1_ratio"], parameters["discriminator_l1_ratio"]) == (
        model.l1_ratio,
        model.discriminator_l1_ratio,
    )


def test_hyperparameters_change_the_fit():
    lasso, as_lasso = estimators.Lasso().fit(X, Y["north"]), estimators.ENet(l1_ratio=1).fit(X, Y["north"])
    np.testing.assert_array_equal(as_lasso.coef_, lasso.coef_)
    assert np.count_nonzero(estimators.ENet(l1_ratio=0.05).fit(X, Y["north"]).coef_) > np.count_nonzero(lasso.coef_)
    np.testing.assert_allclose(lasso.predict(X), X.fillna(X.mean()) @ lasso.coef_ + lasso.intercept_, rtol=1e-5)


def test_a_weighted_model_takes_its_testing_set_from_fit_or_from_predict():
    train, test = X[30:], X[:30]
    with_test_set = estimators.WLasso().fit(train, Y["north"][30:], X_test=test)
    assert 0 < np.count_nonzero(with_test_set.marker_weights_) < 60
    assert not with_test_set.coef_[with_test_set.marker_weights_ == 0].any()
    np.testing.assert_array_equal(
        estimators.WLasso().fit(train, Y["north"][30:]).predict(test), with_test_set.predict(test)
    )


@pytest.mark.parametrize("name", ["Ridge", "Auto"])
def test_markers_are_matched_by_name(name):
    model = getattr(estimators, name)().fit(X, Y["north"])
    np.testing.assert_array_equal(model.predict(X.iloc[:, ::-1]), model.predict(X))


def test_names_and_a_kinship_replace_markers():
    kinship, observed = (
        pd.DataFrame(compute_kinship(SIMULATION.genotypes), LINES, LINES),
        Y.mask(np.eye(2, dtype=bool)[np.arange(120) % 2]),
    )
    by_name = estimators.Auto(kinship=kinship).fit(LINES[10:], observed[10:], families=FAMILIES[10:])
    predicted, sd = by_name.predict(LINES, families=FAMILIES, return_std=True)
    by_markers = estimators.Auto().fit(X[10:], observed[10:], families=FAMILIES[10:]).predict(X, families=FAMILIES)
    assert np.corrcoef(predicted[:, 0], by_markers[:, 0])[0, 1] > 0.99
    assert sd[:10].mean() > sd[10:].mean()
    assert list(by_name.tables_["heritability"]["environment"]) == ["north", "south"]


@pytest.mark.parametrize("name", ["Ridge", "GBLUP", "Auto"])
def test_a_row_without_calls_is_a_line_without_markers(name):
    is_genotyped = np.arange(120) % 4 > 0
    masked = X.where(pd.Series(is_genotyped, LINES), axis=0)
    observed = Y if name == "Auto" else Y["north"]
    predicted = getattr(estimators, name)().fit(masked, observed).predict(masked)
    if name == "Auto":
        assert np.corrcoef(predicted[~is_genotyped, 0], Y["north"][~is_genotyped])[0, 1] > 0.7
    else:
        expected = getattr(estimators, name)().fit(X[is_genotyped], observed[is_genotyped]).predict(masked)
        np.testing.assert_allclose(predicted, expected, rtol=1e-4)
        assert np.ptp(predicted[~is_genotyped]) < 1e-6


@pytest.mark.parametrize("markers", [None, X[::3]], ids=["pedigree alone", "single-step"])
def test_a_pedigree_predicts_untested_lines_without_markers(markers):
    pedigree = pd.DataFrame({"line": LINES, "female": FAMILIES + " female", "male": np.nan})
    is_tested = np.arange(120) % 3 < 2
    observed = Y["north"] + FAMILIES.factorize()[0]
    model = estimators.Auto(markers=markers, pedigree=pedigree).fit(LINES[is_tested], observed[is_tested])
    assert np.corrcoef(model.predict(LINES[~is_tested]), observed[~is_tested])[0, 1] > 0.7


def test_imports_neither_kedro_nor_mlflow():
    script = "import sys, fieldcast.estimators; print([name for name in ('kedro', 'mlflow') if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
