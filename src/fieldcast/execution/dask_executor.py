"""Execution on a Dask cluster, which shares no disk with the driver."""

import logging
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from fieldcast.errors import InputError
from fieldcast.execution.executor import FunctionReference, serialize_function

_SCHEDULER_TIMEOUT_SECONDS = 5

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class DaskExecutor:
    """Submits the calls to the Dask scheduler at `address`."""

    address: str

    def map_unordered[T](self, function: Callable[[int], T], indices: Sequence[int]) -> Generator[T]:
        """Yield `function(index)` for each of `indices`, as the calls finish."""
        try:
            import distributed
        except ImportError as error:
            raise InputError(
                'dask.scheduler needs Dask. Install fieldcast with its extra: pip install ".[dask]"'
            ) from error
        try:
            client = distributed.Client(self.address, timeout=_SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {self.address}. Start one with `dask scheduler`, or unset "
                "dask.scheduler."
            ) from error
        with client:
            if not client.nthreads():
                logger.info("The Dask scheduler has no workers yet. Waiting for one.")
            # Unlike scattered data, a task's result is recomputed if its worker dies, and reaches late workers.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                payload = client.submit(bytes, serialize_function(function), pure=False)
            reference = FunctionReference()
            futures = [client.submit(_call_function, reference, payload, index, pure=False) for index in indices]
            try:
                for future in distributed.as_completed(futures, loop=client.loop):
                    yield future.result()
                    future.release()
            except (distributed.KilledWorker, CancelledError, OSError) as error:
                raise InputError(
                    f"The Dask cluster at {self.address} lost its scheduler, or its workers keep dying. Check their "
                    "logs and memory, and run again: the finished folds are kept."
                ) from error


def _call_function(reference: FunctionReference, payload: bytes, index: int) -> Any:
    return reference.call(lambda: payload, index)
