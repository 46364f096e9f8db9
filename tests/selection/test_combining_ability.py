"""Hybrids from their parents' markers: predictions, combining abilities, accuracy and saved models."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from simulated import run_plan
from simulated_pedigree import create_parent_table, simulate_programme

from benchmarks.in_memory import ingest
from fieldcast.config.predict import PredictOptions
from fieldcast.errors import InputError
from fieldcast.evaluation.accuracy import plan_accuracy, summarise_accuracy
from fieldcast.evaluation.hybrid_accuracy import HELD_OUT_PARENTS, count_tested_parents
from fieldcast.io.model_storage import load_model, save_model
from fieldcast.models.training import select_candidates, train_model
from fieldcast.preprocessing import pedigrees
from fieldcast.preprocessing.pedigrees import Parentage, merge_parent_tables
from fieldcast.selection.combining_ability import add_hybrid_parents, estimate_combining_abilities

DESIGNS = {"two pools": list(product(range(16), range(16, 30))), "diallel": list(combinations(range(22), 2))}


def create_trial(design):
    """Return the programme, the parents' genotypes and a dataset. Half the hybrids are tested, and none of P00."""
    programme = simulate_programme(DESIGNS[design], 1, is_hybrid=True, dominance_sd=0.4)
    rows, lines = programme.parents.rows, programme.genotypes.lines
    tested = rows.loc[(np.random.default_rng(0).random(len(rows)) < 0.5) & (rows["female"] != "P00"), "line"]
    parents = programme.select_genotypes(lines[lines.str.startswith("P")])
    return programme, parents, ingest(parents, programme.draw_phenotypes(tested), hybrids=programme.parents)


@pytest.mark.parametrize("design", DESIGNS)
def test_untested_hybrids_and_combining_abilities_follow_the_truth(design):
    programme, _, dataset = create_trial(design)
    model, candidates = train_model("Auto", dataset, ["yield"]), select_candidates(dataset, ["yield"])
    rows = programme.parents.rows.assign(value=lambda table: programme.true_values[table["line"]].to_numpy())
    assert list(candidates.lines.names) == list(rows["line"])
    predicted = model.predict(candidates).groupby("line")["predicted"].mean()
    assert predicted[~model.is_tested(predicted.index)].corr(programme.true_values) > 0.75

    table = estimate_combining_abilities(model, candidates, PredictOptions()).set_index("parent")
    true_gca = rows.melt("value", ["female", "male"], value_name="parent").groupby("parent")["value"].mean()
    z_scores = (table["gca"] - true_gca) / table["sd"]
    assert set(table["pool"]) == ({"both"} if design == "diallel" else {"female", "male"})
    assert table["gca"].corr(true_gca) > 0.85
    assert 0.5 < z_scores.std() < 1.5
    assert table["tested_hybrids"].idxmin() == table["sd"].idxmax() == "P00"

    ranking = add_hybrid_parents(pd.DataFrame({"trait": "yield", "line": rows["line"]}), model, candidates)
    assert ranking["male"].tolist() == rows["male"].tolist()
    assert ranking["tested_parents"].tolist() == (2 - (rows["female"] == "P00")).tolist()


def test_parents_in_the_trial_do_not_distort_their_hybrids_despite_heterosis():
    programme, parents, dataset = create_trial("diallel")
    tested = dataset.population.names[dataset.observations.line_has_data]
    programme.true_values[parents.lines] -= 8
    dataset = ingest(parents, programme.draw_phenotypes(tested.append(parents.lines)), hybrids=programme.parents)
    predictions = train_model("Auto", dataset, ["yield"]).predict(select_candidates(dataset, ["yield"]))
    untested = predictions[predictions["observed"].isna()].groupby("line")[["predicted", "sd"]].mean()
    errors = untested["predicted"] - 10 - programme.true_values[untested.index]
    assert np.sqrt(np.mean(errors**2)) < 0.6
    assert untested["sd"].mean() < 1


