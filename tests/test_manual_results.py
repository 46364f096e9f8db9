"""The commands and the Python in the two pages on decisions run as written."""

import os
from unittest import mock

import numpy as np
import pytest
from manual import extract_steps, run_fieldcast
from pipeline_helpers import get_tracking_environment, read_csv
from shared_data import CHECKOUT


def run_commands(page):
    """Run the shell commands of `page`, and return its Python blocks."""
    page_steps = list(extract_steps(CHECKOUT / "docs" / page))
    for step in page_steps:
        if isinstance(step, list):
            run_fieldcast(*step)
    return [step for step in page_steps if isinstance(step, str)]


@pytest.fixture(autouse=True)
def project_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, get_tracking_environment(tmp_path)):
        run_fieldcast("init")
        yield


def test_choosing_lines():
    blocks = run_commands("choosing-lines.md")
    assert blocks
    assert read_csv("indexed/predict/selection.csv")["predicted height"].max() <= 95
    expected = read_csv("results/predict/predictions.csv").set_index(["trait", "environment", "line"])["predicted"]
    for block in blocks:
        exec(block, names := {})
        actual = names["predictions"].set_index(expected.index.names)["predicted"]
        np.testing.assert_allclose(actual, expected[actual.index], rtol=1e-4)


def test_planning_a_trial_and_reading_its_field_book_after_harvest():
    run_commands("planning-a-trial.md")
    book = read_csv("next_season/design/field_book.csv")
    assert book["environment"].value_counts().to_dict() == {"North": 64, "South": 64, "East": 44}
    book.assign(weight=np.random.default_rng(1).normal(5, 1, len(book))).to_csv("harvest.csv", index=False)
    run_fieldcast("predict", "--genotypes", "simulated_markers.csv", "--phenotypes", "harvest.csv", "--output", "after")
    assert read_csv("after/predict/ranking.csv")["trait"].value_counts().to_dict() == {"weight": 140}
