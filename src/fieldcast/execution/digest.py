"""Digests of data and code, which decide whether a checkpoint is valid."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

import fieldcast

_NUMERIC_LIBRARIES = ("numba", "numpy", "pandas", "scipy")


def compute_digest(value: object) -> str:
    """Return the SHA-256 of `value` (nested dataclasses, containers, arrays and tables) and of the installed code."""
    digest = hashlib.sha256(_compute_code_digest())
    for chunk in _iterate_bytes(value):
        digest.update(chunk)
    return digest.hexdigest()


@cache
def _compute_code_digest() -> bytes:
    """The source is hashed because a checkout can change while its version number does not."""
    digest = hashlib.sha256(repr([version(name) for name in _NUMERIC_LIBRARIES]).encode())
    for path in sorted(Path(fieldcast.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def _iterate_bytes(value: object) -> Iterator[bytes | memoryview]:
    if isinstance(value, np.ndarray):
        yield f"{value.dtype.str}{value.shape}".encode()
        yield repr(value.tolist()).encode() if value.dtype == object else np.ascontiguousarray(value).ravel().data
    elif isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        yield from _iterate_bytes([list(getattr(value, "columns", [])), pd.util.hash_pandas_object(value).to_numpy()])
    elif is_dataclass(value):
        yield from _iterate_bytes(
            [type(value).__name__, *(getattr(value, item.name) for item in fields(value) if item.init)]
        )
    elif isinstance(value, Mapping | list | tuple):
        yield f"[{len(value)}".encode()
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _iterate_bytes(item)
    else:
        yield repr(value.item() if isinstance(value, np.generic) else value).encode()