def test_hybrids_of_tested_inbreds_get_no_variance_from_relationships_that_training_lacks():
    programme, parents, _ = create_trial("diallel")
    dataset = ingest(parents, programme.draw_phenotypes(parents.lines), hybrids=programme.parents)
    predictions = train_model("Auto", dataset, ["yield"]).predict(select_candidates(dataset, ["yield"]))
    assert predictions["line"].nunique() == len(programme.true_values)
    assert predictions["sd"].max() < 2 * predictions["observed"].std()


@pytest.mark.parametrize("model_name", ["Auto", "Ridge"])
def test_a_saved_model_predicts_new_hybrids_of_known_and_of_new_parents(model_name, tmp_path):
    _, parents, dataset = create_trial("two pools")
    trained = train_model(model_name, dataset, ["yield"])
    expected = trained.predict(select_candidates(dataset, ["yield"])).set_index("line").loc["L000", "predicted"]
    save_model(trained, tmp_path / "model")
    model = load_model(tmp_path / "model")
    copy_of_parent = replace(parents, lines=pd.Index(["new parent"]), dosages=parents.dosages[:1])
    hybrids = create_parent_table([("known", "P00", "P16"), ("new", "new parent", "P16")])
    candidates = model.create_candidates(copy_of_parent, parentage=Parentage(hybrids=hybrids))
    actual = model.predict(candidates).set_index("line")["predicted"]
    assert list(candidates.lines.names) == ["known", "new"]
    np.testing.assert_allclose([actual["known"], actual["new"]], [expected, expected], atol=2e-3)
    gca = estimate_combining_abilities(model, candidates, PredictOptions()).set_index("parent")["gca"]
    assert gca["new parent"] == pytest.approx(gca["P00"], abs=2e-3)


def test_accuracy_falls_with_the_number_of_tested_parents_whose_hybrids_never_train():
    programme, _, dataset = create_trial("two pools")
    plan = plan_accuracy(dataset, ["yield"], "GBLUP", seed=0)
    predictions, counts = run_plan(dataset, plan)["predictions"], count_tested_parents(dataset, plan)
    parents = programme.parents.rows.set_index("line")
    tested = dataset.population.names[dataset.observations.line_has_data]
    for _, cells in predictions.assign(count=counts).groupby("split"):
        training_parents = set(parents.loc[tested.difference(cells["line"].astype("str"))].stack())
        assert cells["count"].tolist() == parents.loc[cells["line"]].isin(training_parents).sum(axis=1).tolist()
    assert counts[predictions["held_out"] == HELD_OUT_PARENTS].max() == 1
    (row,) = summarise_accuracy(predictions, counts).itertuples()
    assert row.cor_two_tested_parents > row.cor_one_tested_parent > row.cor_no_tested_parent


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ([("h1", "a", "x"), ("h2", "b", "y")], ["a/y", "b/x", "h1", "h2"]),
        ([("h1", "a", "b"), ("h2", "c", "a"), ("h3", "b", "d")], ["a/d", "c/b", "c/d", "h1", "h2", "h3"]),
    ],
)
def test_all_hybrids_adds_each_unlisted_pair_once(listed, expected, monkeypatch):
    parentage = Parentage(hybrids=create_parent_table(listed), has_all_hybrids=True)
    assert merge_parent_tables(parentage, [], {})["line"].tolist() == expected
    monkeypatch.setattr(pedigrees, "MAX_HYBRID_COMBINATIONS", 3)
    with pytest.raises(InputError, match="give more than 3 combinations"):
        merge_parent_tables(parentage, [], {})


def test_reciprocal_hybrids_are_held_out_together():
    _, parents, _ = create_trial("diallel")
    hybrids = create_parent_table([("a", "P00", "P01"), ("b", "P01", "P00"), ("c", "P00", "P02")])
    group_ids = ingest(parents, hybrids=hybrids).population.lines["duplicate_group_id"]
    assert group_ids["a"] == group_ids["b"] != group_ids["c"]
