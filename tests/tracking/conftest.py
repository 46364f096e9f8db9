import json
import logging
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def working_directory(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def captured_log(caplog, monkeypatch):
    """Captures fieldcast's log, which does not propagate once Kedro has configured logging."""
    monkeypatch.setattr(logging.getLogger("fieldcast"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("fieldcast"), "propagate", False)
    return caplog


@pytest.fixture
def write_results():
    """Returns a function that writes a result directory, by default with a record as version 0.1.0 wrote it."""

    def write_directory(name="mismatch", runs=None, summary=("A summary.",), **provenance):
        if runs is None:
            runs = [{"params": {"trait": "yield", "model": "Ridge"}, "metrics": {"cor": 0.5}}]
        defaults = {"inputs": {"/data/plots.csv": "ab" * 32}, "settings": {"seed": "7"}, "versions": {"numpy": "2.5"}}
        directory = Path("out", name)
        directory.mkdir(parents=True)
        record = {"summary": summary, "provenance": defaults | provenance, "runs": runs}
        (directory / "run.json").write_text(json.dumps(record))
        return directory

    return write_directory
