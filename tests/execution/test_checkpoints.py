from dataclasses import replace

import pandas as pd
import pytest
from simulated import ingest_simulation

from fieldcast.data.simulation import simulate
from fieldcast.evaluation.accuracy import plan_accuracy
from fieldcast.evaluation.cross_validation import BatchRunner
from fieldcast.execution.runner import run_batches


@pytest.fixture(scope="module")
def runner():
    dataset = ingest_simulation(simulate(families=3, family_size=10, markers=60, regions=1, traits=1))
    return BatchRunner(dataset, plan_accuracy(dataset, ["yield"], "GBLUP", 0))


@pytest.fixture
def batches_run(monkeypatch):
    indices, run_batch = [], BatchRunner.run_batch
    monkeypatch.setattr(BatchRunner, "run_batch", lambda self, index: indices.append(index) or run_batch(self, index))
    return indices


def test_finished_batches_are_loaded_and_not_run_again(runner, batches_run, tmp_path):
    first, second = (run_batches(runner, 1, None, tmp_path) for _ in range(2))
    assert batches_run == [0, 1, 2, 3, 4]
    for name, table in first.items():
        pd.testing.assert_frame_equal(second[name], table)


@pytest.mark.parametrize("change", ["value", "seed", "model", "family", "corrupt file"])
def test_any_change_to_the_work_invalidates_the_checkpoints(runner, batches_run, tmp_path, change):
    run_batches(runner, 1, None, tmp_path)
    dataset, plan = runner.dataset, runner.plan
    if change == "value":
        values = dataset.observations.values.copy()
        values[3, 1] += 1e-9
        dataset = replace(dataset, observations=replace(dataset.observations, values=values))
    elif change == "family":
        dataset = replace(
            dataset, population=replace(dataset.population, lines=dataset.population.lines.assign(family="F"))
        )
    elif change == "seed":
        plan = replace(plan, seed=1)
    elif change == "model":
        plan = plan_accuracy(dataset, ["yield"], "Mean", 0)
    else:
        (tmp_path / "accuracy.sqlite").write_bytes(b"corrupt" * 100)
    run_batches(BatchRunner(dataset, plan), 1, None, tmp_path)
    assert batches_run == [0, 1, 2, 3, 4] * 2
