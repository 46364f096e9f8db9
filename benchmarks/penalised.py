"""The six penalised models beside cv.glmnet, on the same splits and inner folds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data_sets import get_arguments, load_dataset
from benchmarks.in_memory import ingest
from benchmarks.measuring import Row, compare_speed, measure_cpu_time, run_fieldcast, time_r_script
from fieldcast.arrays import subsample_evenly
from fieldcast.config.mismatch import MismatchOptions
from fieldcast.data.dataset import BreedingDataset
from fieldcast.data.simulation import simulate
from fieldcast.evaluation.cross_validation import BatchRunner
from fieldcast.evaluation.mismatch import plan_mismatch
from fieldcast.evaluation.plan import FitTask
from fieldcast.preprocessing.observations import hold_out_cells
from fieldcast.solvers.threads import limit_to_one_thread

MODELS = ["Ridge", "Lasso", "ENet", "WRidge", "WLasso", "WENet"]


def run(directory: Path) -> Iterator[Row]:
    wide = simulate(families=6, family_size=40, markers=50_000, regions=1, traits=1, seed=11)
    sets = {
        "Soybean_2": (load_dataset("Soybean_2", "height", "R8"), 6),
        "maize_nam_1000": (load_dataset("maize_nam_1000"), 3),
        "simulated, 240 lines × 50,000 markers": (ingest(wide.genotypes, wide.phenotypes), 2),
    }
    for name, (dataset, count) in sets.items():
        plan, traits = plan_mismatch(dataset, MODELS, MismatchOptions(), 0)[0], dataset.traits
        # One trait in each batch, so that neither side gains from sharing between traits.
        splits = [[task for task in batch if task.split.trait == trait] for batch in plan.batches for trait in traits]
        splits = [split for split in splits if split]
        sample = [splits[index] for index in subsample_evenly(np.arange(len(splits)), count + 2)]
        runner = BatchRunner(dataset, replace(plan, batches=sample))
        with limit_to_one_thread():
            runner.run_batch(0)
            fieldcast_value = np.mean(
                [measure_cpu_time(partial(runner.run_batch, index)) for index in range(1, count + 1)]
            )
        peer_value = np.mean([_time_glmnet(dataset, batch[0], directory) for batch in sample[1 : count + 1]])
        yield compare_speed(f"Six penalised models, one split: {name}", fieldcast_value, "glmnet", peer_value, 30)
        if not name.startswith("simulated"):
            named = [
                word
                for option, names in (("--model", MODELS), ("--trait", traits))
                for each in names
                for word in (option, each)
            ]
            cost = run_fieldcast(directory, "mismatch", *get_arguments(name), *named)
            row = compare_speed(
                f"The same through the command, all {len(splits)} splits",
                cost.cpu,
                "glmnet about",
                peer_value * len(splits),
                15,
            )
            yield replace(row, fieldcast_value=str(cost), target="15x, 2 GB", met=row.met and cost.gigabytes < 2)


def _time_glmnet(dataset: BreedingDataset, task: FitTask, directory: Path) -> float:
    values = hold_out_cells(
        dataset,
        task.split.trait,
        task.environment_indices,
        task.split.compute_masks(dataset, task.environment_indices)[0],
    ).values[:, 0]
    training_indices = np.flatnonzero(np.isfinite(values))
    line_indices = np.r_[training_indices, task.split.test_cells[0]]
    markers = dataset.population.markers.centre_dosages(line_indices)
    markers.astype(float).tofile(directory / "markers.bin")
    rows = np.arange(len(line_indices))
    y = dataset.observations_by_trait[task.split.trait].values[line_indices, task.environment_indices[0]]
    pd.DataFrame({"held_out": 1 * (rows >= len(training_indices)), "fold": rows % 10 + 1, "y": y}).to_csv(
        directory / "lines.csv", index=False
    )
    return time_r_script("glmnet.R", directory, *markers.shape)
