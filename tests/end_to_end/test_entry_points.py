"""`kedro run` in a checkout, and `fieldcast` installed outside it, as real processes."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from end_to_end.support import (
    BIN,
    INPUTS,
    format_params,
    invoke_kedro,
    list_parent_runs,
    list_runs,
    read_text_table,
    run_pipeline_successfully,
    run_process,
)
from mlflow import MlflowClient
from shared_data import CHECKOUT

import fieldcast

# Run by Python at start-up: any network access is blocked and recorded.
NETWORK_AUDIT_HOOK = """
import pathlib, sys

def block_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        pathlib.Path(__file__).with_name("network.txt").write_text(repr(arguments))
        raise OSError("no network")

sys.addaudithook(block_network)
pathlib.Path(__file__).with_name("network.txt").touch()
"""


@pytest.fixture
def audit_directory(tmp_path):
    """A directory for PYTHONPATH. No process that starts with it may use the network, as telemetry would."""
    directory = tmp_path / "audit"
    directory.mkdir()
    (directory / "sitecustomize.py").write_text(NETWORK_AUDIT_HOOK)
    yield directory
    assert (directory / "network.txt").read_text() == ""


@pytest.fixture
def checkout():
    """The files of a fresh clone, with Numba's cache, which is slow to rebuild."""
    directory = Path("checkout").resolve()
    temporary_files = shutil.ignore_patterns("*.tmp*", "*.pyc.*")
    for name in ("src", "conf/base", "data/01_raw/example"):
        shutil.copytree(CHECKOUT / name, directory / name, ignore=temporary_files)
    for name in ("pyproject.toml", ".telemetry", "conf/logging.yml"):
        shutil.copy(CHECKOUT / name, directory / name)
    return directory


def read_recorded_settings(directory):
    return json.loads(Path(directory, "run.json").read_text())["provenance"]["settings"]


