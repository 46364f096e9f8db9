"""What the commands log to MLflow, and that its errors do not affect the results."""

import hashlib
import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from end_to_end.support import (
    BIN,
    INPUTS,
    QUICK,
    TIMEOUT_SECONDS,
    create_user_environment,
    find_closed_port,
    format_options,
    invoke_fieldcast,
    list_child_runs,
    list_parent_runs,
    list_runs,
    list_statuses,
    read_tables,
    run_pipeline_successfully,
    run_process,
)
from mlflow import MlflowClient

MEAN_MODEL_SETTINGS = INPUTS | {"models": "Mean"}


@pytest.mark.parametrize(
    ("study", "keys"), [("mismatch", ["trait", "model"]), ("sparse_testing", ["trait", "target", "model"])]
)
def test_study_has_a_parent_run_and_a_child_for_each_summary_row(study, keys, reference_directory):
    client = MlflowClient(f"sqlite:///{reference_directory / 'mlflow.db'}")
    (parent,) = [run for run in list_parent_runs(client) if run.info.run_name == study]
    assert parent.data.params["qc.maf"] == "0.05"
    means = pd.read_csv(reference_directory / "out" / study / "summary.csv").set_index([*keys, "metric"])["mean"]
    runs = list_child_runs(client, parent)
    assert len(runs) == len(means.xs("cor", level="metric"))
    for run in runs:
        row = tuple(run.data.params[key] for key in keys)
        assert all(name in run.info.run_name for name in row)
        assert ("test_fraction" in run.data.params) == (study == "sparse_testing")
        for metric in ("cor", "nrmse_sd", "nrmse_mean", "pm_10", "pm_20"):
            assert run.data.metrics[metric] == pytest.approx(means[(*row, metric)])
    for run in (parent, *runs):
        assert run.info.status == "FINISHED"
        assert run.data.params["seed"] == "2024"
        assert {item.dataset.name for item in run.inputs.dataset_inputs} == {"markers.csv", "plots.csv"}
        assert run.data.tags["version.numpy"] == version("numpy")
        assert run.data.tags["input.2.sha256"] == hashlib.sha256(Path("plots.csv").read_bytes()).hexdigest()
    artifact_names = {artifact.path for artifact in client.list_artifacts(parent.info.run_id)}
    assert artifact_names >= {"report.html", "predictions.csv", "metrics.csv", "summary.csv"}


def test_evaluation_is_logged_with_both_studies(existing_output, store):
    run_pipeline_successfully("evaluation", {"output": "out"})
    (parent,) = list_parent_runs(store)
    assert parent.info.status == "FINISHED"
    assert {run.data.params["study"] for run in list_child_runs(store, parent)} == {"mismatch", "sparse_testing"}


def test_study_with_invalid_settings_is_marked_failed(store):
    assert invoke_fieldcast("mismatch", *format_options(INPUTS | {"traits": "absent"})).exit_code == 1
    assert list_statuses(store) == ["FAILED"]


def test_results_are_written_without_a_server_and_logged_later(store, reference_directory, log_records):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"http://user:secret@127.0.0.1:{find_closed_port()}")
        run_pipeline_successfully("mismatch", QUICK)
        log_result = invoke_fieldcast("log", "--output", "out")
    assert read_tables("out/mismatch") == read_tables(reference_directory / "out/mismatch")
    assert "fieldcast log --output out" in log_records.text
    assert log_result.exit_code == 1
    assert "secret" not in log_records.text + log_result.output
    assert not list_runs(store)

    assert invoke_fieldcast("log", "--output", "out").exit_code == 0
    (parent,) = list_parent_runs(store)
    assert (parent.info.status, len(list_child_runs(store, parent))) == ("FINISHED", 6)


def test_results_are_written_with_a_corrupt_store(monkeypatch, log_records):
    Path("corrupt.db").write_text("This is no database." * 100)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///corrupt.db")
    run_pipeline_successfully("mismatch", MEAN_MODEL_SETTINGS)
    assert Path("out/mismatch/report.html").exists()
    assert "fieldcast log" in log_records.text


def test_concurrent_runs_create_and_share_one_store():
    processes = [
        subprocess.Popen(
            [BIN / "fieldcast", "mismatch", *format_options(MEAN_MODEL_SETTINGS | {"output": output})],
            env=create_user_environment(MLFLOW_TRACKING_URI=None),
        )
        for output in ("first", "second")
    ]
    assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0, 0]
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    assert list_statuses(client) == ["FINISHED", "FINISHED"]
    assert [len(list_child_runs(client, parent)) for parent in list_parent_runs(client)] == [2, 2]
    assert read_tables("first") == read_tables("second")


def test_sigkill_during_store_creation_does_not_corrupt_it(existing_output, monkeypatch):
    script = """
import os, signal, sqlalchemy, fieldcast.cli

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def kill_during_migration(connection, cursor, statement, *rest):
    if "CREATE TABLE _alembic_tmp" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

fieldcast.cli.main(["log", "--output", "out"])
"""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{Path('new.db').resolve()}")
    assert run_process(sys.executable, "-c", script, env={"TMPDIR": Path.cwd()}).returncode == -signal.SIGKILL
    assert invoke_fieldcast("log", "--output", "out").exit_code == 0
    assert list_statuses(MlflowClient(os.environ["MLFLOW_TRACKING_URI"])) == ["FINISHED"] * 3
