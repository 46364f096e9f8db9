"""Runs the batches of a plan in this process, in worker processes or on a Dask cluster, with identical results."""

import logging
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import loky
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from fieldcast.arrays import Tables, concatenate_by_name
from fieldcast.evaluation.cross_validation import BatchRunner
from fieldcast.execution.checkpoints import CheckpointStore
from fieldcast.execution.dask_executor import DaskExecutor
from fieldcast.execution.digest import compute_digest
from fieldcast.execution.executor import EXECUTION_LOCK, Executor
from fieldcast.execution.local_executor import LocalExecutor
from fieldcast.execution.memory import get_max_worker_count
from fieldcast.solvers.threads import limit_to_one_thread

logger = logging.getLogger(__name__)


def run_batches(
    runner: BatchRunner, jobs: int | None = None, scheduler: str | None = None, checkpoint_directory: Path | None = None
) -> Tables:
    """Run every batch of a plan, and concatenate their tables in the plan's order.

    Args:
        runner: The plan and its data.
        jobs: The maximum number of local worker processes. Unset: the number of cores.
        scheduler: The address of a Dask scheduler, which is then used instead of local processes.
        checkpoint_directory: Where finished batches are stored. Those that match `runner` are not run again.
    """
    plan = runner.plan
    if not plan.batches:
        return {}
    executor: Executor
    if scheduler:
        executor = DaskExecutor(scheduler)
    else:
        worker_count = get_max_worker_count(runner.dataset, plan, jobs or loky.cpu_count())
        executor = LocalExecutor(worker_count, runner.cache.clear, checkpoint_directory)
    store = None
    if checkpoint_directory:
        store = CheckpointStore(checkpoint_directory / f"{plan.name}.sqlite", compute_digest(runner))
    if results := store.load_results() if store else {}:
        logger.info("Resuming after %d finished tasks.", len(results))
    if pending := [index for index in range(len(plan.batches)) if index not in results]:
        with ExitStack() as stack:
            if not scheduler:
                stack.enter_context(EXECUTION_LOCK)
            if store:
                stack.callback(store.flush)
            columns = *Progress.get_default_columns(), MofNCompleteColumn()
            progress = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
            bar = stack.enter_context(progress).add_task(plan.name, total=len(plan.batches), completed=len(results))
            for index, tables in stack.enter_context(
                closing(executor.map_unordered(partial(_run_batch, runner), pending))
            ):
                results[index] = tables
                progress.advance(bar)
                if store:
                    store.save_result(index, tables)
    return concatenate_by_name(item for index in range(len(plan.batches)) for item in results.pop(index).items())


def _run_batch(runner: BatchRunner, batch_index: int) -> tuple[int, Tables]:
    with limit_to_one_thread():
        return batch_index, runner.run_batch(batch_index)
