from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import run_plan

from benchmarks.in_memory import run_in_memory
from fieldcast.config.execution import DaskOptions
from fieldcast.pipelines.mismatch import create_pipeline, nodes

PIPELINE = create_pipeline().only_nodes_with_namespaces(["mismatch"])


@pytest.fixture(scope="module")
def datasets(ingested):
    return run_in_memory(PIPELINE, ingested, models=["Ridge", "WLasso", "WENet_authors"], jobs=1)


def test_the_two_stages_give_the_predictions_of_one_fit(datasets):
    expected = run_plan(datasets["breeding_dataset"], datasets["family_splits"])["predictions"]
    pd.testing.assert_frame_equal(
        datasets["mismatch.predictions"].drop(columns="split"), expected.drop(columns="held_out")
    )


def test_the_discriminators_do_not_depend_on_any_phenotype(datasets):
    dataset = datasets["breeding_dataset"]
    changed = replace(dataset, observations=replace(dataset.observations, values=-(dataset.observations.values**2)))
    _, weights = nodes.fit_discriminators(changed, datasets["family_splits"], None, 1, DaskOptions())
    pd.testing.assert_frame_equal(weights, datasets["mismatch.marker_weights"])
    assert set(weights["model"]) == {"WLasso", "WENet_authors"}


def test_a_weighted_fit_without_marker_weights_predicts_the_training_mean(datasets):
    dataset, plan, discriminators = (datasets[name] for name in ("breeding_dataset", "family_splits", "discriminators"))
    empty = discriminators | {"weights": discriminators["weights"][:0]}
    fits = nodes.fit_weighted_models(dataset, plan, empty, None, 1, DaskOptions())
    predicted = nodes.collect_predictions(dataset, plan, fits, datasets["unweighted_fits"])["predictions"].groupby(
        "model"
    )["predicted"]
    np.testing.assert_allclose(predicted.get_group("WLasso"), predicted.get_group("Mean"))


def test_each_fit_records_its_lambda_and_its_markers(datasets):
    fits = datasets["mismatch.fits"].query("model == 'WLasso'")
    assert len(fits) == 2 * 3 * 4
    assert (fits["lambda"] > 0).all()
    assert (fits["markers_kept"] <= fits["discriminator_markers_kept"]).all()


def test_a_study_without_weighted_models_has_an_empty_table_of_weights(ingested):
    weights = run_in_memory(PIPELINE, ingested, models=["GBLUP"], jobs=1)["mismatch.marker_weights"]
    assert weights.empty
    assert "weight" in weights
