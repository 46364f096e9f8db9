"""The interface of executors, and the work that they send to other processes."""

import pickle
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol
from uuid import uuid4

import fieldcast
from fieldcast.errors import InputError

# The limit on BLAS threads is process-wide, and a cache is not thread-safe, so a process runs one call at a time.
EXECUTION_LOCK = threading.RLock()

# The one deserialised function of this process, by its id.
_loaded_functions: dict[str, Callable[[int], Any]] = {}


class Executor(Protocol):
    """Calls one function on many indices."""

    def map_unordered[T](self, function: Callable[[int], T], indices: Sequence[int]) -> Generator[T]:
        """Yield `function(index)` for each of `indices`, as the calls finish. Each worker receives `function` once."""


@dataclass(frozen=True)
class FunctionReference:
    """Identifies a serialised function, so that a worker deserialises it once and keeps its caches between calls."""

    function_id: str = field(default_factory=lambda: uuid4().hex)
    version: str = field(default_factory=lambda: fieldcast.__version__)

    def call(self, read_payload: Callable[[], bytes], index: int) -> Any:
        """Call the function on `index`. `read_payload` returns the result of `serialize_function`."""
        if self.version != fieldcast.__version__:
            raise InputError(
                f"A worker has fieldcast {fieldcast.__version__}, and this is {self.version}. "
                "Install the same version on every machine."
            )
        with EXECUTION_LOCK:
            if self.function_id not in _loaded_functions:
                _loaded_functions.clear()
                _loaded_functions[self.function_id] = pickle.loads(read_payload())
            return _loaded_functions[self.function_id](index)


def serialize_function(function: Callable[[int], Any]) -> bytes:
    """Return the payload of `function` for `FunctionReference.call`."""
    return pickle.dumps(function, pickle.HIGHEST_PROTOCOL)
