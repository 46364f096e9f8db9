"""Helpers that run the commands and read their outputs."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

from fieldcast.cli import main

BIN = Path(sys.executable).parent
# Long enough for a heavily loaded machine, so that only a deadlock exceeds it.
TIMEOUT_SECONDS = 300
INPUTS = {"genotypes": "markers.csv", "phenotypes": "plots.csv", "output": "out"}
QUICK = INPUTS | {"models": "Ridge,GBLUP_Ad", "sparse_testing.partitions": 2, "sparse_testing.test_fractions": 0.3}


def format_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def format_params(settings):
    return "--params=" + ",".join(f"{key}={value}" for key, value in settings.items())


def invoke_fieldcast(*arguments):
    """Run `fieldcast` in this process, and raise any error that would print a traceback."""
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


def invoke_kedro(*arguments):
    """Run `kedro run` in this process."""
    from kedro.framework.cli.project import run

    return CliRunner().invoke(run, arguments, catch_exceptions=False)


def run_pipeline_successfully(pipeline, settings, *arguments):
    result = invoke_fieldcast(pipeline, *format_options(settings), *arguments)
    assert result.exit_code == 0, result.output
    return result


def create_user_environment(**changes):
    """Return the environment without the variables that pytest, make or earlier runs in this process have set."""
    prefixes = ("KEDRO_", "MLFLOW_", "PYTEST_", "DO_NOT_TRACK")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(prefixes) and key != "CI"}
    merged = kept | {"MLFLOW_TRACKING_URI": os.environ["MLFLOW_TRACKING_URI"]} | changes
    return {key: str(value) for key, value in merged.items() if value is not None}


def run_process(*command, env=None, **options):
    return subprocess.run(
        command,
        env=create_user_environment(**env or {}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
        **options,
    )


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"Condition not met within {TIMEOUT_SECONDS} s."
        time.sleep(0.02)


def find_closed_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def read_files(directory):
    """Return the content of each file below `directory`, except hidden top-level entries, by relative path."""
    files = {path.relative_to(directory): path for path in Path(directory).rglob("*") if path.is_file()}
    return {name.as_posix(): path.read_bytes() for name, path in files.items() if not name.parts[0].startswith(".")}


def read_tables(directory):
    """Return the content of the CSV files, which unlike the reports do not contain the settings."""
    found = {name: content for name, content in read_files(directory).items() if name.endswith(".csv")}
    assert found
    return found


def read_text_table(path):
    return pd.read_csv(path, dtype="str", keep_default_na=False)


def rewrite_table(path, change):
    change(read_text_table(path)).to_csv(path, index=False)


def list_runs(client):
    experiment = client.get_experiment_by_name("fieldcast")
    return client.search_runs([experiment.experiment_id], order_by=["start_time ASC"]) if experiment else []


def list_parent_runs(client):
    return [run for run in list_runs(client) if "mlflow.parentRunId" not in run.data.tags]


def list_child_runs(client, parent):
    return [run for run in list_runs(client) if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]


def list_statuses(client):
    return [run.info.status for run in list_parent_runs(client)]


def run_kedro_successfully(pipeline, settings, *arguments):
    result = invoke_kedro("--pipelines", pipeline, format_params(settings), *arguments)
    assert result.exit_code == 0, result.output
    return result


def get_producer(dataset, pipeline="mismatch"):
    """Return the name of the node that saves `dataset`."""
    from kedro.framework.project import pipelines

    (node,) = pipelines[pipeline].only_nodes_with_outputs(dataset).nodes
    return node.name
