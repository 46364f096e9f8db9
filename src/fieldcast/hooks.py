"""Kedro hooks that lock, stage, publish and track each run."""

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.io import DataCatalog
from kedro.pipeline import Pipeline

from fieldcast.config_loader import StudyConfigLoader
from fieldcast.errors import sanitize_text
from fieldcast.io.manifest import read_run_record
from fieldcast.locations import get_state_directory
from fieldcast.outputs.run_outputs import RunOutputs
from fieldcast.outputs.staging import lock_output
from fieldcast.outputs.stored_results import describe_results
from fieldcast.tracking.run_tracker import RunTracker


class RunHooks(threading.local):
    """Holds the output lock and the MLflow runs from the start of a run to its end. Each thread has its own state.

    Attributes:
        published_directories: The result directories that the latest run replaced.
    """

    def __init__(self) -> None:
        self.published_directories: list[Path] = []
        self._resources = ExitStack()
        self._status = "FAILED"

    @hook_impl
    def after_context_created(self, context: KedroContext) -> None:
        assert isinstance(context.config_loader, StudyConfigLoader)
        self._config_loader = context.config_loader

    @hook_impl
    def before_pipeline_run(self, run_params: dict[str, Any], pipeline: Pipeline, catalog: DataCatalog) -> None:
        # Kedro calls no hook after a KeyboardInterrupt, so an earlier run of a plain KedroSession may still be open.
        self.end_run("KILLED")
        settings, registry = self._config_loader.settings, dict(pipelines)
        self._config_loader.check_custom_parameters({name for each in registry.values() for name in each.all_inputs()})
        graph = sum((registry[name] for name in run_params["pipeline_names"] or ["__default__"]), Pipeline([]))
        self._outputs, self._tracker = RunOutputs(settings, catalog, graph, registry), RunTracker()
        self._status, self.published_directories = "FAILED", []
        with ExitStack() as resources:
            resources.callback(delattr, self, "_outputs")
            resources.enter_context(lock_output(settings.output, self._outputs.directories))
            names = [directory.name for directory in self._outputs.list_reported_directories(pipeline)]
            resources.callback(lambda: self._tracker.end(self._status))
            self._tracker.start(names, settings.output, get_state_directory(settings.output))
            # A hook cannot return a pipeline, so the added nodes go into the object that the runner receives.
            pipeline.__dict__ = self._outputs.prepare(pipeline).__dict__
            self._resources = resources.pop_all()

    @hook_impl
    def after_pipeline_run(self) -> None:
        try:
            is_reported = self._outputs.publish()
            self.published_directories = list(is_reported)
            reported = [directory for directory in is_reported if is_reported[directory]]
            _print_summaries(reported)
            for directory in reported:
                _, files, model_directory = describe_results(directory)
                self._tracker.log_results(directory, files, self._config_loader.settings.from_model or model_directory)
        except Exception:
            self.end_run("FAILED")
            raise
        self.end_run("FINISHED")

    @hook_impl
    def on_pipeline_error(self) -> None:
        self.end_run("FAILED")

    def end_run(self, status: str) -> None:
        """Give `status` to the MLflow runs that are still open, discard the staged files and release the lock."""
        self._status = status
        self._resources.close()


def _print_summaries(directories: list[Path]) -> None:
    printed: set[str] = set()
    for directory in directories:
        # Later records repeat the notices of ingestion.
        lines = [line for line in read_run_record(directory).get("summary", []) if line not in printed]
        printed.update(lines)
        click.echo(sanitize_text("\n".join(lines)) + "\n")
    for directory in directories:
        click.echo(sanitize_text(f"Report: {directory / 'report.html'}"))


RUN_HOOKS = RunHooks()
