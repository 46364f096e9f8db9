"""Line means followed by `Auto`, against a dense one-stage REML fit of the true model, on simulated trials."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.in_memory import ingest
from benchmarks.measuring import Row
from benchmarks.simulated_trials import DESIGNS, SimulatedTrial, predict_one_stage, simulate_trial
from fieldcast.data.phenotypes import DESIGN_COLUMNS
from fieldcast.models.auto import Auto
from fieldcast.models.base import INTERVAL_Z_SCORE, FitContext, Prediction
from fieldcast.models.training import create_training_data
from fieldcast.solvers.threads import limit_to_one_thread

SEED_COUNT = 40
MAX_ACCURACY_LOSS, COVERAGE_RANGE = 0.01, (0.86, 0.94)


def run(_directory: Path) -> Iterator[Row]:
    for design in DESIGNS:
        scores = compare_with_one_stage(design, SEED_COUNT)
        difference = scores["cor"] - scores["one_stage_cor"]
        yield Row(
            f"cor with the truth: simulated {design} trials",
            f"{scores['cor']:.3f}",
            f"one-stage REML {scores['one_stage_cor']:.3f}",
            f"{difference:+.3f}",
            f"−{MAX_ACCURACY_LOSS}",
            difference >= -MAX_ACCURACY_LOSS,
        )
        yield Row(
            f"True values in 90% intervals: simulated {design} trials",
            f"{scores['coverage']:.1%}",
            target="86% to 94%",
            met=COVERAGE_RANGE[0] <= scores["coverage"] <= COVERAGE_RANGE[1],
        )
    adjusted, plain = np.mean([compare_on_uniform_field(design, SEED_COUNT // 4) for design in DESIGNS], axis=0)
    yield Row(
        "cor with the truth: all five designs on a uniform field",
        f"{adjusted:.3f}",
        f"without design columns {plain:.3f}",
        f"{adjusted - plain:+.3f}",
        f"−{MAX_ACCURACY_LOSS}",
        adjusted - plain >= -MAX_ACCURACY_LOSS,
    )


def compare_with_one_stage(design: str, seed_count: int) -> pd.Series:
    """Return the means over seeds of fieldcast's `cor` and `coverage`, and of the `one_stage_cor`."""
    scores = []
    for seed in range(seed_count):
        trial = simulate_trial(design, seed)
        with limit_to_one_thread():
            prediction, one_stage = predict_in_two_stages(trial), predict_one_stage(trial)
        assert prediction.sd is not None
        is_covered = np.abs(prediction.predicted - trial.true_values) < INTERVAL_Z_SCORE * prediction.sd
        scores.append([_correlate(trial, prediction.predicted), _correlate(trial, one_stage), is_covered.mean()])
    return pd.Series(np.mean(scores, axis=0), ["cor", "one_stage_cor", "coverage"])


def compare_on_uniform_field(design: str, seed_count: int) -> np.ndarray:
    """Return the mean `cor` with and without the design columns, where the design has no effects."""
    scores = []
    for seed in range(seed_count):
        trial = simulate_trial(design, seed, field_scale=0)
        keys = trial.phenotypes.keys.assign(**dict.fromkeys(DESIGN_COLUMNS, ""))
        variants = trial, replace(trial, phenotypes=replace(trial.phenotypes, keys=keys))
        scores.append([_correlate(trial, predict_in_two_stages(variant).predicted) for variant in variants])
    return np.mean(scores, axis=0)


def predict_in_two_stages(trial: SimulatedTrial) -> Prediction:
    """Run ingestion and `Auto` on `trial`, and predict all lines."""
    dataset, context = ingest(trial.genotypes, trial.phenotypes), FitContext(draw_count=100)
    lines = dataset.population.select(dataset.population.names.get_indexer(trial.genotypes.lines))
    return Auto().fit(create_training_data(dataset, "yield"), context).predict(lines, context.cache)


def _correlate(trial: SimulatedTrial, predicted: np.ndarray) -> float:
    """Return the correlation of `predicted` with the truth, both averaged over environments."""
    return float(np.corrcoef(predicted.mean(axis=1), trial.true_values.mean(axis=1))[0, 1])
