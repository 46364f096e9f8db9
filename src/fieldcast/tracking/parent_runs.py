"""The life cycle of the parent runs: one for each pipeline."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fieldcast.tracking.results import ResultLogger, get_pipeline_tags
from fieldcast.tracking.store import open_experiment


class ParentRuns:
    """The open parent runs in fieldcast's experiment.

    Args:
        open_runs_path: A file that lists their IDs, in case this process cannot end them. The runs that it already
            lists are marked as killed.
    """

    def __init__(self, open_runs_path: Path | None = None) -> None:
        self._client, self._experiment_id = open_experiment()
        self._open_runs_path = open_runs_path
        self._run_ids: dict[str, str] = {}
        self._listed_run_ids: list[str] = []
        for run_id in self._read_open_runs():
            # The run may belong to another store.
            with suppress(Exception):
                self._terminate_run(run_id, "KILLED")

    def start_runs(self, pipeline_names: Iterable[str]) -> None:
        """Create a run for each of `pipeline_names`."""
        for name in dict.fromkeys(pipeline_names):
            run = self._client.create_run(self._experiment_id, run_name=name, tags=get_pipeline_tags(name))
            self._run_ids[name] = run.info.run_id
            self._listed_run_ids.append(run.info.run_id)
            if self._open_runs_path:
                self._open_runs_path.write_text(" ".join(self._listed_run_ids))

    def log_results(self, directory: Path, files: Iterable[str | Path], model_directory: Path | None) -> list[str]:
        """Log results as `RunTracker.log_results` describes, end their run, and return any warnings for the user."""
        if (run_id := self._run_ids.get(directory.name)) is None:
            return []
        try:
            warnings = ResultLogger(self._client, self._experiment_id, run_id, directory).log(files, model_directory)
            self._client.set_terminated(run_id)
        except Exception:
            with suppress(Exception):
                self._terminate_run(run_id, "FAILED")
            raise
        del self._run_ids[directory.name]
        return warnings

    def end_runs(self, status: str) -> None:
        """Give `status` to the open runs. If the store fails, they stay listed for the next process to mark."""
        with suppress(Exception):
            for run_id in self._run_ids.values():
                self._terminate_run(run_id, status)
            # After SIGKILL the output directory is unlocked, so the file may belong to a newer run.
            if self._open_runs_path and self._read_open_runs() == self._listed_run_ids:
                self._open_runs_path.unlink()

    def _read_open_runs(self) -> list[str]:
        path = self._open_runs_path
        return path.read_text(errors="replace").split() if path and path.exists() else []

    def _terminate_run(self, run_id: str, status: str) -> None:
        """Give `status` to a parent run and its children, where they are still running."""
        parent = self._client.get_run(run_id)
        query = f"tags.mlflow.parentRunId = '{parent.info.run_id}' and attributes.status = 'RUNNING'"
        for run in [*self._client.search_runs([parent.info.experiment_id], query), parent]:
            if run.info.status == "RUNNING":
                self._client.set_terminated(run.info.run_id, status)
