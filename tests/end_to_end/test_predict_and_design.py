"""`predict` and `design` from files to files, on simulated and on real data."""

import json

import pandas as pd
import pytest
from pipeline_helpers import read_csv, run
from shared_data import shared

from fieldcast import InputError
from fieldcast.locations import EXAMPLE


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


def read_summary(directory):
    return " ".join(json.loads((directory / "run.json").read_text(encoding="utf-8"))["summary"])


def test_predict_covers_every_line_in_every_environment(store, tmp_path):
    options = {"new_environments": ["North"], "checks": ["F01-001"], "weights": {"yield": 2, "height": 1}}
    options |= {"select": 20, "max_per_family": 2}
    directory = run("predict", store, tmp_path, predict=options, lower_is_better=["height"])
    predictions = read_csv(directory / "predictions.csv")
    assert len(predictions.drop_duplicates(["trait", "environment", "line"])) == len(predictions) == 2 * 9 * 140
    assert predictions[["predicted", "sd", "reliability", "lower", "upper"]].notna().all(axis=None)
    in_file = read_csv(EXAMPLE / "simulated_phenotypes.csv").merge(predictions.query("trait == 'yield'"))
    pd.testing.assert_series_equal(in_file["observed"], in_file["yield"], check_names=False)
    assert abs(predictions.query("trait == 'height' and environment == 'North'")["predicted"].mean()) < 1
    assert read_csv(directory / "accuracy.csv")["held_out"].tolist() == ["families in a later year"] * 2
    assert read_csv(directory / "families.csv").query("tested_lines == 0")["family"].tolist() == ["F07"]
    assert len(read_csv(directory / "selection.csv")) == 14
    for text in ("139 candidates (20 never tested)", "leave 14 of the 20 lines", "in North, so the mean there is"):
        assert text in read_summary(directory)


def test_a_model_that_cannot_rank_says_so(store, tmp_path):
    text = read_summary(run("predict", store, tmp_path, models=["Mean"], traits=["yield"]))
    assert "their order means nothing" in text
    assert "too weak for choosing" in text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["Ridge", "Auto"]}, "trains and saves one model"),
        ({"predict": {"new_environments": ["R1S1_2024"]}}, "which has data"),
        ({"genotypes": EXAMPLE / "simulated_markers.csv"}, "needs field results"),
    ],
)
def test_predict_refuses_what_it_cannot_do(store, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        run("predict", store, tmp_path, **settings)


@pytest.mark.parametrize("method", ["optimised", "incomplete_block", "random"])
def test_design_needs_only_genotypes_and_states_its_defaults(store, tmp_path, method):
    options = {"plots": {"North": 30, "007": 20}, "checks": ["F01-001"], "method": method}
    directory = run("design", store, tmp_path, genotypes=EXAMPLE / "simulated_markers.csv", design=options)
    plans = read_csv(directory / "all_plans.csv")
    chosen = plans[plans["method"] == method].drop(columns="method").reset_index(drop=True)
    pd.testing.assert_frame_equal(read_csv(directory / "plan.csv"), chosen)
    assert read_csv(directory / "field_book.csv")["environment"].value_counts().to_dict() == options["plots"]
    assert "assumes a heritability of 0.4" in read_summary(directory)


def test_design_learns_from_earlier_trials_for_known_and_new_sites(store, tmp_path):
    options = {"plots": 30, "environments": ["R2S1_2024", "North"]}
    directory = run("design", store, tmp_path, traits=["height"], design=options)
    assert read_csv(directory / "plan.csv")["environment"].value_counts().to_dict() == {"North": 30, "R2S1_2024": 30}
    assert "of height in your trials. Sites without results count as typical" in read_summary(directory)


def test_a_vcf_and_a_file_of_plots_lead_to_a_ranking_and_a_plan(store, tmp_path):
    files = {
        "genotypes": shared("formats/vcf/g2f_maize_hybrids.vcf.gz"),
        "phenotypes": shared("formats/phenotypes/g2f_plots.csv"),
    }
    ranking = read_csv(run("predict", store, tmp_path, **files, traits=["Yield_Mg_ha"]) / "ranking.csv")
    assert ranking["rank"].tolist() == list(range(1, 783))
    directory = run("design", store, tmp_path, **files)
    assert read_csv(directory / "plan.csv").groupby("environment").size().tolist() == [261] * 5
    assert "Yield_Mg_ha in your trials" in read_summary(directory)


def test_a_line_in_two_kinships_is_ranked_once(store, tmp_path):
    files = [shared(f"data/wheat_tpe/TPE_1_{years}.RData") for years in ("2021_2022", "2022_2023")]
    ranking = read_csv(run("predict", store, tmp_path, kinship=files, phenotypes=files) / "ranking.csv")
    assert len(ranking) == ranking["line"].nunique() == 329
