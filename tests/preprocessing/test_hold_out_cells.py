from dataclasses import replace

import numpy as np
import pytest
from simulated import transform_values

from benchmarks.in_memory import ingest
from benchmarks.simulated_trials import simulate_trial
from fieldcast.cache import ComputationCache
from fieldcast.data.phenotypes import DESIGN_COLUMNS
from fieldcast.preprocessing.observations import hold_out_cells


def create_trial(design):
    if design != "means":
        return simulate_trial(design, 0)
    trial = simulate_trial("unreplicated", 0)
    keys = trial.phenotypes.keys.assign(**dict.fromkeys(DESIGN_COLUMNS, ""))
    return replace(trial, phenotypes=replace(trial.phenotypes, keys=keys))


def hold_out(trial, plots, holdout_mask):
    dataset, cache = ingest(trial.genotypes, plots), ComputationCache()
    # An earlier fold must leave nothing in the cache that affects this one.
    hold_out_cells(dataset, "yield", np.arange(holdout_mask.shape[1]), ~holdout_mask, cache)
    return hold_out_cells(dataset, "yield", np.arange(holdout_mask.shape[1]), holdout_mask, cache)


def assert_same_observations(actual, expected):
    np.testing.assert_allclose(actual.values, expected.values, atol=1e-6)
    assert (actual.error_variances is None) == (expected.error_variances is None)
    if expected.error_variances is not None:
        np.testing.assert_allclose(actual.error_variances, expected.error_variances, atol=1e-6)


@pytest.mark.parametrize("design", ["means", "unreplicated", "p-rep", "multi-stage"])
def test_a_fold_equals_ingestion_without_the_held_out_plots(design):
    trial = create_trial(design)
    keys, holdout_mask = trial.phenotypes.keys, np.zeros(trial.true_values.shape, dtype=bool)
    holdout_mask[30:, 0] = True
    is_held_out = (keys["environment"] == "E0") & (keys["line_index"] >= 30)
    plots = transform_values(trial.phenotypes, keys.index[keys["line_index"] == 1][:1], lambda values: values * 10)
    expected = ingest(
        trial.genotypes, transform_values(plots, is_held_out, lambda values: values * np.nan)
    ).observations
    assert np.nanmax(expected.values) < 40
    # Changed like this, the held-out plots hide the error, or make the training plots look like errors.
    for transform in (lambda values: values, lambda values: values + 180, lambda values: (values - 15) ** 3):
        changed = transform_values(plots, is_held_out, transform)
        assert_same_observations(hold_out(trial, changed, holdout_mask), expected)


def test_a_held_out_record_does_not_confirm_a_training_value():
    trial = create_trial("means")
    is_extreme = trial.phenotypes.keys["line_index"] == 5
    plots = transform_values(trial.phenotypes, is_extreme, lambda values: values * 10)
    holdout_mask = np.zeros((120, 2), dtype=bool)
    assert hold_out(trial, plots, holdout_mask).values[5, 0] > 100
    holdout_mask[5, 1] = True
    assert np.isnan(hold_out(trial, plots, holdout_mask).values[5, 0])


def test_a_gross_error_is_held_out_with_its_environment():
    trial = create_trial("means")
    dataset = ingest(trial.genotypes, transform_values(trial.phenotypes, [0], lambda values: values * 10))
    holdout_mask = dataset.observations.observed_mask & [True, False]
    assert holdout_mask.sum() == 119
    assert hold_out_cells(dataset, "yield", np.arange(2), holdout_mask).response_has_data.tolist() == [False, True]
