"""Helpers that run pipelines from files to files."""

import os
import shutil
from unittest import mock

import pandas as pd
from shared_data import CHECKOUT

import fieldcast


def get_tracking_environment(directory):
    """Return the variables that put MLflow's store in `directory` and disable telemetry."""
    return {
        "MLFLOW_TRACKING_URI": f"sqlite:///{(directory / 'mlflow.db').as_posix()}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "KEDRO_DISABLE_TELEMETRY": "true",
    }


def run(pipeline, store, output, **settings):
    """Run `pipeline` with MLflow's store in the directory `store`, and return its result directory."""
    with mock.patch.dict(os.environ, get_tracking_environment(store)):
        return fieldcast.run(pipeline, output=str(output), jobs=1, **settings)[pipeline]


def copy_project(directory):
    """Make `directory` a Kedro project like the checkout, so that `kedro` commands write nothing there."""
    shutil.copytree(CHECKOUT / "conf", directory / "conf", ignore=shutil.ignore_patterns("local"))
    for name in ("pyproject.toml", ".telemetry"):
        shutil.copy(CHECKOUT / name, directory)
    (directory / "src").mkdir()


def read_csv(path):
    names = dict.fromkeys(["trait", "environment", "line", "family"], "str")
    return pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
