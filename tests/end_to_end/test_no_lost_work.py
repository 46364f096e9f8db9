"""Signals, full disks and concurrent runs never lose results."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from end_to_end import pausing
from end_to_end.support import (
    BIN,
    INPUTS,
    QUICK,
    TIMEOUT_SECONDS,
    create_user_environment,
    format_options,
    invoke_fieldcast,
    list_runs,
    list_statuses,
    read_files,
    read_tables,
    rewrite_table,
    run_pipeline_successfully,
    run_process,
    wait_until,
)

from fieldcast.datasets.files import BundleDataset, ModelDataset
from fieldcast.datasets.results import PageDataset, TableDataset
from fieldcast.execution import memory
from fieldcast.execution.checkpoints import CheckpointStore

BATCH_COUNT = 4 * 4 + 4 * 2  # For each family: Mean and Ridge in four environments, and GBLUP_Ad for two traits.
SERIAL = QUICK | {"jobs": 1}


@pytest.fixture
def start_paused_run():
    """A function that starts `mismatch` in a new process group, and returns when the run has paused."""
    started = []

    def start_process(settings):
        with Path("stderr.txt").open("w") as stderr:
            process = subprocess.Popen(
                [sys.executable, "-P", pausing.__file__, "mismatch", *format_options(settings)],
                env=create_user_environment(),
                stderr=stderr,
                start_new_session=True,
                # A shell's background jobs inherit SIG_IGN for SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        started.append(process)
        wait_until(lambda: Path("paused").exists() or process.poll() is not None)
        assert process.poll() is None, Path("stderr.txt").read_text()
        return process

    yield start_process
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def filter_workers(processes):
    """Return the fold workers. MLflow's process is a loky worker too, but leads its own session."""
    running = [process for process in processes if not has_ended(process)]
    return [each for each in running if "popen_loky" in " ".join(each.cmdline()) and os.getsid(each.pid) != each.pid]


def find_mlflow_process(run, store):
    wait_until(lambda: list_statuses(store) == ["RUNNING"] and Path("out/.fieldcast/open_runs").exists())
    (found,) = [child for child in psutil.Process(run.pid).children() if os.getsid(child.pid) == child.pid]
    return found


@pytest.mark.parametrize(
    ("send_signal", "signal_number"),
    [(os.kill, signal.SIGKILL), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)],
    ids=["kill -9", "SIGTERM", "Ctrl-C"],
)
def test_an_interrupted_run_loses_nothing_and_resumes(
    send_signal, signal_number, start_paused_run, existing_output, reference_directory, store, executed_batches
):
    initial_files = read_files(existing_output)
    process = start_paused_run(QUICK | {"jobs": 2})
    descendants = psutil.Process(process.pid).children(recursive=True)
    assert len(filter_workers(descendants)) == 2
    send_signal(process.pid, signal_number)
    assert process.wait(TIMEOUT_SECONDS) != 0
    wait_until(lambda: all(map(has_ended, descendants)))
    assert read_files(existing_output) == initial_files
    assert list_statuses(store) == ["KILLED"]
    if signal_number != signal.SIGKILL:
        assert "resumes" in Path("stderr.txt").read_text()
        assert "Traceback" not in Path("stderr.txt").read_text()

    run_pipeline_successfully("mismatch", SERIAL)
    assert len(executed_batches) == BATCH_COUNT - pausing.SAVED_BATCH_COUNT
    assert read_tables(existing_output / "mismatch") == read_tables(reference_directory / "out/mismatch")
    assert list_statuses(store) == ["KILLED", "FINISHED"]
    assert not list(existing_output.glob(".fieldcast/checkpoints/*")) + list(existing_output.glob(".*.staging"))


def test_after_a_kill_of_every_process_the_next_run_marks_it(start_paused_run, store):
    process = start_paused_run(SERIAL)
    find_mlflow_process(process, store).kill()
    process.kill()
    process.wait()
    assert list_statuses(store) == ["RUNNING"]
    run_pipeline_successfully("mismatch", SERIAL)
    assert list_statuses(store) == ["KILLED", "FINISHED"]


def test_killing_the_mlflow_process_loses_no_results(start_paused_run, reference_directory, store):
    process = start_paused_run(SERIAL)
    find_mlflow_process(process, store).kill()
    Path("continue").touch()
    assert process.wait(TIMEOUT_SECONDS) == 0
    assert read_tables("out/mismatch") == read_tables(reference_directory / "out/mismatch")
    assert "fieldcast log --output out" in Path("stderr.txt").read_text()


def test_ctrl_c_while_logging_leaves_no_run_open(start_paused_run, store):
    process = start_paused_run(SERIAL)
    mlflow_process = find_mlflow_process(process, store)
    mlflow_process.suspend()
    Path("continue").touch()
    wait_until(Path("out/mismatch/report.html").exists)
    process.send_signal(signal.SIGINT)
    mlflow_process.resume()
    assert process.wait(TIMEOUT_SECONDS) != 0
    wait_until(lambda: has_ended(mlflow_process))
    assert "RUNNING" not in [run.info.status for run in list_runs(store)]


