"""Faster imports of large libraries."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# At about 100 bytes for each object, this leaves a few megabytes uncollected. Python's default is 2,000.
_ALLOCATIONS_PER_COLLECTION = 50_000


@contextmanager
def suspend_gc() -> Iterator[None]:
    """Disable garbage collection while long-lived objects, such as modules, are created."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def reduce_gc_work() -> None:
    """Exempt all current objects from garbage collection, and collect less often. Not for a caller's process."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)


@contextmanager
def block_import(module_name: str) -> Iterator[None]:
    """Make `import module_name` raise an ImportError within the context, unless the module is already imported."""
    is_blocked = sys.modules.setdefault(module_name, None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if is_blocked:
            del sys.modules[module_name]
