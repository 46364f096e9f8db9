import subprocess
import sys
from pathlib import Path

import pytest
from tracking.queries import get_parent_statuses, get_runs

from fieldcast.errors import InputError
from fieldcast.tracking.parent_runs import ParentRuns
from fieldcast.tracking.run_tracker import RunTracker, log_stored_results

INVALID_RUNS = [{"params": {"trait": "yield"}, "metrics": {"invalid ? name": 1}}]


def start_tracker(*pipeline_names):
    tracker = RunTracker()
    tracker.start(pipeline_names, Path("out"), Path())
    return tracker


@pytest.mark.parametrize("status", ["FINISHED", "FAILED", "KILLED"])
def test_status_applies_only_to_runs_without_results(status, store, write_results, captured_log):
    tracker = start_tracker("ingestion", "mismatch", "design")
    tracker.log_results(write_results("ingestion"), [], None)
    tracker.log_results(write_results("mismatch"), [], None)
    tracker.end(status)
    tracker.end("FAILED")
    statuses = {run.info.run_name: run.info.status for run in get_runs(store)[0]}
    assert statuses == {"mismatch": "FINISHED", "design": status}
    assert not Path("open_runs").exists()
    assert not captured_log.text


def test_error_in_a_child_fails_its_runs_and_later_results_are_logged(store, write_results, captured_log):
    tracker = start_tracker("mismatch", "design")
    tracker.log_results(write_results("mismatch", INVALID_RUNS), [], None)
    tracker.log_results(write_results("design", []), [], None)
    tracker.end("FINISHED")
    parents, (child,) = get_runs(store)
    assert {run.info.run_name: run.info.status for run in parents} == {"mismatch": "FAILED", "design": "FINISHED"}
    assert child.info.status == "FAILED"
    assert "fieldcast log --output out" in captured_log.text


def test_error_in_stored_results_leaves_no_run_open(store, write_results):
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        log_stored_results([(write_results(runs=INVALID_RUNS), [], None)])
    assert get_parent_statuses(store) == ["FAILED"]


def test_next_run_marks_an_abandoned_run_as_killed(store):
    ParentRuns(Path("open_runs")).start_runs(["mismatch"])
    start_tracker("design").end("FINISHED")
    assert get_parent_statuses(store) == ["KILLED", "FINISHED"]


def test_runs_are_tracked_from_a_script_and_from_its_process_pools(store):
    Path("scripts").mkdir()
    Path("scripts/main.py").write_text("""
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from fieldcast.tracking.run_tracker import RunTracker

def track_run():
    tracker = RunTracker()
    tracker.start(["mismatch"], Path("out"), Path())
    tracker.end("FINISHED")

if __name__ == "__main__":
    with multiprocessing.Pool(1) as pool:
        pool.apply(track_run)
    with ProcessPoolExecutor(1) as executor:
        executor.submit(track_run).result()
    Path("signal.py").write_text("raise SystemExit('A module in the working directory was imported.')")
    track_run()
    assert "mlflow" not in sys.modules
""")
    result = subprocess.run([sys.executable, "scripts/main.py"], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stderr) == (0, "")
    assert get_parent_statuses(store) == ["FINISHED"] * 3