def test_plain_kedro_run_is_the_first_command_on_a_clone(checkout, audit_directory):
    result = run_process(
        BIN / "kedro", "run", cwd=checkout, env={"MLFLOW_TRACKING_URI": None, "PYTHONPATH": audit_directory}
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr == "Traits: yield, height\n"
    for study in ("mismatch", "sparse_testing"):
        assert f"Report: data/08_reporting/{study}/report.html" in result.stdout
    models = set(read_text_table(checkout / "data/08_reporting/mismatch/metrics.csv")["model"])
    assert models >= {"Mean", "Ridge", "Lasso", "ENet", "WRidge", "WLasso", "WENet"}
    events = json.loads((checkout / ".viz/kedro_pipeline_events.json").read_text())
    assert events[-1]["event"] == "after_pipeline_run"
    runs = list_parent_runs(MlflowClient(f"sqlite:///{checkout / 'mlflow.db'}"))
    assert {run.info.run_name: run.info.status for run in runs} == dict.fromkeys(
        ["mismatch", "sparse_testing"], "FINISHED"
    )


USER_PIPELINE = """
from collections import UserList

from kedro.pipeline import Node, Pipeline


def count_rows(table, column_names):
    return len(table[column_names[0]])


def select_rows(line_means, options):
    return line_means.head(options["row_count"])


def create_pipeline():
    return Pipeline(
        [
            Node(select_rows, ["ingestion.line_means", "params:shortlist"], "selected_rows"),
            Node(select_rows, ["selected_rows", "params:shortlist"], "shortlist.rows"),
            Node(UserList, "selected_rows", "column_names"),
            Node(count_rows, ["selected_rows", "column_names"], "row_count"),
        ]
    )
"""


def test_a_pipeline_from_kedro_pipeline_create_runs_with_its_own_parameters_and_datasets(checkout):
    assert run_process(BIN / "kedro", "pipeline", "create", "shortlist", cwd=checkout).returncode == 0
    (checkout / "src/fieldcast/pipelines/shortlist/pipeline.py").write_text(USER_PIPELINE)
    (checkout / "conf/base/parameters_shortlist.yml").write_text("shortlist: {row_count: 3}")
    (checkout / "conf/base/catalog_shortlist.yml").write_text("row_count: {type: json.JSONDataset, filepath: n.json}")
    for command, expected in (
        (["kedro", "run", "--pipelines=shortlist"], 3),
        (["kedro", "run", "--pipelines=shortlist", "--params=shortlist.row_count=5"], 5),
        (["fieldcast", "shortlist"], 3),
    ):
        result = run_process(BIN / command[0], *command[1:], cwd=checkout, env={"PYTHONPATH": checkout / "src"})
        assert result.returncode == 0, result.stderr
        assert json.loads((checkout / "n.json").read_text()) == expected
        assert len(read_text_table(checkout / "data/08_reporting/shortlist/rows.csv")) == expected


def test_kedro_run_reports_an_error_without_a_traceback(checkout):
    result = run_process(BIN / "kedro", "run", "--pipeline=mismatch", "--params=genotypes=absent.csv", cwd=checkout)
    assert result.returncode == 1
    assert "absent.csv" in result.stderr
    assert len((result.stdout + result.stderr).splitlines()) < 6


@pytest.mark.filterwarnings("ignore:Option '--pipeline' is deprecated")
@pytest.mark.parametrize(
    ("option", "studies"),
    [("--pipeline=mismatch", ["mismatch"]), ("--pipelines=mismatch,sparse_testing", ["mismatch", "sparse_testing"])],
)
def test_kedro_runs_the_chosen_pipelines(option, studies, store):
    result = invoke_kedro(option, format_params(INPUTS | {"models": "GBLUP", "sparse_testing.partitions": 1}))
    assert result.exit_code == 0, result.output
    assert sorted(path.parent.name for path in Path("out").glob("*/report.html")) == ["ingestion", *studies]
    assert sorted(run.info.run_name for run in list_parent_runs(store)) == studies


def test_a_run_that_stops_before_its_report_is_neither_reported_nor_tracked(existing_output, store):
    result = invoke_kedro("--pipelines=mismatch", "--to-outputs=mismatch.skipped", format_params(INPUTS))
    assert result.exit_code == 0, result.output
    assert "mismatch/report.html" not in result.output
    assert not list_runs(store)


def test_params_override_a_conf_environment_which_overrides_the_base():
    Path("conf/base/parameters_ingestion.yml").write_text("qc: {max_missing: 0.4}")
    Path("conf/wheat").mkdir()
    Path("conf/wheat/parameters.yml").write_text("genotypes: markers.csv\noutput: wheat\nqc: {maf: 0.2}\nseed: 2")
    assert invoke_kedro("--env=wheat", "--pipelines=ingestion", "--params=seed=3").exit_code == 0
    settings = read_recorded_settings("wheat/ingestion")
    assert [settings[key] for key in ("qc.max_missing", "qc.maf", "seed")] == ["0.4", "0.2", "3"]
    assert "phenotypes" not in settings


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_and_version_import_no_large_library(option):
    result = run_process(BIN / "fieldcast", option, env={"PYTHONPROFILEIMPORTTIME": 1})
    assert ("sparse_testing" if option == "--help" else fieldcast.__version__) in result.stdout
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"kedro", "mlflow", "numpy", "pandas"}


def test_a_built_wheel_runs_in_an_empty_directory(audit_directory):
    built = run_process(
        sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", Path("dist").resolve(), cwd=CHECKOUT
    )
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        wheel.extractall(audit_directory)
    Path("empty").mkdir()
    arguments = ["mismatch", "--model", "Mean", "--verbose"]
    result = run_process(BIN / "fieldcast", *arguments, cwd="empty", env={"PYTHONPATH": audit_directory})
    assert result.returncode == 0, result.stderr
    assert "Running node" in result.stderr
    assert Path(read_recorded_settings("empty/data/08_reporting/mismatch")["genotypes"]).is_relative_to(audit_directory)


def test_a_name_that_starts_with_a_tilde_is_a_file():
    Path("plots.csv").rename("~plots.csv")
    run_pipeline_successfully("ingestion", INPUTS | {"phenotypes": "~plots.csv"})
    assert read_recorded_settings("out/ingestion")["phenotypes"].count("~plots.csv") == 1
