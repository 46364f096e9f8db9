"""GBLUP, Auto, saved models and designs beside BGLR at 5,000 iterations."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data_sets import WHEAT_SETS, get_arguments, load_dataset, load_wheat_599_holdout
from benchmarks.measuring import (
    Cost,
    Row,
    compare_speed,
    format_seconds,
    measure_cpu_time,
    run_fieldcast,
    time_r_script,
)
from fieldcast.cache import ComputationCache
from fieldcast.config.sparse_testing import SparseTestingOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.example import write_tables
from fieldcast.data.simulation import simulate
from fieldcast.evaluation.cross_validation import BatchRunner
from fieldcast.evaluation.plan import CrossValidationPlan, FitTask
from fieldcast.evaluation.sparse_testing import draw_partitions, plan_sparse_testing
from fieldcast.evaluation.splits import Split
from fieldcast.solvers.threads import limit_to_one_thread

_BOTH = ["--model", "GBLUP", "--model", "GBLUP_Ad"]


def run(directory: Path) -> Iterator[Row]:
    for name in WHEAT_SETS:
        dataset, total = load_dataset(name), 0.0
        for model in ("GBLUP", "GBLUP_Ad"):
            task = _hold_out_half(dataset, model, target=name.split("_")[1])
            peer_value = _time_bglr(dataset, task, directory, "rkhs")
            total += 40 * peer_value
            yield compare_speed(f"One {model} fit: {name}", _time_fit(dataset, task), "BGLR", peer_value, 1000)
        yield _compare_command(
            "Their 80 fits through the command",
            run_fieldcast(directory, "sparse_testing", *get_arguments(name), *_BOTH),
            total,
        )

    barley = load_dataset("barley_s2met", "TestWeight")
    wheat, test_cells = load_wheat_599_holdout()
    wheat_task = FitTask(Split("yield", test_cells), "GBLUP", np.arange(4))
    cv2 = ["--model", "GBLUP", "--set", "sparse_testing.scheme=cv2", "--set", "sparse_testing.target=all"]
    for name, dataset, task in (
        ("barley_s2met", barley, _hold_out_half(barley, "GBLUP", target="all", scheme="cv2")),
        ("wheat_599", wheat, wheat_task),
    ):
        peer_value = _time_bglr(dataset, task, directory, "rkhs")
        yield compare_speed(
            f"One GBLUP fit: {name}, {dataset.traits[0]}, cv2", _time_fit(dataset, task), "BGLR", peer_value, 1000
        )
        cost = run_fieldcast(directory, "sparse_testing", *get_arguments(name), "--trait", dataset.traits[0], *cv2)
        yield _compare_command("Its 40 fits through the command", cost, 40 * peer_value)

    fieldcast_value = _time_fit(wheat, replace(wheat_task, model_name="Auto"))
    yield compare_speed(
        "One Auto fit: wheat_599",
        fieldcast_value,
        "BGLR Multitrait",
        _time_bglr(wheat, wheat_task, directory, "multitrait"),
        10,
    )
    for work, cost in _measure_predict_and_design(directory).items():
        met = cost.cpu < peer_value and cost.gigabytes < 4
        yield Row(
            work,
            str(cost),
            f"one BGLR fit on wheat_599 {format_seconds(peer_value)}",
            f"{peer_value / cost.cpu:.1f}x",
            "1x, 4 GB",
            met,
        )


def _compare_command(work: str, cost: Cost, peer_value: float) -> Row:
    row = compare_speed(work, cost.cpu, "BGLR about", peer_value, 200)
    return replace(row, fieldcast_value=str(cost), target="200x, 2 GB", met=row.met and cost.gigabytes < 2)


def _hold_out_half(dataset: BreedingDataset, model: str, **settings: str) -> FitTask:
    options = SparseTestingOptions(test_fractions=0.5, partitions=1, **settings)
    return plan_sparse_testing(dataset, draw_partitions(dataset, options, 0), [model], options, 0)[0].tasks[0]


def _time_fit(dataset: BreedingDataset, task: FitTask) -> float:
    """Return the median time of five fits with their SDs. Each decomposes the kinship again, as BGLR does."""
    plan = CrossValidationPlan("benchmark", [[task]], 0)
    with limit_to_one_thread():
        return float(np.median([measure_cpu_time(lambda: BatchRunner(dataset, plan).run_batch(0)) for _ in range(5)]))


def _time_bglr(dataset: BreedingDataset, task: FitTask, directory: Path, kind: str) -> float:
    values = dataset.observations.values[:, task.environment_indices]
    rows, columns = np.nonzero(np.isfinite(values))
    line_indices, codes = np.unique(rows, return_inverse=True)
    masked = np.where(task.split.compute_masks(dataset, task.environment_indices)[0], np.nan, values)[rows, columns]
    pd.DataFrame({"line": codes + 1, "environment": columns + 1, "value": masked}).to_csv(
        directory / "records.csv", index=False
    )
    kinship = dataset.population.kinship.compute_block(line_indices, line_indices, ComputationCache())
    kinship.astype(float).tofile(directory / "kinship.bin")
    return time_r_script("bglr.R", directory, kind)


def _measure_predict_and_design(directory: Path) -> dict[str, Cost]:
    simulation = simulate(families=110, family_size=100, markers=5000, regions=5, traits=1, seed=12)
    genotypes, tested = simulation.genotypes, simulation.phenotypes.keys["line"].isin(simulation.genotypes.lines[:1000])
    phenotypes = replace(
        simulation.phenotypes, keys=simulation.phenotypes.keys[tested], values=simulation.phenotypes.values[tested]
    )
    files = {}
    for name, rows in (("old", slice(1000)), ("new", slice(1000, None))):
        subset = replace(genotypes, lines=genotypes.lines[rows], dosages=genotypes.dosages[rows])
        files[name] = write_tables(replace(simulation, genotypes=subset, phenotypes=phenotypes), directory / name)
    training = ["--genotypes", files["old"][0], "--phenotypes", files["old"][1]]
    run_fieldcast(directory, "predict", *training)
    return {
        "10,000 new lines × 10 sites from a saved model (simulated, 5,000 markers)": run_fieldcast(
            directory, "predict", "--from-model", directory / "predict" / "model", "--genotypes", files["new"][0]
        ),
        "A design of 1,000 lines × 10 sites (simulated)": run_fieldcast(
            directory, "design", *training, "--set", "design.plots=200"
        ),
    }
