"""A quick version of benchmarks/trial_designs.py, whose limits allow for the sampling error of fewer seeds."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.in_memory import run_ingestion
from benchmarks.simulated_trials import DESIGNS, simulate_trial
from benchmarks.trial_designs import COVERAGE_RANGE, MAX_ACCURACY_LOSS, compare_with_one_stage
from fieldcast.models.auto import Auto
from fieldcast.models.base import FitContext
from fieldcast.models.training import create_training_data


def test_two_stages_match_the_one_stage_fit():
    scores = pd.DataFrame({design: compare_with_one_stage(design, seed_count=4) for design in DESIGNS}).T
    losses = scores["one_stage_cor"] - scores["cor"]
    assert losses.mean() < MAX_ACCURACY_LOSS
    assert losses.max() < 3 * MAX_ACCURACY_LOSS
    assert COVERAGE_RANGE[0] < scores["coverage"].mean() < COVERAGE_RANGE[1]


@pytest.mark.parametrize("design", ["replicated", "p-rep"])
def test_ingestion_and_auto_agree_on_heritability(design):
    differences = []
    for seed in range(3):
        trial = simulate_trial(design, seed)
        datasets = run_ingestion(trial.genotypes, trial.phenotypes)
        fit = Auto().fit(create_training_data(datasets["breeding_dataset"], "yield"), FitContext())
        tables = fit.summary.tables["heritability"], datasets["ingestion.trials"]
        differences += list(tables[0]["heritability"].to_numpy() - tables[1]["heritability"].to_numpy())
    assert np.abs(differences).mean() < 0.05
