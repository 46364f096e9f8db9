"""Prediction of environments without data: later years of maize_g2f, and each location of barley_s2met."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.data_sets import SHARED, load_dataset, score_plan
from benchmarks.measuring import Row
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.evaluation.forward import create_forward_split
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing
from fieldcast.io.environments import read_environments
from fieldcast.preprocessing.environments.descriptions import combine_descriptions, describe_trials

# bWGR's XSEMF with a Gaussian kernel and 10 factors, averaged by state, on the genotyped hybrids.
_BWGR_CORRELATIONS = {"2021": 0.260, "2022": 0.341, "2023": 0.415}
_MIN_MEAN_CORRELATION, _MAX_LOSS = 0.395, 0.005
_COVERAGE_RANGE = (0.86, 0.94)


def run(_directory: Path) -> Iterator[Row]:
    dataset, scores = _add_descriptions(load_dataset("maize_g2f", "yield"), "maize_g2f"), []
    for year, peer in _BWGR_CORRELATIONS.items():
        options, start = SparseTestingOptions(scheme="forward", year=year), time.process_time()
        plan = plan_sparse_testing(dataset, draw_partitions(dataset, options, 0), ["Auto"], options, 0)[0]
        correlation, coverage = score_plan(dataset, plan, jobs=1)[["cor", "coverage"]].iloc[0]
        scores.append((correlation, coverage))
        value = f"{correlation:.3f} in {time.process_time() - start:.0f} s"
        work = f"cor: maize_g2f yield, forward, {year}"
        yield Row(work, value, f"bWGR {peer:.3f}", f"{correlation - peer:+.3f}", "above bWGR", correlation > peer)
    correlation, coverage = np.mean(scores, axis=0)
    target, (lowest, highest) = _MIN_MEAN_CORRELATION, _COVERAGE_RANGE
    yield Row("The mean of those years", f"{correlation:.3f}", target=f"{target}", met=correlation >= target)
    yield Row(
        "Their coverage of 90% intervals for deviations",
        f"{coverage:.3f}",
        target=f"{lowest} to {highest}",
        met=lowest <= coverage <= highest,
    )

    plain = load_dataset("barley_s2met", "GrainYield")
    described = _add_descriptions(plain, "barley_s2met")
    locations = described.environments["location"].to_numpy()
    baseline, correlation = (_score_locations(item, locations) for item in (plain, described))
    yield Row(
        "cor: barley_s2met yield, each location left out, with its environment table",
        f"{correlation:.3f}",
        f"without {baseline:.3f}",
        f"{correlation - baseline:+.3f}",
        f"above −{_MAX_LOSS}",
        baseline - correlation < _MAX_LOSS,
    )


def _add_descriptions(dataset: BreedingDataset, name: str) -> BreedingDataset:
    table = read_environments(SHARED / "data" / name / "environments.csv.gz")
    descriptions = combine_descriptions(table, None, weather_days=0)
    environments, others = describe_trials(dataset.environments, dataset.plots.keys, descriptions)
    return replace(dataset, environments=environments, other_environments=others.table)


def _score_locations(dataset: BreedingDataset, locations: np.ndarray) -> float:
    (trait,), batches = dataset.traits, []
    measured_indices = dataset.observations_by_trait[trait].observed_response_indices
    for location in sorted(set(locations[measured_indices]) - {""}):
        indices = measured_indices[locations[measured_indices] == location]
        split = create_forward_split(
            dataset, trait, indices, {"scheme": "forward", "split": location}, use_observed_weather=True
        )
        batches.append([FitTask(split, "Auto", measured_indices)])
    return float(score_plan(dataset, CrossValidationPlan.from_batches("locations", batches, 0), jobs=1)["cor"].iloc[0])
