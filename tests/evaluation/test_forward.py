from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from described_trials import NAMES, SIMULATION, create_environment_file, create_weather_file
from simulated import run_plan, transform_values

from benchmarks.in_memory import ingest
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.environments import get_covariates
from fieldcast.errors import InputError
from fieldcast.evaluation.accuracy import plan_accuracy, summarise_accuracy
from fieldcast.evaluation.cross_validation import BatchRunner
from fieldcast.evaluation.metrics import compute_metrics
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing

KEYS = SIMULATION.phenotypes.keys


def create_dataset(phenotypes=SIMULATION.phenotypes, **inputs):
    inputs = {"environments": create_environment_file(), "weather": create_weather_file()} | inputs
    return ingest(SIMULATION.genotypes, phenotypes, **inputs)


def plan_forward(dataset, model_names=("Auto",), **settings):
    options = SparseTestingOptions(scheme="forward", **settings)
    plan, skipped = plan_sparse_testing(dataset, draw_partitions(dataset, options, 1), model_names, options, 1)
    return plan.select_tasks(plan.name, lambda task: task.split.test_count), skipped


def remove_values(rows):
    return transform_values(SIMULATION.phenotypes, rows, lambda values: values * np.nan)


def test_nothing_from_the_predicted_year_or_later_enters():
    environments, weather = create_environment_file(), create_weather_file()
    environments.rows.loc[environments.rows["year"] >= "2023", "ph"] *= -3
    weather.rows.loc[weather.rows.index.get_level_values("date") >= "2023-01-01"] **= 2
    weather = replace(weather, rows=weather.rows[weather.rows["day"] < 5000])
    phenotypes = transform_values(SIMULATION.phenotypes, KEYS["year"] >= "2023", lambda values: 20 - 2 * values)
    folds, predictions = [], []
    for dataset in create_dataset(), create_dataset(phenotypes, environments=environments, weather=weather):
        plan = plan_forward(dataset, ["GBLUP", "Auto"], year="2023")[0]
        folds.append(BatchRunner(dataset, plan).create_fold(plan.tasks[-1])[0])
        predictions.append(run_plan(dataset, plan)["predictions"].drop(columns="observed"))
    pd.testing.assert_frame_equal(*predictions, check_exact=True)
    pd.testing.assert_frame_equal(folds[0].environments, folds[1].environments, check_exact=True)
    table = folds[0].environments
    assert set(table["year"][folds[0].observations.response_has_data]) == {"2022"}
    assert (table["has_observed_weather"] == (table["year"] == "2022")).all()
    np.testing.assert_array_equal(*get_covariates(table).loc[["R1S1_2022", "R1S1_2023"]].to_numpy())


def test_observed_weather_enters_on_request():
    dataset = create_dataset()
    plan = plan_forward(dataset, year="2024", use_observed_weather=True)[0]
    pd.testing.assert_frame_equal(
        BatchRunner(dataset, plan).create_fold(plan.tasks[0])[0].environments, dataset.environments
    )


def test_a_region_trains_on_other_regions_only_in_earlier_years():
    undated = replace(
        SIMULATION.phenotypes, keys=KEYS.assign(year=KEYS["year"].mask(KEYS["environment"] == NAMES[-3], ""))
    )
    dataset = create_dataset(undated, environments=None, weather=None)
    plan, skipped = plan_forward(dataset, ["GBLUP", "GBLUP_Ad"], target="R1")
    used = {
        (task.model_name, task.split.labels["split"]): set(dataset.environments.index[task.environment_indices])
        for task in plan.tasks
    }
    assert used["GBLUP", "2024"] == set(NAMES[:6])
    assert used["GBLUP_Ad", "2023"] == {"R1S1_2022", "R1S2_2022", "R2S1_2022", "R1S1_2023", "R1S2_2023"}
    assert skipped["target"].tolist() == [NAMES[-3]]


def test_scores_and_coverage_are_of_deviations():
    dataset = create_dataset()
    predictions = run_plan(dataset, plan_forward(dataset)[0])["predictions"]
    metrics = compute_metrics(predictions).drop(columns="nrmse_mean")
    shifted = predictions.assign(observed=predictions["observed"] + 50 * predictions["environment"].cat.codes)
    pd.testing.assert_frame_equal(compute_metrics(shifted).drop(columns="nrmse_mean"), metrics)
    assert metrics["split"].tolist() == ["2023", "2024"]
    assert metrics["cor"].min() > 0.3
    assert metrics["coverage"].between(0.8, 0.98).all()


def test_forward_needs_an_earlier_year():
    with pytest.raises(InputError, match="two years or more"):
        plan_forward(create_dataset(remove_values(KEYS["year"] != "2022")))
    with pytest.raises(InputError, match="follow another are '2023', '2024'"):
        plan_forward(create_dataset(), year="2022")


@pytest.mark.parametrize(
    ("removed", "new_environments", "expected"),
    [
        (KEYS["family"] == "", [], "lines"),
        (KEYS["family"] == "", ["R3S1_2024"], "lines"),
        (KEYS["family"] == "", ["R1S1_2025"], "a later year"),
        (KEYS["family"] == "F04", ["R1S1_2025"], "families in a later year"),
    ],
)
def test_the_accuracy_check_is_forward_for_a_new_year(removed, new_environments, expected):
    dataset = create_dataset(remove_values(removed))
    plan = plan_accuracy(dataset, ["yield"], "GBLUP", 1, new_environments)
    predictions = run_plan(dataset, plan)["predictions"]
    assert summarise_accuracy(predictions)["held_out"].tolist() == [expected]
    assert predictions["environment"].nunique() == (12 if expected == "lines" else 4)
    for task in plan.tasks if "year" in expected else []:
        data = BatchRunner(dataset, plan).create_fold(task)[0]
        assert set(data.environments["year"][data.observations.response_has_data]) == {"2022", "2023"}
        assert data.observations.line_has_data[task.split.test_cells[0]].any() == (expected == "a later year")


def test_the_accuracy_check_predicts_the_latest_cohort(monkeypatch):
    monkeypatch.setattr("fieldcast.evaluation.accuracy._MIN_COHORT_SIZE", 10)
    first_years = KEYS["family"].map({"F01": "2022", "F02": "2022", "F03": "2023", "F04": "2025"})
    dataset = create_dataset(
        remove_values((KEYS["year"] < first_years) | ((KEYS["family"] == "F02") & (KEYS["year"] > "2022")))
    )
    predictions = run_plan(dataset, plan_accuracy(dataset, ["yield"], "GBLUP", 1))["predictions"]
    assert set(predictions["held_out"]) == {"new lines in a later year"}
    assert (set(predictions["family"]), {name[-4:] for name in predictions["environment"]}) == ({"F03"}, {"2023"})
