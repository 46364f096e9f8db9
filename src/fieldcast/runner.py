"""Runs a pipeline from Python, in any working directory."""

import logging
import os
from pathlib import Path
from typing import Any

from fieldcast.imports import suspend_gc
from fieldcast.locations import CONF
from fieldcast.tracking.run_tracker import start_tracking_process


def run(pipeline: str = "__default__", *, verbose: bool = False, **settings: Any) -> dict[str, Path]:
    """Run a pipeline, and return the result directories that it wrote, by pipeline name.

    Args:
        pipeline: The pipeline's name. The default runs both studies.
        verbose: Whether to show Kedro's log.
        **settings: The settings of `docs/settings.md`, with a dictionary for each section.
    """
    return run_pipeline(pipeline, settings, verbose)


def run_pipeline(pipeline: str, settings: dict[str, Any], verbose: bool = False) -> dict[str, Path]:
    """Like `run`, with `settings` as a dictionary."""
    load_project(pipeline)
    from fieldcast.hooks import RUN_HOOKS
    from fieldcast.session import StudySession

    logging.getLogger("kedro").setLevel(logging.INFO if verbose else logging.CRITICAL)
    # Only the base environment applies: a checkout's conf/local must not affect a run in another directory.
    with StudySession.create(
        Path.cwd(), save_on_close=False, env="base", runtime_params=settings, conf_source=str(CONF)
    ) as session:
        assert isinstance(session, StudySession)
        # Its hooks write the run status into whichever Kedro project contains the working directory.
        session.disable_plugin("kedro-viz")
        session.run(pipeline_names=[pipeline])
    return {directory.name: directory for directory in RUN_HOOKS.published_directories}


def load_project(pipeline: str) -> None:
    """Import what a run of `pipeline` needs, and make fieldcast the current Kedro project."""
    if pipeline != "ingestion":
        start_tracking_process()
    os.environ.setdefault("KEDRO_LOGGING_CONFIG", str(CONF / "logging.yml"))
    with suspend_gc():
        from kedro.framework.project import configure_project, pipelines, validate_settings

        configure_project("fieldcast", preserve_logging=True)
        validate_settings()
        pipelines.keys()
