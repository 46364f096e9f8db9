"""Limits on the BLAS thread count."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  The controller only finds libraries that are loaded.
from threadpoolctl import ThreadpoolController

# Empirical: on smaller matrices, thread synchronisation costs more time than parallelism saves.
_MIN_MULTITHREADED_LINE_COUNT = 2000


@cache
def _get_controller() -> ThreadpoolController:
    return ThreadpoolController()


def limit_to_one_thread() -> AbstractContextManager:
    """Return a context with single-threaded BLAS, whose rounding does not depend on the machine's core count."""
    return _get_controller().limit(limits=1)


def limit_threads_for_size(line_count: int) -> AbstractContextManager:
    """Return a context with single-threaded BLAS if `line_count` is small, and otherwise with the current limit."""
    return _get_controller().limit(limits=1 if line_count < _MIN_MULTITHREADED_LINE_COUNT else None)
