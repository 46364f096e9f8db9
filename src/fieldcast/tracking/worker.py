"""The tracking process: a single-worker executor, and the tasks that run in it.

Importing MLflow takes as much CPU time as a small pipeline, and holds the GIL. On two cores, a thread instead of this
process makes `evaluation` and a small `predict` over 20% slower. The process also outlives a driver that receives
SIGKILL, and marks its runs as killed.
"""

import atexit
import multiprocessing
import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import loky
import psutil

from fieldcast.imports import reduce_gc_work, suspend_gc
from fieldcast.tracking.parent_runs import ParentRuns
from fieldcast.tracking.store import configure_mlflow, translate_errors

# Executors are reused by later runs. The key is the process ID, since a forked child cannot use its parent's.
_idle_executors: defaultdict[int, list[Executor]] = defaultdict(list)
# In the worker: the open runs by thread ID, and the lock that a task holds.
_state = SimpleNamespace(runs={}, lock=threading.RLock(), import_thread=None)


def acquire_executor() -> Executor:
    """Return an idle executor for the tasks of this module, or start one."""
    with suppress(IndexError, BrokenExecutor):
        executor = _idle_executors[os.getpid()].pop()
        executor.submit(os.getpid)  # Raises if the worker has terminated.
        return executor
    if multiprocessing.current_process().daemon:
        # A worker of multiprocessing.Pool or Dask is not allowed to start a process.
        return ThreadPoolExecutor(1)
    # Without PYTHONSAFEPATH, a user's module in the working directory could shadow the standard library in the worker.
    with _set_environment_variable("PYTHONSAFEPATH", "1"):
        executor = loky.ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
            # loky would interpret the import of MLflow as a memory leak, and restart the worker.
            env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15", "OPENBLAS_NUM_THREADS": "1"},
        )
        executor.submit(os.getpid)  # The first task starts the worker.
    return executor


def release_executor(executor: Executor) -> None:
    """Make `executor` available to the next `acquire_executor`."""
    _idle_executors[os.getpid()].append(executor)


def start_runs(names: list[str], open_runs_path: Path, working_directory: Path, environment: dict[str, str]) -> None:
    """Adopt the driver's `working_directory` and `environment`, and call `ParentRuns.start_runs`."""
    if _state.import_thread:
        _state.import_thread.join()
        os.chdir(working_directory)
        os.environ.clear()
        os.environ.update(environment)
    with _state.lock, translate_errors():
        runs = _state.runs[threading.get_ident()] = ParentRuns(open_runs_path)
        runs.start_runs(names)


def log_results(directory: Path, files: list[str | Path], model_directory: Path | None) -> list[str]:
    """Call `ParentRuns.log_results`, unless the store could not be opened."""
    with _state.lock, translate_errors():
        runs = _state.runs.get(threading.get_ident())
        return runs.log_results(directory, files, model_directory) if runs else []


def end_runs(status: str) -> None:
    """Call `ParentRuns.end_runs`, unless the store could not be opened."""
    with _state.lock:
        if runs := _state.runs.pop(threading.get_ident(), None):
            runs.end_runs(status)


@contextmanager
def _set_environment_variable(name: str, value: str) -> Iterator[None]:
    was_set = name in os.environ
    os.environ.setdefault(name, value)
    try:
        yield
    finally:
        if not was_set:
            os.environ.pop(name, None)


def _initialize_worker(driver_pid: int) -> None:
    # The driver handles Ctrl-C and SIGTERM, and then needs this process to record the status.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.setsid()
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null_descriptor, 1)
    os.dup2(null_descriptor, 2)
    # The driver waits for this process at exit. Skip interpreter finalization, and an import that is still running.
    atexit.register(os._exit, 0)
    _state.import_thread = threading.Thread(target=_import_mlflow, daemon=True)
    _state.import_thread.start()
    threading.Thread(target=_end_runs_after_driver_exit, args=(driver_pid,), daemon=True).start()


def _import_mlflow() -> None:
    configure_mlflow()
    with suspend_gc():
        import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

        reduce_gc_work()


def _end_runs_after_driver_exit(driver_pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        psutil.Process(driver_pid).wait()
    with _state.lock:
        for runs in _state.runs.values():
            runs.end_runs("KILLED")
        os._exit(1)