def test_folds_are_not_reused_after_any_change(start_paused_run, executed_batches):
    process = start_paused_run(SERIAL)
    process.kill()
    process.wait()
    shutil.copytree("out", "killed")

    def count_batches(settings):
        executed_batches.clear()
        shutil.copytree("killed", "out", dirs_exist_ok=True)
        run_pipeline_successfully("mismatch", settings)
        return len(executed_batches)

    assert count_batches(SERIAL) == BATCH_COUNT - pausing.SAVED_BATCH_COUNT
    assert count_batches(SERIAL | {"qc.maf": 0.1}) == BATCH_COUNT
    rewrite_table("plots.csv", lambda table: table.assign(height=table["height"].mask(table.index == 0, "90")))
    assert count_batches(SERIAL) == BATCH_COUNT


def test_damaged_checkpoints_are_fitted_again(start_paused_run, reference_directory):
    process = start_paused_run(SERIAL)
    process.kill()
    process.wait()
    paths = list(Path("out/.fieldcast/checkpoints").rglob("*.sqlite"))
    assert paths
    for path in paths:
        path.write_text("This is not a database." * 100)
    run_pipeline_successfully("mismatch", QUICK)
    assert read_tables("out/mismatch") == read_tables(reference_directory / "out/mismatch")


def test_a_killed_worker_gives_a_short_error(eager_workers, monkeypatch, existing_output, store):
    save_result, initial_files = CheckpointStore.save_result, read_files(existing_output)

    def save_and_kill(checkpoint_store, batch_index, results):
        save_result(checkpoint_store, batch_index, results)
        if not killed:
            killed.extend(filter_workers(set(psutil.Process().children()) - other_processes)[:1])
            for worker in killed:
                worker.kill()

    other_processes, killed = set(psutil.Process().children()), []
    monkeypatch.setattr(CheckpointStore, "save_result", save_and_kill)
    result = invoke_fieldcast("sparse_testing", *format_options(INPUTS | {"jobs": 2, "sparse_testing.partitions": 100}))
    assert result.exit_code == 1
    assert "worker process died" in result.output
    assert read_files(existing_output) == initial_files
    assert list_statuses(store) == ["FAILED"]


def test_a_second_run_in_the_directory_is_rejected_and_the_first_finishes(start_paused_run, reference_directory, store):
    process = start_paused_run(SERIAL)
    second = invoke_fieldcast("sparse_testing", *format_options(QUICK))
    assert second.exit_code == 1
    assert "Another run is writing to out" in second.output
    Path("continue").touch()
    assert process.wait(TIMEOUT_SECONDS) == 0
    assert read_tables("out/mismatch") == read_tables(reference_directory / "out/mismatch")
    assert list_statuses(store) == ["FINISHED"]


def test_a_kill_between_the_two_renames_is_recovered_by_the_next_run(existing_output):
    initial_files = read_files(existing_output / "predict")
    (existing_output / "predict").rename(existing_output / ".predict.previous")
    run_pipeline_successfully("ingestion", INPUTS)
    assert read_files(existing_output / "predict") == initial_files


@pytest.mark.parametrize(
    ("writer", "method"),
    [
        (TableDataset, "save"),
        (PageDataset, "save"),
        (ModelDataset, "save"),
        (BundleDataset, "save"),
        (CheckpointStore, "flush"),
    ],
)
def test_a_disk_that_fills_during_a_write(writer, method, existing_output, store, monkeypatch):
    write, initial_files = getattr(writer, method), read_files(existing_output)

    def write_to_full_disk(*arguments):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        try:
            write(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(writer, method, write_to_full_disk)
    result = invoke_fieldcast("predict", *format_options(INPUTS | {"models": "GBLUP", "traits": "yield"}))
    assert result.exit_code == 1
    assert ("disk I/O error" if writer is CheckpointStore else "Free some space") in result.output
    assert read_files(existing_output) == initial_files
    assert list_statuses(store) == ["FAILED"]


def test_a_disk_that_is_full_for_mlflow_too(existing_output):
    initial_files = read_files(existing_output)
    result = run_process(
        BIN / "fieldcast",
        "mismatch",
        *format_options(QUICK),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        env={"PYTHONDONTWRITEBYTECODE": 1},
    )
    assert result.returncode == 1
    assert "Free some space" in result.stderr
    assert "Traceback" not in result.stderr
    assert read_files(existing_output) == initial_files


def limit_memory(monkeypatch, limit):
    Path("memory.max").write_text(f"{limit:.0f}\n")
    monkeypatch.setattr(memory, "_CGROUP_LIMIT_PATH", Path("memory.max"))


@pytest.mark.parametrize("pipeline", ["mismatch", "sparse_testing", "predict", "design"])
def test_work_that_exceeds_the_memory_is_rejected_before_it_starts(pipeline, monkeypatch, executed_batches):
    limit_memory(monkeypatch, 1e8)
    result = invoke_fieldcast(pipeline, *format_options(INPUTS | {"design.plots": 10}))
    assert result.exit_code == 1
    assert "GB of memory, and 0.1 GB is free. Name fewer" in result.output
    assert not executed_batches


def test_no_more_workers_start_than_fit(monkeypatch, eager_workers, executed_batches):
    limit_memory(monkeypatch, 7e8)
    run_pipeline_successfully("mismatch", QUICK | {"jobs": 8})
    assert len(executed_batches) == BATCH_COUNT
