"""Pedigrees in training, in the studies and with saved models."""

import numpy as np
import pandas as pd
import pytest
from simulated import compute_kinship, run_plan
from simulated_pedigree import create_parent_table, simulate_programme

import fieldcast
from benchmarks.in_memory import ingest
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.kinship import Kinship
from fieldcast.errors import InputError
from fieldcast.evaluation.mismatch import plan_mismatch
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.models.training import select_candidates, train_model
from fieldcast.preprocessing.pedigrees import Parentage

PROGRAMME = simulate_programme([(0, 1), (2, 3), (4, 5), (0, 6), (3, 6), (1, 4), (2, 5), (7, 0)], 16, is_inbred=True)
LINES = pd.Index(PROGRAMME.parents.rows["line"])
UNTESTED = LINES[::4]
GENOTYPES = PROGRAMME.select_genotypes(["P00", "P01", "P02", *LINES[1::4], *LINES[2::4]])
PHENOTYPES = PROGRAMME.draw_phenotypes(LINES.difference(UNTESTED))
FAMILY_MEANS = PROGRAMME.true_values[LINES].groupby(np.arange(len(LINES)) // 16).transform("mean")
SOURCES = {
    "pedigree alone": {},
    "markers": {"genotypes": GENOTYPES},
    "kinship": {"kinships": [Kinship(GENOTYPES.lines, compute_kinship(GENOTYPES) + 0.5)]},
}


def save_and_load(dataset, directory, model_name="Auto"):
    save_model(train_model(model_name, dataset, dataset.traits), directory / "model")
    return load_model(directory / "model")


def predict_means(model, candidates):
    return model.predict(candidates).groupby("line")[["predicted", "sd", "reliability"]].mean()


@pytest.mark.parametrize("model_name", ["Auto", "GBLUP"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_saved_model_predicts_new_progeny_as_training_did_their_untested_sibs(source, model_name, tmp_path):
    dataset = ingest(phenotypes=PHENOTYPES, pedigree=PROGRAMME.parents, **SOURCES[source])
    trained = train_model(model_name, dataset, dataset.traits)
    expected = predict_means(trained, select_candidates(dataset, dataset.traits))
    assert expected.loc[UNTESTED, "predicted"].corr(FAMILY_MEANS) > 0.8
    model = save_and_load(dataset, tmp_path, model_name)
    parentage = Parentage(create_parent_table([("new", "P01", "P00"), ("L019", "P02", "P03"), ("other", "x", "P00")]))
    candidates = model.create_candidates(None, parentage=parentage)
    actual = predict_means(model, candidates)
    np.testing.assert_allclose(actual.loc[["new", "L019"]], expected.loc[["L000", "L019"]], atol=2e-3)
    assert candidates.lines.families.tolist() == ["P02 x P03", "P00 x P01", "P00 x x"]
    assert candidates.counts["unknown_parents"] == 1


def test_new_markers_separate_sibs_and_reach_their_progeny(tmp_path):
    model = save_and_load(ingest(GENOTYPES, PHENOTYPES, pedigree=PROGRAMME.parents), tmp_path, "GBLUP")
    new = PROGRAMME.select_genotypes([*UNTESTED, "L001"])
    parentage = Parentage(create_parent_table([("child", "L000", "L020")]))
    alone = predict_means(model, model.create_candidates(new))["predicted"]
    with_progeny = predict_means(model, model.create_candidates(new, parentage=parentage))["predicted"]
    np.testing.assert_allclose(with_progeny[alone.index], alone, atol=1e-4)
    assert with_progeny["child"] == pytest.approx(alone[["L000", "L020"]].mean(), abs=1e-4)
    assert abs(alone["L000"] - alone["L004"]) > 1e-3
    dataset = ingest(GENOTYPES, PHENOTYPES, pedigree=PROGRAMME.parents)
    in_training = predict_means(train_model("GBLUP", dataset, ["yield"]), select_candidates(dataset, ["yield"]))
    assert alone["L001"] == pytest.approx(in_training.loc["L001", "predicted"], abs=1e-3)


def test_a_model_without_a_pedigree_needs_the_markers_of_an_untested_parent(tmp_path):
    model = save_and_load(ingest(PROGRAMME.genotypes, PHENOTYPES), tmp_path, "GBLUP")
    parentage = Parentage(create_parent_table([("child", "L001", "P00")]))
    with pytest.raises(InputError, match="does not store the genotype of the parent 'P00'"):
        model.create_candidates(None, parentage=parentage)
    candidates = model.create_candidates(PROGRAMME.select_genotypes(["P00", "L001"]), parentage=parentage)
    predicted = predict_means(model, candidates)["predicted"]
    assert predicted["child"] == pytest.approx(predicted[["P00", "L001"]].mean(), abs=1e-4)


def test_a_saved_model_rejects_other_parents_for_a_known_line(tmp_path):
    model = save_and_load(ingest(None, PHENOTYPES, pedigree=PROGRAMME.parents), tmp_path)
    with pytest.raises(InputError, match="the parents of 'L001' were 'P00', 'P01'"):
        model.create_candidates(None, parentage=Parentage(create_parent_table([("L001", "P00", "P02")])))
    with pytest.raises(InputError, match="share no line name"):
        model.create_candidates(None, parentage=Parentage(create_parent_table([("new", "x", "y")])))
    with pytest.raises(InputError, match="trained from a pedigree alone"):
        model.create_candidates(GENOTYPES)
    with pytest.raises(InputError, match="trained from a pedigree alone"):
        fieldcast.predict(model, "markers.csv")


@pytest.mark.parametrize(("model_names", "line_count"), [(["Auto"], 96), (["Auto", "Ridge"], 64)])
def test_both_studies_score_the_lines_that_every_model_can_predict(model_names, line_count):
    dataset = ingest(GENOTYPES, PHENOTYPES, pedigree=PROGRAMME.parents)
    plan, _ = plan_mismatch(dataset, model_names, MismatchOptions(), seed=0)
    line_counts = run_plan(dataset, plan)["predictions"].groupby("model")["line"].nunique()
    assert set(line_counts) == {line_count}
    options = SparseTestingOptions(scheme="cv0")
    plan, _ = plan_sparse_testing(dataset, draw_partitions(dataset, options, 0), model_names, options, 0)
    assert set(run_plan(dataset, plan)["predictions"].groupby("model")["line"].nunique()) == {line_count}


@pytest.mark.parametrize("ploidy", [2, 4])
def test_auto_learns_dominance_and_a_saved_model_keeps_it(ploidy, tmp_path):
    crosses = np.random.default_rng(0).integers(0, 6, (20, 2)) + np.array([0, 6])
    programme = simulate_programme(crosses, 12, ploidy, dominance_sd=1.5)
    dataset = ingest(programme.genotypes, programme.draw_phenotypes(programme.genotypes.lines[12:], error_sd=0.3))
    trained = train_model("Auto", dataset, ["yield"])
    assert trained.fits["yield"].summary.parameters["dominance_fraction"] > 0
    expected = predict_means(trained, select_candidates(dataset, ["yield"]))
    np.testing.assert_allclose(
        predict_means(save_and_load(dataset, tmp_path), programme.genotypes), expected, atol=2e-3
    )
