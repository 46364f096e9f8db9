"""The interface between a pipeline run and MLflow. Importing this module does not import MLflow."""

import logging
import os
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future
from pathlib import Path
from typing import Any

from fieldcast.errors import InputError, sanitize_text
from fieldcast.tracking import worker

logger = logging.getLogger(__name__)

UNTRACKED_PIPELINES = ("ingestion",)
OPEN_RUNS_FILENAME = "open_runs"


def start_tracking_process() -> None:
    """Start the process that the next `RunTracker` uses, so that it imports MLflow while the caller imports Kedro."""
    worker.release_executor(worker.acquire_executor())


class RunTracker:
    """Logs one run of one or more pipelines. Only `end` blocks, and an MLflow error becomes a warning there."""

    def __init__(self) -> None:
        self._executor: Executor | None = None
        self._futures: list[Future] = []

    def start(self, pipeline_names: Iterable[str], output_directory: Path, state_directory: Path) -> None:
        """Create a parent run for each pipeline, and mark the runs that an earlier process left open as killed.

        Args:
            pipeline_names: The names of the result directories. Those in `UNTRACKED_PIPELINES` are ignored.
            output_directory: Named in the warning about an MLflow error.
            state_directory: An existing directory, exclusive to this run, for the list of open runs.
        """
        if names := [name for name in pipeline_names if name not in UNTRACKED_PIPELINES]:
            self._output_directory, self._executor = output_directory, worker.acquire_executor()
            open_runs_path = state_directory.absolute() / OPEN_RUNS_FILENAME
            self._submit_task(worker.start_runs, names, open_runs_path, Path.cwd(), dict(os.environ))

    def log_results(self, directory: Path, files: Iterable[str | Path], model_directory: Path | None) -> None:
        """Log a pipeline's published results to the parent run named `directory.name`, and finish that run.

        Args:
            directory: The result directory, which contains `run.json`.
            files: The files to attach, relative to `directory`. No other file is attached.
            model_directory: A saved model to log, or None. Only the model's own files are read.
        """
        self._submit_task(worker.log_results, directory, list(files), model_directory)

    def end(self, status: str) -> None:
        """Wait until logging is complete. Further calls do nothing.

        Args:
            status: "FINISHED", "FAILED" or "KILLED", for the runs that received no results.
        """
        self._submit_task(worker.end_runs, status)
        executor, futures, self._executor, self._futures = self._executor, self._futures, None, []
        if executor is None:
            return
        errors = [error for future in futures if (error := future.exception())]
        for future in futures:
            if not future.exception():
                _log_warnings(future.result() or [])
        if errors:
            logger.warning(
                "MLflow is not tracking this run (%s). Log it later with: fieldcast log --output %s",
                "its process terminated" if isinstance(errors[0], BrokenExecutor) else errors[0],
                self._output_directory,
            )
        worker.release_executor(executor)

    def _submit_task(self, function: Callable[..., Any], *arguments: Any) -> None:
        if self._executor:
            try:
                future = self._executor.submit(function, *arguments)
            except BrokenExecutor as error:
                future = Future()
                future.set_exception(error)
            self._futures.append(future)


def log_stored_results(results: Iterable[tuple[Path, Iterable[str | Path], Path | None]]) -> list[str]:
    """Log stored results as new runs, in this process.

    Args:
        results: The arguments of `RunTracker.log_results` for each result directory.

    Returns:
        The names of the logged runs.

    Raises:
        InputError: MLflow did not accept a run.
    """
    from fieldcast.tracking.parent_runs import ParentRuns
    from fieldcast.tracking.store import TrackingError, translate_errors

    tracked_results = [result for result in results if result[0].name not in UNTRACKED_PIPELINES]
    try:
        with translate_errors():
            runs = ParentRuns()
            try:
                for directory, files, model_directory in tracked_results:
                    runs.start_runs([directory.name])
                    _log_warnings(runs.log_results(directory, files, model_directory))
            finally:
                runs.end_runs("KILLED")
    except TrackingError as error:
        raise InputError(f"MLflow did not accept the runs ({error}). Check MLFLOW_TRACKING_URI.") from None
    return [directory.name for directory, _, _ in tracked_results]


def _log_warnings(messages: list[str]) -> None:
    for message in messages:
        logger.warning("%s", sanitize_text(message))
