"""Plans judged on real, complete trials: what a plan leaves unplanted is hidden, and predicted."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.data_sets import load_dataset
from benchmarks.measuring import Row
from fieldcast.config.design import DesignOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.models.auto import Auto
from fieldcast.models.base import FitContext, TrainingData
from fieldcast.preprocessing.observations import hold_out_cells
from fieldcast.solvers.threads import limit_to_one_thread
from fieldcast.trial_design.allocation import allocate_randomly
from fieldcast.trial_design.constraints import create_problem
from fieldcast.trial_design.plans import create_plans
from fieldcast.trial_design.reliability import DesignCovariances

RANDOM_PLAN_COUNT = 20
SEED_COUNT = 5
_SETS = {"wheat_599": "yield", "maize_drops": "grain.yield", "TPE_1_2022_2023": "BLUEs", "TPE_3_2022_2023": "BLUEs"}


def run(_directory: Path) -> Iterator[Row]:
    for name, trait in _SETS.items():
        dataset = load_dataset(name, trait)
        population, environments = dataset.population, dataset.environments.index
        problem = create_problem(DesignOptions(plots=len(population) // 4), population.select(), list(environments))
        # The default covariances, so that no plan has seen the results that judge it.
        covariances = DesignCovariances.from_defaults(problem.lines, len(environments))
        scores: dict[str, list[float]] = {}
        for seed in range(SEED_COUNT):
            for method, plan in create_plans(problem, covariances, seed).plans.groupby("method"):
                plan_mask = np.zeros(dataset.observations.values.shape, dtype=bool)
                plan_mask[population.names.get_indexer(plan["line"]), environments.get_indexer(plan["environment"])] = (
                    True
                )
                scores.setdefault(method, []).append(_measure_realised_accuracy(dataset, plan_mask))
        random = [
            _measure_realised_accuracy(dataset, allocate_randomly(problem, np.random.default_rng(100 + seed)))
            for seed in range(RANDOM_PLAN_COUNT)
        ]
        fieldcast_value = np.mean(scores["optimised"])
        balanced = np.mean(scores["incomplete_block"])
        peers = f"random {np.mean(random):.3f} (SD {np.std(random, ddof=1):.3f}), incomplete block {balanced:.3f}"
        yield Row(
            f"cor with the full trial's line means, a quarter planted: {name}",
            f"{fieldcast_value:.3f}",
            peers,
            f"{fieldcast_value - np.mean(random):+.3f}",
        )


def _measure_realised_accuracy(dataset: BreedingDataset, plan_mask: np.ndarray) -> float:
    observations = hold_out_cells(dataset, dataset.traits[0], np.arange(plan_mask.shape[1]), ~plan_mask)
    data = TrainingData(dataset.population, dataset.environments, observations)
    with limit_to_one_thread():
        predicted = Auto().fit_predict(data, FitContext(), dataset.population.select())[0].predicted
    return float(np.corrcoef(predicted.mean(axis=1), dataset.observations.values.mean(axis=1))[0, 1])
