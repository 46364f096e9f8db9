"""Kedro-Viz and MLflow's UI in a browser, each on a server of the test's own."""

import contextlib
import importlib.util
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from pipeline_helpers import copy_project, get_tracking_environment, read_csv, run

_START_TIMEOUT_SECONDS = 300


@pytest.fixture(scope="module")
def project(browser, tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    copy_project(directory)
    run("mismatch", directory, directory / "data/08_reporting", traits=["yield"], models=["Auto"])
    return directory


@contextlib.contextmanager
def start_server(project, *arguments):
    """Start Python with `arguments` followed by a free port, and yield the server's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | get_tracking_environment(project) | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = psutil.Popen(
        [sys.executable, *arguments, str(port)], cwd=project, env=environment, stdin=subprocess.DEVNULL
    )
    try:
        for _ in range(5 * _START_TIMEOUT_SECONDS):
            assert server.poll() is None, "the server stopped"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*server.children(recursive=True), server]:
                process.kill()
        server.wait()


@pytest.mark.skipif(not importlib.util.find_spec("kedro_viz"), reason="needs kedro-viz, which the dev extra installs")
def test_kedro_viz_shows_layers_groups_and_previews(project, page):
    with start_server(project, str(Path(__file__).with_name("serve_viz.py"))) as address:
        page.goto(address)
        groups = page.locator(".pipeline-node--modularPipeline")
        groups.nth(4).wait_for()
        assert sorted(groups.all_text_contents()) == [
            "evaluation",
            "ingestion",
            "kinship",
            "mismatch",
            "sparse_testing",
        ]
        assert {"raw", "primary", "reporting"} <= set(page.locator(".pipeline-layer-name").all_text_contents())

        def select_dataset(dataset):
            page.locator(".pipeline-node--data", has_text=dataset).dispatch_event("click")

        page.goto(f"{address}/?pid=__default__&expandAllPipelines=true")
        panel = page.locator(".pipeline-metadata")
        select_dataset("mismatch.summary")
        panel.locator("td").first.wait_for()
        assert {"yield", "Auto", "cor"} <= set(panel.locator("td").all_text_contents())
        select_dataset("mismatch.report")
        assert panel.locator("img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0


def test_mlflow_compares_the_models_of_a_study(project, page):
    store = get_tracking_environment(project)["MLFLOW_TRACKING_URI"]
    command = ["-m", "mlflow", "ui", "--backend-store-uri", store, "--host", "127.0.0.1", "--workers", "1", "--port"]

    def find_row(name):
        return page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))

    with start_server(project, *command) as address:
        page.goto(f"{address}/#/experiments/1/runs?workflowType=machine_learning")
        page.get_by_role("link", name="Model registry").wait_for()
        find_row("mismatch").locator("[col-id*=Name] button").first.click()
        for name in ("yield · Auto", "yield · Mean"):
            find_row(name).locator(".ag-checkbox-input").check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_text("Comparing 2 Runs").wait_for()
        page.get_by_role("link", name="cor", exact=True).wait_for()
        rows = [set(text.split()) for text in page.get_by_role("row").all_inner_texts()]
        assert {"model", "Auto", "Mean"} in rows
        assert {"trait", "yield"} in rows
        summary = read_csv(project / "data/08_reporting/mismatch/summary.csv")
        correlation = summary.query("metric == 'cor' and model == 'Auto'")["mean"].item()
        assert any(str(round(correlation, 3)) in cells for cells in rows)
