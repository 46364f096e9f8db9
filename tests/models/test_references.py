"""The models against glmnet and BGLR, on the papers' data and on stored output for simulated data."""

import numpy as np
import pandas as pd
import pytest
from shared_data import CHECKOUT, shared

from benchmarks.in_memory import ingest
from fieldcast import estimators
from fieldcast.config.columns import ColumnOptions
from fieldcast.covariance.relationships import create_population
from fieldcast.data.genotypes import Genotypes, create_marker_table
from fieldcast.data.markers import Markers
from fieldcast.data.population import create_line_table
from fieldcast.estimators.base import create_training_data
from fieldcast.io.genotypes import read_genotypes
from fieldcast.io.kinship import read_kinship
from fieldcast.io.phenotypes import read_phenotypes
from fieldcast.models.base import FitContext, TrainingData
from fieldcast.models.registry import MODELS
from fieldcast.preprocessing.observations import hold_out_cells


def test_soybean_fits_match_glmnet():
    path = shared("data/soybean/Soybean_2.RData")
    reference = pd.read_csv(shared("reference/glmnet_Soybean_2.csv.gz"), dtype={"family": "str"})
    phenotypes = read_phenotypes([path], ColumnOptions(environment="Loc"), traits=["height", "R8"])
    dataset = ingest(read_genotypes(path), phenotypes)
    tables, population, fits = dataset.observations_by_trait, dataset.population, []
    # Every fifth split keeps this quick.
    for (trait, environment, family), split in list(reference.groupby(["trait", "environment", "family"]))[::5]:
        values = tables[trait].values[:, dataset.environments.index.get_loc(environment)]
        is_training = np.isfinite(values) & (population.families != family)
        for model, expected in split.groupby("model"):
            test_markers = population.markers.dosages[population.names.get_indexer(expected["line"])]
            fit = getattr(estimators, model)().fit(
                population.markers.dosages[is_training], values[is_training], X_test=test_markers
            )
            error = np.sqrt(np.mean((fit.predict(test_markers) - expected["predicted"]) ** 2)) / np.nanstd(values)
            fits.append((model, abs(fit.lambda_index_ - expected["lambda_index"].iloc[0]) <= 1, error))
    fits = pd.DataFrame(fits, columns=["model", "same_lambda", "error"])
    assert fits["same_lambda"].mean() >= 0.9
    errors = fits.groupby("model")["error"]
    assert errors.median().max() < 0.01
    assert errors.quantile(0.9).max() < 0.05
    # Between markers that are identical in training, a weighted L1 fit has no unique solution. All others have.
    assert errors.max().drop(["WLasso", "WENet"]).max() < 0.06
    # Without any L1 penalty, no marker can enter or leave with the tolerance.
    assert errors.max()[["Ridge", "WRidge_authors"]].max() < 0.01


@pytest.mark.parametrize("model", ["GBLUP", "GBLUP_Ad"])
def test_wheat_predictions_match_bglr(model):
    path = shared("data/wheat_tpe/TPE_3_2022_2023.RData")
    reference = pd.read_csv(shared("reference/bglr_TPE_3_2022_2023.csv"), dtype={"line": "str"}).query(
        "model == @model"
    )
    dataset = ingest(phenotypes=read_phenotypes([path]), kinships=[read_kinship(path)])
    columns, expected = (
        np.flatnonzero(dataset.environments.index.isin(reference["environment"])),
        reference.query("hidden"),
    )
    cells = (
        dataset.population.names.get_indexer(expected["line"]),
        dataset.environments.index[columns].get_indexer(expected["environment"]),
    )
    holdout_mask = np.zeros((len(dataset.population), len(columns)), dtype=bool)
    holdout_mask[cells] = True
    data = TrainingData(
        dataset.population, dataset.environments.take(columns), hold_out_cells(dataset, "BLUEs", columns, holdout_mask)
    )
    pool = np.flatnonzero(dataset.observations.observed_mask[:, columns].any(axis=1))
    prediction, _ = MODELS[model].fit_predict(
        data, FitContext(pool_indices=pool, prediction_mask=holdout_mask), dataset.population.select()
    )
    predicted = pd.Series(prediction.predicted[cells], expected.index)
    assert predicted.groupby(expected["environment"]).corr(expected["predicted"]).min() >= 0.995
    assert np.median(prediction.sd[cells] / expected["sd"]) == pytest.approx(1, abs=0.1)


def test_simulated_predictions_and_variances_match_bglr():
    """r_reference/make.R has the call."""
    directory = CHECKOUT / "tests" / "r_reference"
    data, expected = pd.read_csv(directory / "simulated.csv"), pd.read_csv(directory / "bglr.csv")
    calls, values = data.filter(regex="^M"), data[["E1", "E2", "E3"]].to_numpy(copy=True)
    values[data["held_out"] == 1, :2] = np.nan
    names = data.index.astype("str")
    genotypes = Genotypes(names, create_marker_table(calls.columns), calls.to_numpy(np.int8, copy=True))
    lines = create_population(create_line_table(names), Markers.from_genotypes(genotypes)).select()
    training = create_training_data(lines.population, values, pd.Index(["E1", "E2", "E3"]))
    context = FitContext(draw_count=400, prediction_mask=np.ones(values.shape, dtype=bool))

    (exact, _), fit = MODELS["GBLUP"].fit_predict(training, context, lines), MODELS["GBLUP"].fit(training, context)
    for prediction in (exact, fit.predict(lines, context.cache)):
        np.testing.assert_allclose(prediction.predicted.T.ravel(), expected["predicted"], atol=0.03)
        np.testing.assert_allclose(prediction.sd.T.ravel(), expected["sd"], rtol=0.12)
    components = fit.summary.tables["variance_components"][:4]
    np.testing.assert_allclose(
        components["estimate"], pd.read_csv(directory / "bglr_variances.csv")["variance"], rtol=0.1
    )
    assert ((components["lower"] < components["estimate"]) & (components["estimate"] < components["upper"])).all()
