import pytest

from benchmarks.in_memory import run_in_memory
from fieldcast.pipelines.sparse_testing import create_pipeline


@pytest.fixture(scope="module")
def datasets(ingested):
    options = {"target": "R1", "test_fractions": 0.25, "partitions": 2}
    return run_in_memory(create_pipeline(), ingested, models=["GBLUP_Ad", "GBLUP"], sparse_testing=options, jobs=1)


def test_only_the_enriched_training_sets_have_other_regions(datasets):
    regions = datasets["breeding_dataset"].environments["region"].to_numpy()
    for name, expected in (("target_training_sets", {"R1"}), ("enriched_training_sets", {"R1", "R2"})):
        assert {frozenset(regions[task.environment_indices]) for task in datasets[name].tasks} == {frozenset(expected)}


def test_both_training_sets_predict_the_same_cells_in_the_order_of_the_models(datasets):
    predictions = datasets["sparse_testing.predictions"]
    assert predictions["model"].unique().tolist() == ["GBLUP_Ad", "GBLUP"]
    enriched, target = (part.reset_index(drop=True) for _, part in predictions.groupby("model", sort=False))
    cells = ["trait", "split", "environment", "line", "observed"]
    assert enriched[cells].equals(target[cells])
    assert len(target) == 2 * 2 * 2 * 9
    assert not enriched["predicted"].equals(target["predicted"])


def test_a_child_run_has_hyperparameters_and_fitted_variances(datasets):
    (run,) = (run for run in datasets["sparse_testing.run"]["runs"] if run["name"] == "yield · R1 · 0.25 · GBLUP_Ad")
    fits = datasets["sparse_testing.fits"].query("trait == 'yield' and model == 'GBLUP_Ad'")
    assert run["params"]["is_enriched"]
    assert run["metrics"]["genetic_variance"] == pytest.approx(fits["genetic_variance"].mean())
    assert run["metrics"]["converged"] == 1
