import numpy as np
import pandas as pd

from fieldcast.data.phenotypes import Phenotypes
from fieldcast.preprocessing.connectivity import find_unconnected


def list_unconnected(groups, missing_line=""):
    """`groups` maps (year, environment, trial) to a string with one letter for each line."""
    rows = [(*group, line) for group, lines in groups.items() for line in lines]
    keys = pd.DataFrame(rows, columns=["year", "environment", "trial", "line"])
    values = pd.DataFrame({"yield": np.where(keys["line"] == missing_line, np.nan, 1.0)})
    return find_unconnected(Phenotypes(keys, values)).drop(columns="trait").to_numpy().tolist()


def test_a_chain_of_shared_lines_connects_trials():
    groups = {("", "E", "A"): "abcd", ("", "E", "B"): "de", ("", "E", "C"): "ef"}
    assert list_unconnected(groups) == []
    assert list_unconnected(groups, missing_line="e") == [["trial", "", "E", "C"]]


def test_trials_are_connected_only_within_their_environment():
    groups = {("", "E", "A"): "abc", ("", "E", "B"): "de", ("", "F", "A"): "abcde"}
    assert list_unconnected(groups) == [["trial", "", "E", "B"]]


def test_an_unconnected_year_is_named_instead_of_its_environments():
    groups = {("2023", "E", ""): "abcd", ("2023", "F", ""): "ef", ("2024", "G", ""): "g", ("2024", "H", ""): "g"}
    assert list_unconnected(groups) == [["year", "2024", "", ""], ["environment", "2023", "F", ""]]
