"""One saved model through Kedro, the command, Python and MLflow."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from pipeline_helpers import copy_project, get_tracking_environment, read_csv, run
from shared_data import CHECKOUT

import fieldcast
from fieldcast import InputError
from fieldcast.data.example import write_tables

COMPARED = ["trait", "environment", "line", "predicted", "sd", "reliability", "lower", "upper"]


@pytest.fixture(scope="module")
def trained_directory(simulation, tmp_path_factory):
    """A folder in which `predict` has trained a model, with MLflow's store."""
    trained_directory = tmp_path_factory.mktemp("home")
    markers, phenotypes = write_tables(simulation, trained_directory)
    run(
        "predict",
        trained_directory,
        trained_directory / "trained",
        genotypes=markers,
        phenotypes=phenotypes,
        lower_is_better=["height"],
    )
    return trained_directory


@pytest.fixture(scope="module")
def inputs(trained_directory):
    return {
        "from_model": trained_directory / "trained/predict/model",
        "genotypes": trained_directory / "simulated_markers.csv",
    }


def assert_as_after_the_fit(predictions, trained_directory):
    expected = read_csv(trained_directory / "trained/predict/predictions.csv")
    pd.testing.assert_frame_equal(predictions[COMPARED], expected[COMPARED], rtol=1e-4, atol=1e-4)


def run_python(arguments, trained_directory, directory):
    environment = os.environ | get_tracking_environment(trained_directory)
    return subprocess.run([sys.executable, *map(str, arguments)], cwd=directory, env=environment, capture_output=True)


def test_the_command_predicts_and_ranks_as_training_did(trained_directory, inputs, tmp_path):
    options = ["--from-model", inputs["from_model"], "--genotypes", inputs["genotypes"], "--output", "new"]
    process = run_python(
        ["-c", "from fieldcast.cli import main; main()", "predict", *options], trained_directory, tmp_path
    )
    assert process.returncode == 0, process.stderr
    assert_as_after_the_fit(read_csv(tmp_path / "new/predict/predictions.csv"), trained_directory)
    rankings = [
        read_csv(directory / "predict/ranking.csv") for directory in (tmp_path / "new", trained_directory / "trained")
    ]
    # A saved model holds no phenotypes.
    observed_columns = ["observed_mean", "plot_count", "environment_count"]
    pd.testing.assert_frame_equal(*(ranking.drop(columns=observed_columns) for ranking in rankings), atol=5e-3)


def test_kedro_run_takes_the_model_as_a_parameter(trained_directory, inputs, tmp_path):
    copy_project(tmp_path)
    params = ",".join(f"{key}={value.as_posix()}" for key, value in (inputs | {"output": tmp_path / "new"}).items())
    process = run_python(
        ["-m", "kedro", "run", "--pipelines=predict", f"--params={params}"], trained_directory, tmp_path
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert_as_after_the_fit(read_csv(tmp_path / "new/predict/predictions.csv"), trained_directory)


def test_python_predicts_without_kedro_or_mlflow(trained_directory, inputs, tmp_path):
    script = (
        "import sys, fieldcast; fieldcast.predict(*sys.argv[1:]).to_csv('predictions.csv');"
        "assert not {'kedro', 'mlflow'} & set(sys.modules)"
    )
    process = run_python(["-c", script, *inputs.values()], trained_directory, tmp_path)
    assert process.returncode == 0, process.stderr
    assert_as_after_the_fit(read_csv(tmp_path / "predictions.csv"), trained_directory)


def test_the_mlflow_run_holds_a_model_that_pyfunc_loads(trained_directory, inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in get_tracking_environment(trained_directory).items():
        monkeypatch.setenv(name, value)
    import mlflow

    runs = mlflow.search_runs(experiment_names=["fieldcast"], filter_string="run_name = 'predict'")
    model = mlflow.pyfunc.load_model(f"runs:/{runs['run_id'].iloc[-1]}/model")
    assert_as_after_the_fit(model.predict(pd.read_csv(inputs["genotypes"])), trained_directory)
    assert_as_after_the_fit(model.predict(str(inputs["genotypes"])), trained_directory)
    assert not list((trained_directory / "mlruns").rglob("*.pkl"))


def test_the_summary_counts_absent_markers(trained_directory, inputs, new_lines, tmp_path):
    absent = fieldcast.load_model(inputs["from_model"]).reference.markers.table["marker"][:9]
    new_lines.drop(columns=absent).iloc[:1].to_csv(tmp_path / "one.csv", index_label="line")
    directory = run(
        "predict", trained_directory, tmp_path, **inputs | {"genotypes": tmp_path / "one.csv", "traits": ["height"]}
    )
    record = json.loads((directory / "run.json").read_text())
    assert record["matching"]["markers_absent"] == 9
    assert "lacks 9 of the model's" in (directory / "report.html").read_text(encoding="utf-8").replace("&#39;", "'")
    assert read_csv(directory / "ranking.csv")[["trait", "line", "tested"]].to_numpy().tolist() == [
        ["height", "new00", False]
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"models": ["Ridge"]}, "does not refit"),
        ({"predict": {"new_environments": ["R1S1_2024"]}}, "which has data"),
        ({"genotypes": None}, "Give the lines to predict"),
        ({"traits": ["oil"]}, "'oil', which is no trait"),
        ({"from_model": CHECKOUT / "conf"}, "is not a saved model"),
    ],
)
def test_what_a_saved_model_cannot_do_is_refused(trained_directory, inputs, tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run("predict", trained_directory, tmp_path, **inputs | changes)
    assert not (tmp_path / "predict").exists()
