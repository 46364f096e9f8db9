"""Genomic prediction for plant breeders."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fieldcast.errors import InputError

if TYPE_CHECKING:
    from fieldcast.api import predict
    from fieldcast.io.model_storage import load_model
    from fieldcast.runner import run

__version__ = "0.1.0"
__all__ = ["InputError", "load_model", "predict", "run"]

# Imported on first use, so that `fieldcast --help` starts quickly.
_LAZY_MODULES = {"load_model": "io.model_storage", "predict": "api", "run": "runner"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'fieldcast' has no attribute {name!r}")
    return getattr(import_module(f"fieldcast.{_LAZY_MODULES[name]}"), name)
