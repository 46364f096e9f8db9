import logging
import shutil
from pathlib import Path

import pytest
from end_to_end.support import INPUTS, QUICK, run_pipeline_successfully

from fieldcast.data.example import write_tables
from fieldcast.data.simulation import simulate
from fieldcast.evaluation.cross_validation import BatchRunner
from fieldcast.execution import local_executor
from fieldcast.locations import CONF


@pytest.fixture(scope="session")
def reference_directory(tmp_path_factory, empty_store):
    """A directory with small simulated inputs, and both studies' results and a saved model in `out`."""
    directory = tmp_path_factory.mktemp("finished")
    simulation = simulate(families=4, family_size=12, markers=80, regions=2, sites=2, seed=3)
    for path, name in zip(write_tables(simulation, directory), ("markers.csv", "plots.csv"), strict=True):
        path.rename(directory / name)
    shutil.copy(empty_store, directory / "mlflow.db")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        # Kedro binds its log handler to the current stderr, which must outlive click's runner.
        patch.setenv("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))
        import kedro.framework.project  # noqa: F401

        run_pipeline_successfully("mismatch", QUICK)
        run_pipeline_successfully("sparse_testing", QUICK)
        run_pipeline_successfully("predict", INPUTS | {"models": "GBLUP"})
    return directory


@pytest.fixture(autouse=True)
def working_directory(reference_directory, store, tmp_path, monkeypatch):
    """Each test has its own working directory, with the inputs and the project's configuration."""
    for name in ("markers.csv", "plots.csv"):
        shutil.copy(reference_directory / name, tmp_path)
    shutil.copytree(CONF / "base", tmp_path / "conf" / "base")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def existing_output(reference_directory, working_directory):
    """An output directory with the results of earlier runs."""
    return shutil.copytree(reference_directory / "out", Path("out"))


@pytest.fixture
def log_records(caplog, monkeypatch):
    """The records of fieldcast's logger."""
    monkeypatch.setattr(logging.getLogger("fieldcast"), "handlers", [caplog.handler])
    return caplog


@pytest.fixture
def executed_batches(monkeypatch):
    """The indices of the batches that have run in this process."""
    indices, run_batch = [], BatchRunner.run_batch
    monkeypatch.setattr(
        BatchRunner, "run_batch", lambda runner, index: indices.append(index) or run_batch(runner, index)
    )
    return indices


@pytest.fixture
def eager_workers(monkeypatch):
    """Workers start after the first batch, however small the study."""
    monkeypatch.setattr(local_executor, "SAMPLING_SECONDS", 0)
    monkeypatch.setattr(local_executor, "MIN_PARALLEL_SECONDS", 0)
