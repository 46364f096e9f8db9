from dataclasses import replace

import pytest

from benchmarks.in_memory import run_in_memory
from fieldcast.config.predict import PredictOptions
from fieldcast.pipelines.predict import create_pipeline, nodes


@pytest.fixture(scope="module")
def datasets(ingested):
    return run_in_memory(create_pipeline(), ingested, models=["GBLUP"], jobs=1)


def test_a_trait_without_a_direction_is_ordered_but_selects_nothing(datasets):
    assert datasets["predict.model"].directions == {"yield": "higher"}
    assert datasets["predict.ranking"].query("trait == 'height'")["value"].is_monotonic_decreasing
    assert set(datasets["predict.selection"]["trait"]) == {"yield"}
    assert "lower_is_better=height" in " ".join(datasets["predict.run"]["summary"])


@pytest.mark.parametrize(
    ("saved", "higher", "lower", "weights", "expected"),
    [
        ({"height": "lower"}, [], ["yield"], {}, {"yield": "lower", "height": "lower"}),
        ({"height": "lower"}, [], [], {"Height": 1}, {"yield": "higher", "height": "lower"}),
        ({"height": "lower"}, ["height"], [], {}, {"yield": "higher", "height": "higher"}),
        ({}, [], [], {"height": 1}, {"yield": "higher", "height": "higher"}),
        ({}, [], [], {}, {"yield": "higher"}),
    ],
)
def test_a_saved_model_keeps_its_directions_when_a_run_adds_one(datasets, saved, higher, lower, weights, expected):
    model = replace(datasets["predict.model"], directions=saved)
    assert (
        nodes.configure_saved_model(model, [], [], higher, lower, PredictOptions(weights=weights)).directions
        == expected
    )


def test_each_trait_has_a_child_run_with_its_accuracy_and_variances(datasets):
    runs, accuracy = datasets["predict.run"]["runs"], datasets["predict.accuracy"]
    assert [run["metrics"]["cor_overall"] for run in runs] == accuracy["cor_overall"].tolist()
    assert runs[0]["metrics"]["residual_variance"] < runs[1]["metrics"]["residual_variance"]
