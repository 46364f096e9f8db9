"""Serves Kedro-Viz for the project in the working directory, without its online version check."""

import sys
from pathlib import Path

import kedro_viz
from kedro_viz.integrations import pypi
from packaging.version import Version

if __name__ == "__main__":
    pypi.get_latest_version = lambda: Version(kedro_viz.__version__)
    from kedro_viz.server import run_server

    run_server(host="127.0.0.1", port=int(sys.argv[1]), project_path=str(Path.cwd()))
