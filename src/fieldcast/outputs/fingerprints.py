"""A fingerprint hashes everything that determines a dataset. A stored dataset with another fingerprint is stale."""

import hashlib
import json
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from kedro.pipeline import Pipeline
from pydantic_core import to_jsonable_python

from fieldcast.locations import PACKAGE

_NUMERIC_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy")


def compute_fingerprints(graph: Pipeline, free_inputs: Mapping[str, Any]) -> dict[str, str]:
    """Return the fingerprint of each dataset of `graph`.

    Args:
        graph: The nodes.
        free_inputs: For each dataset that no node produces, a value that changes whenever its content does.
    """
    # The code of a checkout can change while its version does not.
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))).hexdigest()
    libraries = [version(name) for name in _NUMERIC_LIBRARIES]
    fingerprints = {name: _hash_value(value) for name, value in free_inputs.items()}
    for node in graph.nodes:
        inputs = [fingerprints[strip_transcoding(name)] for name in node.inputs]
        for name in map(strip_transcoding, node.outputs):
            fingerprints[name] = _hash_value([code, libraries, node.name, name, inputs])
    return fingerprints


def strip_transcoding(dataset_name: str) -> str:
    """Remove Kedro's `@format` suffix from `dataset_name`."""
    return dataset_name.partition("@")[0]


def _hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value, fallback=repr)).encode()).hexdigest()
