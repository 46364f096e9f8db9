"""Invalid input gives a short error before any fit, through both commands, and preserves earlier results."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from end_to_end.support import (
    INPUTS,
    format_options,
    format_params,
    invoke_fieldcast,
    invoke_kedro,
    read_files,
    read_text_table,
    rewrite_table,
)


def edit_plots(transform):
    return lambda: rewrite_table("plots.csv", transform)


def edit_markers(transform):
    return lambda: rewrite_table("markers.csv", transform)


def set_cell(column, value):
    return lambda table: table.assign(**{column: table[column].mask(table.index == 5, value)})


def write_kinship(transform):
    def write():
        lines = read_text_table("markers.csv")["line"]
        transform(pd.DataFrame(np.eye(len(lines)) + 0.1, lines, list(lines))).to_csv("kinship.csv")

    return write


KINSHIP = {"genotypes": "null", "kinship": "kinship.csv"}
SPARSE = "sparse_testing"
# The pipeline, the function that edits the files, the settings, and the expected fragments of the message.
INVALID_CASES = {
    "missing file": ("mismatch", None, {"phenotypes": "absent.csv"}, ["absent.csv"]),
    "directory for a file": ("mismatch", None, {"genotypes": "conf"}, ["conf", "not a file"]),
    "missing column": ("mismatch", None, {"columns.line": "entry"}, ["plots.csv", "'entry'"]),
    "missing trait": ("mismatch", None, {"traits": "yeild"}, ["'yeild'", "'yield'"]),
    "text in a trait": ("mismatch", edit_plots(set_cell("yield", "lodged")), {}, ["plots.csv", "'lodged'", "yield"]),
    "dosage out of range": ("mismatch", edit_markers(set_cell("M00007", "17")), {}, ["markers.csv", "M00007", "17"]),
    "two genotypes of a name": (
        "mismatch",
        edit_markers(set_cell("line", "F01-001")),
        {},
        ["markers.csv", "'F01-001'"],
    ),
    "no shared names": (
        "mismatch",
        edit_plots(lambda table: table.assign(line="x" + table["line"])),
        {},
        ["markers.csv", "plots.csv", "'F01-001'", "'xF01-001'"],
    ),
    "one family": ("mismatch", edit_plots(lambda table: table.assign(family="A")), {}, ["plots.csv", "two families"]),
    "genotypes alone": ("mismatch", None, {"phenotypes": "null"}, ["--phenotypes"]),
    "phenotypes alone": ("mismatch", None, {"genotypes": "null"}, ["--genotypes"]),
    "mistyped key": ("mismatch", None, {"qc.mfa": 0.1}, ["'qc.mfa'", "'qc.maf'"]),
    "mistyped section": ("mismatch", None, {"colums.line": "line"}, ["'columns.line'"]),
    "value for a section": ("mismatch", None, {"qc": 0.1}, ["qc", "qc.maf"]),
    "value out of range": ("mismatch", None, {"qc.maf": 0.7}, ["qc.maf", "0.5"]),
    "text for a number": ("mismatch", None, {"jobs": "many"}, ["jobs", "'many'"]),
    "unknown model": ("mismatch", None, {"models": "Rigde"}, ["'Rigde'", "'Ridge'"]),
    "file for the output": ("mismatch", None, {"output": "plots.csv"}, ["plots.csv", "output directory"]),
    "unknown scheme": (SPARSE, None, {"sparse_testing.scheme": "cv9"}, ["'cv9'", "'cv2'"]),
    "unknown target": (SPARSE, None, {"sparse_testing.target": "Mars"}, ["'Mars'", "'R1'", "'R2S2_2024'"]),
    "kinship not square": (SPARSE, write_kinship(lambda table: table.iloc[:-1]), KINSHIP, ["kinship.csv", "square"]),
    "kinship not symmetric": (
        SPARSE,
        write_kinship(lambda table: table + 0.3 * np.tri(len(table), k=-1)),
        KINSHIP,
        ["kinship.csv", "symmetric"],
    ),
    "kinship far from semi-definite": (
        SPARSE,
        write_kinship(lambda table: 3.4 * np.eye(len(table)) - 2 * table),
        KINSHIP,
        ["kinship.csv", "semi-definite"],
    ),
    "constant trait": (SPARSE, edit_plots(lambda table: table.assign(height="3")), {"traits": "height"}, ["'height'"]),
    "nothing to train on": (SPARSE, None, {"sparse_testing.test_fractions": 0.99}, ["0.99", "test_fractions"]),
    "nothing to test": (SPARSE, None, {"sparse_testing.test_fractions": 0.01}, ["0.01", "test_fractions"]),
    "nothing stored": ("evaluation", None, {"output": "empty"}, ["empty", "no stored predictions"]),
}


def assert_short_error(result, *fragments):
    assert result.exit_code != 0
    message = result.output[result.output.index("Error: ") :]
    assert len(message) < 600
    for fragment in fragments:
        assert fragment in message


@pytest.mark.parametrize("case", INVALID_CASES)
def test_both_commands_reject_invalid_input(case, existing_output, executed_batches):
    pipeline, corrupt_files, settings, fragments = INVALID_CASES[case]
    if corrupt_files:
        corrupt_files()
    initial_files = read_files(existing_output)
    assert_short_error(invoke_fieldcast(pipeline, *format_options(INPUTS | settings)), *fragments)
    assert_short_error(invoke_kedro("--pipelines", pipeline, format_params(INPUTS | settings)), *fragments)
    assert not executed_batches
    assert read_files(existing_output) == initial_files


@pytest.mark.parametrize(
    ("text", "fragments"),
    [
        ("qc:\n  maf: 0.1\n bad: [", ["study.yml", "line 3"]),
        ("lower_is_better: height\nlower_is_better: yield", ["study.yml", "line 2", "duplicate key lower_is_better"]),
        ("qc:\n  maf: 0.1\n  maf: 0.2", ["line 3", "duplicate key maf"]),
        ("qc: {maf: 0.1}\nqc.maf: 0.2", ["duplicate key in qc"]),
        ("- a list", ["study.yml", "key: value"]),
        ("sede: 1", ["'sede'", "'seed'"]),
        ("phenotypes: [{path: plots.csv, yaer: 2024}]", ["yaer"]),
        ("phenotypes: [{year: 2024}]", ["phenotypes.path"]),
        ("genotypes: {a: b}", ["genotypes"]),
    ],
)
def test_errors_in_a_study_file(text, fragments):
    Path("study.yml").write_text(text)
    assert_short_error(invoke_fieldcast("mismatch", "--config", "study.yml"), *fragments)


@pytest.mark.parametrize(
    ("arguments", "fragments"),
    [
        (["mismatch", "--config", "absent.yml"], ["absent.yml"]),
        (["mismatch", "--set", "qc.maf"], ["KEY=VALUE"]),
        (["mismatch", "--genotypes", "markers.csv", "--genotypes", "absent.csv"], ["absent.csv"]),
        (["mismatch", "--from-model", "out"], ["predict"]),
        (["predict", "--from-model", "out", "--phenotypes", "plots.csv"], ["no phenotypes"]),
        (["predict", "--set", "predict.weights={a: 1, a: 2}"], ["duplicate key a"]),
        (["log", "--output", "absent"], ["absent", "no results"]),
        (["init", "plots.csv"], ["plots.csv"]),
    ],
)
def test_errors_in_the_options(arguments, fragments):
    assert_short_error(invoke_fieldcast(*arguments), *fragments)


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("qc: [", "parameters.yml"),
        ("output: ${nowhere}", "nowhere"),
        ("sede: 1", "'seed'"),
        ("seed: 1\nseed: 2", "parameters.yml, line 2: found duplicate key seed"),
        ("predict: {weights: {7: 1, 7: 2}}", "duplicate key 7"),
    ],
)
def test_errors_in_a_conf_environment(text, fragment):
    Path("conf/local").mkdir()
    Path("conf/local/parameters.yml").write_text(text)
    assert_short_error(invoke_kedro(), fragment)


def test_errors_in_kedros_options():
    assert_short_error(invoke_kedro("--from-nodes", "mismatch.absent"), "mismatch.absent")
    assert_short_error(invoke_kedro("--tags", "absent"), "no nodes")
    assert_short_error(invoke_kedro("--params", "input=plots.csv"), "'input'")
    assert_short_error(invoke_kedro("--pipelines", "mismach"), "'mismatch'")
    assert_short_error(invoke_kedro("--env", "absent"), "absent")
