"""Execution on this machine: in this process, and in worker processes if the work is long enough."""

import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import loky
import psutil

from fieldcast.errors import InputError
from fieldcast.execution.executor import FunctionReference, serialize_function

# Measured: starting workers takes about a second, which shorter work does not recover.
MIN_PARALLEL_SECONDS = 4.0
# The CPU time of the calls from which the remaining time is extrapolated.
SAMPLING_SECONDS = 1.0
# Workers outlive a stage by this long, so that the next stage reuses them. Then their memory is released.
_IDLE_TIMEOUT_SECONDS = 2.0


@dataclass(frozen=True)
class LocalExecutor:
    """Runs calls in this process until their CPU time shows that worker processes will pay off.

    Attributes:
        worker_count: The maximum number of worker processes.
        release_memory: Called before workers take over, to clear this process's caches.
        temporary_directory: Where the serialised function is stored for the workers. Unset: the system's.
    """

    worker_count: int
    release_memory: Callable[[], None]
    temporary_directory: Path | None = None
    _workers_expire_at: ClassVar[float] = -1.0

    def map_unordered[T](self, function: Callable[[int], T], indices: Sequence[int]) -> Generator[T]:
        """Yield `function(index)` for each of `indices`, as the calls finish."""
        # CPU time, since more processes would not help on a machine that is busy with other work.
        start, has_workers = time.process_time(), time.monotonic() < self._workers_expire_at
        for finished_count, index in enumerate(indices):
            elapsed, remaining_count = time.process_time() - start, len(indices) - finished_count
            is_sampled = finished_count and elapsed > SAMPLING_SECONDS
            is_long = is_sampled and elapsed / finished_count * remaining_count > MIN_PARALLEL_SECONDS
            if min(self.worker_count, remaining_count) > 1 and (has_workers or is_long):
                self.release_memory()
                yield from self._map_in_workers(function, indices[finished_count:])
                return
            yield function(index)

    def _map_in_workers[T](self, function: Callable[[int], T], indices: Sequence[int]) -> Generator[T]:
        pool = loky.get_reusable_executor(
            min(self.worker_count, len(indices)),
            timeout=_IDLE_TIMEOUT_SECONDS,
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
            # loky would otherwise treat a worker's caches as a memory leak, and restart it.
            env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
        )
        with tempfile.TemporaryDirectory(dir=self.temporary_directory) as directory:
            path, reference = Path(directory, "function.pickle").absolute(), FunctionReference()
            path.write_bytes(serialize_function(function))
            try:
                for future in as_completed([pool.submit(reference.call, path.read_bytes, index) for index in indices]):
                    yield future.result()
            except BaseException as error:
                pool.shutdown(kill_workers=True)
                if isinstance(error, loky.BrokenProcessPool):
                    raise InputError(
                        "A worker process died, most likely for lack of memory. Run again with fewer jobs: "
                        "the finished folds are kept."
                    ) from error
                raise
        LocalExecutor._workers_expire_at = time.monotonic() + _IDLE_TIMEOUT_SECONDS


def _initialize_worker(parent_pid: int) -> None:
    # A terminal sends SIGINT to the whole process group. Only the parent handles it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """A parent that receives SIGKILL cannot stop its workers."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(parent_pid).wait()
    os._exit(1)
