import pytest

from benchmarks.in_memory import run_in_memory
from fieldcast.errors import InputError
from fieldcast.pipelines import mismatch
from fieldcast.pipelines.evaluation import nodes


@pytest.fixture(scope="module")
def stored(ingested):
    """A study that was scored with height as lower-is-better."""
    provenance = ingested["provenance"] | {
        "settings": ingested["provenance"]["settings"] | {"lower_is_better": '["Height"]'}
    }
    inputs = ingested | {"provenance": provenance, "trait_directions": {"height": "lower"}}
    datasets = run_in_memory(mismatch.create_pipeline(), inputs, models=["Ridge"], jobs=1)
    return {name.removeprefix("mismatch."): value for name, value in datasets.items() if name.startswith("mismatch.")}


def get_overlaps(metrics, trait):
    return metrics.loc[metrics["trait"] == trait, "pm_20"].tolist()


def test_a_stored_study_keeps_its_directions_when_another_is_added(stored):
    metrics = nodes.score_stored_studies({"mismatch": stored}, [], ["yield"])["metrics"]
    assert get_overlaps(metrics, "height") == get_overlaps(stored["metrics"], "height")
    assert get_overlaps(metrics, "yield") != get_overlaps(stored["metrics"], "yield")
    reversed_metrics = nodes.score_stored_studies({"mismatch": stored}, ["height"], [])["metrics"]
    assert get_overlaps(reversed_metrics, "height") != get_overlaps(stored["metrics"], "height")


def test_scoring_again_keeps_the_fitted_values_of_the_child_runs(stored):
    runs = nodes.score_stored_studies({"mismatch": stored}, [], [])["run"]["runs"]
    assert [run["metrics"] for run in runs] == [run["metrics"] for run in stored["run"]["runs"]]
    assert "lambda" in runs[1]["metrics"]


def test_an_unknown_trait_is_an_error(stored):
    with pytest.raises(InputError, match="higher_is_better names 'oil'"):
        nodes.score_stored_studies({"mismatch": stored}, ["oil"], [])


def test_the_report_counts_the_fits_that_did_not_converge(stored, ingested):
    fits = stored["fits"].assign(converged=stored["fits"].index > 1)
    tables = {name: stored[name] for name in (*nodes.STUDY_TABLES["mismatch"], *nodes.SCORE_TABLES["mismatch"])}
    _, record = nodes.report_study(ingested["provenance"], [], fits, **tables)
    assert f"2 of {len(fits)} fits stopped at their iteration limit" in " ".join(record["summary"])
