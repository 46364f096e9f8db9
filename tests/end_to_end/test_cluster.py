"""A real Dask scheduler and two worker processes, on loopback."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from distributed import Client
from end_to_end.support import (
    BIN,
    QUICK,
    TIMEOUT_SECONDS,
    create_user_environment,
    find_closed_port,
    format_options,
    invoke_fieldcast,
    list_statuses,
    read_files,
    read_tables,
    run_pipeline_successfully,
    wait_until,
)

from fieldcast.errors import InputError
from fieldcast.execution.checkpoints import CheckpointStore
from fieldcast.execution.executor import FunctionReference

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
LONGER = QUICK | {"models": "GBLUP_Ad,Auto", "sparse_testing.partitions": 30, "traits": "yield"}


@pytest.fixture
def cluster():
    """Its processes have another working directory, in which the study's relative paths do not exist."""
    directory, processes = Path("cluster").resolve(), []
    directory.mkdir()
    scheduler_file = directory / "scheduler.json"

    def start_process(*arguments):
        command = [BIN / "dask", *arguments, *LOOPBACK, "--scheduler-file", scheduler_file]
        processes.append(
            subprocess.Popen(command, cwd=directory, env=create_user_environment(DASK_TEMPORARY_DIRECTORY=directory))
        )

    try:
        start_process("scheduler", "--port", "0")
        for _ in range(2):
            start_process("worker", "--nthreads", "1", "--no-nanny")
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("\n}"))
        address = json.loads(scheduler_file.read_text())["address"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
        yield SimpleNamespace(setting={"dask.scheduler": address}, scheduler=processes[0], workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill_at_the_next_result(process, monkeypatch):
    save_result = CheckpointStore.save_result
    monkeypatch.setattr(CheckpointStore, "save_result", lambda *arguments: process.kill() or save_result(*arguments))


def test_results_equal_the_local_ones_also_when_a_worker_is_killed(
    cluster, reference_directory, executed_batches, monkeypatch
):
    run_pipeline_successfully("mismatch", QUICK | cluster.setting)
    assert read_tables("out/mismatch") == read_tables(reference_directory / "out/mismatch")
    with Client(cluster.setting["dask.scheduler"], set_as_default=False) as client:
        fetched = client.run(
            lambda dask_worker: [key for log in dask_worker.transfer_incoming_log for key in log["keys"]]
        )
    # One worker received each payload from the driver, and the other from the first.
    transferred = [key for keys in fetched.values() for key in keys]
    assert {key.split("-")[0] for key in transferred} == {"bytes"}
    assert len(transferred) == len(set(transferred))

    kill_at_the_next_result(cluster.workers[0], monkeypatch)
    run_pipeline_successfully("sparse_testing", LONGER | cluster.setting)
    assert cluster.workers[0].wait() < 0
    assert not executed_batches
    run_pipeline_successfully("sparse_testing", LONGER | {"output": "local", "jobs": 1})
    assert read_tables("out/sparse_testing") == read_tables("local/sparse_testing")


def test_a_lost_scheduler_gives_a_short_error(cluster, monkeypatch, store):
    kill_at_the_next_result(cluster.scheduler, monkeypatch)
    result = invoke_fieldcast(
        "sparse_testing", *format_options(LONGER | cluster.setting | {"sparse_testing.partitions": 300})
    )
    assert result.exit_code == 1
    assert "finished folds are kept" in result.output
    assert list_statuses(store) == ["FAILED"]


def test_a_closed_port_gets_a_clear_error(existing_output):
    initial_files, address = read_files(existing_output), f"tcp://127.0.0.1:{find_closed_port()}"
    result = invoke_fieldcast("mismatch", *format_options(QUICK | {"dask.scheduler": address}))
    assert result.exit_code == 1
    assert f"No Dask scheduler answers at {address}" in result.output
    assert read_files(existing_output) == initial_files


def test_a_worker_rejects_work_from_another_version():
    with pytest.raises(InputError, match="same version"):
        FunctionReference(version="0.0.0").call(bytes, 0)
