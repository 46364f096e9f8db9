"""The real data and reference values, which live beside the checkout and may be absent."""

import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("FIELDCAST_SHARED", CHECKOUT.parent / "shared"))


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs {relative} in the shared data directory (FIELDCAST_SHARED)")
    return path
