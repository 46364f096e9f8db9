"""The studies from files to results."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from end_to_end.support import (
    INPUTS,
    QUICK,
    invoke_fieldcast,
    invoke_kedro,
    read_files,
    read_tables,
    read_text_table,
    rewrite_table,
    run_pipeline_successfully,
)

import fieldcast


@pytest.mark.parametrize("study", ["mismatch", "sparse_testing"])
def test_scores_follow_from_the_predictions_and_those_from_the_file(study, existing_output):
    predictions, metrics, summary = (
        pd.read_csv(existing_output / study / f"{name}.csv") for name in ("predictions", "metrics", "summary")
    )
    plots = pd.read_csv("plots.csv").melt(["line", "environment"], ["yield", "height"], "trait")
    joined = predictions.merge(plots, validate="m:1")
    assert len(joined) == len(predictions)
    np.testing.assert_allclose(joined["observed"], joined["value"])

    keys = ["trait", "model", "split", *(["target"] if study == "sparse_testing" else [])]
    errors = (predictions["observed"] - predictions["predicted"]).pow(2).groupby([predictions[key] for key in keys])
    assert len(metrics) == errors.ngroups
    if study == "mismatch":
        assert metrics["n"].sum() == len(predictions)
        expected = np.sqrt(errors.mean()) / predictions.groupby(keys)["observed"].mean()
        np.testing.assert_allclose(metrics.set_index(keys)["nrmse_mean"].sort_index(), expected)
    means = summary.query("metric == 'cor'").groupby(["trait", "model"])["mean"].mean()
    np.testing.assert_allclose(means, metrics.groupby(["trait", "model"])["cor"].mean())


@pytest.mark.parametrize("study", ["mismatch", "sparse_testing"])
def test_results_do_not_depend_on_the_order_of_rows(study, reference_directory):
    for name in ("markers.csv", "plots.csv"):
        rewrite_table(name, lambda table: table.sample(frac=1, random_state=0))
    run_pipeline_successfully(study, QUICK)
    assert read_tables(f"out/{study}") == read_tables(reference_directory / "out" / study)


@pytest.mark.parametrize("study", ["mismatch", "sparse_testing"])
def test_results_do_not_depend_on_jobs(study, eager_workers, executed_batches):
    settings = QUICK | {"models": "WLasso,GBLUP_Ad,Auto", "traits": "yield"}
    run_pipeline_successfully(study, settings | {"jobs": 2})
    in_process_count = len(executed_batches)
    executed_batches.clear()
    run_pipeline_successfully(study, settings | {"jobs": 1, "output": "alone"})
    assert in_process_count < len(executed_batches)
    assert read_tables(f"out/{study}") == read_tables(f"alone/{study}")


def test_another_seed_draws_other_partitions(reference_directory):
    run_pipeline_successfully("sparse_testing", QUICK | {"seed": 1})
    actual, expected = (
        read_text_table(out / "sparse_testing/predictions.csv") for out in (Path("out"), reference_directory / "out")
    )
    assert list(actual["line"]) != list(expected["line"])


def test_evaluation_scores_again_without_inputs_or_fits(existing_output, executed_batches):
    Path("markers.csv").unlink()
    initial_files = read_files(existing_output)
    run_pipeline_successfully("evaluation", {"output": "out"})
    assert not executed_batches
    assert read_files(existing_output).items() > initial_files.items()
    rescored = pd.read_csv(existing_output / "evaluation/metrics.csv")
    for study in ("mismatch", "sparse_testing"):
        original = pd.read_csv(existing_output / study / "metrics.csv")
        subset = rescored.loc[rescored["study"] == study, original.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(subset, original, check_dtype=False)


def test_ingestion_of_genotypes_alone_takes_nothing_from_the_example():
    directories = fieldcast.run("ingestion", genotypes="markers.csv", output="out")
    assert directories == {"ingestion": Path("out/ingestion")}
    qc, record = (json.loads((directories["ingestion"] / name).read_text()) for name in ("qc.json", "run.json"))
    assert (qc["lines_read"], qc["markers_read"]) == (48, 80)
    assert qc["missing_calls"] == (read_text_table("markers.csv") == "").sum().sum()
    assert qc["markers_kept"] == 80 - len(pd.read_csv("out/ingestion/dropped_markers.csv"))
    assert list(record["provenance"]["inputs"]) == ["markers.csv"]


def test_python_callers_get_an_input_error():
    with pytest.raises(fieldcast.InputError, match=r"absent\.csv"):
        fieldcast.run("ingestion", genotypes="absent.csv")


def test_special_names_are_preserved_by_every_pipeline():
    traits, lines = ["007", "NA", "${x}", "t/ha, {dry}"], {"F01-001": "007", "F01-002": "7", "F01-003": "${y}, z"}
    plots = read_text_table("plots.csv").replace({"line": lines, "family": {"F01": "01"}, "region": {"R1": "1e3"}})
    plots = plots.assign(**dict.fromkeys(traits, plots["yield"]))
    plots.to_csv("${a}, {b}.csv", index=False)
    rewrite_table("markers.csv", lambda table: table.replace({"line": lines}))
    output = "007 ${z}, {w}"
    options = ["--genotypes", "markers.csv", "--phenotypes", "${a}, {b}.csv", "--output", output, "--model", "GBLUP"]
    options += [part for trait in traits for part in ("--trait", trait)]

    run_pipeline_successfully("mismatch", {}, *options)
    run_pipeline_successfully(
        "sparse_testing", {"sparse_testing.target": "1e3", "sparse_testing.partitions": 1}, *options
    )
    run_pipeline_successfully("evaluation", {"lower_is_better": "007,NA"}, "--output", output)

    predictions = read_text_table(Path(output, "mismatch/predictions.csv"))
    assert set(predictions["line"]) >= set(lines.values())
    metrics = read_text_table(Path(output, "evaluation/metrics.csv"))
    assert set(metrics["trait"]) == set(predictions["trait"]) == set(traits)
    assert "01" in set(metrics["family"])
    assert "1e3" in set(metrics["target"])


def test_kedro_params_preserve_special_names():
    rewrite_table("plots.csv", lambda table: table.rename(columns={"yield": "007"}))
    result = invoke_kedro("--pipelines=ingestion", "--params=genotypes=markers.csv,phenotypes=plots.csv,traits='007'")
    assert result.exit_code == 0, result.output
    assert set(read_text_table("data/08_reporting/ingestion/line_means.csv")["trait"]) == {"007"}


def test_a_study_file_gives_each_file_its_year_and_region():
    directory = Path("programme")
    directory.mkdir()
    Path("markers.csv").rename(directory / "markers.csv")
    plots = read_text_table("plots.csv")
    for region, name in (("R1", "old.csv"), ("R2", "new.csv")):
        subset = plots[plots["region"] == region].drop(columns=["year", "region"])
        subset.assign(environment=subset["environment"].str[2:4]).to_csv(directory / name, index=False)
    (directory / "study.yml").write_text(
        "genotypes: markers.csv\n"
        "phenotypes:\n"
        "  - {path: old.csv, year: 2023, region: NO}\n"
        "  - {path: new.csv, year: 2024, region: NO}\n"
        "output: results\n"
        "traits: [yield]\n"
        "sparse_testing: {partitions: 5, test_fractions: [0.5], compare_sources: true}\n"
    )
    run_pipeline_successfully(
        "sparse_testing", {"sparse_testing.partitions": 2}, "--config", directory / "study.yml", "--model", "GBLUP"
    )

    assert read_text_table(directory / "results/ingestion/line_means.csv")["environment"].nunique() == 4
    predictions = read_text_table(directory / "results/sparse_testing/predictions.csv")
    assert set(predictions["target"]) == {"NO"}
    assert set(predictions["split"]) == {"0.5/1", "0.5/2"}
    assert set(predictions["model"]) == {"GBLUP", "GBLUP + year 2023"}
    assert predictions["environment"].str.contains("2024").all()


def test_a_rerun_keeps_the_users_files_and_other_pipelines(existing_output):
    (existing_output / "mismatch/notes.txt").write_text("mine")
    others = read_files(existing_output / "predict")
    run_pipeline_successfully("mismatch", INPUTS | {"models": "Mean"})
    assert (existing_output / "mismatch/notes.txt").read_text() == "mine"
    assert read_files(existing_output / "predict") == others
    assert read_text_table(existing_output / "mismatch/marker_weights.csv").empty
    assert set(read_text_table(existing_output / "mismatch/predictions.csv")["model"]) == {"Mean"}


def test_small_families_are_skipped_and_listed():
    rewrite_table(
        "plots.csv", lambda table: table.drop(table.query("family == 'F02' & environment == 'R1S1_2024'").index[3:])
    )
    run_pipeline_successfully("mismatch", INPUTS | {"models": "Mean", "traits": "yield"})
    skipped = read_text_table("out/mismatch/skipped.csv")
    assert skipped[["environment", "family"]].to_numpy().tolist() == [["R1S1_2024", "F02"]]
    assert read_text_table("out/mismatch/metrics.csv")["split"].nunique() == 15


def test_init_writes_a_study_that_runs_and_overwrites_nothing():
    assert invoke_fieldcast("init", "new").exit_code == 0
    run_pipeline_successfully("ingestion", {}, "--config", "new/study.yml")
    assert json.loads(Path("new/results/ingestion/qc.json").read_text())["lines_read"] == 140
    Path("new/study.yml").write_text("mine")
    assert invoke_fieldcast("init", "new").exit_code != 0
    assert Path("new/study.yml").read_text() == "mine"


def test_settings_lists_the_keys_with_defaults_and_meanings():
    listed = invoke_fieldcast("settings").output
    assert "| `qc.maf` | `0.05` |" in listed
    assert "| `dask.scheduler` |  |" in listed
    assert "| None" not in listed


@pytest.mark.parametrize(
    "arguments",
    [
        ["--phenotypes", "trials [x]/*.csv"],
        ["--phenotypes", "trials [x]/R1.csv", "trials [x]/R2.csv"],
        ["--config", "trials [x]/study.yml"],
    ],
)
def test_phenotypes_take_a_glob_whether_or_not_the_shell_expands_it(arguments, reference_directory):
    Path("trials [x]").mkdir()
    Path("trials [x]/study.yml").write_text("phenotypes: R?.csv")
    for region, table in read_text_table("plots.csv").groupby("region"):
        table.to_csv(f"trials [x]/{region}.csv", index=False)
    run_pipeline_successfully("ingestion", {"output": "out"}, *arguments, "--genotypes", "markers.csv")
    assert (
        read_tables("out/ingestion")["line_means.csv"]
        == read_tables(reference_directory / "out/ingestion")["line_means.csv"]
    )
