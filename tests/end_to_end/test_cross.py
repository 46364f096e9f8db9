"""`cross` through the command and through Kedro."""

from pathlib import Path

import pandas as pd
import pytest
from end_to_end.support import (
    INPUTS,
    format_options,
    invoke_fieldcast,
    list_parent_runs,
    run_kedro_successfully,
    run_pipeline_successfully,
)
from pipeline_helpers import read_csv

PAIRS = [("F01-001", "F02-003"), ("F03-002", "F04-001"), ("F01-001", "F04-001")]


def test_kedro_plans_crosses_on_the_example(store):
    run_kedro_successfully("cross", {"output": "out", "traits": "yield", "cross.max_per_parent": 2})
    plan = read_csv("out/cross/mating_plan.csv")
    assert len(plan) == 10
    assert pd.concat([plan["female"], plan["male"]]).value_counts().max() <= 2
    assert "predicted far better than its SD" in Path("out/cross/report.html").read_text(encoding="utf-8")
    assert "cross" in [run.info.run_name for run in list_parent_runs(store)]


def test_a_saved_model_predicts_the_same_crosses_as_its_training_data(existing_output):
    pd.DataFrame(PAIRS, columns=["female", "male"]).to_csv("pairs.csv", index=False)
    run_pipeline_successfully("cross", INPUTS | {"models": "GBLUP", "cross.pairs": "pairs.csv"})
    saved = {"from_model": existing_output / "predict/model", "genotypes": "markers.csv", "cross.pairs": "pairs.csv"}
    run_pipeline_successfully("cross", saved | {"output": "saved"})

    crosses = read_csv("saved/cross/crosses.csv")
    pd.testing.assert_frame_equal(crosses, read_csv("out/cross/crosses.csv"), rtol=1e-3, atol=1e-4)
    breeding_values = read_csv("out/predict/ranking.csv").set_index(["trait", "line"])["breeding_value"]
    for cross in crosses.itertuples():
        assert (cross.female, cross.male) in PAIRS
        assert cross.mean == pytest.approx(breeding_values[cross.trait][[cross.female, cross.male]].mean(), rel=1e-3)


def test_a_parent_without_markers_is_named():
    Path("parents.csv").write_text("line\nF01-001\nF02-001\nabsent-1\n", encoding="utf-8")
    result = invoke_fieldcast("cross", *format_options(INPUTS | {"models": "GBLUP", "cross.parents": "parents.csv"}))
    assert result.exit_code != 0
    assert "'absent-1'" in result.output
    assert not Path("out/cross").exists()
