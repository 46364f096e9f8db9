"""Phenotyped lines without markers, in training, in the studies and with saved models."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from simulated import compute_kinship, compute_true_means, run_plan

from benchmarks.in_memory import ingest, run_ingestion
from fieldcast.cache import ComputationCache
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.genotypes import MISSING
from fieldcast.data.kinship import Kinship
from fieldcast.data.simulation import simulate
from fieldcast.evaluation.mismatch import plan_mismatch
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.models.training import select_candidates, train_model

SIMULATION = simulate(families=4, family_size=24, regions=2, traits=1)
PHENOTYPES = SIMULATION.phenotypes
IS_GENOTYPED = np.arange(96) % 4 > 0
UNGENOTYPED = SIMULATION.genotypes.lines[~IS_GENOTYPED]
GENOTYPES = replace(
    SIMULATION.genotypes,
    lines=SIMULATION.genotypes.lines[IS_GENOTYPED],
    dosages=SIMULATION.genotypes.dosages[IS_GENOTYPED],
    families=None,
)


@pytest.fixture(scope="module")
def dataset():
    return ingest(GENOTYPES, PHENOTYPES)


def predict_all(model_name, dataset):
    model = train_model(model_name, dataset, dataset.traits)
    return model.predict(select_candidates(dataset, dataset.traits)).set_index(["line", "environment"])


def test_ungenotyped_lines_are_unrelated_with_a_typical_diagonal_even_for_an_uncentred_kinship():
    matrix = compute_kinship(GENOTYPES) + 3
    population = ingest(None, PHENOTYPES, [Kinship(GENOTYPES.lines, matrix)]).population
    block = population.select().compute_relationship(population.select(), ComputationCache())
    assert list(population.names[~population.is_genotyped]) == list(UNGENOTYPED)
    np.testing.assert_allclose(block[:72, :72], matrix, atol=1e-5)
    np.testing.assert_allclose(block[72:, :72], matrix.mean(), atol=1e-4)
    np.testing.assert_allclose(block.diagonal()[72:], matrix.diagonal().mean(), rtol=0.02)


def test_auto_ranks_ungenotyped_lines_from_their_own_records(dataset):
    means = predict_all("Auto", dataset).groupby("line")[["predicted", "reliability"]].mean()
    assert means.loc[UNGENOTYPED, "predicted"].corr(compute_true_means(SIMULATION, "yield")) > 0.7
    assert 0.2 < means.loc[UNGENOTYPED, "reliability"].mean() < means.loc[GENOTYPES.lines, "reliability"].mean()


@pytest.mark.parametrize("model_name", ["Ridge", "GBLUP"])
def test_the_published_models_ignore_ungenotyped_lines_and_predict_the_mean(dataset, model_name):
    is_kept = PHENOTYPES.keys["line"].isin(GENOTYPES.lines)
    without = ingest(GENOTYPES, replace(PHENOTYPES, keys=PHENOTYPES.keys[is_kept], values=PHENOTYPES.values[is_kept]))
    expected, actual = (predict_all(model_name, data)["predicted"] for data in (without, dataset))
    np.testing.assert_allclose(actual[expected.index], expected, rtol=1e-4)
    assert actual.loc[UNGENOTYPED].groupby("environment").std().max() < 1e-6


def test_the_mismatch_study_scores_all_models_on_the_genotyped_cells_and_holds_out_whole_families(dataset):
    plan, _ = plan_mismatch(dataset, ["Ridge", "Auto"], MismatchOptions(), seed=0)
    predictions = run_plan(dataset, plan)["predictions"]
    assert set(predictions["line"]) == set(GENOTYPES.lines)
    assert predictions.groupby("model").size().nunique() == 1
    assert len(plan.tasks[0].split.holdout_line_indices) == 24


def test_a_held_out_environment_includes_ungenotyped_lines(dataset):
    options = SparseTestingOptions(scheme="cv0")
    plan, _ = plan_sparse_testing(dataset, draw_partitions(dataset, options, 0), ["Auto"], options, 0)
    task = plan.tasks[0]
    holdout_mask, test_mask = task.split.compute_masks(dataset, task.environment_indices)
    assert (holdout_mask.sum(), test_mask.sum()) == (96, 72)


@pytest.mark.parametrize("from_kinship", [False, True])
def test_a_saved_model_predicts_a_check_without_markers(tmp_path, from_kinship):
    new = Kinship(GENOTYPES.lines, compute_kinship(GENOTYPES) + 1) if from_kinship else GENOTYPES
    dataset = ingest(None, PHENOTYPES, [new]) if from_kinship else ingest(new, PHENOTYPES)
    save_model(train_model("Auto", dataset, dataset.traits), tmp_path / "model")
    model = load_model(tmp_path / "model")
    actual = model.predict(model.create_candidates(new, required_names=UNGENOTYPED[:1]))
    actual = actual.set_index(["line", "environment"])[["predicted", "sd"]]
    assert set(actual.index.unique("line")) == {*GENOTYPES.lines, UNGENOTYPED[0]}
    np.testing.assert_allclose(actual, predict_all("Auto", dataset).loc[actual.index, list(actual)], atol=2e-3)


def test_a_line_whose_markers_failed_keeps_its_phenotypes():
    dosages = SIMULATION.genotypes.dosages.copy()
    dosages[0] = MISSING
    genotypes = replace(SIMULATION.genotypes, dosages=dosages)
    result = run_ingestion(genotypes, PHENOTYPES)
    assert result["ingestion.ungenotyped_lines"][["line", "reason"]].to_numpy().tolist() == [
        ["F01-001", "over 50% of calls missing"]
    ]
    assert result["ingestion.dropped_lines"].empty
    model = train_model("Auto", result["breeding_dataset"], ["yield"])
    assert "F01-001" in model.create_candidates(genotypes).lines.names


def test_tested_is_stored_for_each_trait(tmp_path):
    simulation = simulate(families=2, family_size=10, regions=1, traits=2)
    values = simulation.phenotypes.values.copy()
    values.loc[simulation.phenotypes.keys["line"] == "F01-001", "height"] = np.nan
    dataset = ingest(simulation.genotypes, replace(simulation.phenotypes, values=values))
    save_model(train_model("GBLUP", dataset, dataset.traits), tmp_path / "model")
    model, names = load_model(tmp_path / "model"), pd.Index(["F01-001", "F01-002", "new"])
    assert model.is_tested(names, "height").tolist() == [False, True, False]
    assert model.is_tested(names, "yield").tolist() == model.is_tested(names).tolist() == [True, True, False]
